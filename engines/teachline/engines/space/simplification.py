"""Gives a huge mesh fewer triangles, and keeps its shape."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.errors import MissingLibraryError
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.toolkit import Surface, from_open3d, to_open3d

HUGE_TRIANGLES, _ENOUGH_TRIANGLES = 100_000, 50_000
# How far the surface may move, as a share of the diagonal of its box: 0.02 mm in 50 mm.
TOLERANCE_SHARE = 1 / 2500


def simplify(mesh: Mesh) -> tuple[Mesh, list[str]]:
    """Return the mesh to learn from, and sentences on what was done to it."""
    count = len(mesh.triangles)
    if count <= HUGE_TRIANGLES:
        return mesh, []
    tolerance_mm = TOLERANCE_SHARE * float(np.linalg.norm(mesh.size))
    try:
        simpler, moved_mm = halve_within(mesh, tolerance_mm, _ENOUGH_TRIANGLES)
    except MissingLibraryError as error:
        return mesh, [f"It was not simplified, so it is slower to learn and to find. {error}"]
    if simpler is mesh:
        return mesh, [f"It was not simplified, which would move it by over {tolerance_mm:.2g} mm."]
    return simpler, [f"Simplified from {count} triangles; it moved by up to {moved_mm:.2g} mm."]


def halve_within(
    original: Mesh, tolerance_mm: float, enough: int, kept_share: float = 1.0
) -> tuple[Mesh, float]:
    """Halve the triangles for as long as the two surfaces stay near; return how near.

    All of the result stays near the original, and `kept_share` of the original near the result.
    """
    surface, probes = Surface(original), _probes(original)
    best, best_moved_mm = original, 0.0
    while (count := len(best.triangles)) > enough:
        target = max(count // 2, enough)
        trial = from_open3d(to_open3d(best).simplify_quadric_decimation(target))
        if not 0 < len(trial.triangles) < count:
            break
        lost_mm = float(np.quantile(Surface(trial).distances(probes), kept_share))
        moved_mm = max(float(surface.distances(_probes(trial)).max()), lost_mm)
        if not moved_mm <= tolerance_mm:
            break
        best, best_moved_mm = trial, moved_mm
    return best, best_moved_mm


def _probes(mesh: Mesh) -> NDArray[np.float32]:
    """Return the vertices, and the middle of each triangle."""
    return np.concatenate([mesh.vertices, mesh.vertices[mesh.triangles].mean(axis=1)])
