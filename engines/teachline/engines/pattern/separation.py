"""Searches the training pictures for false hits, and learns features that rule each out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import greys_at
from teachline.engines.contract import LearnContext
from teachline.engines.cutouts import Cutout
from teachline.engines.geometry import Pose
from teachline.engines.pattern.features import Evidence
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.pattern.pattern import FINE_GREY, NOT_REQUIRED, REQUIRED, Pattern, Points
from teachline.engines.pattern.scan import Table
from teachline.engines.pattern.search import PatternSearch
from teachline.engines.pattern.verify import GAIN, OFFSET, PATTERN, SCORE
from teachline.engines.placement import Placement, moved_by
from teachline.engines.pyramid import Pyramid, single_channel
from teachline.engines.samples import Mask, SampleImage, Samples

MAX_SEPARATING = 200
# Near misses are learned from too, so that noise does not turn them into hits.
_NEAR_MISS = 0.08
# A false hit must differ from every instance by this share of the pattern's contrast. Otherwise
# it is an instance that was not marked, and only noise would tell it apart.
_CLEAR_DIFFERENCE = 0.3
# In pixels of the fine level. Places that bear the larger shift are preferred.
_JITTERS = (1.0, 0.4)
_MOST_PLACES = 4000
# A hit is counted as ruled out only if it fails by this share of the pattern's contrast.
_SURELY = 0.08


class _Separator:
    """Adds separating features to one pattern."""

    def __init__(self, pattern: Pattern, cutouts: Sequence[Cutout]) -> None:
        self.pattern = pattern
        self._contrast = pattern.contrast
        self._evidence = evidence = Evidence(cutouts, pattern.fine_level)
        stride = math.ceil(len(evidence.grid) / _MOST_PLACES)
        steady = pattern.points[: 2 * pattern.steady_count, :2]
        self._places = np.concatenate([steady, evidence.grid[::stride]])
        self._steady_count = len(steady)
        self._greys = evidence.mean.greys(self._places)
        shown = [evidence.shown(self._places, jitter) for jitter in _JITTERS]
        self._ranges = [(rows.min(axis=0), rows.max(axis=0)) for rows in shown]
        # Each as the bright place, the dark place and the required contrast.
        self._features: list[tuple[int, int, float]] = []

    def rule_out(self, pyramid: Pyramid, hit: Table) -> None:
        """Add a feature that this hit fails, unless it fails one or nothing tells it apart."""
        at = Placement(*hit[:5].tolist())
        level = max(0, self.pattern.fine_level + math.floor(math.log2(at.scale) + 0.3))

        def greys(x: float, y: float) -> Table:
            moved = moved_by(at, x * self._evidence.mean.step, y * self._evidence.mean.step, 0.0)
            raw = greys_at(pyramid[level], 0.5**level, self._places, moved)
            return np.asarray((raw - hit[OFFSET]) / hit[GAIN], np.float64)

        seen = greys(0, 0)
        slack = _SURELY * self._contrast
        is_out = any(seen[a] - seen[b] < required - slack for a, b, required in self._features)
        if is_out or len(self._features) == MAX_SEPARATING:
            return
        for jitter, (darkest, brightest) in zip(_JITTERS, self._ranges, strict=True):
            # The same false hit will not lie in quite the same place again.
            around = [seen, *(greys(x * jitter, y * jitter) for x in (-1, 1) for y in (-1, 1))]
            too_dark, too_bright = darkest - np.max(around, 0), np.min(around, 0) - brightest
            bright, dark = self._telling_pair(too_dark, too_bright)
            worst_true, false = darkest[bright] - brightest[dark], seen[bright] - seen[dark]
            if worst_true - false >= _CLEAR_DIFFERENCE * self._contrast:
                self._features.append((bright, dark, float(worst_true + false) / 2))
                return

    def result(self) -> Pattern:
        """Return the pattern with the separating features."""
        ends = np.array([feature[:2] for feature in self._features], int).ravel()
        rows: Points = np.full((len(ends), REQUIRED + 1), NOT_REQUIRED, np.float32)
        rows[:, :2], rows[:, 2 : FINE_GREY + 1] = self._places[ends], self._greys[ends, None]
        rows[::2, REQUIRED] = [required for _, _, required in self._features]
        return replace(self.pattern, points=np.concatenate([self.pattern.points, rows]))

    def _telling_pair(self, too_dark: Table, too_bright: Table) -> tuple[int, int]:
        """Pair the place where a hit differs most with a steady point of the other tone nearby."""
        is_too_dark = too_dark.max() >= too_bright.max()
        place = int(np.argmax(too_dark if is_too_dark else too_bright))
        partners = np.arange(int(is_too_dark), self._steady_count, 2)
        apart = np.linalg.norm(self._places[partners] - self._places[place], axis=1)
        help_given = np.minimum((too_bright if is_too_dark else too_dark)[partners], 0)
        partner = int(partners[np.argmax(help_given - 0.1 * self._contrast * apart / apart.max())])
        return (place, partner) if is_too_dark else (partner, place)


def separate(
    patterns: Sequence[Pattern],
    cutouts: Sequence[Sequence[Cutout]],
    samples: Samples,
    options: PatternOptions,
    context: LearnContext,
) -> list[Pattern]:
    """Return the patterns with features that rule out their false hits in the samples."""
    search = PatternSearch(patterns, options)
    lenient = options.model_copy(update={"min_score": max(0.3, options.min_score - _NEAR_MISS)})
    settings = search.settings(lenient, keep_all=True)
    separators: dict[int, _Separator] = {}
    pictures = chain(samples.marks(), [(_plain_edges(search.radius), [])])
    for number, (image, marked) in enumerate(pictures):
        context.report(number / (len(samples.images) + 1), "Learning from counter-examples")
        grey, margin = _with_margin(image, search.radius, options)
        pyramid = search.pyramid(grey)
        hits = search.run(
            pyramid, (0, 0, grey.shape[1], grey.shape[0]), settings, lambda: False
        ).table
        is_false = _false_hits(hits, margin, patterns, marked, options.indifference_radius)
        for hit in hits[is_false][np.argsort(-hits[is_false, SCORE], kind="stable")]:
            index = int(hit[PATTERN])
            if not _is_masked(image.mask, patterns[index], hit, margin):
                if index not in separators:
                    separators[index] = _Separator(patterns[index], cutouts[index])
                separators[index].rule_out(pyramid, hit)
    return [separators[i].result() if i in separators else one for i, one in enumerate(patterns)]


def _plain_edges(radius: float) -> SampleImage:
    """Return steps in every direction, sharp and soft. Every scene has such counter-examples."""
    side = math.ceil(min(12 * radius, 1000))
    from_middle = np.hypot(*(np.indices((side, side)) - side / 2))
    discs = [np.tanh((from_middle - side / 3) / max(1.0, share * radius)) for share in (0, 0.3)]
    steps = np.block([discs, [-disc for disc in discs]])
    return SampleImage(np.rint(128 + 100 * steps).astype(np.uint8))


def _with_margin(
    image: SampleImage, radius: float, options: PatternOptions
) -> tuple[NDArray[np.uint8], int]:
    """Set a crop on plain ground, so that patterns which only overlap it are tried too."""
    grey = single_channel(image.pixels, options.channel)
    if min(grey.shape) > 4 * radius:
        return grey, 0
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    margin = math.ceil(radius)
    return np.pad(grey, margin, constant_values=np.uint8(np.median(border))), margin


def _false_hits(
    hits: Table,
    margin: int,
    patterns: Sequence[Pattern],
    marked: list[tuple[int, Pose]],
    indifference_radius: float,
) -> NDArray[np.bool_]:
    """Tell which hits lie outside the indifference square of every instance of their class."""
    indexes = hits[:, PATTERN].astype(int)
    labels = np.array([pattern.label for pattern in patterns])[indexes]
    to_reference = np.array(
        [complex(*p.window.reference) - complex(*p.window.centre) for p in patterns]
    )
    middles = hits[:, 0] + 1j * hits[:, 1] - complex(margin, margin)
    references = middles + to_reference[indexes] * hits[:, 3] * np.exp(1j * hits[:, 2])
    is_false = np.ones(len(hits), np.bool_)
    for index, pose in marked:
        turn = pose.scale * np.exp(1j * math.radians(pose.angle_deg))
        middle = complex(pose.x, pose.y) - to_reference[index] * turn
        # Models of one class need not agree on where their reference points lie.
        for apart in (references - complex(pose.x, pose.y), middles - middle):
            is_near = (
                np.maximum(np.abs(apart.real), np.abs(apart.imag)) <= indifference_radius + 0.5
            )
            is_false &= ~(is_near & (labels == patterns[index].label))
    return is_false


def _is_masked(mask: Mask | None, pattern: Pattern, hit: Table, margin: int) -> bool:
    """Tell whether a hit's middle, or a good part of its features, lies under a picture's mask."""
    if mask is None:
        return False
    points = np.append(pattern.points[:, 0] + 1j * pattern.points[:, 1], 0)
    placed = points * hit[3] * np.exp(1j * hit[2]) + complex(hit[0] - margin, hit[1] - margin)
    rows = np.clip(np.rint(placed.imag), 0, mask.shape[0] - 1).astype(int)
    columns = np.clip(np.rint(placed.real), 0, mask.shape[1] - 1).astype(int)
    return bool(mask[rows[-1], columns[-1]] or mask[rows, columns].mean() > 0.2)
