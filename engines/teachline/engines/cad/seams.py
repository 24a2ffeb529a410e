"""Tells a thing that hides a part from a larger thing that the part was wrongly laid into."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.scene import Scene
from teachline.engines.kernels import kernel

# A slip of the pose explains so many pixels.
_SLIP_PX = 2


@kernel
def count_merged(
    scene: Scene, covered: NDArray[np.int64], hidden: NDArray[np.int64], limit: float
) -> int:
    """Return how many hidden pixels go on from a covered one, in a row or column, without a step.

    What lies on a part has a thickness, and so an edge.
    """
    if not len(hidden):
        return 0
    first, last = hidden.min(), hidden.max()
    # 1 for hidden, 2 once it is counted.
    marks = np.zeros(last - first + 1, np.uint8)
    marks[hidden - first] = 1
    count = 0
    for start in covered:
        for step in (1, -1, scene.columns, -scene.columns):
            pixel, length = start + step, 1
            while first <= pixel <= last and marks[pixel - first]:
                if not abs(scene.points[pixel, 2] - scene.points[pixel - step, 2]) < 1.5 * limit:
                    break
                if length > _SLIP_PX and marks[pixel - first] == 1:
                    marks[pixel - first], count = 2, count + 1
                pixel, length = pixel + step, length + 1
    return count
