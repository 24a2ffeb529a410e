"""Transactions on models."""

import math
from collections.abc import Sequence

import numpy as np

from teachline.engines.geometry import Point, Pose, Window
from teachline.server import fields, images
from teachline.server.errors import invalid_field
from teachline.server.store.instances import (
    advance_of,
    insert_instance,
    pose_of,
    require_inside,
    window_of,
)
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row
from teachline.server.store.training_images import (
    EncodedMask,
    LabelledImage,
    NewImage,
    fitting,
    insert_image,
)
from teachline.server.store.training_sets import (
    class_id,
    edited_set_id,
    ensure_class,
    get_set,
    member,
    set_id,
)
from teachline.v1 import train_pb2
from teachline.v1.geometry_pb2 import Point2, Rect
from teachline.v1.teaching_aids_pb2 import SetAdvanceRequest

_MODELS = """
    SELECT *,
        (SELECT label FROM classes WHERE id = m.class_id) AS label,
        (SELECT count(*) FROM instances WHERE model_id = m.id) AS instance_count
    FROM models m WHERE set_id = ?"""


def create_model(
    database: Database, request: train_pb2.CreateModelRequest, mask: EncodedMask | None
) -> train_pb2.Model:
    """See CreateModel."""
    in_set = edited_set_id(database, request.training_set)
    image = member(database, in_set, "image", request.image_id)
    window = Rect(width=image["width"], height=image["height"])
    if request.HasField("window"):
        window = _checked(request.window)
    reference = _reference(request, window)
    png = fitting(mask, window.width, window.height, "window")
    of_class = ensure_class(database, in_set, request.label)
    model_id = _insert(database, in_set, of_class, window, reference, png)
    insert_instance(database, in_set, model_id, request.image_id, Pose(*reference), request.values)
    return get_model(database, request.training_set, model_id)


def import_images(
    database: Database, training_set: str, labelled: Sequence[LabelledImage]
) -> train_pb2.ImportImagesResponse:
    """See ImportImages."""
    in_set = edited_set_id(database, training_set)
    for label, values, image in labelled:
        image_id = insert_image(database, in_set, image)
        if label:
            model = _whole_picture_model(database, in_set, label, image)
            pose = Pose(model["reference_x"], model["reference_y"])
            insert_instance(database, in_set, model["id"], image_id, pose, values)
    return train_pb2.ImportImagesResponse(
        image_count=len(labelled), training_set=get_set(database, training_set)
    )


def get_model(database: Database, training_set: str, model_id: int) -> train_pb2.Model:
    """See GetModel."""
    in_set = set_id(database, training_set)
    member(database, in_set, "model", model_id)
    return _message(database.execute(f"{_MODELS} AND id = ?", (in_set, model_id)).fetchone())


def list_models(
    database: Database, request: train_pb2.ListModelsRequest
) -> train_pb2.ListModelsResponse:
    """See ListModels."""
    in_set = set_id(database, request.training_set)
    query, values = _MODELS, [in_set]
    if request.label:
        query += " AND class_id = ?"
        values.append(class_id(database, in_set, request.label))
    rows, token = page(database, request, query, values, "id")
    return train_pb2.ListModelsResponse(models=map(_message, rows), next_page_token=token)


def update_model(
    database: Database, request: train_pb2.UpdateModelRequest, mask: EncodedMask | None
) -> train_pb2.Model:
    """See UpdateModel."""
    changed = fields.changed(
        request.update_mask, "label", "window", "reference_point", "mask", "advance"
    )
    in_set = edited_set_id(database, request.training_set)
    old = member(database, in_set, "model", request.id)
    if "label" in changed:
        of_class = ensure_class(database, in_set, request.label)
        database.execute("UPDATE models SET class_id = ? WHERE id = ?", (of_class, request.id))
    window = _checked(request.window) if "window" in changed else _rect(old)
    if changed & {"window", "reference_point"}:
        reference = Point(old["reference_x"], old["reference_y"])
        if "reference_point" in changed:
            reference = _reference(request, window)
        _reshape(database, in_set, old, window, reference)
    if changed & {"window", "mask"}:
        if "mask" in changed:
            png = fitting(mask, window.width, window.height, "window")
        else:
            png = old["mask_png"] and _recut(old["mask_png"], _rect(old), window)
        database.execute("UPDATE models SET mask_png = ? WHERE id = ?", (png, request.id))
    if "advance" in changed:
        query = "UPDATE models SET advance_x = ?, advance_y = ? WHERE id = ?"
        database.execute(query, (*_advance(request), request.id))
    return get_model(database, request.training_set, request.id)


def set_advance(database: Database, request: SetAdvanceRequest) -> None:
    """See SetAdvance."""
    query = "UPDATE models SET advance_x = ?, advance_y = ? WHERE set_id = ?"
    database.execute(query, (*_advance(request), edited_set_id(database, request.training_set)))


