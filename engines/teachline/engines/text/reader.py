"""Finds the lines of a picture and reads each, whatever its height, width and slant."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from teachline.engines.contract import UNREADABLE, Token
from teachline.engines.geometry import Point
from teachline.engines.pyramid import Pyramid, build_pyramid
from teachline.engines.samples import Image
from teachline.engines.text.alphabet import Alphabet
from teachline.engines.text.bands import KNOT_X, Band, band_levels, find_bands, fit_band
from teachline.engines.text.cells import Cells, line_cells
from teachline.engines.text.inspection import inspect
from teachline.engines.text.judging import Demands, choose_classes, judge
from teachline.engines.text.review import better_seeds, weigh_evidence
from teachline.engines.text.spelling import list_candidates, spell, usual_spreads
from teachline.engines.text.strips import Strip, cut_strip

MAX_BANDS = 2000
_MOST_REVISIONS = 8
# With this share of marks above this score, the slant was right.
_SOUND_SHARE, _SOUND_SCORE = 0.85, 0.92
# In cutting a line, a mark that is like no letter counts as if it scored this.
_UNREADABLE_SCORE = 0.6
# A line with this share of readable marks, and this much evidence, needs no second look.
_CLEAR_SHARE, _CLEAR_EVIDENCE = 0.75, 0.4


class Line(NamedTuple):
    """The marks along one band, before their classes are chosen."""

    band: Band
    strip: Strip
    cells: Cells
    # See `weigh_evidence`.
    readable: int
    substance: float
    evidence: float

    def is_print(self, min_length: int, is_faint: bool) -> bool:
        """Tell whether it is a line at all. Faint scratches often look like a row of bars."""
        substance = 0.72 * self.readable if is_faint else 0.6 * min_length
        return self.readable >= min_length and self.substance >= substance and self.evidence > 0

    @property
    def is_clear(self) -> bool:
        """Whether it is beyond doubt a line of print."""
        is_readable = self.readable >= _CLEAR_SHARE * len(self.cells.glyphs)
        return is_readable and self.substance > 2.5 and self.evidence > _CLEAR_EVIDENCE


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which lines are looked for."""

    heights: tuple[float, float]
    min_length: int
    # Tried in order, until one finds a clear line.
    attempts: Sequence["Attempt"]


class Attempt(NamedTuple):
    """A kind of print: its polarities (True is dark) and its least contrast in grey levels."""

    darks: tuple[bool, ...]
    min_contrast: float
    # See `Band.thin`.
    thin: bool = False


