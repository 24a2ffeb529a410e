"""Calls of ClassifierService."""

import os
from typing import Any

from teachline.client.calls import Calls
from teachline.client.inputs import file_chunks
from teachline.client.resources import Classifier, ClassifierVersion, Engine, MemoryUse, read
from teachline.v1 import classifier_pb2 as pb


class ClassifierCalls(Calls):
    """Where a version may be left out, the active one is meant."""

    @property
    def _stub(self) -> Any:
        return self._transport.classifiers

    async def list_engines(self) -> list[Engine]:
        """Return the server's engines with their parameters."""
        return await self._list(Engine, self._stub.ListEngines, pb.ListEnginesRequest(), "engines")

    async def get_classifier(self, name: str) -> Classifier:
        """Return one classifier."""
        request = pb.GetClassifierRequest(name=name)
        return await self._get(Classifier, self._stub.GetClassifier, request)

    async def list_classifiers(self) -> list[Classifier]:
        """Return all classifiers."""
        request = pb.ListClassifiersRequest()
        return await self._list(Classifier, self._stub.ListClassifiers, request, "classifiers")

    async def memory_use(self) -> MemoryUse:
        """Return the memory that loaded classifiers take."""
        request = pb.ListClassifiersRequest(page_size=1)
        return await self._get(MemoryUse, self._stub.ListClassifiers, request)

    async def update_classifier(self, name: str, *, description: str) -> Classifier:
        """Change a classifier's description."""
        request = pb.UpdateClassifierRequest(name=name, description=description)
        return await self._get(Classifier, self._stub.UpdateClassifier, request)

    async def delete_classifier(self, name: str) -> None:
        """Delete a classifier with all its versions."""
        await self._call(self._stub.DeleteClassifier, pb.DeleteClassifierRequest(name=name))

    async def get_version(self, classifier: str, version: int = 0) -> ClassifierVersion:
        """Return one version."""
        request = pb.GetVersionRequest(classifier=classifier, version=version)
        return await self._get(ClassifierVersion, self._stub.GetVersion, request)

    async def list_versions(self, classifier: str) -> list[ClassifierVersion]:
        """Return a classifier's versions, newest first."""
        request = pb.ListVersionsRequest(classifier=classifier)
        return await self._list(ClassifierVersion, self._stub.ListVersions, request, "versions")

    async def delete_version(self, classifier: str, version: int) -> None:
        """Delete a version that is not active."""
        request = pb.DeleteVersionRequest(classifier=classifier, version=version)
        await self._call(self._stub.DeleteVersion, request)

    async def activate(self, classifier: str, version: int) -> Classifier:
        """Make a version the one that answers. Running streams switch between two frames."""
        request = pb.ActivateVersionRequest(classifier=classifier, version=version)
        return await self._get(Classifier, self._stub.ActivateVersion, request)

    async def roll_back(self, classifier: str) -> Classifier:
        """Return to the version that was active before."""
        request = pb.RollBackRequest(classifier=classifier)
        return await self._get(Classifier, self._stub.RollBack, request)

    async def load(self, classifier: str, version: int = 0) -> ClassifierVersion:
        """Bring a version into memory."""
        request = pb.LoadVersionRequest(classifier=classifier, version=version)
        return await self._get(ClassifierVersion, self._stub.LoadVersion, request)

    async def unload(self, classifier: str, version: int = 0) -> ClassifierVersion:
        """Take a version out of memory, until a search needs it."""
        request = pb.UnloadVersionRequest(classifier=classifier, version=version)
        return await self._get(ClassifierVersion, self._stub.UnloadVersion, request)

    async def export_version(self, classifier: str, version: int = 0) -> bytes:
        """Return a version as the content of one file."""
        request = pb.ExportVersionRequest(classifier=classifier, version=version)
        return await self._file(self._stub.ExportVersion, request)

    async def import_version(
        self, file: bytes | str | os.PathLike[str], *, classifier: str = "", activate: bool = True
    ) -> ClassifierVersion:
        """Store an exported file as a new version, by default of the classifier that it names."""
        requests = (
            pb.ImportVersionRequest(classifier=classifier, keep_inactive=not activate, chunk=chunk)
            for chunk in file_chunks(file)
        )
        response = await self._transport.call(self._stub.ImportVersion, requests, None)
        return read(ClassifierVersion, response)