def insert_model(database: Database, in_set: int, label: str, window: Window, at: Pose) -> int:
    """Record a model without an instance, with its reference point about at a pose's position."""
    left, top = round(at.x - window.reference.x), round(at.y - window.reference.y)
    rect = Rect(x=left, y=top, width=window.width, height=window.height)
    reference = Point(left + window.reference.x, top + window.reference.y)
    return _insert(database, in_set, ensure_class(database, in_set, label), rect, reference, None)


def delete_model(database: Database, request: train_pb2.DeleteModelRequest) -> None:
    """See DeleteModel."""
    member(database, edited_set_id(database, request.training_set), "model", request.id)
    database.execute("DELETE FROM models WHERE id = ?", (request.id,))


def _insert(
    database: Database,
    in_set: int,
    of_class: int,
    window: Rect,
    reference: Point,
    png: bytes | None,
) -> int:
    inserted = database.execute(
        """INSERT INTO models (set_id, class_id, x, y, width, height, reference_x, reference_y,
        mask_png) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (in_set, of_class, window.x, window.y, window.width, window.height, *reference, png),
    )
    return inserted.lastrowid or 0


def _whole_picture_model(database: Database, in_set: int, label: str, image: NewImage) -> Row:
    of_class = ensure_class(database, in_set, label)
    found = database.execute(
        "SELECT id FROM models WHERE class_id = ? AND x = 0 AND y = 0 AND width = ? AND height = ?",
        (of_class, image.width, image.height),
    ).fetchone()
    window = Rect(width=image.width, height=image.height)
    model_id = (
        found[0] if found else _insert(database, in_set, of_class, window, _centre(window), None)
    )
    return member(database, in_set, "model", model_id)


def _reshape(database: Database, in_set: int, old: Row, window: Rect, reference: Point) -> None:
    """Change a model's geometry, and keep its instances on the pixels they are on."""
    database.execute(
        """UPDATE models SET x = ?, y = ?, width = ?, height = ?, reference_x = ?, reference_y = ?
        WHERE id = ?""",
        (window.x, window.y, window.width, window.height, *reference, old["id"]),
    )
    new_window = window_of(member(database, in_set, "model", old["id"]))
    shift = (reference.x - old["reference_x"], reference.y - old["reference_y"])
    query = "SELECT * FROM instances WHERE model_id = ?"
    for instance in database.execute(query, (old["id"],)).fetchall():
        x, y = pose_of(instance).apply(*shift)
        image = member(database, in_set, "image", instance["image_id"])
        require_inside(new_window, pose_of(instance)._replace(x=x, y=y), image)
        database.execute("UPDATE instances SET x = ?, y = ? WHERE id = ?", (x, y, instance["id"]))


def _recut(png: bytes, old: Rect, new: Rect) -> bytes:
    """Return a mask for another window, still on the same pixels of the model."""
    rows, columns = np.nonzero(images.mask_from_file(png))
    rows, columns = rows + (old.y - new.y), columns + (old.x - new.x)
    inside = (rows >= 0) & (rows < new.height) & (columns >= 0) & (columns < new.width)
    mask = np.zeros((new.height, new.width), np.bool_)
    mask[rows[inside], columns[inside]] = True
    return images.mask_to_file(mask)


def _advance(
    request: train_pb2.UpdateModelRequest | SetAdvanceRequest,
) -> Point | tuple[None, None]:
    if not request.HasField("advance"):
        return None, None
    advance = fields.point(request.advance, "advance")
    if math.hypot(*advance) < 1:
        raise invalid_field("advance must be at least one pixel long.")
    return advance


def _checked(window: Rect) -> Rect:
    if not 0 < window.width * window.height < 2**30:
        raise invalid_field(f"A window cannot be {window.width}x{window.height} pixels.")
    return window


def _reference(
    request: train_pb2.CreateModelRequest | train_pb2.UpdateModelRequest, window: Rect
) -> Point:
    if request.HasField("reference_point"):
        return fields.point(request.reference_point, "reference_point")
    return _centre(window)


def _centre(window: Rect) -> Point:
    return Point(window.x + (window.width - 1) / 2, window.y + (window.height - 1) / 2)


def _rect(row: Row) -> Rect:
    return Rect(x=row["x"], y=row["y"], width=row["width"], height=row["height"])


def _message(row: Row) -> train_pb2.Model:
    advance = advance_of(row)
    return train_pb2.Model(
        advance=advance and Point2(x=advance.x, y=advance.y),
        id=row["id"],
        label=row["label"],
        window=_rect(row),
        reference_point=Point2(x=row["reference_x"], y=row["reference_y"]),
        has_mask=row["mask_png"] is not None,
        instance_count=row["instance_count"],
    )
