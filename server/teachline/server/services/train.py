"""TrainService."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from google.protobuf.empty_pb2 import Empty

from teachline.engines.samples import UNNAMED_CLASS
from teachline.server import fields, images, uploads
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.labels.exchange import Exchange
from teachline.server.learning.assistant import Assistant
from teachline.server.meshes.workshop import Workshop
from teachline.server.services.boundary import Context, drain
from teachline.server.services.meshes import MeshMethods
from teachline.server.sources.hub import Hub
from teachline.server.store import instances, marking, models, training_images, training_sets
from teachline.server.store.store import Store
from teachline.server.store.training_images import LabelledImage, NewImage
from teachline.v1 import labels_pb2, train_pb2_grpc
from teachline.v1 import teaching_aids_pb2 as aids_pb
from teachline.v1 import train_pb2 as pb
from teachline.v1.image_pb2 import Pixels


class TrainService(MeshMethods, train_pb2_grpc.TrainServiceServicer):
    """See train.proto."""

    def __init__(
        self, store: Store, assistant: Assistant, exchange: Exchange, workshop: Workshop, hub: Hub
    ) -> None:
        super().__init__(store, workshop)
        self._assistant = assistant
        self._max_pixels = hub.permissions.max_pixels
        self._exchange = exchange
        self._hub = hub

    async def CreateTrainingSet(
        self, request: pb.CreateTrainingSetRequest, context: Context
    ) -> pb.TrainingSet:
        return await self._store.run(training_sets.create_set, request)

    async def GetTrainingSet(
        self, request: pb.GetTrainingSetRequest, context: Context
    ) -> pb.TrainingSet:
        return await self._store.run(training_sets.get_set, request.name)

    async def ListTrainingSets(
        self, request: pb.ListTrainingSetsRequest, context: Context
    ) -> pb.ListTrainingSetsResponse:
        return await self._store.run(training_sets.list_sets, request)

    async def UpdateTrainingSet(
        self, request: pb.UpdateTrainingSetRequest, context: Context
    ) -> pb.TrainingSet:
        return await self._store.run(training_sets.update_set, request)

    async def DeleteTrainingSet(
        self, request: pb.DeleteTrainingSetRequest, context: Context
    ) -> Empty:
        await self._store.delete_unused(
            await self._store.run(training_sets.delete_set, request.name)
        )
        return Empty()

    async def CreateImage(
        self, request: pb.CreateImageRequest, context: Context
    ) -> pb.TrainingImage:
        async with self._store.holding() as held:
            image = await self._write_image(request, held)
            await asyncio.to_thread(self._store.files.sync)
            return await self._store.run(training_images.create_image, request.training_set, image)

    async def ImportImages(
        self, request_iterator: AsyncIterator[pb.ImportImagesRequest], context: Context
    ) -> pb.ImportImagesResponse:
        training_set, labelled = "", list[LabelledImage]()
        async with self._store.holding() as held:
            async for request in request_iterator:
                if not labelled:
                    training_set = request.training_set
                    await self._store.run(training_sets.set_id, training_set)
                try:
                    label = request.label and fields.name(request.label, "label")
                    if values := fields.vector_label(request.values):
                        label = label or UNNAMED_CLASS
                    image = await self._write_image(request, held)
                    labelled.append(LabelledImage(label, values, image))
                except ServiceError as error:
                    name = request.name or f"image {len(labelled) + 1}"
                    raise ServiceError(
                        error.reason, f"{name}: {error} Nothing was added."
                    ) from None
                if request.last:
                    await asyncio.to_thread(self._store.files.sync)
                    return await self._store.run(models.import_images, training_set, labelled)
        raise invalid_field("The stream ended without a message marked `last`. Nothing was added.")

    async def GetImage(self, request: pb.GetImageRequest, context: Context) -> pb.TrainingImage:
        return await self._store.run(training_images.get_image, request.training_set, request.id)

    async def ListImages(
        self, request: pb.ListImagesRequest, context: Context
    ) -> pb.ListImagesResponse:
        return await self._store.run(training_images.list_images, request)

    async def UpdateImage(
        self, request: pb.UpdateImageRequest, context: Context
    ) -> pb.TrainingImage:
        mask = await asyncio.to_thread(uploads.encoded_mask, request, self._max_pixels)
        return await self._store.run(training_images.update_image, request, mask)

    async def DeleteImage(self, request: pb.DeleteImageRequest, context: Context) -> Empty:
        await self._store.delete_unused(
            await self._store.run(training_images.delete_image, request)
        )
        return Empty()

    async def DownloadPixels(
        self, request: pb.DownloadPixelsRequest, context: Context
    ) -> AsyncIterator[Pixels]:
        source = await self._store.run(training_images.pixel_source, request)
        if isinstance(source, str):
            source = await asyncio.to_thread(self._store.files.path(source).read_bytes)
        for band in images.bands(await asyncio.to_thread(images.decode_file, source)):
            yield band

    async def ReadLabels(
        self, request_iterator: AsyncIterator[labels_pb2.ReadLabelsRequest], context: Context
    ) -> AsyncIterator[labels_pb2.ReadLabelsResponse]:
        try:
            responses = await self._exchange.read(request_iterator)
        except ServiceError:
            await drain(request_iterator)
            raise
        for response in responses:
            yield response

    async def ImportLabels(
        self, request_iterator: AsyncIterator[labels_pb2.ImportLabelsRequest], context: Context
    ) -> labels_pb2.ImportLabelsResponse:
        return await self._exchange.add(request_iterator)

    async def ExportLabels(
        self, request: labels_pb2.ExportLabelsRequest, context: Context
    ) -> AsyncIterator[labels_pb2.FileChunk]:
        async with self._exchange.exported(request) as chunks:
            while chunk := await asyncio.to_thread(next, chunks, None):
                yield chunk

    async def CreateClass(
        self, request: pb.CreateClassRequest, context: Context
    ) -> pb.TrainingClass:
        return await self._store.run(training_sets.create_class, request)

    async def ListClasses(
        self, request: pb.ListClassesRequest, context: Context
    ) -> pb.ListClassesResponse:
        return await self._store.run(training_sets.list_classes, request)

    async def UpdateClass(
        self, request: pb.UpdateClassRequest, context: Context
    ) -> pb.TrainingClass:
        return await self._store.run(training_sets.update_class, request)

    async def DeleteClass(self, request: pb.DeleteClassRequest, context: Context) -> Empty:
        await self._store.delete_unused(await self._store.run(training_sets.delete_class, request))
        return Empty()

    async def CreateModel(self, request: pb.CreateModelRequest, context: Context) -> pb.Model:
        mask = await asyncio.to_thread(uploads.encoded_mask, request, self._max_pixels)
        return await self._store.run(models.create_model, request, mask)

    async def GetModel(self, request: pb.GetModelRequest, context: Context) -> pb.Model:
        return await self._store.run(models.get_model, request.training_set, request.id)

    async def ListModels(
        self, request: pb.ListModelsRequest, context: Context
    ) -> pb.ListModelsResponse:
        return await self._store.run(models.list_models, request)

    async def UpdateModel(self, request: pb.UpdateModelRequest, context: Context) -> pb.Model:
        mask = await asyncio.to_thread(uploads.encoded_mask, request, self._max_pixels)
        return await self._store.run(models.update_model, request, mask)

    async def DeleteModel(self, request: pb.DeleteModelRequest, context: Context) -> Empty:
        await self._store.run(models.delete_model, request)
        return Empty()

    async def CreateInstance(
        self, request: pb.CreateInstanceRequest, context: Context
    ) -> pb.Instance:
        if request.HasField("snap"):
            return await self._assistant.snap(request)
        return await self._store.run(instances.create_instance, request)

    async def GetInstance(self, request: pb.GetInstanceRequest, context: Context) -> pb.Instance:
        return await self._store.run(instances.get_instance, request.training_set, request.id)

    async def ListInstances(
        self, request: pb.ListInstancesRequest, context: Context
    ) -> pb.ListInstancesResponse:
        return await self._store.run(instances.list_instances, request)

    async def UpdateInstance(
        self, request: pb.UpdateInstanceRequest, context: Context
    ) -> pb.Instance:
        return await self._store.run(instances.update_instance, request)

    async def DeleteInstance(self, request: pb.DeleteInstanceRequest, context: Context) -> Empty:
        await self._store.run(instances.delete_instance, request)
        return Empty()

    async def SuggestInstances(
        self, request: aids_pb.SuggestInstancesRequest, context: Context
    ) -> aids_pb.SuggestInstancesResponse:
        return await self._assistant.suggest(request)

    async def ResolveSuggestions(
        self, request: aids_pb.ResolveSuggestionsRequest, context: Context
    ) -> pb.AddedInstances:
        return await self._store.run(marking.resolve_suggestions, request)

    async def TeachLine(
        self, request: aids_pb.TeachLineRequest, context: Context
    ) -> pb.AddedInstances:
        return await self._assistant.teach_line(request)

    async def SetAdvance(self, request: aids_pb.SetAdvanceRequest, context: Context) -> Empty:
        await self._store.run(models.set_advance, request)
        return Empty()

    async def _write_image(
        self, request: pb.CreateImageRequest | pb.ImportImagesRequest, held: list[str]
    ) -> NewImage:
        frame = await self._hub.frame_of(request.image)
        image, content = await asyncio.to_thread(
            uploads.checked_image, request, frame, self._max_pixels
        )
        return replace(image, file=await self._store.write(content, held))
