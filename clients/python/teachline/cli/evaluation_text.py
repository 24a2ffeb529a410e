"""Puts evaluations into words, for the terminal and for the page."""

from collections.abc import Sequence

from teachline.cli.output import print_table, say
from teachline.client import (
    Comparison,
    ErrorSizes,
    EvaluatedSample,
    Evaluation,
    EvaluationReport,
)

# The terminal gets a confusion matrix of up to so many classes.
_MOST_COLUMNS = 12
_OF_PLACES = ("Correct", "Wrong", "Rejected", "Falsely accepted", "Rightly rejected")
# What each task calls the five outcomes.
_OUTCOME_WORDS = {
    "classify": _OF_PLACES,
    "regress": ("Within tolerance", "Beyond tolerance", *_OF_PLACES[2:]),
    "find": ("Hits", "Wrong class", "Misses", "False hits", "Rightly not found"),
    "read": ("Read rightly", "Read wrongly", "Unreadable or missing", "Extra", "Rightly not read"),
}


def percent(share: float | None) -> str:
    """Write a share with three digits, so that a few errors in many never show as none."""
    if share is None:
        return "-"
    # Nor may nearly all show as all.
    return f"{100 * share:.6g} %" if 0.999 < share < 1 else f"{_rounded(100 * share)} %"


def title_of(evaluation: Evaluation) -> str:
    """Say what was tested, how, and on what."""
    on_set = f'on "{evaluation.training_set}"'
    if evaluation.method == "sample_test":
        return f'Sample test of version {evaluation.version} of "{evaluation.classifier}" {on_set}'
    how = "parts in closed form" if evaluation.method == "closed_form" else "folds"
    return f"Leave-out test of {evaluation.engine} {on_set}, {evaluation.folds} {how}"


def threshold_of(report: EvaluationReport) -> float | None:
    """Return the threshold in force, unless each fold chose another."""
    own = report.evaluation.parameters.get("min_score")
    return float(own) if report.threshold is None and own is not None else report.threshold


def facts_of(report: EvaluationReport) -> list[tuple[str, str]]:
    """Return the main figures, each with its name."""
    evaluation, figures, threshold = report.evaluation, report.figures, threshold_of(report)
    counts = figures.correct, figures.wrong, figures.rejected, figures.false_hits
    outcomes = zip(
        _OUTCOME_WORDS[evaluation.task], (*counts, figures.rightly_rejected), strict=True
    )
    misjudged = "Character error rate" if evaluation.task == "read" else "Misjudged"
    facts = [
        ("Samples", str(figures.sample_count)),
        ("Threshold", "its own" if threshold is None else f"{threshold:.4g}"),
        *((word, str(count)) for word, count in outcomes),
        ("Error rate", percent(figures.error_rate)),
        ("Reject rate", percent(figures.reject_rate)),
        ("False accept rate", percent(figures.false_accept_rate)),
        (misjudged, percent(figures.misjudged_rate)),
        ("Precision", percent(figures.precision)),
        ("Recall", percent(figures.recall)),
        ("Pictures with a fault", f"{figures.misjudged_pictures} of {evaluation.picture_count}"),
        ("Likely wrong labels", str(report.likely_wrong_label_count)),
    ]
    if evaluation.compute_ms is not None:
        facts.append(("Time a picture", f"{evaluation.compute_ms:.2f} ms"))
    return facts


def error_rows(report: EvaluationReport) -> list[list[str]]:
    """Return the name, median, 90th percentile, largest and rms of each kind of error."""
    kinds: list[tuple[str, ErrorSizes | None]] = [
        ("Position, px", report.position_error_px),
        ("Angle, deg", report.angle_error_deg),
        ("Scale", report.scale_error),
    ]
    for number, one in enumerate(report.values, 1):
        kinds.append((f"Value {number} (tolerance {_rounded(one.tolerance)})", one.error))
    return [
        [name, *map(_rounded, (its.median, its.p90, its.largest, its.rms))]
        for name, its in kinds
        if its
    ]


def truth_of(sample: EvaluatedSample) -> str:
    """Say what a sample is marked as."""
    if sample.values and sample.true_values:
        return _numbers(sample.true_values)
    return f'"{sample.truth}"' if sample.truth else "nothing"


def answer_of(sample: EvaluatedSample) -> str:
    """Say what a sample was taken for."""
    if sample.values:
        return _numbers(sample.values)
    return f'"{sample.label}"' if sample.label else "nothing"


def place_of(sample: EvaluatedSample) -> str:
    """Say where the middle of a sample lies."""
    first, _, third, _ = sample.corners
    return f"{(first.x + third.x) / 2:.0f}, {(first.y + third.y) / 2:.0f}"


def print_summary(report: EvaluationReport) -> None:
    """Print the figures, the confusion matrix if it is small, and the notes."""
    say(f"Evaluation {report.evaluation.id}: {title_of(report.evaluation)}")
    print_table(["figure", "value"], facts_of(report))
    if rows := error_rows(report):
        say("")
        print_table(["error", "median", "90 %", "largest", "rms"], rows)
    if 0 < len(report.classes) - 1 <= _MOST_COLUMNS:
        say("")
        _print_matrix(report)
    for text in report.evaluation.notes:
        say(f"Note: {text}")


def print_ranking(comparison: Comparison) -> None:
    """Print the evaluations of a job in their order, and why other engines have none."""
    headings = ["rank", "engine", "task", "misjudged", "errors", "rejects", "ms a picture"]
    rows = (
        (
            rank,
            one.engine,
            one.task,
            percent(one.figures.misjudged_rate),
            percent(one.figures.error_rate),
            percent(one.figures.reject_rate),
            None if one.compute_ms is None else f"{one.compute_ms:.2f}",
            None if one.learn_seconds is None else f"{one.learn_seconds:.2f}",
            one.id,
        )
        for rank, one in enumerate(comparison.ranked, 1)
    )
    print_table([*headings, "s to learn", "evaluation"], rows)
    for text in dict.fromkeys(text for one in comparison.ranked for text in one.notes):
        say(f"Note: {text}")
    for unranked in comparison.unranked:
        say(f"{unranked.engine} is not ranked. {unranked.error}")


def print_samples(samples: Sequence[EvaluatedSample]) -> None:
    """Print what became of samples."""
    headings = ["picture", "image", "instance", "at", "marked", "answer", "confidence", "outcome"]
    rows = (
        (
            one.image_name,
            one.image_id,
            one.instance_id or None,
            place_of(one),
            truth_of(one),
            answer_of(one),
            f"{one.confidence:.3f}",
            one.outcome.replace("_", " "),
        )
        for one in samples
    )
    print_table(headings, rows)


def _print_matrix(report: EvaluationReport) -> None:
    matrix, (nothing, *classes) = report.matrix, report.classes
    answers = [one.label for one in classes if one.taught or one.precision is not None]
    truths = {truth for truth, _ in matrix}
    rows = (
        [one.label or "(nothing)", *(matrix.get((one.label, to)) for to in [*answers, ""])]
        for one in (*classes, nothing)
        if one.label in truths
    )
    print_table(["marked \\ answer", *answers, "(reject)"], rows)


def _rounded(value: float) -> str:
    """Write three digits, without an exponent for a thousand."""
    return f"{float(f'{value:.3g}'):g}"


def _numbers(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.4g}" for value in values)
