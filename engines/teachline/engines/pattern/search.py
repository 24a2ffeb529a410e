"""Searches a grey picture for a classifier's patterns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from teachline.engines.geometry import Pose, wrap_degrees
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.pattern.pattern import CONTRAST, Pattern, build_bank
from teachline.engines.pattern.scan import CANDIDATE_COLUMNS, ROUGH_SCORE, Table, scan
from teachline.engines.pattern.verify import ROUGH_SLACK, Limits, keep_local_bests, verify
from teachline.engines.pyramid import Pyramid, build_pyramid
from teachline.engines.ranges import Bounds, angle_range, split
from teachline.engines.samples import Image

MAX_CANDIDATES = 200_000
# So many pixels, and so many of their tests, between two looks at the deadline.
_TILE_PIXELS, _TESTS_AT_ONCE = 24_000, 20_000_000
_FAINTEST_SHARE = 0.25


class Hits(NamedTuple):
    """Rows as `verify` gives them, and whether nothing was left out."""

    table: Table
    complete: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A request's options as the kernels take them."""

    limits: Limits
    polarities: tuple[float, ...]
    density: float
    # For each pattern, its least contrast in grey levels and as a share of the taught one.
    contrasts: Table
    gains: Table


class PatternSearch:
    """Safe to call from many threads."""

    def __init__(self, patterns: Sequence[Pattern], options: PatternOptions) -> None:
        self.patterns = patterns
        self.bank = build_bank(patterns, options)
        levels = self.bank.variants[:, 1]
        self._by_level = {level: np.flatnonzero(levels == level) for level in set(levels.tolist())}
        # A fit may grow a pattern into the next level.
        self.top_level = max(self._by_level) + (options.max_scale > options.min_scale)
        windows = [pattern.window for pattern in patterns]
        # How far a window's corners, and its reference point, may lie from its middle.
        self.radius = options.max_scale * max(math.hypot(w.width, w.height) / 2 for w in windows)
        apart = max(math.dist(window.centre, window.reference) for window in windows)
        self.reference_reach = options.max_scale * apart + 2**self.top_level

    def settings(self, options: PatternOptions, *, keep_all: bool = False) -> Settings:
        """Return what the options ask of a search."""
        taught = self.bank.measures[:, CONTRAST]
        contrasts = np.maximum(3.0, _FAINTEST_SHARE * taught)
        if options.min_contrast is not None:
            contrasts = np.full(len(taught), options.min_contrast)
        limits = Limits(
            float(options.min_score),
            *angle_range(options.min_angle_deg, options.max_angle_deg),
            float(options.min_scale),
            float(options.max_scale),
            -1.0 if options.locality is None else float(options.locality),
            keep_all,
        )
        polarities = {"reversed": (-1.0,), "both": (1.0, -1.0)}.get(options.polarity, (1.0,))
        return Settings(
            limits=limits,
            polarities=polarities,
            density=float(options.negative_density if keep_all else options.density),
            contrasts=contrasts,
            gains=contrasts / taught,
        )

    def pyramid(self, grey: Image) -> Pyramid:
        """Return the levels that a search needs."""
        return build_pyramid(grey, self.top_level)

    def run(
        self, pyramid: Pyramid, bounds: Bounds, settings: Settings, overdue: Callable[[], bool]
    ) -> Hits:
        """Return the hits whose middles lie about within bounds."""
        candidates, complete = self._scan(pyramid, bounds, settings, overdue)
        if min(pyramid[self.top_level].shape) < 2 or (not complete and overdue()):
            candidates = candidates[:0]
        hits = verify(pyramid, self.bank, candidates, settings.gains, settings.limits)
        if not settings.limits.keep_all:
            hits = keep_local_bests(hits[np.argsort(hits[:, 0])], self.bank, settings.limits)
        return Hits(hits, complete)

    def _scan(
        self, pyramid: Pyramid, bounds: Bounds, settings: Settings, overdue: Callable[[], bool]
    ) -> tuple[Table, bool]:
        least = settings.limits.min_score - ROUGH_SLACK
        found, count, complete = [np.empty((0, CANDIDATE_COLUMNS))], 0, True
        for level, variants in self._by_level.items():
            image = pyramid[level]
            left, top = (max(0, math.floor(edge / 2**level)) for edge in bounds[:2])
            right, bottom = (math.ceil(edge / 2**level) + 1 for edge in bounds[2:])
            tile_pixels = min(_TILE_PIXELS, _TESTS_AT_ONCE // len(variants))
            for y, rows in split(top, min(bottom, len(image)), tile_pixels // image.shape[1] + 1):
                area = (left, y, right, y + rows)
                for polarity in settings.polarities:
                    demands = polarity, settings.contrasts, settings.density, least
                    found.append(scan(image, self.bank, variants, area, *demands))
                    count += len(found[-1])
                if count > 2 * MAX_CANDIDATES:
                    found, count, complete = [_best(found)], MAX_CANDIDATES, False
                if overdue():
                    return _best(found), False
        return _best(found), complete and count <= MAX_CANDIDATES


def _best(found: list[Table]) -> Table:
    candidates = np.concatenate(found)
    return candidates[np.argsort(-candidates[:, ROUGH_SCORE])[:MAX_CANDIDATES]]


def middle_pose(hit: Sequence[float]) -> Pose:
    """Return the pose of the middle of a hit's window."""
    return Pose(hit[0], hit[1], wrap_degrees(math.degrees(hit[2])), hit[3])
