"""Checks the fields of requests on meshes and views, and converts them."""

from typing import Literal

from teachline.engines.space.views import View
from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.meshes.checks import MM_PER_UNIT, Unit
from teachline.server.store.mesh_views import require_room
from teachline.v1 import mesh_pb2
from teachline.v1 import mesh_view_pb2 as pb

_DEFAULT_STEP_DEG = 18.0
_UNITS: dict[int, Unit | None] = {
    mesh_pb2.MESH_UNIT_UNSPECIFIED: None,
    **{mesh_pb2.MeshUnit.Value(f"MESH_UNIT_{name.upper()}"): name for name in MM_PER_UNIT},
}
_BACKGROUNDS: dict[int, Literal["auto", "plane", "none"]] = {
    mesh_pb2.SCAN_BACKGROUND_UNSPECIFIED: "auto",
    mesh_pb2.SCAN_BACKGROUND_PLANE: "plane",
    mesh_pb2.SCAN_BACKGROUND_NONE: "none",
}
_COVERAGES: dict[int, Literal["sphere", "stable"]] = {
    pb.VIEW_COVERAGE_UNSPECIFIED: "sphere",
    pb.VIEW_COVERAGE_SPHERE: "sphere",
    pb.VIEW_COVERAGE_STABLE: "stable",
}


def unit(number: int) -> Unit | None:
    """Convert a unit, if one is stated."""
    fields.choice(number, "unit", _UNITS)
    return _UNITS[number]


def background(number: int) -> Literal["auto", "plane", "none"]:
    """Convert what scans show beside the part."""
    fields.choice(number, "background", _BACKGROUNDS)
    return _BACKGROUNDS[number]


def view(angles: pb.ViewAngles, field: str) -> View:
    """Convert one view."""
    return View(*(fields.number(getattr(angles, key), f"{field}.{key}") for key in View._fields))


def series(message: pb.ViewSeries) -> list[View]:
    """Return the views of a series."""
    first, steps = view(message.first, "first"), view(message.increments, "increments")
    if message.count == 0:
        raise invalid_field("A series needs a count of at least 1.")
    if message.count > 1 and not any(steps):
        raise invalid_field("The increments are all 0, so the series would repeat one view.")
    require_room(message.count)
    return [
        View(*(angle + index * step for angle, step in zip(first, steps, strict=True)))
        for index in range(message.count)
    ]


def automatic(message: pb.AutomaticViews) -> tuple[Literal["sphere", "stable"], float]:
    """Return what automatic views cover, and their step."""
    fields.choice(message.coverage, "coverage", _COVERAGES)
    step_deg = message.step_deg if message.HasField("step_deg") else _DEFAULT_STEP_DEG
    return _COVERAGES[message.coverage], fields.number(step_deg, "step_deg", 5, 90)


def preview_scale(request: pb.PreviewViewRequest) -> tuple[float | None, float | None]:
    """Return a preview's resolution and fringe, where they are given."""
    resolution = fringe_mm = None
    if request.HasField("resolution"):
        resolution = fields.number(request.resolution, "resolution", 1e-4)
    if request.HasField("fringe_mm"):
        fringe_mm = fields.number(request.fringe_mm, "fringe_mm", 0)
    return resolution, fringe_mm
