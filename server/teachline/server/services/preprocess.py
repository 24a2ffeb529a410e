"""PreprocessService."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from google.protobuf.empty_pb2 import Empty

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.preprocess.operator import COLOR, GREY, Picture, Shape
from teachline.engines.preprocess.pipeline import Pipeline, check_step_count
from teachline.server import fields, images
from teachline.server.admission import Places
from teachline.server.errors import invalid_field, not_found
from teachline.server.pipelines.file import MOST_BYTES, PipelineFile, StoredStep
from teachline.server.pipelines.library import Library
from teachline.server.pixels import Raw, check_size
from teachline.server.services import descriptions
from teachline.server.services.boundary import Context
from teachline.server.sources.hub import Hub
from teachline.server.store import pipelines as records
from teachline.server.store.store import Store
from teachline.server.uploads import pixels_of
from teachline.server.views import Renderer, View, chunks
from teachline.v1 import preprocess_pb2 as pb
from teachline.v1 import preprocess_pb2_grpc
from teachline.v1.frame_pb2 import FrameView, PictureChunk
from teachline.v1.image_pb2 import PIXEL_FORMAT_MONO_GUESSED


class PreprocessService(preprocess_pb2_grpc.PreprocessServiceServicer):
    """See preprocess.proto."""

    def __init__(
        self, store: Store, library: Library, hub: Hub, renderer: Renderer, viewers: Places
    ) -> None:
        self._store = store
        self._library = library
        self._hub = hub
        self._renderer = renderer
        self._viewers = viewers
        self._max_pixels = hub.permissions.max_pixels

    async def ListOperators(
        self, request: pb.ListOperatorsRequest, context: Context
    ) -> pb.ListOperatorsResponse:
        return await asyncio.to_thread(descriptions.list_operators, request)

    async def CreatePipeline(
        self, request: pb.CreatePipelineRequest, context: Context
    ) -> pb.Pipeline:
        description = fields.text(request.description, "description")
        steps = await self._steps(request.steps, None)
        file = PipelineFile(name=request.name, description=description, steps=steps)
        return await self._library.put(file, replace=False)

    async def GetPipeline(self, request: pb.GetPipelineRequest, context: Context) -> pb.Pipeline:
        return await self._store.run(records.get_pipeline, request.name)

    async def ListPipelines(
        self, request: pb.ListPipelinesRequest, context: Context
    ) -> pb.ListPipelinesResponse:
        return await self._store.run(records.list_pipelines, request)

    async def UpdatePipeline(
        self, request: pb.UpdatePipelineRequest, context: Context
    ) -> pb.Pipeline:
        changed = fields.changed(request.update_mask, "description", "steps")
        file = await self._library.file(request.name)
        if "description" in changed:
            file.description = fields.text(request.description, "description")
        if "steps" in changed:
            file.steps = await self._steps(request.steps, file)
        return await self._library.put(file, replace=True)

    async def DeletePipeline(self, request: pb.DeletePipelineRequest, context: Context) -> Empty:
        await self._library.delete(request.name)
        return Empty()

    async def CheckPipeline(
        self, request: pb.CheckPipelineRequest, context: Context
    ) -> pb.CheckPipelineResponse:
        given = Shape(request.input.width, request.input.height, request.input.planes)
        check_size(given.width, given.height, self._max_pixels)
        if given.planes not in (GREY, COLOR):
            raise invalid_field(f"input.planes must be {GREY} or {COLOR}, but is {given.planes}.")
        _, *outputs = (await self._pipeline(request.pipeline)).shapes(given)
        return pb.CheckPipelineResponse(
            outputs=(pb.PictureShape(**one._asdict()) for one in outputs)
        )

    async def ApplyPipeline(
        self, request: pb.ApplyPipelineRequest, context: Context
    ) -> AsyncIterator[PictureChunk]:
        view = View.of(
            FrameView(jpeg_quality=request.jpeg_quality, max_side_px=request.max_side_px)
        )
        with self._viewers.take():
            pipeline = await self._pipeline(request.pipeline)
            frame = await self._hub.frame_of(request.image)

            def render() -> Raw:
                given = pixels_of(request.image, frame, self._max_pixels)
                return view.of_picture(pipeline.run(given).pixels)

            for chunk in chunks(await self._renderer.run(render), frame.info if frame else None):
                yield chunk

    async def ExportPipeline(
        self, request: pb.ExportPipelineRequest, context: Context
    ) -> AsyncIterator[pb.ExportPipelineResponse]:
        content = await self._store.run(records.pipeline_file, request.name)
        for start in range(0, len(content), images.CHUNK_BYTES):
            yield pb.ExportPipelineResponse(chunk=content[start : start + images.CHUNK_BYTES])

    async def ImportPipeline(
        self, request_iterator: AsyncIterator[pb.ImportPipelineRequest], context: Context
    ) -> pb.Pipeline:
        first = await anext(request_iterator, pb.ImportPipelineRequest())
        content = bytearray(first.chunk)
        while len(content) <= MOST_BYTES and (request := await anext(request_iterator, None)):
            content += request.chunk
        if len(content) > MOST_BYTES:
            raise InvalidPipelineError(f"A pipeline's file may have at most {MOST_BYTES} bytes.")
        file = await asyncio.to_thread(PipelineFile.from_bytes, bytes(content))
        file.name = first.name or file.name
        return await self._library.put(file, replace=first.replace)

    async def _pipeline(self, given: pb.PipelineInput) -> Pipeline:
        if not given.steps and (stored := await self._library.get(given.name)):
            return stored
        lender = await self._library.file(given.name) if given.name else None
        return await self._library.load(PipelineFile(steps=await self._steps(given.steps, lender)))

    async def _steps(
        self, messages: Sequence[pb.PipelineStep], lender: PipelineFile | None
    ) -> list[StoredStep]:
        check_step_count(len(messages))
        known = await asyncio.to_thread(lender.pictures_by_id) if lender else {}
        return [
            StoredStep(
                operator=step.operator,
                parameters=fields.parameters(step.parameters),
                pictures={
                    key: await self._file(one, known, lender) for key, one in step.pictures.items()
                },
            )
            for step in messages
        ]

    async def _file(
        self, picture: pb.StepPicture, known: dict[str, bytes], lender: PipelineFile | None
    ) -> bytes:
        if picture.HasField("id"):
            if picture.id not in known:
                raise not_found(f'The pipeline has no picture "{picture.id}"; send the picture.')
            return known[picture.id]
        image, frame = picture.image, await self._hub.frame_of(picture.image)
        if frame and lender and self._hub.get(frame.info.source).record.pipeline == lender.name:
            raise invalid_field(
                f'The frames of "{frame.info.source}" have already passed this pipeline. Download '
                "one unprocessed, and give that."
            )
        # A depth that must be guessed is guessed from all of a step's pictures, when it is loaded.
        if image.HasField("encoded"):
            return image.encoded
        if image.pixels.format == PIXEL_FORMAT_MONO_GUESSED:
            pixels: Picture = Raw.of_message(image.pixels).checked(self._max_pixels).deep_values()
        else:
            pixels = await asyncio.to_thread(pixels_of, image, frame, self._max_pixels)
        return await asyncio.to_thread(images.encode_png, pixels)
