"""Transactions on training sets and their classes."""

import time
from typing import Literal, cast

from teachline.server import fields
from teachline.server.errors import ServiceError, not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row, timestamp
from teachline.v1 import error_pb2, train_pb2

_SETS = """
    SELECT *,
        (SELECT count(*) FROM images WHERE set_id = s.id) AS image_count,
        (SELECT count(*) FROM classes WHERE set_id = s.id) AS class_count,
        (SELECT count(*) FROM models WHERE set_id = s.id) AS model_count,
        (SELECT count(*) FROM instances WHERE set_id = s.id) AS instance_count,
        (SELECT count(*) FROM meshes WHERE set_id = s.id) AS mesh_count
    FROM training_sets s"""
_CLASSES = """
    SELECT label,
        (SELECT count(*) FROM models WHERE class_id = c.id) AS model_count,
        (SELECT count(*) FROM instances JOIN models ON models.id = model_id WHERE class_id = c.id)
            AS instance_count,
        (SELECT count(*) FROM meshes WHERE class_id = c.id) AS mesh_count
    FROM classes c WHERE set_id = ?"""
_TABLES = {"image": "images", "model": "models", "instance": "instances", "mesh": "meshes"}


def set_id(database: Database, name: str) -> int:
    """Return a training set's id."""
    row = database.execute("SELECT id FROM training_sets WHERE name = ?", (name,)).fetchone()
    if row is None:
        raise not_found(f'There is no training set "{name}".')
    return int(row["id"])


def edited_set_id(database: Database, name: str) -> int:
    """Return the id of a training set that is being changed."""
    database.execute(
        "UPDATE training_sets SET update_time = ? WHERE name = ?", (time.time_ns(), name)
    )
    return set_id(database, name)


def member(
    database: Database,
    in_set: int,
    kind: Literal["image", "model", "instance", "mesh"],
    member_id: int,
) -> Row:
    """Return the row of something in a training set."""
    query = f"SELECT * FROM {_TABLES[kind]} WHERE id = ? AND set_id = ?"
    row = database.execute(query, (member_id, in_set)).fetchone()
    if row is None:
        raise not_found(f"The training set has no {kind} with id {member_id}.")
    return cast(Row, row)


def create_set(
    database: Database, request: train_pb2.CreateTrainingSetRequest
) -> train_pb2.TrainingSet:
    """See CreateTrainingSet."""
    _require_free_name(database, fields.name(request.name, "name"))
    now = time.time_ns()
    database.execute(
        "INSERT INTO training_sets (name, description, create_time, update_time) VALUES (?,?,?,?)",
        (request.name, fields.text(request.description, "description"), now, now),
    )
    return get_set(database, request.name)


def get_set(database: Database, name: str) -> train_pb2.TrainingSet:
    """See GetTrainingSet."""
    found = database.execute(f"{_SETS} WHERE id = ?", (set_id(database, name),))
    return _set_message(found.fetchone())


def list_sets(
    database: Database, request: train_pb2.ListTrainingSetsRequest
) -> train_pb2.ListTrainingSetsResponse:
    """See ListTrainingSets."""
    rows, token = page(database, request, _SETS, (), "name")
    sets = map(_set_message, rows)
    return train_pb2.ListTrainingSetsResponse(training_sets=sets, next_page_token=token)


def update_set(
    database: Database, request: train_pb2.UpdateTrainingSetRequest
) -> train_pb2.TrainingSet:
    """See UpdateTrainingSet."""
    changed = fields.changed(request.update_mask, "new_name", "description")
    edited, name = edited_set_id(database, request.name), request.name
    if "description" in changed:
        text = fields.text(request.description, "description")
        database.execute("UPDATE training_sets SET description = ? WHERE id = ?", (text, edited))
    if "new_name" in changed and request.new_name != name:
        name = fields.name(request.new_name, "new_name")
        _require_free_name(database, name)
        database.execute("UPDATE training_sets SET name = ? WHERE id = ?", (name, edited))
    return get_set(database, name)


