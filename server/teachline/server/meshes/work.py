"""The child process's part: all that parses, computes or renders."""

import numpy as np

from teachline.engines.space.meshes import Mesh
from teachline.engines.space.preview import render_view
from teachline.engines.space.shading import shade
from teachline.engines.space.simplification import simplify
from teachline.engines.space.symmetry import Symmetries, find_symmetries
from teachline.engines.space.viewpoints import automatic_views
from teachline.server.learning.orders import Done
from teachline.server.meshes import reading
from teachline.server.meshes.file import load_mesh, save_mesh
from teachline.server.meshes.orders import (
    MeshOrder,
    PreviewOrder,
    ReadMeshOrder,
    ScansOrder,
    ViewsOrder,
)
from teachline.server.meshes.scans import mesh_of_scans
from teachline.server.store.mesh_views import require_room
from teachline.server.store.meshes import MeshFacts


def carry_out(order: MeshOrder) -> Done:
    """Do what an order asks."""
    match order:
        case ReadMeshOrder():
            mesh, notes = simplify(_read(order))
            save_mesh(mesh, order.output)
            return Done(mesh=_facts(mesh, find_symmetries(mesh), notes))
        case ScansOrder():
            made = mesh_of_scans(order)
            save_mesh(made.mesh, order.output)
            symmetries = find_symmetries(made.mesh)
            return Done(
                mesh=_facts(made.mesh, symmetries, made.notes), views=made.views(symmetries)
            )
        case ViewsOrder():
            views = automatic_views(load_mesh(order.mesh), order.coverage, order.step_deg)
            require_room(len(views))
            return Done(views=views)
        case PreviewOrder():
            _preview(order)
            return Done()


def _read(order: ReadMeshOrder) -> Mesh:
    if order.vertices.exists():
        arrays = order.vertices.read_bytes(), order.triangles.read_bytes()
        return reading.read_arrays(*arrays, order.unit, order.most_triangles)
    content = order.file.read_bytes() if order.file.exists() else b""
    return reading.read_file(content, order.name, order.unit, order.most_triangles)


def _facts(mesh: Mesh, symmetries: Symmetries, notes: list[str]) -> MeshFacts:
    x, y, z = mesh.size.tolist()
    return MeshFacts((x, y, z), len(mesh.triangles), symmetries.describe(), notes)


def _preview(order: PreviewOrder) -> None:
    mesh = load_mesh(order.mesh)
    cloud = render_view(mesh, order.view, order.resolution, order.fringe_mm)
    with order.output.open("wb") as output:
        np.save(output, cloud.points if order.xyz else shade(cloud))
