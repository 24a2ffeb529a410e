"""Answers the teaching aids' calls from one child process, which stays for the next click."""

import unicodedata
from collections.abc import Callable, Container, Sequence
from typing import Any

from teachline.engines.errors import UnusableSamplesError
from teachline.server import fields
from teachline.server.admission import Places
from teachline.server.errors import invalid_field
from teachline.server.learning.orders import LineOrder, Proposal, SnapOrder, SuggestOrder
from teachline.server.learning.process import KeptChild
from teachline.server.learning.snapshot import Snapshot, read_snapshot
from teachline.server.pipelines.library import Library
from teachline.server.store import marking
from teachline.server.store.instances import advance_of, pose_of, window_of
from teachline.server.store.store import Database, Store, finish_anyway
from teachline.server.store.training_sets import member, set_id
from teachline.v1 import teaching_aids_pb2 as pb
from teachline.v1.train_pb2 import AddedInstances, CreateInstanceRequest, Instance

LONGEST_TEXT = 1024
MOST_WAITING = 16
_SNAP_SCORE, _SUGGEST_SCORE, _SAME_MODEL_SCORE = 0.7, 0.75, 0.85
# The mean of this many instances stands for a model.
_INSTANCES_PER_MODEL = 8

AidOrder = SnapOrder | SuggestOrder | LineOrder


class Assistant:
    """For the event loop's thread only."""

    def __init__(self, store: Store, library: Library) -> None:
        self._library = library
        self._store = store
        self._child = KeptChild()
        self._places = Places(MOST_WAITING, f"{MOST_WAITING} teaching aids are waiting; try again.")

    async def close(self) -> None:
        """End the child process."""
        await self._child.close()

    async def snap(self, request: CreateInstanceRequest) -> Instance:
        """See CreateInstance."""
        settings = _snap_fields(request.snap, _SNAP_SCORE)
        pose = fields.pose(request.pose, "pose")

        def order(database: Database, whole: Snapshot) -> SnapOrder:
            member(database, set_id(database, request.training_set), "model", request.model_id)
            snapshot = _narrowed(whole, request.image_id, {request.model_id})
            if not snapshot.models:
                raise UnusableSamplesError("The model has no instance to fit to; add one exactly.")
            return SnapOrder(snapshot=snapshot, pose=pose, **settings)

        return (await self._add(request, order, replacing=False, values=request.values)).instances[
            0
        ]

    async def suggest(self, request: pb.SuggestInstancesRequest) -> pb.SuggestInstancesResponse:
        """See SuggestInstances."""
        min_score = request.min_score if request.HasField("min_score") else _SUGGEST_SCORE
        fields.number(min_score, "min_score", 0, 1)

        def order(database: Database, whole: Snapshot) -> SuggestOrder:
            model_ids = {model.id for model in whole.models}
            if request.model_id:
                in_set = set_id(database, request.training_set)
                model_ids = {member(database, in_set, "model", request.model_id)["id"]}
            return SuggestOrder(
                snapshot=_narrowed(whole, request.image_id, model_ids),
                min_score=min_score,
                max_results=min(request.max_results or 100, 1000),
                marked=[
                    (model.window, one.pose)
                    for model in whole.models
                    for one in model.instances
                    if whole.images[one.image].id == request.image_id
                ],
                rejected=marking.rejections(database, request.image_id),
            )

        response = pb.SuggestInstancesResponse()
        for one in await self._propose(request.training_set, request.image_id, order):
            response.suggestions.add(
                model_id=one.model_id,
                label=one.label,
                image_id=request.image_id,
                pose=fields.pose_message(one.pose),
                score=one.score,
            )
        return response

    async def teach_line(self, request: pb.TeachLineRequest) -> AddedInstances:
        """See TeachLine."""
        text = unicodedata.normalize("NFC", fields.text(request.text, "text", LONGEST_TEXT))
        if not text.strip():
            raise invalid_field("text is empty; type what the picture shows.")
        labels = {fields.name(one, "A character of text") for one in "".join(text.split())}
        follows = request.HasField("after_instance_id")
        settings = _snap_fields(request.snap, _SNAP_SCORE if follows else _SAME_MODEL_SCORE)
        if follows and request.pipeline:
            raise invalid_field("Set pipeline or after_instance_id, not both.")
        settings["pipeline"] = await self._library.copy(request.pipeline)
        if request.HasField("region"):
            settings["region"] = fields.region(request.region)

        def order(database: Database, whole: Snapshot) -> LineOrder:
            if follows:
                in_set = set_id(database, request.training_set)
                before = member(database, in_set, "instance", request.after_instance_id)
                if before["image_id"] != request.image_id:
                    raise invalid_field("after_instance_id names an instance in another picture.")
                model = member(database, in_set, "model", before["model_id"])
                settings["first_at"] = pose_of(before)
                settings["first_step"] = window_of(model).step(advance_of(model))
            model_ids = {model.id for model in whole.models if model.label in labels}
            snapshot = _narrowed(whole, request.image_id, model_ids)
            return LineOrder(snapshot=snapshot, text=text, **settings)

        return await self._add(request, order, replacing=True)

    async def _add(
        self,
        request: CreateInstanceRequest | pb.TeachLineRequest,
        order: Callable[[Database, Snapshot], AidOrder],
        *,
        replacing: bool,
        values: Sequence[float] = (),
    ) -> AddedInstances:
        place = request.training_set, request.image_id
        proposals = await self._propose(*place, order)
        return await self._store.run(
            marking.add_proposals, *place, proposals, replacing=replacing, values=values
        )

    async def _propose(
        self, training_set: str, image_id: int, make: Callable[[Database, Snapshot], AidOrder]
    ) -> list[Proposal]:
        def prepare(database: Database, held: list[str]) -> AidOrder:
            member(database, set_id(database, training_set), "image", image_id)
            order = make(database, read_snapshot(database, training_set, self._store.files))
            self._store.files.hold(order.snapshot.digests)
            held += order.snapshot.digests
            return order

        with self._places.take():
            async with self._child.turn() as child, self._store.holding() as held:
                order = await finish_anyway(self._store.run(prepare, held))
                return (await child.run(order)).proposals


def _narrowed(whole: Snapshot, image_id: int, model_ids: Container[int]) -> Snapshot:
    return whole.narrowed(image_id, model_ids, _INSTANCES_PER_MODEL)


def _snap_fields(snap: pb.Snap, default_score: float) -> dict[str, Any]:
    radius = snap.expectation_radius if snap.HasField("expectation_radius") else None
    min_score = snap.min_score if snap.HasField("min_score") else default_score
    return {
        "radius": radius and fields.number(radius, "snap.expectation_radius", 0),
        "min_score": fields.number(min_score, "snap.min_score", 0, 1),
    }
