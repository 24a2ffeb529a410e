"""Turns a request to learn into a job, and that job's result into a version."""

import asyncio
from dataclasses import dataclass
from functools import partial

from teachline.engines.registry import get_engine
from teachline.server import fields
from teachline.server.classifiers.catalog import Catalog
from teachline.server.classifiers.file import Provenance
from teachline.server.errors import invalid_field
from teachline.server.learning.jobs import Jobs, Report, Run
from teachline.server.learning.orders import LearnOrder
from teachline.server.learning.snapshot import take_snapshot
from teachline.server.learning.teaching import check_ahead
from teachline.server.pipelines.library import Library
from teachline.server.store.store import Store
from teachline.v1 import learn_pb2
from teachline.v1.learn_pb2 import LearnJob


@dataclass(frozen=True)
class _Learning:
    """See `Work`."""

    catalog: Catalog
    job: LearnJob
    order: LearnOrder
    activate: bool

    async def compute(self, run: Run, report: Report) -> None:
        await run(self.order, report)

    async def keep(self, job_id: int) -> LearnJob:
        content = await asyncio.to_thread(self.order.output.read_bytes)
        stored = await self.catalog.add(content, "", activate=self.activate)
        return LearnJob(version=stored.version)

    def clear(self) -> None:
        self.order.output.unlink(missing_ok=True)


class Learner:
    """For the event loop's thread only."""

    def __init__(self, store: Store, jobs: Jobs, catalog: Catalog, library: Library) -> None:
        self._store = store
        self._jobs = jobs
        self._catalog = catalog
        self._library = library

    async def learn(self, request: learn_pb2.CreateLearnJobRequest) -> LearnJob:
        """Check a request, take its snapshot and queue it."""
        engine = await asyncio.to_thread(get_engine, request.engine)
        engine.options.parse(fields.parameters(request.parameters))
        if request.pictures_processed and not request.pipeline:
            raise invalid_field("pictures_processed needs a pipeline.")
        with_meshes = "find3d" in engine.tasks
        if with_meshes and request.pipeline:
            raise invalid_field("A pipeline works on pictures, but this engine learns from meshes.")
        return await self._jobs.submit(partial(self._prepare, request, with_meshes=with_meshes))

    async def _prepare(
        self, request: learn_pb2.CreateLearnJobRequest, held: list[str], *, with_meshes: bool
    ) -> _Learning:
        provenance = Provenance(
            classifier=fields.name(request.classifier or request.training_set, "classifier"),
            engine=request.engine,
            description=fields.text(request.description, "description"),
            training_set=request.training_set and fields.name(request.training_set, "training_set"),
        )
        parameters = fields.parameters(request.parameters)
        pipeline = await self._library.copy(request.pipeline)
        snapshot = await self._store.run(
            take_snapshot, request.training_set, self._store.files, with_meshes=with_meshes
        )
        held += snapshot.digests
        is_piped = bool(pipeline) and not request.pictures_processed
        await asyncio.to_thread(
            check_ahead, request.engine, parameters, snapshot, is_piped=is_piped
        )
        job = LearnJob(
            **provenance.model_dump(exclude={"description"}),
            kind=learn_pb2.JOB_KIND_LEARN,
            parameters=request.parameters,
        )
        order = LearnOrder(
            provenance=provenance,
            parameters=parameters,
            snapshot=snapshot,
            pipeline=pipeline,
            pictures_processed=request.pictures_processed,
            output=self._store.files.draft_path(),
        )
        return _Learning(self._catalog, job, order, activate=not request.keep_inactive)
