"""Transactions for the teaching aids."""

from collections.abc import Sequence

import numpy as np

from teachline.engines.geometry import Point
from teachline.server import fields
from teachline.server.errors import ServiceError
from teachline.server.learning.orders import Proposal
from teachline.server.store.instances import get_instance, insert_instance, pose_of, window_of
from teachline.server.store.models import insert_model
from teachline.server.store.store import Database, Row
from teachline.server.store.training_sets import edited_set_id, member
from teachline.v1 import error_pb2
from teachline.v1.teaching_aids_pb2 import ResolveSuggestionsRequest
from teachline.v1.train_pb2 import AddedInstances

# Windows whose corners are nearer than this share of their size mark the same thing.
_SAME_PLACE = 0.3


def rejections(database: Database, image_id: int) -> list[tuple[int, Point]]:
    """Return the model id and the position of each suggestion that was rejected in a picture."""
    rows = database.execute("SELECT * FROM rejections WHERE image_id = ?", (image_id,))
    return [(row["model_id"], Point(row["x"], row["y"])) for row in rows]


def resolve_suggestions(database: Database, request: ResolveSuggestionsRequest) -> AddedInstances:
    """See ResolveSuggestions."""
    in_set, added = edited_set_id(database, request.training_set), AddedInstances()
    for one in request.accept:
        pose = fields.pose(one.pose, "accept.pose")
        created = insert_instance(database, in_set, one.model_id, one.image_id, pose)
        added.instances.append(get_instance(database, request.training_set, created))
    for one in request.reject:
        member(database, in_set, "model", one.model_id)
        member(database, in_set, "image", one.image_id)
        values = (one.model_id, one.image_id, *fields.pose(one.pose, "reject.pose")[:2])
        database.execute("INSERT INTO rejections VALUES (?, ?, ?, ?)", values)
    return added


def add_proposals(
    database: Database,
    training_set: str,
    image_id: int,
    proposals: Sequence[Proposal],
    *,
    replacing: bool,
    values: Sequence[float] = (),
) -> AddedInstances:
    """Record proposals as instances, and create the new models among them.

    An instance that lies in the place of one is replaced if asked, and is an error otherwise.
    """
    in_set, added = edited_set_id(database, training_set), AddedInstances()
    in_the_way = _in_the_places(database, image_id, proposals)
    if in_the_way and not replacing:
        raise ServiceError(
            error_pb2.ERROR_REASON_ALREADY_EXISTS,
            f"Instance {in_the_way[0]['instance_id']} already marks that place; edit or delete it.",
        )
    new_ids: dict[int, int] = {}
    for one in proposals:
        if one.model_id < 0 and one.model_id not in new_ids:
            new_ids[one.model_id] = insert_model(database, in_set, one.label, one.window, one.pose)
        model_id = new_ids.get(one.model_id, one.model_id)
        created = insert_instance(database, in_set, model_id, image_id, one.pose, values)
        added.instances.append(get_instance(database, training_set, created))
        added.instances[-1].fit = one.score
    for old in in_the_way:
        database.execute("DELETE FROM instances WHERE id = ?", (old["instance_id"],))
        database.execute(
            "DELETE FROM models WHERE id = ?1 AND NOT EXISTS "
            "(SELECT 1 FROM instances WHERE model_id = ?1)",
            (old["id"],),
        )
    return added


def _in_the_places(database: Database, image_id: int, proposals: Sequence[Proposal]) -> list[Row]:
    """Return the model, and `instance_id`, of each instance about as large as a proposal on it."""
    places = np.array([one.window.corners(one.pose) for one in proposals]).reshape(-1, 4, 2)
    found = []
    for instance in database.execute("SELECT * FROM instances WHERE image_id = ?", (image_id,)):
        query = "SELECT *, ? AS instance_id FROM models WHERE id = ?"
        model = database.execute(query, (instance["id"], instance["model_id"])).fetchone()
        window, pose = window_of(model), pose_of(instance)
        apart = np.abs(places - window.corners(pose)).max(axis=1)
        if (
            (apart < _SAME_PLACE * pose.scale * np.array([window.width, window.height]))
            .all(1)
            .any()
        ):
            found.append(model)
    return found
