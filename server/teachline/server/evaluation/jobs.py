"""The work of evaluation and comparison jobs, in the serving process."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from teachline.server.errors import ServiceError
from teachline.server.evaluation.file import read_evaluation
from teachline.server.evaluation.orders import EvaluationOrder
from teachline.server.learning.jobs import Report, Run
from teachline.server.learning.orders import COMPILING, Progress
from teachline.server.store import evaluations as records
from teachline.server.store.files import delete_drafts
from teachline.server.store.store import Store
from teachline.v1 import learn_pb2
from teachline.v1.evaluation_pb2 import Evaluation
from teachline.v1.learn_pb2 import LearnJob


@dataclass
class Testing:
    """See `Work`. Each order gets a process, so that one engine's crash spares the others."""

    store: Store
    job: LearnJob
    # What is known of every evaluation before it is run.
    common: Evaluation
    orders: Sequence[EvaluationOrder]
    unranked: dict[str, ServiceError]

    async def compute(self, run: Run, report: Report) -> None:
        if self.job.kind != learn_pb2.JOB_KIND_COMPARISON:
            await run(self.orders[0], report)
            return
        for index, order in enumerate(self.orders):
            try:
                await run(order, partial(self._report, report, index))
            except ServiceError as error:
                self.unranked[order.engine] = error
        if all(order.engine in self.unranked for order in self.orders):
            raise none_ranked({order.engine: self.unranked[order.engine] for order in self.orders})

    async def keep(self, job_id: int) -> LearnJob:
        results = []
        async with self.store.holding() as held:
            for order in self.orders:
                if order.engine not in self.unranked:
                    evaluation = await asyncio.to_thread(read_evaluation, order.output)
                    evaluation.MergeFrom(self.common)
                    evaluation.job_id = job_id
                    content = await asyncio.to_thread(order.output.read_bytes)
                    results.append((evaluation, await self.store.write(content, held)))
            await asyncio.to_thread(self.store.files.sync)
            results.sort(key=lambda one: (one[0].figures.misjudged_rate, one[0].compute_ms))
            outcome = LearnJob(
                evaluation_ids=await self.store.run(records.add_evaluations, results)
            )
        for engine, error in sorted(self.unranked.items()):
            outcome.unranked.add(engine=engine, error=error.as_item())
        return outcome

    def clear(self) -> None:
        delete_drafts(*(order.output for order in self.orders))

    def _report(self, report: Report, index: int, progress: Progress) -> None:
        stage = progress.stage
        named = stage if stage == COMPILING else f"{self.orders[index].engine}: {stage}"
        report(Progress(share_done=(index + progress.share_done) / len(self.orders), stage=named))


def none_ranked(errors: dict[str, ServiceError]) -> ServiceError:
    """Return the error of a comparison in which no engine is left."""
    causes = " ".join(f"{engine}: {error}" for engine, error in errors.items())
    return ServiceError(next(iter(errors.values())).reason, f"No engine could be tested. {causes}")
