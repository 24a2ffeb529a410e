"""Transactions on the meshes of a training set."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from teachline.engines.space.views import View
from teachline.server import fields
from teachline.server.store.files import Files
from teachline.server.store.mesh_views import insert_views
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row, timestamp
from teachline.server.store.training_images import LONGEST_IMAGE_NAME
from teachline.server.store.training_sets import edited_set_id, ensure_class, member, set_id
from teachline.v1 import mesh_pb2 as pb

_MESHES = """
    SELECT *,
        (SELECT label FROM classes WHERE id = m.class_id) AS label,
        (SELECT count(*) FROM views WHERE mesh_id = m.id) AS view_count
    FROM meshes m WHERE set_id = ?"""


class Naming(NamedTuple):
    """Where a new mesh goes, and what it is called."""

    training_set: str
    label: str
    name: str


class MeshFacts(NamedTuple):
    """What the child process found out about a mesh."""

    size_mm: tuple[float, float, float]
    triangle_count: int
    symmetries: str
    notes: list[str]


def check_naming(database: Database, naming: Naming) -> None:
    """Refuse at once what `create_mesh` would refuse after the work."""
    set_id(database, naming.training_set)
    fields.name(naming.label, "label")
    fields.text(naming.name, "name", LONGEST_IMAGE_NAME)


def create_mesh(
    database: Database, naming: Naming, file: str, facts: MeshFacts, views: Sequence[View]
) -> pb.TrainingMesh:
    """See CreateMesh. The file must be written."""
    in_set = edited_set_id(database, naming.training_set)
    of_class = ensure_class(database, in_set, naming.label)
    described = (*facts.size_mm, facts.triangle_count, facts.symmetries, "\n".join(facts.notes))
    inserted = database.execute(
        """INSERT INTO meshes (set_id, class_id, name, file, size_x, size_y, size_z, triangle_count,
        symmetries, notes, create_time) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (in_set, of_class, naming.name, file, *described, time.time_ns()),
    )
    mesh_id = inserted.lastrowid or 0
    insert_views(database, mesh_id, views)
    return get_mesh(database, naming.training_set, mesh_id)


def get_mesh(database: Database, training_set: str, mesh_id: int) -> pb.TrainingMesh:
    """See GetMesh."""
    in_set = set_id(database, training_set)
    member(database, in_set, "mesh", mesh_id)
    return _message(database.execute(f"{_MESHES} AND id = ?", (in_set, mesh_id)).fetchone())


def list_meshes(database: Database, request: pb.ListMeshesRequest) -> pb.ListMeshesResponse:
    """See ListMeshes."""
    rows, token = page(database, request, _MESHES, [set_id(database, request.training_set)], "id")
    return pb.ListMeshesResponse(meshes=map(_message, rows), next_page_token=token)


def mesh_rows(database: Database, training_set: str) -> list[Row]:
    """Return a set's meshes with their labels, oldest first."""
    return database.execute(f"{_MESHES} ORDER BY id", (set_id(database, training_set),)).fetchall()


def update_mesh(database: Database, request: pb.UpdateMeshRequest) -> pb.TrainingMesh:
    """See UpdateMesh."""
    changed = fields.changed(request.update_mask, "label", "name")
    in_set = edited_set_id(database, request.training_set)
    member(database, in_set, "mesh", request.id)
    if "label" in changed:
        of_class = ensure_class(database, in_set, request.label)
        database.execute("UPDATE meshes SET class_id = ? WHERE id = ?", (of_class, request.id))
    if "name" in changed:
        name = fields.text(request.name, "name", LONGEST_IMAGE_NAME)
        database.execute("UPDATE meshes SET name = ? WHERE id = ?", (name, request.id))
    return get_mesh(database, request.training_set, request.id)


def delete_mesh(database: Database, request: pb.DeleteMeshRequest) -> list[str]:
    """See DeleteMesh. Returns the file that it used."""
    row = member(database, edited_set_id(database, request.training_set), "mesh", request.id)
    database.execute("DELETE FROM meshes WHERE id = ?", (request.id,))
    return [row["file"]]


def hold_mesh(
    database: Database, training_set: str, mesh_id: int, files: Files, held: list[str]
) -> str:
    """Hold a mesh's file, and return its digest."""
    digest = str(member(database, set_id(database, training_set), "mesh", mesh_id)["file"])
    files.hold([digest])
    held.append(digest)
    return digest


def _message(row: Row) -> pb.TrainingMesh:
    return pb.TrainingMesh(
        size_mm=(row["size_x"], row["size_y"], row["size_z"]),
        notes=row["notes"].splitlines(),
        create_time=timestamp(row["create_time"]),
        **{
            name: row[name]
            for name in ("id", "label", "name", "triangle_count", "symmetries", "view_count")
        },
    )
