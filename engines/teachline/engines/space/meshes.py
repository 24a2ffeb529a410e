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

    def __post_init__(self) -> None:
        # The kernels are compiled for contiguous, writable arrays of these types.
        object.__setattr__(self, "vertices", np.require(self.vertices, np.float32, ["C", "W"]))
        object.__setattr__(self, "triangles", np.require(self.triangles, np.int32, ["C", "W"]))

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

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two of its vertices, to within about 1 %."""
        directions = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
        around = (self.vertices - self.center).astype(np.float32)
        reaches = (around @ direction for direction in directions)
        tips = around[[end for reach in reaches for end in (reach.argmin(), reach.argmax())]]
        return float(np.linalg.norm(tips[:, None] - tips, axis=2).max())

    @cached_property
    def area_vectors(self) -> NDArray[np.float64]:
        """For each triangle, its normal times its area."""
        a, b, c = self.vertices[self.triangles.T].astype(np.float64)
        return np.cross(b - a, c - a) / 2

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """The area of each triangle."""
        return np.asarray(np.linalg.norm(self.area_vectors, axis=1))

    @cached_property
    def normals(self) -> NDArray[np.float32]:
        """The normal of each triangle, to either side."""
        return (self.area_vectors / np.maximum(self.areas, 1e-30)[:, None]).astype(np.float32)

    @cached_property
    def centroid(self) -> NDArray[np.float64]:
        """The centre of its surface, which each of its symmetries leaves in place."""
        middles = self.vertices[self.triangles].mean(axis=1, dtype=np.float64)
        return np.asarray(self.areas @ middles / self.areas.sum())

    def moved(self, transform: Transform) -> "Mesh":
        """Return it in another frame."""
        vertices = self.vertices @ transform[:3, :3].T + transform[:3, 3]
        return Mesh(vertices.astype(np.float32), self.triangles)

    def sample(self, count: int, seed: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return points spread over its surface in no order, and the triangle of each."""
        random = np.random.default_rng(seed)
        shares = (random.permutation(count) + 0.5) / count
        faces = np.searchsorted(np.cumsum(self.areas), shares * self.areas.sum())
        weights = random.dirichlet(np.ones(3), count)
        return np.einsum("nk,nkd->nd", weights, self.vertices[self.triangles[faces]]), faces
