"""Triangle meshes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

# A 4 x 4 rigid transform, named by its direction: `camera_from_object`.
Transform = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Mesh:
    """A part's surface in its CAD frame. It may be open, and its triangles may wind either way."""

    # Rows of finite x, y and z.
    vertices: NDArray[np.float32]
    # Rows of three indexes into `vertices`.
    triangles: NDArray[np.int32]

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """The lowest and the highest corner of the box around it."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)], np.float64)

    @property
    def size(self) -> NDArray[np.float64]:
        """Its extent along x, y and z."""
        return np.asarray(self.bounds[1] - self.bounds[0])

    @property
    def center(self) -> NDArray[np.float64]:
        """The middle of the box around it."""
        return np.asarray(self.bounds.mean(axis=0))
