"""What the server asks of the child process that works on meshes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from teachline.engines.space.views import View
from teachline.server.clouds.geometry import Geometry
from teachline.server.meshes.checks import Unit


class ReadMeshOrder(BaseModel):
    """Read an upload, and write it as it is stored."""

    kind: Literal["read_mesh"] = "read_mesh"
    # A mesh file, or else the two arrays: those that were sent exist.
    file: Path
    vertices: Path
    triangles: Path
    name: str
    unit: Unit | None
    most_triangles: int
    output: Path


class ReceivedScan(BaseModel):
    """A serialised CloudInput. If it named a frame, it now has that frame's values."""

    path: Path
    frame_geometry: Geometry = Geometry()


class ScansOrder(BaseModel):
    """Make a mesh from scans, and write it as it is stored."""

    kind: Literal["scans"] = "scans"
    scans: list[ReceivedScan]
    background: Literal["auto", "plane", "none"]
    max_pixels: int
    output: Path


class ViewsOrder(BaseModel):
    """Choose views of a stored mesh."""

    kind: Literal["views"] = "views"
    mesh: Path
    coverage: Literal["sphere", "stable"]
    step_deg: float


class PreviewOrder(BaseModel):
    """Render a view of a stored mesh, and write it as a NumPy file."""

    kind: Literal["preview"] = "preview"
    mesh: Path
    view: View
    resolution: float | None
    fringe_mm: float | None
    xyz: bool
    output: Path


MeshOrder = ReadMeshOrder | ScansOrder | ViewsOrder | PreviewOrder
