"""Picks few points that stand for many."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.space.camera import Floats


@kernel
def farthest_first(points: Floats, count: int) -> NDArray[np.int64]:
    """Return up to `count` rows, each as far as can be from those before it.

    So any first few are spread evenly too. All columns count towards the distance.
    """
    chosen = np.empty(min(count, len(points)), np.int64)
    columns = points.T.copy()
    gaps = np.full(len(points), np.inf, np.float32)
    squares = np.empty(len(points), np.float32)
    latest = len(points) // 2
    for place in range(len(chosen)):
        chosen[place] = latest
        squares[:] = 0
        for column in columns:
            origin = column[latest]
            for index in range(len(points)):
                squares[index] += (column[index] - origin) ** 2
        for index in range(len(points)):
            gaps[index] = min(gaps[index], squares[index])
        gaps[latest] = -1
        latest = int(gaps.argmax())
    return chosen
