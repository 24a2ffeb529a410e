"""ClassifierService."""

import asyncio
from collections.abc import AsyncIterator

from google.protobuf.empty_pb2 import Empty

from teachline.server.classifiers.catalog import Catalog
from teachline.server.classifiers.memory import VersionKey
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.images import CHUNK_BYTES
from teachline.server.services.boundary import Context
from teachline.server.services.descriptions import list_engines
from teachline.server.store import versions
from teachline.server.store.store import Store
from teachline.v1 import classifier_pb2 as pb
from teachline.v1 import classifier_pb2_grpc, error_pb2


class ClassifierService(classifier_pb2_grpc.ClassifierServiceServicer):
    """See classifier.proto."""

    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._store = store
        self._catalog = catalog

    async def ListEngines(
        self, request: pb.ListEnginesRequest, context: Context
    ) -> pb.ListEnginesResponse:
        return await asyncio.to_thread(list_engines, request)

    async def GetClassifier(
        self, request: pb.GetClassifierRequest, context: Context
    ) -> pb.Classifier:
        return self._live(await self._store.run(versions.get_classifier, request.name))

    async def ListClassifiers(
        self, request: pb.ListClassifiersRequest, context: Context
    ) -> pb.ListClassifiersResponse:
        response = await self._store.run(versions.list_classifiers, request)
        for classifier in response.classifiers:
            self._live(classifier)
        response.loaded_bytes = self._catalog.memory.used_bytes
        response.budget_bytes = self._catalog.memory.budget_bytes
        return response

    async def UpdateClassifier(
        self, request: pb.UpdateClassifierRequest, context: Context
    ) -> pb.Classifier:
        describe = versions.describe_classifier
        return self._live(await self._store.run(describe, request.name, request.description))

    async def DeleteClassifier(
        self, request: pb.DeleteClassifierRequest, context: Context
    ) -> Empty:
        await self._catalog.delete(request.name, None)
        return Empty()

    async def GetVersion(
        self, request: pb.GetVersionRequest, context: Context
    ) -> pb.ClassifierVersion:
        return await self._version(request.classifier, request.version)

    async def ListVersions(
        self, request: pb.ListVersionsRequest, context: Context
    ) -> pb.ListVersionsResponse:
        response = await self._store.run(versions.list_versions, request)
        for version in response.versions:
            self._mark_loaded(version)
        return response

    async def DeleteVersion(self, request: pb.DeleteVersionRequest, context: Context) -> Empty:
        await self._catalog.delete(request.classifier, _named(request.version))
        return Empty()

    async def ActivateVersion(
        self, request: pb.ActivateVersionRequest, context: Context
    ) -> pb.Classifier:
        return self._live(await self._catalog.activate(request.classifier, _named(request.version)))

    async def RollBack(self, request: pb.RollBackRequest, context: Context) -> pb.Classifier:
        return self._live(await self._catalog.roll_back(request.classifier))

    async def LoadVersion(
        self, request: pb.LoadVersionRequest, context: Context
    ) -> pb.ClassifierVersion:
        key, _ = await self._catalog.model(request.classifier, request.version)
        return await self._version(*key)

    async def UnloadVersion(
        self, request: pb.UnloadVersionRequest, context: Context
    ) -> pb.ClassifierVersion:
        version = await self._version(request.classifier, request.version)
        self._catalog.memory.drop(version.classifier, version.version)
        return self._mark_loaded(version)

    async def ExportVersion(
        self, request: pb.ExportVersionRequest, context: Context
    ) -> AsyncIterator[pb.ExportVersionResponse]:
        row = await self._store.run(versions.version_row, request.classifier, request.version)
        with self._store.files.path(row["file"]).open("rb") as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                yield pb.ExportVersionResponse(chunk=chunk)

    async def ImportVersion(
        self, request_iterator: AsyncIterator[pb.ImportVersionRequest], context: Context
    ) -> pb.ClassifierVersion:
        first = await anext(request_iterator, pb.ImportVersionRequest())
        content = bytearray(first.chunk)
        async for request in request_iterator:
            content += request.chunk
            if len(content) > self._catalog.memory.budget_bytes:
                raise ServiceError(
                    error_pb2.ERROR_REASON_NO_ROOM,
                    "The file exceeds the memory for classifiers; raise classifier_memory_mb.",
                )
        activate = not first.keep_inactive
        added = await self._catalog.add(bytes(content), first.classifier, activate=activate)
        return self._mark_loaded(added)

    async def _version(self, name: str, version: int) -> pb.ClassifierVersion:
        return self._mark_loaded(await self._store.run(versions.get_version, name, version))

    def _mark_loaded(self, version: pb.ClassifierVersion) -> pb.ClassifierVersion:
        version.loaded = VersionKey(version.classifier, version.version) in self._catalog.memory
        return version

    def _live(self, classifier: pb.Classifier) -> pb.Classifier:
        if classifier.HasField("active"):
            self._mark_loaded(classifier.active)
        return classifier


def _named(version: int) -> int:
    if version == 0:
        raise invalid_field("version is missing; versions count from 1.")
    return version
