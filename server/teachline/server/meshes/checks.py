"""What every mesh passes on its way in, whatever its format."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.meshes import Mesh
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2

Unit = Literal["mm", "cm", "m", "um", "inch", "foot"]
MM_PER_UNIT: dict[Unit, float] = {
    "mm": 1.0,
    "cm": 10.0,
    "m": 1000.0,
    "um": 0.001,
    "inch": 25.4,
    "foot": 304.8,
}
# Vertices and triangles, not yet checked.
Arrays = tuple[NDArray[Any], NDArray[Any]]
_FARTHEST_MM = 1e7


def invalid_mesh(message: str) -> ServiceError:
    """Return the error for a mesh that cannot be read."""
    return ServiceError(error_pb2.ERROR_REASON_INVALID_MESH, message)


def too_large(what: str, most_triangles: int) -> ServiceError:
    """Return the error for a mesh that is over the limit."""
    return ServiceError(
        error_pb2.ERROR_REASON_MESH_TOO_LARGE,
        f"The mesh has {what}, but max_mesh_triangles is {most_triangles}. Export it more "
        "coarsely, or raise that setting.",
    )


def require_few(count: int, most_triangles: int) -> None:
    """Refuse more triangles than the limit."""
    if count > most_triangles:
        raise too_large(f"at least {count} triangles", most_triangles)


def checked_mesh(vertices: NDArray[Any], triangles: NDArray[Any], mm_per_unit: float = 1) -> Mesh:
    """Return a mesh in mm, without repeated or unused vertices and without collapsed triangles."""
    if not len(triangles):
        raise invalid_mesh("The mesh is empty: it has no triangles.")
    require_indexes(triangles, len(vertices))
    if not np.isfinite(vertices).all():
        raise invalid_mesh("A vertex is not finite: it has NaN or infinity for a coordinate.")
    if np.abs(vertices).max() > _FARTHEST_MM / mm_per_unit:
        raise invalid_mesh(
            f"A vertex lies over {_FARTHEST_MM:g} mm from the origin; check the unit."
        )
    # Adding 0 turns -0 into 0.
    points = (vertices.astype(np.float64) * mm_per_unit).astype(np.float32) + np.float32(0)
    triangles = _first_equal(points)[triangles]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    used, renumbered = np.unique(triangles, return_inverse=True)
    mesh = Mesh(points[used], renumbered.reshape(-1, 3).astype(np.int32))
    first, second, third = (mesh.vertices[corner] for corner in mesh.triangles.T)
    if not np.cross(second - first, third - first).any():
        raise invalid_mesh("The mesh is empty: none of its triangles has an area.")
    return mesh


def require_indexes(indexes: NDArray[Any], vertex_count: int) -> None:
    """Refuse an index that names no vertex."""
    if indexes.size and not 0 <= indexes.min() <= indexes.max() < vertex_count:
        raise invalid_mesh(f"A face has an index that names none of the {vertex_count} vertices.")


def is_closed(vertices: NDArray[Any], triangles: NDArray[Any]) -> bool:
    """Tell whether every edge has a triangle on both sides."""
    corners = _first_equal(vertices.astype(np.float32) + np.float32(0))[triangles]
    following = np.roll(corners, 1, axis=1)
    edges = np.minimum(corners, following) * len(vertices) + np.maximum(corners, following)
    return bool(np.unique(edges[corners != following], return_counts=True)[1].min(initial=2) > 1)


def require_whole_text(text: bytes, arrays: Arrays, kind: str) -> None:
    """Refuse a text that may be cut within its last number, which would still read as a face."""
    if not text[-1:].isspace() and not is_closed(*arrays):
        raise invalid_mesh(
            f"The {kind} file seems truncated: its last line has no end, and its surface is open. "
            "If it is whole, add a line break."
        )


def _first_equal(points: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return for each point the index of the first that equals it."""
    rows = np.ascontiguousarray(points).view("V12").ravel()
    _, first, group = np.unique(rows, return_index=True, return_inverse=True)
    return first[group]
