"""Random views of a sample, which teach what may vary without changing its label."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.retina import WHOLE

Augmentation = Literal["none", "slight", "warps", "mirrors"]


class _Reach(NamedTuple):
    """The most that a view differs by, as shares of the window; the turn is in radians."""

    shift: float
    turn: float
    zoom: float
    stretch: float
    shear: float


_SLIGHT = _Reach(shift=0.03, turn=0.05, zoom=0.04, stretch=0.03, shear=0.04)
_WARPS = _Reach(shift=0.06, turn=0.1, zoom=0.1, stretch=0.08, shear=0.14)


def random_views(
    kind: Augmentation, samples: int, copies: int, random: np.random.Generator
) -> NDArray[np.float64]:
    """Return samples x copies views. The first of each sample shows it as it is."""
    views = np.tile(WHOLE, (samples, copies, 1, 1))
    if kind == "none":
        return views

    def up_to(reach: float) -> NDArray[np.float64]:
        return random.uniform(-reach, reach, (samples, copies - 1))

    reach, changed = _WARPS if kind == "warps" else _SLIGHT, views[:, 1:]
    turn, zoom = up_to(reach.turn), np.exp(up_to(reach.zoom))
    width, slant = zoom * np.exp(up_to(reach.stretch)), turn + up_to(reach.shear)
    changed[..., 0, :] = np.stack([up_to(reach.shift), up_to(reach.shift)], axis=-1)
    changed[..., 1, :] = np.stack([width * np.cos(turn), width * np.sin(turn)], axis=-1)
    changed[..., 2, :] = np.stack([-zoom * np.sin(slant), zoom * np.cos(slant)], axis=-1)
    if kind == "mirrors":
        views[:, 1::2, 1] *= -1
        views[:, np.arange(copies) % 4 >= 2, 2] *= -1
    return views
