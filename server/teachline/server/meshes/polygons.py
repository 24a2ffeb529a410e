"""Cuts the faces of a mesh into triangles. A face may be concave, as an L is."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.server.meshes.checks import invalid_mesh, require_indexes

# The time to cut a concave face grows with the square of its corners, or faster.
_MOST_CONCAVE_CORNERS = 2000


def triangulate(
    vertices: NDArray[Any], faces: NDArray[Any] | Iterable[Sequence[int]]
) -> NDArray[np.int64]:
    """Return rows of three indexes that cover the faces."""
    triangles = [np.empty((0, 3), np.int64)]
    for alike in _by_corner_count(faces):
        if alike.shape[1] < 3:
            raise invalid_mesh("A face has fewer than 3 corners; the file is damaged or truncated.")
        require_indexes(alike, len(vertices))
        triangles += [alike] if alike.shape[1] == 3 else _cut(vertices, alike)
    return np.concatenate(triangles)


def _by_corner_count(faces: NDArray[Any] | Iterable[Sequence[int]]) -> list[NDArray[np.int64]]:
    if isinstance(faces, np.ndarray) and faces.ndim == 2:
        return [faces.astype(np.int64)]
    groups = defaultdict(list)
    for face in faces:
        groups[len(face)].append(face)
    return [np.array(group, np.int64) for group in groups.values()]


def _cut(vertices: NDArray[Any], faces: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Cut a face as a fan from its first corner, unless a blade would then face backwards."""
    spokes = vertices[faces[:, 1:]].astype(np.float64) - vertices[faces[:, :1]]
    blades = np.cross(spokes[:, :-1], spokes[:, 1:])
    normals = blades.sum(axis=1)
    is_folded = (np.einsum("fbk,fk->fb", blades, normals) < 0).any(axis=1)
    plain = faces[~is_folded]
    fans = np.stack(np.broadcast_arrays(plain[:, :1], plain[:, 1:-1], plain[:, 2:]), axis=-1)
    folded = zip(faces[is_folded], normals[is_folded], strict=True)
    return [fans.reshape(-1, 3), *(_clip_ears(vertices, *one) for one in folded)]


def _clip_ears(
    vertices: NDArray[Any], face: NDArray[np.int64], normal: NDArray[np.float64]
) -> NDArray[np.int64]:
    """Cut off one corner after another whose triangle holds no other corner."""
    if len(face) > _MOST_CONCAVE_CORNERS:
        raise invalid_mesh(
            f"A concave face has over {_MOST_CONCAVE_CORNERS} corners; export triangles instead."
        )
    triangles, misses = [], 0
    while len(face) > 3:
        # A face that crosses itself may have no such corner.
        if misses == len(face) or _starts_with_ear(vertices[face].astype(np.float64), normal):
            triangles.append(face[:3])
            face, misses = np.delete(face, 1), 0
        else:
            face, misses = np.roll(face, -1), misses + 1
    return np.array([*triangles, face])


def _starts_with_ear(corners: NDArray[np.float64], normal: NDArray[np.float64]) -> bool:
    ear, others = corners[:3], corners[3:]
    inwards = np.cross(normal, np.roll(ear, -1, axis=0) - ear)
    if inwards[0] @ (ear[2] - ear[0]) <= 0:
        return False
    offsets = others[:, None] - ear
    is_inside = (np.einsum("pek,ek->pe", offsets, inwards) >= 0).all(axis=1)
    # The cut to a hole visits its two ends twice.
    is_own_corner = (np.abs(offsets).sum(axis=2) == 0).any(axis=1)
    return not (is_inside & ~is_own_corner).any()
