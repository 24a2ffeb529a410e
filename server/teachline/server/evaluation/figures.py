"""Sums up the verdicts of a test."""

import math

import numpy as np

from teachline.server.errors import invalid_field
from teachline.server.evaluation.table import Flags, Numbers, Verdicts
from teachline.v1 import evaluation_pb2 as pb

_MOST_CELLS = 50_000
_BINS, _BANDS, _SAMPLES_PER_BAND = 20, 20, 10
_EVEN_THRESHOLDS, _THRESHOLD_DIGITS = 101, 4


def figures_of(verdicts: Verdicts) -> pb.EvaluationFigures:
    """Return the counts and rates."""
    table, counts = verdicts.table, np.bincount(verdicts.outcomes[verdicts.counted], minlength=6)
    _, correct, wrong, rejected, false_hits, rightly_rejected = counts.tolist()
    samples, known = int((~table.extra).sum()), correct + wrong + rejected
    foreign_passed = int((verdicts.accepted & ~table.known & ~table.extra).sum())
    return pb.EvaluationFigures(
        sample_count=samples,
        correct=correct,
        wrong=wrong,
        rejected=rejected,
        false_hits=false_hits,
        rightly_rejected=rightly_rejected,
        error_rate=(wrong + false_hits) / samples,
        reject_rate=_share(rejected, known),
        false_accept_rate=_share(foreign_passed, samples - known),
        misjudged_rate=(wrong + rejected + false_hits) / samples,
        precision=_share(correct, correct + wrong + false_hits),
        recall=_share(correct, known),
        misjudged_pictures=len(np.unique(table.image_id[verdicts.misjudged])),
    )


