"""Calls of PreprocessService."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from teachline.client.calls import Calls, changes
from teachline.client.inputs import ImageLike, file_chunks, image_message, parameter_messages
from teachline.client.resources import Operator, Pipeline, Step, StoredPicture, read
from teachline.v1 import preprocess_pb2 as pb

# The name of a stored pipeline, or steps to try out.
PipelineLike = str | Sequence[Step]


class PipelineCalls(Calls):
    """Pipelines."""

    @property
    def _preprocess(self) -> Any:
        return self._transport.preprocess

    async def list_operators(self) -> list[Operator]:
        """Return the operators, with their parameters."""
        request = pb.ListOperatorsRequest()
        return await self._list(Operator, self._preprocess.ListOperators, request, "operators")

    async def create_pipeline(
        self, name: str, steps: Sequence[Step], *, description: str = ""
    ) -> Pipeline:
        """Check and store a pipeline.

        >>> client.create_pipeline("half", [Step("mono"), Step("resize", {"percent": 50})])
        """
        request = pb.CreatePipelineRequest(
            name=name, description=description, steps=_messages(steps)
        )
        return await self._get(Pipeline, self._preprocess.CreatePipeline, request)

    async def get_pipeline(self, name: str) -> Pipeline:
        """Return one pipeline. Its steps can be edited and given to `update_pipeline`."""
        request = pb.GetPipelineRequest(name=name)
        return await self._get(Pipeline, self._preprocess.GetPipeline, request)

    async def list_pipelines(self) -> list[Pipeline]:
        """Return all pipelines."""
        request = pb.ListPipelinesRequest()
        return await self._list(Pipeline, self._preprocess.ListPipelines, request, "pipelines")

    async def update_pipeline(
        self, name: str, *, steps: Sequence[Step] | None = None, description: str | None = None
    ) -> Pipeline:
        """Replace a pipeline's steps or its description. Its sources follow; classifiers do not."""
        changed = changes(
            steps=None if steps is None else _messages(steps), description=description
        )
        request = pb.UpdatePipelineRequest(name=name, **changed)
        return await self._get(Pipeline, self._preprocess.UpdatePipeline, request)

    async def delete_pipeline(self, name: str) -> None:
        """Delete a pipeline that no source uses."""
        await self._call(self._preprocess.DeletePipeline, pb.DeletePipelineRequest(name=name))

    async def check_pipeline(
        self, pipeline: PipelineLike, width: int, height: int, *, color: bool = False
    ) -> list[tuple[int, int, int]]:
        """Return the width, height and planes after each step, or raise naming the unfit step."""
        shape = pb.PictureShape(width=width, height=height, planes=3 if color else 1)
        request = pb.CheckPipelineRequest(pipeline=_input(pipeline), input=shape)
        response = await self._call(self._preprocess.CheckPipeline, request)
        return [(one.width, one.height, one.planes) for one in response.outputs]

    async def apply_pipeline(self, pipeline: PipelineLike, image: ImageLike) -> NDArray[Any]:
        """Return a pipeline's output for one picture."""
        request = pb.ApplyPipelineRequest(pipeline=_input(pipeline), image=image_message(image))
        return (await self._picture(self._preprocess.ApplyPipeline, request)).pixels.copy()

    async def export_pipeline(self, name: str) -> bytes:
        """Return a pipeline as a JSON file."""
        request = pb.ExportPipelineRequest(name=name)
        return await self._file(self._preprocess.ExportPipeline, request)

    async def import_pipeline(
        self, file: bytes | str | os.PathLike[str], *, name: str = "", replace: bool = False
    ) -> Pipeline:
        """Store an exported pipeline, by default under the name in its file."""
        requests = (
            pb.ImportPipelineRequest(name=name, replace=replace, chunk=chunk)
            for chunk in file_chunks(file)
        )
        return read(
            Pipeline, await self._transport.call(self._preprocess.ImportPipeline, requests, None)
        )


def _input(pipeline: PipelineLike) -> pb.PipelineInput:
    if isinstance(pipeline, str):
        return pb.PipelineInput(name=pipeline)
    return pb.PipelineInput(steps=_messages(pipeline))


def _messages(steps: Sequence[Step]) -> list[pb.PipelineStep]:
    return [
        pb.PipelineStep(
            operator=step.operator,
            parameters=parameter_messages(step.parameters),
            pictures={name: _picture(picture) for name, picture in step.pictures.items()},
        )
        for step in steps
    ]


def _picture(picture: ImageLike | StoredPicture) -> pb.StepPicture:
    if isinstance(picture, StoredPicture):
        return pb.StepPicture(id=picture.id)
    return pb.StepPicture(image=image_message(picture))
