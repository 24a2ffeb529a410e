"""Turns parts into plain data and back. What comes back is checked before a kernel sees it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from teachline.engines.contract import State
from teachline.engines.edges import EDGE_COLUMNS, X, Y
from teachline.engines.geometry import Point
from teachline.engines.pyramid import half_level_grid
from teachline.engines.shape.model import Part
from teachline.engines.shape.options import ShapeOptions
from teachline.engines.shape.plan import MAX_SKETCH_RADIUS, SCAN_POINTS
from teachline.engines.shape.scan import GROUP
from teachline.engines.shape.template import (
    KINDS,
    OUTLINE,
    PROFILE_COLUMNS,
    TOP_LEVEL,
    TRACK,
    WEIGHT,
    Sketch,
    Template,
)
from teachline.engines.states import (
    Pixels,
    Positive,
    Stored,
    StoredModel,
    model_fields,
    require,
    stored_details,
    stored_table,
)

_FORMAT = 1
# The shape of one row of each table of numbers.
_TABLES: dict[str, tuple[int, ...]] = {
    "edges": (EDGE_COLUMNS,),
    "profiles": (PROFILE_COLUMNS,),
    "telling": (WEIGHT + 1,),
    "telling_weights": (),
    "rivals": (3,),
    "likeness": (),
    "lengths": (),
    "shades": (3,),
}
# The table that each kind of span points into.
_SPANNED = ("edges", "edges", "telling", "profiles", "rivals")

Share = Annotated[float, Field(gt=0, le=1.1)]
Level = Annotated[int, Field(ge=0, le=TOP_LEVEL)]


class _Measures(Stored):
    score_level: Level
    fine_level: Level
    radius: Annotated[float, Field(ge=1, le=1e7)]
    contrast: Positive
    left: Annotated[Pixels, Field(lt=0)]
    top: Annotated[Pixels, Field(lt=0)]
    right: Annotated[Pixels, Field(gt=0)]
    bottom: Annotated[Pixels, Field(gt=0)]


class _StoredPart(StoredModel):
    centre: tuple[Pixels, Pixels]
    measures: _Measures
    sketch_half_steps: Annotated[int, Field(ge=0, le=2 * TOP_LEVEL + 1)]
    sketch_quality: Share
    sketch_fading: Share


class _Details(Stored):
    format: Annotated[int, Field(ge=1, le=_FORMAT)]
    parts: Annotated[list[_StoredPart], Field(min_length=1)]


def to_state(parts: Sequence[Part], options: ShapeOptions) -> State:
    """Return parts as plain data."""
    arrays, stored = {}, []
    for index, part in enumerate(parts):
        template = part.template
        for name in (*_TABLES, "spans"):
            arrays[f"{index}.{name}"] = getattr(template, name)
        arrays[f"{index}.sketch"] = template.sketch.edges
        stored.append(
            _StoredPart(
                **model_fields(part.label, part.window),
                centre=part.centre,
                measures=_Measures.model_validate(template, from_attributes=True),
                sketch_half_steps=template.sketch.half_steps,
                sketch_quality=template.sketch.quality,
                sketch_fading=template.sketch.fading,
            )
        )
    return State(
        labels=sorted({part.label for part in parts}),
        options=options.values(),
        arrays=arrays,
        details=_Details(format=_FORMAT, parts=stored).model_dump(mode="json"),
    )


def from_state(state: State) -> list[Part]:
    """Return the parts of a state, or raise InvalidStateError."""
    details = stored_details(_Details, state)
    return [
        Part(
            label=stored.label,
            window=stored.window,
            centre=Point(*stored.centre),
            template=_template(stored, state.arrays, f"{index}."),
        )
        for index, stored in enumerate(details.parts)
    ]


def _template(stored: _StoredPart, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Template:
    tables = {
        name: stored_table(arrays, prefix + name, row, np.float32) for name, row in _TABLES.items()
    }
    spans = stored_table(arrays, prefix + "spans", (KINDS, 2), np.int64)
    measures = stored.measures
    starts, stops = spans[..., 0], spans[..., 1]
    sizes = [len(tables[name]) for name in _SPANNED]
    require(measures.fine_level <= measures.score_level < len(spans) <= TOP_LEVEL + 1, "levels")
    by_level = ("likeness", "telling_weights", "lengths")
    require(all(len(tables[name]) == len(spans) for name in by_level), "levels")
    require(tables["lengths"][measures.score_level] > 0, "outline")
    require(((starts >= 0) & (starts <= stops) & (stops <= sizes)).all(), "spans")
    require((stops > starts)[measures.score_level, [TRACK, OUTLINE]].all(), "outline")

    edges = stored_table(arrays, prefix + "sketch", (EDGE_COLUMNS,), np.float32)
    shrink, _ = half_level_grid(stored.sketch_half_steps)
    require(0 < len(edges) <= SCAN_POINTS and len(edges) % GROUP == 0, "sketch points")
    reach = max(measures.radius, np.abs(edges[:, [X, Y]]).max())
    require(reach <= MAX_SKETCH_RADIUS * shrink, "sketch size")
    sketch = Sketch(
        edges,
        stored.sketch_half_steps,
        stored.sketch_quality,
        stored.sketch_fading,
        measures.radius,
    )
    return Template(**tables, **measures.model_dump(), spans=spans, sketch=sketch)  # type: ignore[arg-type]
