"""Answers questions about stored evaluations, at any threshold."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.evaluation.figures import report_of
from teachline.server.evaluation.file import read_samples, read_table
from teachline.server.evaluation.table import Flags, Indexes, Verdicts
from teachline.server.store import evaluations as records
from teachline.server.store.paging import page_size, token_number
from teachline.server.store.store import Database, Store, finish_anyway
from teachline.v1 import evaluation_pb2 as pb

Question = pb.GetEvaluationReportRequest | pb.ListEvaluatedSamplesRequest
Answer = TypeVar("Answer")
# Pages stay under the 4 MiB that gRPC clients accept by default.
_PAGE_BYTES = 3_000_000
_LEAST_TOLERANCE = 1e-12


async def get_report(store: Store, request: pb.GetEvaluationReportRequest) -> pb.EvaluationReport:
    """See GetEvaluationReport."""
    return await _answer(
        store, request, lambda verdicts, its, _: report_of(verdicts, its, request.roc_label)
    )


async def list_samples(
    store: Store, request: pb.ListEvaluatedSamplesRequest
) -> pb.ListEvaluatedSamplesResponse:
    """See ListEvaluatedSamples."""
    fields.choice(request.choice, "choice", pb.SampleChoice.values())
    return await _answer(store, request, lambda verdicts, _, path: _page(verdicts, request, path))


async def _answer(
    store: Store, request: Question, answer: Callable[[Verdicts, pb.Evaluation, Path], Answer]
) -> Answer:
    async with store.holding() as held:

        def find_and_hold(database: Database) -> pb.Evaluation:
            held.append(records.file_of(database, request.id))
            store.files.hold(held)
            return records.get_evaluation(database, request.id)

        evaluation = await finish_anyway(store.run(find_and_hold))
        path, limits = store.files.path(held[0]), _limits(request, evaluation)
        return await asyncio.to_thread(
            lambda: answer(Verdicts(read_table(path), *limits), evaluation, path)
        )


def _limits(request: Question, evaluation: pb.Evaluation) -> tuple[float | None, float | None]:
    threshold = tolerance = None
    if request.HasField("threshold"):
        threshold = fields.number(request.threshold, "threshold", 0, 1)
        if threshold < evaluation.lowest_threshold:
            raise invalid_field(
                f"Evaluation {evaluation.id} holds no match that scores below "
                f"{evaluation.lowest_threshold:g}. For a lower threshold, evaluate again with a "
                "lower parameter min_score."
            )
    if request.HasField("tolerance"):
        tolerance = fields.number(request.tolerance, "tolerance", _LEAST_TOLERANCE)
        if evaluation.task != pb.EVALUATION_TASK_REGRESS:
            raise invalid_field("A tolerance is only for the evaluation of a regression.")
    return threshold, tolerance


def _page(
    verdicts: Verdicts, request: pb.ListEvaluatedSamplesRequest, path: Path
) -> pb.ListEvaluatedSamplesResponse:
    # An evaluation never changes, so a token can simply count what was shown.
    start = token_number(request.page_token) if request.page_token else 0
    chosen = _rows(verdicts, request)
    rows = chosen[start : start + page_size(request)].tolist()
    response, size = pb.ListEvaluatedSamplesResponse(), 0
    for row, sample in zip(rows, read_samples(path, rows), strict=True):
        sample.outcome = verdicts.outcomes[row]
        response.samples.append(sample)
        size += sample.ByteSize()
        if size > _PAGE_BYTES:
            break
    end = start + len(response.samples)
    response.next_page_token = str(end) if end < len(chosen) else ""
    return response


def _rows(verdicts: Verdicts, request: pb.ListEvaluatedSamplesRequest) -> Indexes:
    table, chosen = verdicts.table, verdicts.counted

    def having(column: Indexes, label: str, field: str) -> Flags:
        if label not in table.labels:
            raise invalid_field(f'{field} "{label}" is no class of this evaluation.')
        return np.asarray(column == table.labels.index(label))

    if request.HasField("truth"):
        chosen = chosen & having(table.truth, request.truth, "truth")
    if request.HasField("answer"):
        chosen = chosen & having(verdicts.answers, request.answer, "answer")
    if request.choice == pb.SAMPLE_CHOICE_MISJUDGED:
        return verdicts.worst_first(chosen & verdicts.misjudged)
    if request.choice == pb.SAMPLE_CHOICE_LIKELY_WRONG_LABEL:
        return verdicts.worst_first(chosen & table.likely_wrong_label)
    return np.flatnonzero(chosen)