class LineReader:
    """Safe to call from many threads."""

    def __init__(self, alphabet: Alphabet, labels: Sequence[str]) -> None:
        self.alphabet = alphabet
        self._labels = labels
        self._spreads = usual_spreads(alphabet)

    def find_lines(
        self, grey: Image, layout: Layout, min_score: float, overdue: Callable[[], bool]
    ) -> tuple[list[Line], bool]:
        """Return the lines, and whether every band was looked at."""
        level_groups = band_levels(*layout.heights)
        top_level = level_groups[0][-1]
        pyramid = build_pyramid(grey, top_level)
        lines: list[Line] = []
        complete = True
        for (darks, min_contrast, thin), levels in product(layout.attempts, level_groups):
            if levels[-1] > top_level:
                top_level = levels[-1]
                pyramid = build_pyramid(grey, top_level)
            bands = [
                band
                for dark in darks
                for band in find_bands(pyramid, levels, layout.heights, min_contrast, dark, thin)
                if _could_hold(band, layout.min_length)
            ]
            complete &= len(bands) <= MAX_BANDS
            for band in bands[:MAX_BANDS]:
                if overdue():
                    return _apart(lines), False
                if not any(_settles(line, band) for line in lines):
                    line = self._line(pyramid, top_level, band, min_score)
                    is_faint = thin or min_contrast < layout.attempts[0].min_contrast
                    lines += [line] if line.is_print(layout.min_length, is_faint) else []
            if any(line.is_clear for line in lines):
                break
        return _apart(lines), complete

    def warm_up(self) -> None:
        """Run the kernel that only a poor band needs."""
        fit_band(np.ones((2, 4)))

    def token(self, line: Line, demands: Demands, first: int = 0) -> Token | None:
        """Return a line's text from one mark on, or None if it cannot match the format."""
        cells = line.cells.starting_at(first)
        spaces = [False, *cells.after_space[1:].tolist()]
        choices = choose_classes(cells.class_scores, spaces, self._labels, demands)
        if choices is None:
            return None
        classes = np.array([choice.best for choice in choices])
        damages, points = inspect(line.strip, cells, classes, self.alphabet)
        characters = []
        for choice, scores, damage, at in zip(
            choices, cells.class_scores.tolist(), damages.tolist(), points.tolist(), strict=True
        ):
            position, *corners = map(Point, at[::2], at[1::2])
            place = position, tuple(corners)
            characters.append(judge(choice, scores, damage, place, self._labels, demands))
        if 2 * sum(one.text == UNREADABLE for one in characters) > len(characters):
            return None
        return Token(characters, math.degrees(math.atan(line.band.slope)))

    def _line(self, pyramid: Pyramid, top_level: int, band: Band, min_score: float) -> Line:
        """Read along a band, and again along a better one while the characters suggest that."""
        best = line = self._read_band(pyramid, top_level, band, min_score)
        width = pyramid[0].shape[1]
        for _ in range(_MOST_REVISIONS):
            seeds = better_seeds(line.strip, line.cells, self.alphabet, min_score, width)
            if len(seeds) < max(1, len(line.cells.glyphs) / 3):
                break
            knots, slope, height = fit_band(seeds)
            revised = band._replace(knots=knots, slope=slope, height=height)
            line = self._read_band(pyramid, top_level, revised, min_score)
            # A longer reading is kept even if it is worse: it has marks that must not be hidden.
            is_longer = line.readable > best.readable
            if not is_longer and line.evidence <= best.evidence:
                break
            best = line
            if not is_longer:
                break
        return best

    def _read_band(self, pyramid: Pyramid, top_level: int, band: Band, min_score: float) -> Line:
        strip = cut_strip(pyramid, top_level, band)
        lines = [self._read_strip(band, strip, min_score)]
        scores = lines[0].cells.class_scores.max(axis=1)
        is_sound = np.count_nonzero(scores > _SOUND_SCORE) >= max(1, _SOUND_SHARE * len(scores))
        if not is_sound and (lines[0].readable or band.seed_count > 1):
            others = map(strip.with_slant, strip.other_slants())
            lines += [self._read_strip(band, other, min_score) for other in others]
        return max(lines, key=lambda line: line.evidence)

    def _read_strip(self, band: Band, strip: Strip, min_score: float) -> Line:
        candidates = list_candidates(strip.ink, self.alphabet)
        spelling = spell(candidates, self.alphabet.shapes, self._spreads, _UNREADABLE_SCORE)
        cells = line_cells(spelling, self.alphabet, min_score)
        return Line(band, strip, cells, *weigh_evidence(cells, self.alphabet, min_score))


def _could_hold(band: Band, min_length: int) -> bool:
    """Characters that touch make one seed, but a wide one."""
    length = band.knots[-1, KNOT_X] - band.knots[0, KNOT_X]
    return bool(band.seed_count >= min(2, min_length) or length > 0.9 * band.height)


def _settles(line: Line, band: Band) -> bool:
    """Tell whether a band is only another view of a line that has been read."""
    is_same_ink = (line.band.dark, line.band.thin) == (band.dark, band.thin)
    is_alike = is_same_ink and 0.85 < band.height / line.band.height < 1.18
    if is_alike and line.band.covers(band, 0.2):
        return True
    return line.is_clear and band.height < 1.2 * line.band.height and line.band.covers(band, 0.5)


def _apart(lines: list[Line]) -> list[Line]:
    """Keep the best of the lines that lie on each other."""
    kept: list[Line] = []
    for line in sorted(lines, key=lambda line: -line.evidence * line.band.height):
        rivals = [
            index
            for index, other in enumerate(kept)
            if other.band.covers(line.band, 0.6) or line.band.covers(other.band, 0.6)
        ]
        if not rivals:
            kept.append(line)
        elif _shows_more(line, kept[rivals[0]]):
            kept[rivals[0]] = line
    return kept


def _shows_more(line: Line, other: Line) -> bool:
    """Tell whether a reading has all that a cleaner one has, and marks that this one hides."""
    is_alike = (
        line.band.dark == other.band.dark and 0.8 < line.band.height / other.band.height < 1.25
    )
    has_more = len(line.cells.glyphs) > len(other.cells.glyphs)
    return is_alike and has_more and line.readable >= other.readable
