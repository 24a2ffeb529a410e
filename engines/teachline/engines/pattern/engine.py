"""The pattern engine: learns each model's features, and an alphabet to read lines with."""

from dataclasses import replace
from functools import cache

from teachline.engines import drawing
from teachline.engines.contract import FindQuery, LearnContext, ReadQuery, State, Task
from teachline.engines.cutouts import model_cutouts
from teachline.engines.geometry import Pose
from teachline.engines.options import Value
from teachline.engines.pattern.features import learn_pattern
from teachline.engines.pattern.lettering import learn_lettering
from teachline.engines.pattern.model import PatternModel
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.pattern.pattern import Pattern
from teachline.engines.pattern.separation import separate
from teachline.engines.pattern.storage import from_state, to_plain
from teachline.engines.samples import Image, Samples
from teachline.engines.states import stored_options
from teachline.engines.text import fonts

# Of more instances than this, an even sample speaks for all.
_MOST_INSTANCES = 100
_UNREADABLE_DAMAGE = 0.5


class PatternEngine:
    """See `Engine`."""

    summary = (
        "Reads and verifies printed text, and finds many small patterns at once by a few contrast "
        "features each. It learns from counter-examples."
    )
    tasks: tuple[Task, ...] = ("find", "read")
    options = PatternOptions

    def learn(self, samples: Samples, options: PatternOptions, context: LearnContext) -> State:
        """Learn the taught models, a built-in font, or both."""
        patterns = []
        if samples.models or options.font == "none":
            samples.require_usable()
            patterns = _learn_patterns(samples, options, context)
        context.report(0.9, "Learning the alphabet")
        lettering, labels = learn_lettering(samples, options)
        chosen: dict[str, Value] = {}
        if lettering:
            chosen["unreadable_damage"] = _UNREADABLE_DAMAGE if lettering.one_font else 1.0
        if patterns:
            chosen["min_features"] = max(2, min(pattern.steady_count for pattern in patterns))
        arrays, details = to_plain(patterns, lettering)
        return State(
            labels=labels, options=chosen | options.values(), arrays=arrays, details=details
        )

    def load(self, state: State) -> PatternModel:
        """Return a warmed-up model."""
        _compile_kernels()
        return _model(state)


def _learn_patterns(
    samples: Samples, options: PatternOptions, context: LearnContext
) -> list[Pattern]:
    cutouts = model_cutouts(samples, options.channel, _MOST_INSTANCES)
    patterns: list[Pattern] = []
    for model, own in zip(samples.models, cutouts, strict=True):
        context.report(0.4 * len(patterns) / len(cutouts), "Choosing features")
        patterns.append(learn_pattern(model, own, options))
    later = replace(context, report=lambda share, stage: context.report(0.4 + share / 2, stage))
    return separate(patterns, cutouts, samples, options, later)


def _model(state: State) -> PatternModel:
    return PatternModel(*from_state(state), state.labels, stored_options(PatternOptions, state))


@cache
def _compile_kernels() -> None:
    """Run every kernel once, on a small classifier that is sure to reach them all."""
    style = fonts.Style(height=18)
    crops = [(c, _printed(c, (20, 28), Pose(9.5, 13.5), style)) for c in "123"]
    model = _model(
        PatternEngine().learn(Samples.of_templates(crops), PatternOptions(), LearnContext())
    )
    line = _printed("123", (120, 50), Pose(40, 25), style)
    model.find(line, FindQuery())
    for reading in ("lines", "advance"):
        model.read(line, ReadQuery(overrides={"reading": reading}))


def _printed(text: str, size: tuple[int, int], at: Pose, style: fonts.Style) -> Image:
    return drawing.photograph(220 - 180 * fonts.print_text(size, text, at, style))
