"""Transactions on the views of a mesh."""

from collections.abc import Sequence

from teachline.engines.space.views import View
from teachline.server.errors import ServiceError, invalid_field, not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database
from teachline.server.store.training_sets import edited_set_id, member, set_id
from teachline.v1 import error_pb2
from teachline.v1 import mesh_view_pb2 as pb

MOST_VIEWS = 50_000
_ANGLES = ", ".join(View._fields)


def require_room(count: int) -> None:
    """Refuse more views than a mesh may have."""
    if count > MOST_VIEWS:
        raise ServiceError(
            error_pb2.ERROR_REASON_NO_ROOM,
            f"The mesh would have {count} views; the limit is {MOST_VIEWS}. Take larger steps, "
            "or delete some.",
        )


def insert_views(database: Database, mesh_id: int, views: Sequence[View]) -> None:
    """Record views, under consecutive ids."""
    query = "SELECT count(*) FROM views WHERE mesh_id = ?"
    require_room(database.execute(query, (mesh_id,)).fetchone()[0] + len(views))
    database.executemany(
        f"INSERT INTO views (mesh_id, {_ANGLES}) VALUES (?, ?, ?, ?, ?, ?, ?)",
        ((mesh_id, *view) for view in views),
    )


def create_views(
    database: Database, training_set: str, mesh_id: int, views: Sequence[View]
) -> pb.CreateViewsResponse:
    """See CreateViews."""
    member(database, edited_set_id(database, training_set), "mesh", mesh_id)
    insert_views(database, mesh_id, views)
    (last_id,) = database.execute("SELECT last_insert_rowid()").fetchone()
    return pb.CreateViewsResponse(first_id=last_id - len(views) + 1, count=len(views))


def views_of(database: Database, mesh_id: int) -> list[View]:
    """Return all of a mesh's views, oldest first."""
    query = f"SELECT {_ANGLES} FROM views WHERE mesh_id = ? ORDER BY id"
    return [View(*row) for row in database.execute(query, (mesh_id,))]


def get_view(database: Database, training_set: str, mesh_id: int, view_id: int) -> View:
    """Return one view."""
    member(database, set_id(database, training_set), "mesh", mesh_id)
    query = f"SELECT {_ANGLES} FROM views WHERE id = ? AND mesh_id = ?"
    row = database.execute(query, (view_id, mesh_id)).fetchone()
    if row is None:
        raise not_found(f"Mesh {mesh_id} has no view with id {view_id}.")
    return View(*row)


def list_views(database: Database, request: pb.ListViewsRequest) -> pb.ListViewsResponse:
    """See ListViews."""
    member(database, set_id(database, request.training_set), "mesh", request.mesh_id)
    query = "SELECT * FROM views WHERE mesh_id = ?"
    rows, token = page(database, request, query, [request.mesh_id], "id")
    views = (
        pb.MeshView(id=row["id"], angles=pb.ViewAngles(**{key: row[key] for key in View._fields}))
        for row in rows
    )
    return pb.ListViewsResponse(views=views, next_page_token=token)


def delete_views(database: Database, request: pb.DeleteViewsRequest) -> None:
    """See DeleteViews."""
    member(database, edited_set_id(database, request.training_set), "mesh", request.mesh_id)
    if request.all:
        database.execute("DELETE FROM views WHERE mesh_id = ?", (request.mesh_id,))
    elif request.HasField("view_id"):
        get_view(database, request.training_set, request.mesh_id, request.view_id)
        database.execute("DELETE FROM views WHERE id = ?", (request.view_id,))
    else:
        raise invalid_field("Set view_id, or set all to true.")
