"""The teaching aids of TrainService."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from teachline.client.errors import TeachlineError
from teachline.client.folders import Sample
from teachline.client.geometry import Pose, Region, point_message
from teachline.client.resources import Instance, Suggestion, TrainingSet, read
from teachline.client.train import TrainCalls
from teachline.v1 import teaching_aids_pb2 as pb
from teachline.v1.train_pb2 import CreateInstanceRequest


class AidCalls(TrainCalls):
    """The first call on a new machine waits while the server compiles, so no timeout applies."""

    async def snap_instance(
        self,
        training_set: str,
        model_id: int,
        image_id: int,
        near: Pose,
        *,
        expectation_radius: float | None = None,
        min_score: float | None = None,
        values: Sequence[float] = (),
    ) -> Instance:
        """Mark an instance by a rough click. A poor match raises POOR_MATCH, and adds nothing."""
        request = CreateInstanceRequest(
            training_set=training_set,
            model_id=model_id,
            image_id=image_id,
            pose=near.message(),
            values=values,
            snap=pb.Snap(expectation_radius=expectation_radius, min_score=min_score),
        )
        return read(Instance, await self._aid(self._train.CreateInstance, request))

    async def suggest_instances(
        self,
        training_set: str,
        image_id: int,
        *,
        model_id: int = 0,
        min_score: float | None = None,
        max_results: int = 0,
    ) -> list[Suggestion]:
        """Return instances that seem to be overlooked in a picture, best first."""
        request = pb.SuggestInstancesRequest(
            training_set=training_set,
            image_id=image_id,
            model_id=model_id,
            min_score=min_score,
            max_results=max_results,
        )
        response = await self._aid(self._train.SuggestInstances, request)
        return [read(Suggestion, one) for one in response.suggestions]

    async def resolve_suggestions(
        self,
        training_set: str,
        *,
        accept: Iterable[Suggestion] = (),
        reject: Iterable[Suggestion] = (),
    ) -> list[Instance]:
        """Turn some suggestions into instances, and keep others from coming again."""
        request = pb.ResolveSuggestionsRequest(
            training_set=training_set, accept=map(_message, accept), reject=map(_message, reject)
        )
        return _instances(await self._call(self._train.ResolveSuggestions, request))

    async def teach_line(
        self,
        training_set: str,
        image_id: int,
        text: str,
        *,
        region: Region | None = None,
        after_instance_id: int | None = None,
        expectation_radius: float | None = None,
        min_score: float | None = None,
        pipeline: str = "",
    ) -> list[Instance]:
        """Mark each character of a text in a picture: all of them or, on an error, none."""
        if region is not None and after_instance_id is not None:
            raise TeachlineError("Give a region or an instance to follow, not both.")
        request = pb.TeachLineRequest(
            training_set=training_set,
            image_id=image_id,
            text=text,
            pipeline=pipeline,
            region=region.message() if region else None,
            snap=pb.Snap(expectation_radius=expectation_radius, min_score=min_score),
        )
        if after_instance_id is not None:
            request.after_instance_id = after_instance_id
        return _instances(await self._aid(self._train.TeachLine, request))

    async def import_lines(
        self,
        training_set: str,
        lines: Sequence[Sample] | str | os.PathLike[str],
        *,
        pipeline: str = "",
        on_progress: Callable[[int, int], object] | None = None,
    ) -> TrainingSet:
        """Add and teach pictures whose labels are their texts, or those that a CSV file lists.

        After an error, what the call has added is deleted again.
        """
        if isinstance(lines, str | os.PathLike):
            lines = await self._read_lines(Path(lines))
        old_models = {model.id for model in await self.list_models(training_set)}
        old_labels = {one.label for one in await self.list_classes(training_set)}
        image_ids: list[int] = []
        try:
            for count, line in enumerate(lines, 1):
                image = await self.create_image(
                    training_set, line.image, name=line.name, mask=line.mask
                )
                image_ids.append(image.id)
                await self.teach_line(training_set, image.id, line.label, pipeline=pipeline)
                if on_progress:
                    on_progress(count, len(lines))
        except TeachlineError as error:
            await self._undo(training_set, image_ids, old_models, old_labels)
            message = f"{line.name or f'Line {count}'}: {error} Nothing was added."
            raise TeachlineError(message, error.reason, error.code) from None
        return await self.get_training_set(training_set)

    async def set_advance(self, training_set: str, advance: tuple[float, float] | None) -> None:
        """Set, or with None clear, the advance vector of every model."""
        request = pb.SetAdvanceRequest(training_set=training_set, advance=point_message(advance))
        await self._call(self._train.SetAdvance, request)

    async def _aid(self, method: Any, request: Any) -> Any:
        return await self._transport.call(method, request, None)

    async def _undo(
        self, training_set: str, image_ids: list[int], old_models: set[int], old_labels: set[str]
    ) -> None:
        for image_id in image_ids:
            await self.delete_image(training_set, image_id)
        for model in await self.list_models(training_set):
            if model.id not in old_models and model.instance_count == 0:
                await self.delete_model(training_set, model.id)
        for one in await self.list_classes(training_set):
            if one.label not in old_labels and one.model_count == 0:
                await self.delete_class(training_set, one.label)


def _message(one: Suggestion) -> pb.Suggestion:
    return pb.Suggestion(model_id=one.model_id, image_id=one.image_id, pose=one.pose.message())


def _instances(added: Any) -> list[Instance]:
    return [read(Instance, one) for one in added.instances]
