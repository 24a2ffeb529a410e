"""Carries out a test in the child process, and writes its result."""

import statistics
from dataclasses import replace
from itertools import groupby

import numpy as np

from teachline.engines.contract import LearnContext
from teachline.server.evaluation import methods
from teachline.server.evaluation.examiner import Examiner
from teachline.server.evaluation.figures import figures_of
from teachline.server.evaluation.file import write_result
from teachline.server.evaluation.marks import Truth, no_truth
from teachline.server.evaluation.orders import EvaluationOrder, SampleTest
from teachline.server.evaluation.suspects import likely_wrong_labels
from teachline.server.evaluation.table import Table, Verdicts
from teachline.server.evaluation.thumbnails import thumbnail
from teachline.v1 import evaluation_pb2 as pb

_MOST_THUMBNAILS = 1000


def carry_out(order: EvaluationOrder, context: LearnContext) -> None:
    """Test, judge and write."""
    examiner, images = Examiner(Truth(order.snapshot), order.task), order.snapshot.images
    if isinstance(order.test, SampleTest):
        evaluation, taught = methods.sample_test(order, order.test, examiner, context)
    else:
        evaluation, taught = methods.leave_out_test(order, order.test, examiner, context)

    context.report(1.0, "Summing up")
    samples, pictures = [], []
    for picture, own in enumerate(examiner.samples):
        for sample in own:
            sample.image_id, sample.image_name = images[picture].id, images[picture].name
            samples.append(sample)
            pictures.append(picture)
    if not samples:
        raise no_truth("All of the set is masked, so there is nothing to test on.")
    table = Table.of(samples, taught, is_reading=order.task == "read")
    verdicts = Verdicts(table)
    suspects = likely_wrong_labels(verdicts, samples, order.task)
    for row in np.flatnonzero(suspects):
        samples[row].likely_wrong_label = True
    doubtful = verdicts.worst_first(np.ones(len(samples), np.bool_))[:_MOST_THUMBNAILS]
    for picture, rows in groupby(sorted(doubtful.tolist()), key=pictures.__getitem__):
        pixels = images[picture].decoded().pixels
        for row in rows:
            samples[row].thumbnail = thumbnail(pixels, samples[row])

    _describe(evaluation, order, examiner)
    evaluation.figures.CopyFrom(figures_of(verdicts))
    write_result(order.output, evaluation, replace(table, likely_wrong_label=suspects), samples)


def _describe(evaluation: pb.Evaluation, order: EvaluationOrder, examiner: Examiner) -> None:
    evaluation.engine = order.engine
    evaluation.task = pb.EvaluationTask.Value(f"EVALUATION_TASK_{order.task.upper()}")
    evaluation.picture_count = len(order.snapshot.images)
    evaluation.lowest_threshold = examiner.lowest_threshold
    if examiner.seconds:
        evaluation.compute_ms = 1000 * statistics.median(examiner.seconds)
    if examiner.cut_short_count:
        evaluation.notes.append(
            f"Searches that a limit cut short: {examiner.cut_short_count}. They may lack matches."
        )
