"""The rows of a strip: a line of print, resampled to one height."""

import numpy as np
from numpy.typing import NDArray

# Capitals fill the middle rows. The margins hold descenders and accents.
HEIGHT, MARGIN = 24, 8
ROWS = HEIGHT + 2 * MARGIN
MIDDLE = (ROWS - 1) / 2

# ROWS x columns: 0 on the ground and about 1 on a stroke.
Ink = NDArray[np.float32]
