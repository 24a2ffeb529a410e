"""Transactions on instances."""

import json
from collections.abc import Sequence

from teachline.engines.geometry import Point, Pose, Window
from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row
from teachline.server.store.training_sets import edited_set_id, member, set_id
from teachline.v1 import train_pb2


def window_of(model: Row) -> Window:
    """Return a model's window as engines see it."""
    reference = Point(model["reference_x"] - model["x"], model["reference_y"] - model["y"])
    return Window(model["width"], model["height"], reference)


def pose_of(instance: Row) -> Pose:
    """Return an instance's pose."""
    return Pose(instance["x"], instance["y"], instance["angle_deg"], instance["scale"])


def values_of(instance: Row) -> tuple[float, ...]:
    """Return an instance's vector label."""
    return tuple(json.loads(instance["vector_label"]))


def advance_of(model: Row) -> Point | None:
    """Return a model's advance vector, if it has one."""
    return None if model["advance_x"] is None else Point(model["advance_x"], model["advance_y"])


def require_inside(window: Window, pose: Pose, image: Row) -> None:
    """Refuse a window that reaches out of its picture by more than half a pixel."""
    width, height = image["width"], image["height"]
    if not window.fits(pose, width, height):
        raise invalid_field(
            f"With its reference point at ({pose.x:.1f}, {pose.y:.1f}), the window lies partly "
            f"outside image {image['id']}, which is {width}x{height} pixels. Move or shrink it."
        )


def insert_instance(
    database: Database,
    in_set: int,
    model_id: int,
    image_id: int,
    pose: Pose,
    values: Sequence[float] = (),
) -> int:
    """Record an instance and return its id."""
    _check(database, in_set, model_id, image_id, pose)
    inserted = database.execute(
        """INSERT INTO instances (set_id, model_id, image_id, x, y, angle_deg, scale, vector_label)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        (in_set, model_id, image_id, *pose, json.dumps(fields.vector_label(values))),
    )
    return inserted.lastrowid or 0


def create_instance(
    database: Database, request: train_pb2.CreateInstanceRequest
) -> train_pb2.Instance:
    """See CreateInstance."""
    in_set, pose = edited_set_id(database, request.training_set), fields.pose(request.pose, "pose")
    created = insert_instance(
        database, in_set, request.model_id, request.image_id, pose, request.values
    )
    return get_instance(database, request.training_set, created)


def get_instance(database: Database, training_set: str, instance_id: int) -> train_pb2.Instance:
    """See GetInstance."""
    return _message(member(database, set_id(database, training_set), "instance", instance_id))


def list_instances(
    database: Database, request: train_pb2.ListInstancesRequest
) -> train_pb2.ListInstancesResponse:
    """See ListInstances."""
    in_set = set_id(database, request.training_set)
    query, values = "SELECT * FROM instances WHERE set_id = ?", [in_set]
    if request.model_id:
        query += " AND model_id = ?"
        values.append(member(database, in_set, "model", request.model_id)["id"])
    if request.image_id:
        query += " AND image_id = ?"
        values.append(member(database, in_set, "image", request.image_id)["id"])
    rows, token = page(database, request, query, values, "id")
    return train_pb2.ListInstancesResponse(instances=map(_message, rows), next_page_token=token)


def update_instance(
    database: Database, request: train_pb2.UpdateInstanceRequest
) -> train_pb2.Instance:
    """See UpdateInstance."""
    changed = fields.changed(request.update_mask, "model_id", "pose", "values")
    in_set = edited_set_id(database, request.training_set)
    row = member(database, in_set, "instance", request.id)
    model_id = request.model_id if "model_id" in changed else row["model_id"]
    pose = fields.pose(request.pose, "pose") if "pose" in changed else pose_of(row)
    values = fields.vector_label(request.values) if "values" in changed else values_of(row)
    _check(database, in_set, model_id, row["image_id"], pose)
    database.execute(
        """UPDATE instances SET model_id = ?, x = ?, y = ?, angle_deg = ?, scale = ?,
        vector_label = ? WHERE id = ?""",
        (model_id, *pose, json.dumps(values), request.id),
    )
    return get_instance(database, request.training_set, request.id)


def delete_instance(database: Database, request: train_pb2.DeleteInstanceRequest) -> None:
    """See DeleteInstance."""
    member(database, edited_set_id(database, request.training_set), "instance", request.id)
    database.execute("DELETE FROM instances WHERE id = ?", (request.id,))


def _check(database: Database, in_set: int, model_id: int, image_id: int, pose: Pose) -> None:
    window = window_of(member(database, in_set, "model", model_id))
    require_inside(window, pose, member(database, in_set, "image", image_id))


def _message(row: Row) -> train_pb2.Instance:
    return train_pb2.Instance(
        id=row["id"],
        model_id=row["model_id"],
        image_id=row["image_id"],
        pose=fields.pose_message(pose_of(row)),
        values=values_of(row),
    )
