"""Chooses the options that were left open, one after the other, by leave-out error."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.special

from teachline.engines.augmentation import Augmentation, random_views
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.multiresolution import reduction
from teachline.engines.ridge.examples import Examples
from teachline.engines.ridge.features import Extractor, Vectors
from teachline.engines.ridge.fitting import Problem, Selection, spread_of
from teachline.engines.ridge.options import Edges, RidgeOptions
from teachline.engines.samples import Image, Mask
from teachline.engines.tikhonov import Matrix

# Trials take a tenth of the examples, within these bounds.
_FEWEST_IN_TRIALS, _MOST_IN_TRIALS = 1500, 3000
_AUGMENTED_TRIAL_EXAMPLES, _TRIAL_COPIES = 600, 5
# Strong warps make up for few examples, as in a trial. Many examples vary enough themselves.
_MOST_FOR_WARPS = 20_000
# Errors are counted softly, over about this difference of scores: a count of few is mostly luck.
_SOFTNESS = 0.08
# A later candidate must win by this share of the error, and by more than luck explains, and by
# this share of one example.
_LEAD, _LEAD_IN_EXAMPLES = 0.02, 0.1
# Another filter may overlook more, such as a half turn. In regression it must also gain this share
# of the values' variance.
_LEAD_IN_VARIANCE = 3e-4
_SWITCHES = {"normalize": False, "align": True, "focus": True}
_COARSER, _FINER = 0.75, 1.3
# The most features that a linear fit takes from more examples than that.
MOST_UNKNOWNS = 6000
_GAUSSIAN_LAMBDAS = (0.01, 0.001, 0.1, 1.0)
# As multiples of the mean squared distance between examples.
_LINEAR_LAMBDAS = (0.3, 0.003, 0.03, 0.1, 1.0, 3.0)
# As multiples of that distance.
_WIDTHS = (1.0, 0.7, 1.4, 2.0)
# All crops together have at most about this many pixels.
_PIXEL_BUDGET = 4e8


def starts(given: Extractor, count: int) -> list[Extractor]:
    """Return the filters to try on so many examples, or raise InvalidOptionsError if none works.

    On a tie the earlier one wins, so the first suits most tasks and overlooks least.
    """
    shorter = min(given.window.width, given.window.height)
    largest = max(32, min(shorter, 128, math.isqrt(int(_PIXEL_BUDGET / count)) // 2))
    steps = min(shorter, largest).bit_length() - 1
    # Edges, code, the side of the retina, and whether to normalise.
    shapes: list[tuple[Edges, str, int, bool]] = [
        ("signed", "pp"[:steps], min(32, max(shorter, 16)), True),
        ("unsigned", "pp"[:steps], 32, True),
        ("none", "pp"[:steps], 32, False),
        ("none", "aaa"[:steps], 32, True),
        ("none", "ap"[:steps], 32, True),
        # A texture is the same everywhere, so all of the retina becomes one pixel.
        ("none", "aaaappp"[:steps], 1 << steps, True),
    ]
    if largest >= 64:
        shapes += [("signed", "pp", 64, True), ("none", "aapp", 64, True)]
    candidates = []
    for edges, code, side, normalize in shapes:
        code = code if given.options.code is None else given.options.code
        resolution = max(1, round(side / reduction(code)))
        plain = {"normalize": normalize, "align": False, "focus": False, "channel": "grey"}
        open_ones = plain | {"edges": edges, "code": code, "resolution": resolution}
        candidates.append(_with(given, **_unset(given.options, open_ones)))
    faults = [_fault(candidate, count) for candidate in candidates]
    if all(faults):
        raise InvalidOptionsError(faults[0])
    return [one for one, fault in zip(candidates, faults, strict=True) if not fault]


def choose(given: Extractor, examples: Examples, report: Callable[[float], None]) -> RidgeOptions:
    """Return options in which all but `min_score` is set."""
    random = np.random.default_rng(given.options.seed)
    size = min(max(len(examples) // 10, _FEWEST_IN_TRIALS), _MOST_IN_TRIALS)
    trials = _Trials(given.options, _evenly(examples, size, random), len(examples))
    has_color = any(_has_color(crop.pixels) for crop in trials.examples.crops)
    colored = _unset(given.options, {"channel": "color"} if has_color else {})
    filters = starts(given, len(examples))
    best = trials.best([*(_with(one, **colored) for one in filters), *filters])
    for done, (name, value) in enumerate(_unset(given.options, _SWITCHES).items(), 3):
        report(done / 8)
        best = trials.best([best, _with(best, **{name: value})])
    if given.options.resolution is None:
        # What a coarser one gains on few examples, it loses on many.
        factors = (_FINER,) if len(examples) > 2 * size else (_COARSER, _FINER)
        others = (max(1, round((best.options.resolution or 1) * one)) for one in factors)
        best = trials.best([best, *(_with(best, resolution=one) for one in others)])
    best = trials.regularized(best)
    if given.options.augmentation is None:
        fewer = _evenly(trials.examples, _AUGMENTED_TRIAL_EXAMPLES, random)
        best = _with(best, augmentation=replace(trials, examples=fewer).augmentation(best))
    return best.options


@dataclass(frozen=True)
class _Trials:
    """Leave-out tests on some of the examples, always with the joint scheme."""

    given: RidgeOptions
    examples: Examples
    # How many examples there are in all.
    count: int
    _known: dict[RidgeOptions, Matrix] = field(default_factory=dict)

    def best(self, candidates: Iterable[Extractor]) -> Extractor:
        usable = [one for one in candidates if not _fault(one, self.count)]
        for one in usable:
            if one.options not in self._known:
                vectors = self._vectors(one)
                width, lambda_ = next(self._settings(vectors))
                self._known[one.options] = self._errors(vectors, width, lambda_)
        errors = [self._known[one.options] for one in usable]
        return usable[self._winner(errors, _LEAD_IN_VARIANCE)]

    def regularized(self, extractor: Extractor) -> Extractor:
        vectors = self._vectors(extractor)
        settings = list(self._settings(vectors))
        width, lambda_ = settings[self._winner([self._errors(vectors, *one) for one in settings])]
        return _with(extractor, kernel_width=width, lambda_=lambda_)

    def augmentation(self, extractor: Extractor) -> Augmentation:
        # Slight moves make classes safer against what few samples do not show, but blur values.
        kinds: list[Augmentation] = ["slight", "warps", "none"]
        if self.examples.is_regression:
            kinds.insert(0, kinds.pop())
        if self.count > _MOST_FOR_WARPS:
            kinds.remove("warps")
        if extractor.options.resolution == 1:
            # Mirroring is safe only for textures: a part that lies the wrong way up must not pass.
            kinds.append("mirrors")
        settings = extractor.options.kernel_width, extractor.options.lambda_ or 1.0
        errors = [self._errors(self._vectors(extractor, kind), *settings) for kind in kinds]
        return kinds[self._winner(errors)]

    def _vectors(self, extractor: Extractor, kind: Augmentation = "none") -> Vectors:
        copies = 1 if kind == "none" else _TRIAL_COPIES
        random = np.random.default_rng(self.given.seed)
        views = random_views(kind, len(self.examples), copies, random)
        features = self.examples.features(extractor, views)
        return features if self.given.kernel == "linear" else features - features.mean(axis=0)

    def _settings(self, vectors: Vectors) -> Iterator[tuple[float | None, float]]:
        """Yield kernel widths and lambdas, the likeliest first."""
        squared = max(2 * float(vectors.var(axis=0).sum()), 1e-5)
        widths: list[float | None] = [None]
        lambdas = [max(1e-4, _rounded(squared * factor)) for factor in _LINEAR_LAMBDAS]
        if self.given.kernel == "gaussian":
            widths = [_rounded(math.sqrt(squared) * factor) for factor in _WIDTHS]
            widths = [self.given.kernel_width] if self.given.kernel_width else widths
            lambdas = list(_GAUSSIAN_LAMBDAS)
        return itertools.product(widths, [self.given.lambda_] if self.given.lambda_ else lambdas)

    def _errors(self, vectors: Vectors, width: float | None, lambda_: float) -> Matrix:
        """Return the error of each example that can be left out."""
        examples, tested = self.examples, self.examples.testable()
        if not len(tested):
            return np.zeros(1)
        rows = np.arange(len(vectors))
        fit = Problem(examples, vectors, width, lambda_).fit(Selection(rows, rows), tested)
        if examples.is_regression:
            misses = (fit.left_out - examples.targets[tested]) / spread_of(examples.targets)
            return np.asarray(np.mean(misses**2, axis=1))
        return _soft_errors(fit.left_out, examples.targets[tested] > 0)

    def _winner(self, errors: list[Matrix], lead_in_variance: float = 0) -> int:
        winner, least_lead = 0, _LEAD_IN_EXAMPLES / len(self.examples)
        if self.examples.is_regression:
            least_lead = lead_in_variance
        for index, error in enumerate(errors):
            gains = errors[winner] - error
            luck = gains.std() / math.sqrt(len(gains))
            if gains.mean() > max(_LEAD * errors[winner].mean(), luck) + least_lead:
                winner = index
        return winner


def _soft_errors(scores: Matrix, is_true: Mask) -> Matrix:
    leads = scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)
    return np.asarray(scipy.special.expit(-leads / _SOFTNESS))


def _fault(extractor: Extractor, count: int) -> str | None:
    fault = extractor.fault()
    is_linear = extractor.options.kernel == "linear"
    if not fault and is_linear and min(extractor.count, count) > MOST_UNKNOWNS:
        return (
            f"A linear fit of {extractor.count} features to {count} samples is too large; one of "
            f"the two must be at most {MOST_UNKNOWNS}. Lower the resolution."
        )
    return fault


def _evenly(examples: Examples, most: int, random: np.random.Generator) -> Examples:
    """Return some of the examples, from all classes alike as far as they have enough."""
    shuffled = random.permutation(len(examples))
    by_class = shuffled[np.argsort(examples.classes[shuffled], kind="stable")]
    classes = examples.classes[by_class]
    rank_in_class = np.arange(len(classes)) - np.searchsorted(classes, classes)
    # A class needs several examples to be tested, so of very many classes only some take part.
    rounds = rank_in_class // 4
    return examples.some(np.sort(by_class[np.argsort(rounds, kind="stable")[:most]]))


def _has_color(pixels: Image) -> bool:
    return bool((pixels != pixels[..., :1]).any())


def _unset(given: RidgeOptions, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if getattr(given, name) is None}


def _with(extractor: Extractor, **values: Any) -> Extractor:
    return replace(extractor, options=extractor.options.model_copy(update=values))


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
