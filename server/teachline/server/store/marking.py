"""Transactions for the teaching aids."""

from collections.abc import Sequence

from teachline.engines.geometry import Point
from teachline.server import fields
from teachline.server.learning.orders import Proposal
from teachline.server.store.instances import get_instance, insert_instance
from teachline.server.store.models import insert_model
from teachline.server.store.store import Database
from teachline.server.store.training_sets import edited_set_id, member
from teachline.v1.teaching_aids_pb2 import ResolveSuggestionsRequest
from teachline.v1.train_pb2 import AddedInstances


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
    database: Database, training_set: str, image_id: int, proposals: Sequence[Proposal]
) -> AddedInstances:
    """Record proposals as instances, and create the new models among them."""
    in_set, added = edited_set_id(database, training_set), AddedInstances()
    new_ids: dict[int, int] = {}
    for one in proposals:
        if one.model_id < 0 and one.model_id not in new_ids:
            new_ids[one.model_id] = insert_model(database, in_set, one.label, one.window, one.pose)
        model_id = new_ids.get(one.model_id, one.model_id)
        created = insert_instance(database, in_set, model_id, image_id, one.pose)
        added.instances.append(get_instance(database, training_set, created))
        added.instances[-1].fit = one.score
    return added
