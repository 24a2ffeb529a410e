"""Keeps the stored pipelines, the loaded ones and those who run them in step."""

import asyncio
from typing import Protocol
from weakref import WeakValueDictionary

from teachline.engines.preprocess.pipeline import Pipeline
from teachline.server import fields
from teachline.server.admission import in_turn
from teachline.server.pipelines.file import PipelineCopy, PipelineFile
from teachline.server.store import pipelines as records
from teachline.server.store.store import Store
from teachline.v1 import preprocess_pb2 as pb


class PipelineUsers(Protocol):
    """Those who run stored pipelines by name."""

    def require_fit(self, pipeline: Pipeline) -> None:
        """Refuse new steps that a user of the pipeline could not run."""

    def follow(self, pipeline: Pipeline) -> None:
        """Run the new steps from now on."""


class Library:
    """For the event loop's thread only."""

    def __init__(self, store: Store, max_pixels: int) -> None:
        self.users: PipelineUsers | None = None
        self._store = store
        self._max_pixels = max_pixels
        self._loaded = WeakValueDictionary[str, Pipeline]()
        # Keeps the one that is being tried out loaded, though no source uses it.
        self._latest: Pipeline | None = None
        self._changing = asyncio.Lock()

    async def get(self, name: str) -> Pipeline | None:
        """Return a pipeline that is ready to run, or None for no name."""
        if not name:
            return None
        async with self._changing:
            self._latest = self._loaded.get(name) or await self.load(await self.file(name))
            self._loaded[name] = self._latest
            return self._latest

    async def file(self, name: str) -> PipelineFile:
        """Return a pipeline as it is stored."""
        content = await self._store.run(records.pipeline_file, name)
        return await asyncio.to_thread(PipelineFile.from_bytes, content)

    async def copy(self, name: str) -> PipelineCopy | None:
        """Return a pipeline as it is now, or None for no name."""
        return (
            PipelineCopy(file=await self.file(name), max_pixels=self._max_pixels) if name else None
        )

    async def load(self, file: PipelineFile) -> Pipeline:
        """Check a file and return what runs it."""
        return await asyncio.to_thread(file.load, self._max_pixels)

    async def put(self, file: PipelineFile, *, replace: bool) -> pb.Pipeline:
        """Check a pipeline and store it."""
        fields.name(file.name, "name")
        pipeline = await self.load(file)
        typed = file.typed(pipeline)
        summary, content = await asyncio.to_thread(lambda: (typed.summary(), typed.to_bytes()))

        async def change() -> pb.Pipeline:
            if self.users and replace:
                self.users.require_fit(pipeline)
            stored = await self._store.run(records.put_pipeline, summary, content, replace=replace)
            self._latest = self._loaded[file.name] = pipeline
            if self.users:
                self.users.follow(pipeline)
            return stored

        return await in_turn(self._changing, change)

    async def delete(self, name: str) -> None:
        """See DeletePipeline."""

        async def change() -> None:
            await self._store.run(records.delete_pipeline, name)
            self._loaded.pop(name, None)

        await in_turn(self._changing, change)
