"""Keeps the stored versions, the loaded ones and the choice of the active ones in step."""

import asyncio
import logging

from teachline.engines.contract import Model
from teachline.server import fields
from teachline.server.admission import in_turn
from teachline.server.classifiers.loader import Loader
from teachline.server.classifiers.memory import Memory, VersionKey
from teachline.server.config import Settings
from teachline.server.errors import explain
from teachline.server.store import versions
from teachline.server.store.store import Database, Store
from teachline.v1.classifier_pb2 import Classifier, ClassifierVersion

_log = logging.getLogger(__name__)


class Catalog:
    """For the event loop's thread only.

    A version is loaded before it becomes active, so a search never waits for a swap, and a
    failed load changes nothing.
    """

    def __init__(self, store: Store, settings: Settings, active: dict[str, int]) -> None:
        self._store = store
        self._active = active
        self.memory = Memory(
            settings.classifier_memory_bytes, lambda key: active.get(key.classifier) == key.version
        )
        self._loader = Loader(settings.max_image_pixels)
        self._loading: dict[VersionKey, asyncio.Task[Model]] = {}
        self._changing = asyncio.Lock()

    async def close(self) -> None:
        """Stop the loads under way."""
        for task in self._loading.values():
            task.cancel()
        await asyncio.gather(*self._loading.values(), return_exceptions=True)
        self._loader.close()

    async def preload(self) -> None:
        """Load the active versions until the budget is used."""
        for count, name in enumerate(list(self._active)):
            try:
                await self.model(name, 0)
            except Exception as error:
                _log.error('Classifier "%s" cannot serve. %s', name, explain(error))
            if count and self.memory.used_bytes * (1 + 1 / count) > self.memory.budget_bytes:
                return

    async def model(self, name: str, version: int) -> tuple[VersionKey, Model]:
        """Return a version, or the active one for 0. It does not wait if that is in memory."""
        key = VersionKey(name, version or self._active.get(name, 0))
        model = self.memory.use(key)
        if model is not None:
            return key, model
        row = await self._store.run(versions.version_row, *key)
        key = VersionKey(name, row["version"])
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(key, row["file"]))
        # Others may be waiting for the same load.
        return key, await asyncio.shield(self._loading[key])

    async def add(self, content: bytes, name: str, *, activate: bool) -> ClassifierVersion:
        """Check a classifier file and store it as the next version of `name`, or of its own."""

        def record(database: Database, draft: ClassifierVersion, file: str) -> int:
            version = versions.add_version(database, draft, file)
            if activate:
                versions.activate(database, draft.classifier, version)
            return version

        async def change() -> ClassifierVersion:
            async with self._store.holding() as held:
                file = await self._store.write(content, held)
                await asyncio.to_thread(self._store.files.sync)
                model, draft = await self._loader.load(self._store.files.path(file))
                self.memory.require_room(model)
                draft.classifier = fields.name(name or draft.classifier, "classifier")
                key = VersionKey(draft.classifier, await self._store.run(record, draft, file))
                if activate:
                    self._active[key.classifier] = key.version
                    self.memory.add(key, model)
            return await self._store.run(versions.get_version, *key)

        return await in_turn(self._changing, change)

    async def activate(self, name: str, version: int) -> Classifier:
        """Make a version the active one."""

        async def change() -> Classifier:
            key, _ = await self.model(name, version)
            return self._switched(await self._store.run(versions.activate, *key))

        return await in_turn(self._changing, change)

    async def roll_back(self, name: str) -> Classifier:
        """Return to the version that was active before."""

        async def change() -> Classifier:
            previous = await self._store.run(versions.previous_activation, name)
            await self.model(name, previous["version"])
            return self._switched(await self._store.run(versions.return_to, previous))

        return await in_turn(self._changing, change)

    async def delete(self, name: str, version: int | None) -> None:
        """Delete one version, or a whole classifier."""

        async def change() -> None:
            if version is None:
                files = await self._store.run(versions.delete_classifier, name)
                self._active.pop(name, None)
            else:
                files = await self._store.run(versions.delete_version, name, version)
            loads = [task for key, task in self._loading.items() if key.classifier == name]
            await asyncio.gather(*loads, return_exceptions=True)
            self.memory.drop(name, version)
            await self._store.delete_unused(files)

        await in_turn(self._changing, change)

    def _switched(self, classifier: Classifier) -> Classifier:
        self._active[classifier.name] = classifier.active.version
        return classifier

    async def _load(self, key: VersionKey, file: str) -> Model:
        try:
            model, _ = await self._loader.load(self._store.files.path(file))
            self.memory.add(key, model)
            return model
        finally:
            del self._loading[key]