def report_of(verdicts: Verdicts, evaluation: pb.Evaluation, roc_label: str) -> pb.EvaluationReport:
    """Return everything that is not about a single sample."""
    table = verdicts.table
    hits = table.pose_errors[verdicts.outcomes == pb.OUTCOME_CORRECT]
    position, angle, scale = (_sizes(column[~np.isnan(column)]) for column in hits.T)
    curve, roc_area = _curve(verdicts, evaluation.lowest_threshold, roc_label)
    return pb.EvaluationReport(
        evaluation=evaluation,
        threshold=verdicts.threshold,
        figures=figures_of(verdicts),
        classes=[] if table.is_regression else _classes(verdicts),
        confusion=[] if table.is_regression else _confusion(verdicts),
        curve=curve,
        roc_area=roc_area,
        histogram=_histogram(verdicts),
        values=_values(verdicts),
        position_error_px=position,
        angle_error_deg=angle,
        scale_error=scale,
        likely_wrong_label_count=int(table.likely_wrong_label.sum()),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _classes(verdicts: Verdicts) -> list[pb.ClassFigures]:
    table = verdicts.table
    samples, answers, correct = (
        np.bincount(indexes, minlength=len(table.labels)).tolist()
        for indexes in (
            table.truth[~table.extra],
            table.label[verdicts.accepted],
            table.truth[verdicts.outcomes == pb.OUTCOME_CORRECT],
        )
    )
    return [
        pb.ClassFigures(
            label=label,
            taught=taught,
            sample_count=samples[index],
            precision=_share(correct[index], answers[index]),
            recall=_share(correct[index], samples[index]) if taught else None,
        )
        for index, (label, taught) in enumerate(
            zip(table.labels, table.taught.tolist(), strict=True)
        )
    ]


def _confusion(verdicts: Verdicts) -> list[pb.ConfusionCell]:
    size = len(verdicts.table.labels)
    flat = (verdicts.table.truth * size + verdicts.answers)[verdicts.counted]
    cells, counts = np.unique(flat, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CELLS])
    return [
        pb.ConfusionCell(truth=cell // size, answer=cell % size, count=count)
        for cell, count in zip(cells[kept].tolist(), counts[kept].tolist(), strict=True)
    ]


def _curve(
    verdicts: Verdicts, lowest: float, roc_label: str
) -> tuple[list[pb.CurvePoint], float | None]:
    table, right = verdicts.table, verdicts.right
    # Every threshold accepts the one kind of score, and none the other.
    scores = np.where(table.answered, table.confidence, -np.inf)
    scores[table.always_accepted] = np.inf
    errors = scores[table.answered & ~right]
    thresholds = _thresholds(scores, errors, lowest)

    positives, negatives = scores[right], errors
    if roc_label:
        if roc_label not in table.labels:
            raise invalid_field(f'roc_label "{roc_label}" is no class of this evaluation.')
        index = table.labels.index(roc_label)
        as_class = np.where(table.label == index, scores, -np.inf)
        positives, negatives = as_class[table.truth == index], as_class[table.truth != index]

    def passing(some: Numbers, of: int) -> Numbers:
        return (len(some) - np.searchsorted(np.sort(some), thresholds)) / max(1, of)

    known = int(table.known.sum())
    columns = zip(
        thresholds,
        passing(errors, int((~table.extra).sum())),
        min(1, known) - passing(scores[table.known], known),
        passing(positives, len(positives)),
        passing(negatives, len(negatives)),
        strict=True,
    )
    curve = [
        pb.CurvePoint(
            threshold=threshold,
            error_rate=error_rate,
            reject_rate=reject_rate,
            true_positive_rate=true_positive_rate,
            false_positive_rate=false_positive_rate,
        )
        for threshold, error_rate, reject_rate, true_positive_rate, false_positive_rate in columns
    ]
    return curve, _roc_area(positives, negatives)


def _thresholds(scores: Numbers, errors: Numbers, lowest: float) -> Numbers:
    """Return even steps, more where the scores crowd, and the first that lets no error pass."""
    even = np.linspace(0, 1, _EVEN_THRESHOLDS)
    crowded = np.quantile(scores.clip(0, 1), even)
    safe = errors.max(initial=0) + 10.0**-_THRESHOLD_DIGITS
    thresholds = np.concatenate([even, crowded, [safe]]).round(_THRESHOLD_DIGITS)
    return np.unique(thresholds.clip(lowest, 1))


def _roc_area(positives: Numbers, negatives: Numbers) -> float | None:
    """Return the chance that a positive scores above a negative, with ties as half."""
    ranked = np.sort(negatives)
    below, up_to = ranked.searchsorted(positives, "left"), ranked.searchsorted(positives, "right")
    return _share(int(below.sum() + up_to.sum()), 2 * len(positives) * len(negatives))


def _histogram(verdicts: Verdicts) -> list[pb.ConfidenceBin]:
    edges = np.arange(_BINS + 1) / _BINS

    def counts(chosen: Flags) -> list[int]:
        return [int(count) for count in np.histogram(verdicts.table.confidence[chosen], edges)[0]]

    right, wrong = counts(verdicts.right), counts(verdicts.table.answered & ~verdicts.right)
    return [
        pb.ConfidenceBin(low=edges[n], high=edges[n + 1], right=right[n], wrong=wrong[n])
        for n in range(_BINS)
    ]


def _values(verdicts: Verdicts) -> list[pb.ValueFigures]:
    table = verdicts.table
    chosen = table.known & verdicts.accepted
    columns = verdicts.tolerances, table.true_values[chosen].T, table.value_errors[chosen].T
    return [
        pb.ValueFigures(tolerance=tolerance, error=_sizes(errors), bands=_bands(truths, errors))
        for tolerance, truths, errors in zip(*columns, strict=True)
    ]


def _bands(truths: Numbers, errors: Numbers) -> list[pb.Band]:
    """Give each true value a band if they are few and repeat; else cut them into even runs."""
    starts = np.unique(truths)
    if len(starts) > _BANDS or 2 * len(starts) > len(truths):
        count = min(_BANDS, math.ceil(len(truths) / _SAMPLES_PER_BAND))
        starts = np.unique(np.sort(truths)[np.arange(count) * len(truths) // count])
    band_of, bands = np.searchsorted(starts, truths, "right") - 1, []
    for band in range(len(starts)):
        own = band_of == band
        truth = float(np.median(truths[own]))
        p5, p25, median, p75, p95 = truth + np.percentile(errors[own], [5, 25, 50, 75, 95])
        count = int(own.sum())
        bands.append(
            pb.Band(truth=truth, count=count, p5=p5, p25=p25, median=median, p75=p75, p95=p95)
        )
    return bands


def _sizes(errors: Numbers) -> pb.ErrorSizes | None:
    if not len(errors):
        return None
    median, p90, largest = np.percentile(np.abs(errors), [50, 90, 100])
    return pb.ErrorSizes(median=median, p90=p90, largest=largest, rms=np.sqrt(np.mean(errors**2)))
