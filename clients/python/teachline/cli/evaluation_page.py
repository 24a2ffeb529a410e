"""Writes an evaluation as one HTML page, which needs no other file and runs no script."""

import base64
import math
from collections.abc import Mapping, Sequence
from functools import partial

import jinja2

from teachline.cli import evaluation_text as text
from teachline.cli import plots
from teachline.cli.plots import Axis, Plot
from teachline.client import Client, CurvePoint, EvaluationReport, ValueFigures

_SHOWN_SAMPLES, _MOST_MATRIX_CLASSES, _LISTED_CONFUSIONS = 200, 40, 50
_GREEN, _RED, _BLUE, _GREY = "#2e8b57", "#d1342f", "#1f6fb5", "#777"
# One for each class that gets a ROC of its own.
_COLORS = (_BLUE, "#e07b00", _GREEN, _RED, "#8455b8", "#853", "#d5b", _GREY, "#991", "#1ab", "#000")
_SHARES = [0, 0.2, 0.4, 0.6, 0.8, 1]
_LISTED_THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def page_of(client: Client, report: EvaluationReport, tolerance: float | None) -> str:
    """Return the page, with the samples that it fetches."""
    evaluation = report.evaluation
    samples = partial(
        client.list_evaluated_samples,
        evaluation.id,
        threshold=report.threshold,
        tolerance=tolerance,
        limit=_SHOWN_SAMPLES,
    )
    labels = [one.label for one in report.classes if one.taught and one.sample_count]
    of_classes = {
        label: client.get_evaluation_report(evaluation.id, roc_label=label)
        for label in (labels if 1 < len(labels) <= len(_COLORS) else [])
    }
    drawn = [_bands(number, one) for number, one in enumerate(report.values, 1) if one.bands]
    drawn += [_histogram(report), _rates(report)]
    drawn += [_roc("ROC of right against wrong answers", {"all": report})]
    drawn += [_roc("ROC of each class against the rest", of_classes)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("teachline.cli", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = text.percent
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    matrix = report.matrix
    confusions = sorted(matrix.items(), key=lambda cell: -cell[1])
    return environment.get_template("evaluation.html").render(
        report=report,
        evaluation=evaluation,
        text=text,
        size=(plots.WIDTH, plots.HEIGHT),
        plots=[plot for plot in drawn if plot.shapes],
        matrix=matrix,
        truths={truth for truth, _ in matrix},
        is_matrix_small=len(report.classes) <= _MOST_MATRIX_CLASSES,
        confusions=[one for one in confusions if one[0][0] != one[0][1]][:_LISTED_CONFUSIONS],
        thresholds=_listed(report.curve),
        misjudged=samples("misjudged"),
        suspects=samples("likely_wrong_label"),
    )


def _listed(curve: Sequence[CurvePoint]) -> list[CurvePoint]:
    """Return the lowest threshold, some round ones, and the first at which no error passes."""
    safe = next((one for one in curve if not one.error_rate), None)
    return [one for one in curve if one in (curve[0], safe) or one.threshold in _LISTED_THRESHOLDS]


def _histogram(report: EvaluationReport) -> Plot:
    """Its height is logarithmic, as the few errors matter most."""
    most = max(max(one.right, one.wrong) for one in report.histogram)
    decades = math.ceil(math.log10(max(10, most)))
    y = Axis("answers", [0.5, *(10**n for n in range(decades + 1))], is_logarithmic=True)
    plot = Plot("Confidence of the answers", Axis("confidence", _SHARES), y)
    for name, color, offset in (("right", _GREEN, 0.08), ("wrong", _RED, 0.5)):
        bars = []
        for one in report.histogram:
            if count := getattr(one, name):
                left, right = (one.low + (offset + n) * (one.high - one.low) for n in (0, 0.42))
                bars.append([(left, 0.5), (left, count), (right, count), (right, 0.5)])
        plot.add("area", color, bars, name)
    _mark_threshold(plot, report)
    return plot


def _rates(report: EvaluationReport) -> Plot:
    """It ends above what is worth choosing; near 1, nearly everything is rejected."""
    figures, curve = report.figures, report.curve
    top = 100 * max(0.01, 1.2 * curve[0].error_rate, 3 * (figures.reject_rate or 0))
    y = Axis.around("%", [0, min(top, max(100, 100 * curve[0].error_rate))])
    plot = Plot("Errors and rejects by threshold", Axis("threshold", _SHARES), y)
    plot.add("line", _RED, [[(one.threshold, 100 * one.error_rate) for one in curve]], "errors")
    plot.add("line", _BLUE, [[(one.threshold, 100 * one.reject_rate) for one in curve]], "rejects")
    _mark_threshold(plot, report)
    return plot


def _mark_threshold(plot: Plot, report: EvaluationReport) -> None:
    if (threshold := text.threshold_of(report)) is not None:
        ends = plot.y.ticks[0], plot.y.ticks[-1]
        plot.add("guide", _GREY, [[(threshold, y) for y in ends]], "threshold")


def _roc(title: str, reports: Mapping[str, EvaluationReport]) -> Plot:
    plot = Plot(title, Axis("false positive rate", _SHARES), Axis("true positive rate", _SHARES))
    for (name, report), color in zip(reports.items(), _COLORS, strict=False):
        if report.roc_area is not None:
            points = [(one.false_positive_rate, one.true_positive_rate) for one in report.curve]
            plot.add("line", color, [[(1, 1), *points, (0, 0)]], f"{name}: {report.roc_area:.3f}")
    return plot


def _bands(number: int, figures: ValueFigures) -> Plot:
    bands = figures.bands
    axis = Axis.around("truth", [value for one in bands for value in (one.p5, one.truth, one.p95)])
    plot = Plot(f"Value {number}", axis, axis._replace(title="estimate"))
    # Each band gets a width, so that a single one shows too.
    half = (axis.ticks[-1] - axis.ticks[0]) / 150
    for name, color, low, high in (
        ("90 %", "#c4dcf2", "p5", "p95"),
        ("50 %", "#78aede", "p25", "p75"),
    ):
        lower, upper = (
            [
                (one.truth + shift, getattr(one, end) + shift)
                for one in bands
                for shift in (-half, half)
            ]
            for end in (low, high)
        )
        plot.add("area", color, [[*lower, *reversed(upper)]], name)
    plot.add("guide", _GREY, [[(end, end) for end in (axis.ticks[0], axis.ticks[-1])]], "exact")
    plot.add("dots", "#123f69", [[(one.truth, one.median)] for one in bands], "median")
    return plot
