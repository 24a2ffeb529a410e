"""Templates: the few features and depths that stand for each view of a part."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.features import Sensing, feature_at, gradient_channel, normal_channel
from teachline.engines.cad.spreading import farthest_first
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.kernels import kernel
from teachline.engines.space.camera import Floats
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.preview import render_parallel

PROBES = 24
# Features are added up eight at a time.
BATCH = 8
_GROUPS = 48


class Templates(NamedTuple):
    """One row a view. Views that are alike follow each other, in groups that compete."""

    rotations: Floats
    # Views x features x (row, column, channel), in cells from the centroid.
    features: NDArray[np.int8]
    # Views x probes x (x, y, z), in mm from the centroid.
    probes: Floats
    # The first view of each group, and the end of the last.
    groups: NDArray[np.int32]


def build_templates(
    mesh: Mesh,
    rotations: Sequence[NDArray[np.float64]],
    sensing: Sensing,
    fringe_mm: float,
    counts: tuple[int, int],
    report: Callable[[float], None],
) -> Templates:
    """Render a mesh whose centroid is its origin. `counts` are of gradients and of normals."""
    kept, features, probes = [], [], []
    for number, rotation in enumerate(rotations):
        if number % 100 == 0:
            report(number / len(rotations))
        rendering, camera = render_parallel(mesh, rotation, sensing.resolution, fringe_mm)
        center = rotation @ mesh.center
        origin = np.array(camera[2:4]) - center[:2] * sensing.resolution
        depth = rendering.depth
        chosen = [
            _choose(candidates, origin, count, sensing.cell_px)
            for candidates, count in zip(_candidates(depth, sensing), counts, strict=True)
        ]
        # Seen edge-on, a sheet shows nothing.
        if sum(map(len, chosen)) >= 4:
            kept.append(rotation)
            features.append(np.vstack(chosen))
            probes.append(_probes(depth + np.float32(center[2]), origin, sensing.resolution))
    if not kept:
        raise UnusableSamplesError(
            f"No view shows the part at a resolution of {sensing.resolution:g} px/mm; raise it."
        )
    # Repeating a template's features gives all the same number, and keeps its score.
    count = -(-max(map(len, features)) // BATCH) * BATCH
    filled = np.array([np.resize(one, (count, 3)) for one in features], np.int8)
    turns = np.array(kept, np.float32)
    order, groups = _grouped(turns, mesh)
    return Templates(turns[order], filled[order], np.array(probes, np.float32)[order], groups)


@kernel
def _candidates(depth: Floats, sensing: Sensing) -> tuple[Floats, Floats]:
    """Return the gradients and the normals, as rows of column, row and channel."""
    gradients, normals = np.empty((2, depth.size, 3), np.float32)
    strengths = np.empty(depth.size, np.float32)
    gradient_count = normal_count = 0
    reach = sensing.reach_px
    for row in range(reach, depth.shape[0] - reach):
        for column in range(reach, depth.shape[1] - reach):
            if depth[row, column] == np.inf:
                continue
            feature = feature_at(depth, row, column, sensing)
            if feature.gradient_strength > 0:
                gradients[gradient_count] = column, row, gradient_channel(feature)
                strengths[gradient_count] = feature.gradient_strength
                gradient_count += 1
            elif feature.slope >= 0:
                normals[normal_count] = column, row, normal_channel(feature)
                normal_count += 1
    # Cliffs are seen by any sensor; mere slopes come and go with a small turn.
    cliffs = strengths[:gradient_count] > 0.75
    gradients = gradients[:gradient_count]
    return (gradients[cliffs] if cliffs.sum() >= 8 else gradients), normals[:normal_count]


def _choose(
    candidates: Floats, origin: NDArray[np.float64], count: int, cell_px: int
) -> NDArray[np.int8]:
    """Return features that differ in place or channel, as rows of row, column and channel."""
    places = (candidates[:, :2] - origin) / cell_px
    cells = np.rint(places)
    rows = np.column_stack([cells[:, ::-1], candidates[:, 2]]).astype(np.int8)
    # Of equal features, the one nearest to its cell's centre is the truest.
    truest = np.argsort(np.abs(places - cells).sum(axis=1), kind="stable")
    keys = rows[truest].astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    distinct = truest[np.unique(keys, return_index=True)[1]]
    angles = candidates[distinct, 2] * (np.pi / 4)
    traits = np.column_stack([places[distinct], 0.5 * np.cos(angles), 0.5 * np.sin(angles)])
    return rows[distinct[farthest_first(traits.astype(np.float32), count or 1000)]]


def _probes(depth: Floats, origin: NDArray[np.float64], resolution: float) -> Floats:
    rows, columns = np.nonzero(np.isfinite(depth))
    # Steps of the golden ratio spread evenly over the area, where the farthest points hug its rim.
    chosen = (np.arange(1, PROBES + 1) * 0.618034 % 1 * len(rows)).astype(int)
    rows, columns = rows[chosen], columns[chosen]
    lateral = (np.column_stack([columns, rows]) - origin) / resolution
    return np.column_stack([lateral, depth[rows, columns]]).astype(np.float32)


def _grouped(rotations: Floats, mesh: Mesh) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Sort views into groups by where they put the part's extent."""
    spread = np.cov(mesh.sample(2000, seed=0)[0].T)
    variances, axes = np.linalg.eigh(spread)
    traits = (rotations @ (axes * np.sqrt(np.abs(variances)))).reshape(-1, 9).astype(np.float32)
    leaders = traits[farthest_first(traits, _GROUPS)]
    nearest = ((traits[:, None] - leaders) ** 2).sum(axis=2).argmin(axis=1)
    sizes = np.bincount(nearest)
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    return np.argsort(nearest, kind="stable"), starts.astype(np.int32)
