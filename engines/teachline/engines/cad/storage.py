"""Parts as a state of plain arrays, and back."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from teachline.engines.cad.features import CHANNELS, Sensing
from teachline.engines.cad.lookalikes import MOST_LOOKALIKES, WITNESSES, Lookalikes
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.outlooks import DIRECTION_COUNT, Outlooks
from teachline.engines.cad.part import MOST_CELLS, MOST_VIEWS, Part
from teachline.engines.cad.templates import BATCH, PROBES, Templates
from teachline.engines.contract import State
from teachline.engines.space.camera import Floats
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.preview import LARGEST_VIEW_PX
from teachline.engines.space.symmetry import Symmetries
from teachline.engines.states import Positive, Stored, require, stored_details, stored_table

Arrays = Mapping[str, NDArray[Any]]
_FORMAT = 1
_Length = Annotated[float, Field(ge=0, le=1e9)]
_Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]


class _StoredPart(Stored):
    label: str
    centroid: tuple[_Coordinate, _Coordinate, _Coordinate]
    axis: tuple[_Coordinate, _Coordinate, _Coordinate] | None
    is_ball: bool
    is_restricted: bool
    resolution: Positive
    height_sensitivity: _Length
    fringe_mm: _Length
    cell_px: Annotated[int, Field(ge=1, le=256)]
    feature_count: Annotated[int, Field(ge=BATCH, le=2000, multiple_of=BATCH)]
    point_count: Annotated[int, Field(ge=2, le=2048)]


class _Details(Stored):
    format: Annotated[int, Field(ge=1, le=_FORMAT)]
    parts: Annotated[list[_StoredPart], Field(min_length=1)]


def state_of(parts: Sequence[Part], options: CadOptions) -> State:
    """Return what is stored. With several parts, each has its own resolution in the details."""
    arrays: dict[str, NDArray[Any]] = {}
    for index, part in enumerate(parts):
        tables = {
            "vertices": part.mesh.vertices,
            "triangles": part.mesh.triangles,
            "turns": part.symmetries.turns,
            **part.lookalikes._asdict(),
            **part.templates._asdict(),
            **part.outlooks._asdict(),
            # These are most of a classifier, and only the rough fits use them.
            "surfaces": _halved(part.outlooks.surfaces, part.mesh),
            "outlines": _halved(part.outlooks.outlines, part.mesh),
        }
        arrays |= {f"{index}.{name}": np.ascontiguousarray(one) for name, one in tables.items()}
    (first, *others) = stored = [_stored(part) for part in parts]
    chosen = {
        "resolution": first.resolution,
        "fringe": first.fringe_mm,
        "height_sensitivity": first.height_sensitivity,
        "local_distribution_size": first.cell_px,
    }
    return State(
        labels=sorted({part.label for part in parts}),
        options=options.values() | ({} if others else chosen),
        arrays=arrays,
        details=_Details(format=_FORMAT, parts=stored).model_dump(mode="json"),
    )


def parts_of(state: State) -> list[Part]:
    """Check a state, and return its parts."""
    parts = []
    for index, stored in enumerate(stored_details(_Details, state).parts):
        prefix = f"{index}."
        own = {k.removeprefix(prefix): v for k, v in state.arrays.items() if k.startswith(prefix)}
        parts.append(_part(stored, own))
    return parts


def _stored(part: Part) -> _StoredPart:
    axis = part.symmetries.axis
    return _StoredPart(
        label=part.label,
        centroid=part.centroid.tolist(),
        axis=None if axis is None else axis.tolist(),
        is_ball=part.symmetries.is_ball,
        is_restricted=part.is_restricted,
        resolution=part.sensing.resolution,
        height_sensitivity=part.sensing.height_sensitivity,
        fringe_mm=part.fringe_mm,
        cell_px=part.sensing.cell_px,
        feature_count=part.templates.features.shape[1],
        point_count=part.outlooks.surfaces.shape[1],
    )


def _part(stored: _StoredPart, arrays: Arrays) -> Part:
    mesh = _mesh(arrays)
    require(0 < mesh.diameter * stored.resolution <= 1.1 * LARGEST_VIEW_PX, "resolution")
    turns = _rotations(arrays, "turns", 3, np.float64)
    require(0 < len(turns) <= 1024, "symmetries")
    axis = None if stored.axis is None else np.array(stored.axis)
    return Part(
        label=stored.label,
        centroid=np.array(stored.centroid),
        mesh=mesh,
        symmetries=Symmetries(turns, axis, stored.is_ball),
        lookalikes=_lookalikes(arrays),
        sensing=Sensing(stored.resolution, stored.height_sensitivity, 1, stored.cell_px),
        fringe_mm=stored.fringe_mm,
        templates=_templates(stored, arrays),
        outlooks=_outlooks(stored, arrays, mesh),
        is_restricted=stored.is_restricted,
    )


def _mesh(arrays: Arrays) -> Mesh:
    vertices = stored_table(arrays, "vertices", (3,), np.float32)
    triangles = stored_table(arrays, "triangles", (3,), np.int32)
    require(len(triangles) > 0 and 0 <= triangles.min() <= triangles.max() < len(vertices), "mesh")
    require(np.abs(vertices).max() < 1e9, "mesh")
    return Mesh(vertices, triangles)


def _rotations(arrays: Arrays, name: str, side: int, dtype: type) -> NDArray[Any]:
    table = stored_table(arrays, name, (side, side), dtype)
    turns = table[:, :3, :3]
    require(np.allclose(turns @ turns.transpose(0, 2, 1), np.eye(3), atol=1e-4), name)
    require((np.linalg.det(turns) > 0).all(), name)
    return table


def _lookalikes(arrays: Arrays) -> Lookalikes:
    motions = _rotations(arrays, "motions", 4, np.float64)
    shares = stored_table(arrays, "shares", (), np.float32)
    witnesses = stored_table(arrays, "witnesses", (2, WITNESSES, 3), np.float32)
    weights = stored_table(arrays, "weights", (2,), np.float32)
    count = len(motions)
    require(count == len(shares) == len(witnesses) == len(weights) <= MOST_LOOKALIKES, "motions")
    return Lookalikes(motions, shares, witnesses, weights)


def _templates(stored: _StoredPart, arrays: Arrays) -> Templates:
    rotations = _rotations(arrays, "rotations", 3, np.float32)
    features = stored_table(arrays, "features", (stored.feature_count, 3), np.int8)
    probes = stored_table(arrays, "probes", (PROBES, 3), np.float32)
    groups = stored_table(arrays, "groups", (), np.int32)
    require(0 < len(rotations) == len(features) == len(probes) <= MOST_VIEWS, "views")
    require(np.abs(features[..., :2].astype(int)).max() <= MOST_CELLS + 2, "features")
    require(0 <= features[..., 2].min() <= features[..., 2].max() < CHANNELS, "features")
    require(len(groups) > 1 and groups[0] == 0 and groups[-1] == len(rotations), "groups")
    require((np.diff(groups.astype(int)) > 0).all(), "groups")
    return Templates(rotations, features, probes, groups)


def _outlooks(stored: _StoredPart, arrays: Arrays, mesh: Mesh) -> Outlooks:
    areas = stored_table(arrays, "areas", (), np.float32)
    directions = stored_table(arrays, "directions", (len(areas),), np.float32)
    surfaces = stored_table(arrays, "surfaces", (stored.point_count, 6), np.float16)
    outlines = stored_table(arrays, "outlines", (stored.point_count // 2, 9), np.float16)
    require(0 < len(areas) == len(surfaces) == len(outlines) <= DIRECTION_COUNT, "outlooks")
    require(len(directions) == 3 and (areas > 0).all(), "outlooks")
    return Outlooks(directions, _whole(surfaces, mesh), _whole(outlines, mesh), areas)


def _halved(table: Floats, mesh: Mesh) -> NDArray[np.float16]:
    """Return points in half precision, in diameters."""
    scaled = table.copy()
    scaled[..., :3] /= mesh.diameter
    return scaled.astype(np.float16)


def _whole(table: NDArray[np.float16], mesh: Mesh) -> Floats:
    scaled = table.astype(np.float32)
    scaled[..., :3] *= mesh.diameter
    return scaled