def delete_set(database: Database, name: str) -> list[str]:
    """See DeleteTrainingSet. Returns the files that it used."""
    deleted = set_id(database, name)
    used = database.execute(
        "SELECT file FROM images WHERE set_id = ? UNION SELECT file FROM meshes WHERE set_id = ?",
        (deleted, deleted),
    ).fetchall()
    database.execute("DELETE FROM training_sets WHERE id = ?", (deleted,))
    return [row["file"] for row in used]


def ensure_class(database: Database, in_set: int, label: str) -> int:
    """Return the id of a class, which is created if new."""
    if _find_class(database, in_set, fields.name(label, "label")) is None:
        database.execute("INSERT INTO classes (set_id, label) VALUES (?, ?)", (in_set, label))
    return class_id(database, in_set, label)


def class_id(database: Database, in_set: int, label: str) -> int:
    """Return the id of a class."""
    found = _find_class(database, in_set, label)
    if found is None:
        raise not_found(f'The training set has no class "{label}".')
    return found


def create_class(
    database: Database, request: train_pb2.CreateClassRequest
) -> train_pb2.TrainingClass:
    """See CreateClass."""
    in_set = edited_set_id(database, request.training_set)
    _require_free_label(database, in_set, request.label)
    ensure_class(database, in_set, request.label)
    return train_pb2.TrainingClass(label=request.label)


def list_classes(
    database: Database, request: train_pb2.ListClassesRequest
) -> train_pb2.ListClassesResponse:
    """See ListClasses."""
    rows, token = page(
        database, request, _CLASSES, [set_id(database, request.training_set)], "label"
    )
    classes = (train_pb2.TrainingClass(**row) for row in map(dict, rows))
    return train_pb2.ListClassesResponse(classes=classes, next_page_token=token)


def update_class(
    database: Database, request: train_pb2.UpdateClassRequest
) -> train_pb2.TrainingClass:
    """See UpdateClass."""
    in_set = edited_set_id(database, request.training_set)
    renamed, label = class_id(database, in_set, request.label), request.new_label
    if label != request.label:
        _require_free_label(database, in_set, fields.name(label, "new_label"))
    database.execute("UPDATE classes SET label = ? WHERE id = ?", (label, renamed))
    row = database.execute(f"{_CLASSES} AND id = ?", (in_set, renamed)).fetchone()
    return train_pb2.TrainingClass(**row)


def delete_class(database: Database, request: train_pb2.DeleteClassRequest) -> list[str]:
    """See DeleteClass. Returns the files that it used."""
    deleted = class_id(database, edited_set_id(database, request.training_set), request.label)
    used = database.execute("SELECT file FROM meshes WHERE class_id = ?", (deleted,)).fetchall()
    database.execute("DELETE FROM classes WHERE id = ?", (deleted,))
    return [row["file"] for row in used]


def _find_class(database: Database, in_set: int, label: str) -> int | None:
    query = "SELECT id FROM classes WHERE set_id = ? AND label = ?"
    row = database.execute(query, (in_set, label)).fetchone()
    return None if row is None else int(row["id"])


def _require_free_label(database: Database, in_set: int, label: str) -> None:
    if _find_class(database, in_set, label) is not None:
        raise ServiceError(
            error_pb2.ERROR_REASON_ALREADY_EXISTS,
            f'The training set already has a class "{label}". To merge, relabel the models.',
        )


def _require_free_name(database: Database, name: str) -> None:
    if database.execute("SELECT 1 FROM training_sets WHERE name = ?", (name,)).fetchone():
        raise ServiceError(
            error_pb2.ERROR_REASON_ALREADY_EXISTS,
            f'There already is a training set "{name}"; choose another name.',
        )


def _set_message(row: Row) -> train_pb2.TrainingSet:
    return train_pb2.TrainingSet(
        name=row["name"],
        description=row["description"],
        image_count=row["image_count"],
        class_count=row["class_count"],
        model_count=row["model_count"],
        instance_count=row["instance_count"],
        mesh_count=row["mesh_count"],
        create_time=timestamp(row["create_time"]),
        update_time=timestamp(row["update_time"]),
    )
