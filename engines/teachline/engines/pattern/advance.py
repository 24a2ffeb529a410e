"""Reads from pattern to pattern, each time searching only where the advance vector points."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from teachline.engines.contract import Token
from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.kernels import kernel
from teachline.engines.pattern.axes import View
from teachline.engines.pattern.pattern import Bank, Pattern
from teachline.engines.pattern.pictures import UNKNOWN, Picture, seen_greys
from teachline.engines.pattern.scan import Table
from teachline.engines.pattern.search import PatternSearch, Settings, middle_pose
from teachline.engines.pattern.verify import HIT_COLUMNS, PATTERN, SCORE, Limits, lay
from teachline.engines.placement import Placement, placement_at
from teachline.engines.pyramid import Pyramid
from teachline.engines.text.damage import line_damages
from teachline.engines.text.judging import Demands, choose_classes, judge

# A line ends after so many places in a row that are blank, or that hold no known pattern.
_MOST_BLANKS, _MOST_MISSES = 3, 6
# A place holds a mark if its grey values vary by this share of a character's.
_MARKED_SHARE = 0.3
_LONGEST_LINE = 2000


@dataclass(frozen=True)
class _Cell:
    """A hit or, where a mark is no known pattern, the hit that was expected there."""

    hit: Table
    is_known: bool
    after_space: bool = False


class AdvanceReader:
    """Reads one view."""

    def __init__(
        self,
        search: PatternSearch,
        view: View,
        settings: Settings,
        radius: float | None,
        overdue: Callable[[], bool],
    ) -> None:
        self._search, self._view, self._settings, self._overdue = search, view, settings, overdue
        self._patterns = search.patterns
        self._pyramid = search.pyramid(view.grey)
        usual = float(
            np.median([math.hypot(*one.window.step(one.advance)) for one in self._patterns])
        )
        self._radius = 0.4 * usual if radius is None else radius
        self.complete = True

    def tokens(self, labels: Sequence[str], demands: Demands, min_length: int) -> Iterator[Token]:
        """Yield a token from each hit in the region that no earlier token has passed."""
        region = self._view.region
        starts = sorted(self._hits(region), key=self._along_its_advance)
        passed: list[Point] = []
        for start in starts:
            x, y, *_ = self._reference(start)
            reach = max(self._radius, 2.0)
            if any(abs(x - other.x) <= reach and abs(y - other.y) <= reach for other in passed):
                continue
            cells = [*self._marks_before(start, region), *self._cells_from(start)]
            passed += [Point(*self._reference(cell.hit)[:2]) for cell in cells]
            if sum(cell.is_known for cell in cells) >= min_length:
                token = self._token(cells, labels, demands)
                if token is not None:
                    yield token

    def _hits(self, region: Region | None) -> list[Table]:
        """Return the hits whose reference points lie in a region."""
        left, top, right, bottom = region.bounds() if region else self._view.bounds
        apart = self._search.reference_reach
        bounds = (left - apart, top - apart, right + apart, bottom + apart)
        hits = self._search.run(self._pyramid, bounds, self._settings, self._overdue)
        self.complete &= hits.complete
        return [
            hit
            for hit in hits.table
            if region is None or region.contains(Point(*self._reference(hit)[:2]))
        ]

    def _cells_from(self, start: Table) -> list[_Cell]:
        cells, expected, blanks, misses = [_Cell(start, True)], start, 0, 0
        last_known = start
        while blanks < _MOST_BLANKS and misses < _MOST_MISSES and len(cells) < _LONGEST_LINE:
            expected = self._advanced(expected, 1)
            # A square that reached back to the last character would read it again.
            step = math.dist(expected[:2], cells[-1].hit[:2])
            side = 2 * min(self._radius * (1 + 0.25 * blanks), 0.8 * step) + 1e-3
            hits = self._hits(Region(Point(*self._reference(expected)[:2]), side, side))
            if hits:
                expected = last_known = max(hits, key=lambda hit: hit[SCORE])
            elif not self._is_marked(expected, last_known):
                blanks += 1
                continue
            cells.append(_Cell(expected, bool(hits), blanks > 0))
            blanks, misses = 0, 0 if hits else misses + 1
        return cells

    def _marks_before(self, start: Table, region: Region | None) -> list[_Cell]:
        """Return the unknown marks in the region that lead up to the first known pattern."""
        cells: list[_Cell] = []
        expected = start
        for _ in range(_MOST_BLANKS):
            expected = self._advanced(expected, -1)
            if region is not None and not region.contains(Point(*self._reference(expected)[:2])):
                break
            if self._is_marked(expected, start):
                cells.insert(0, _Cell(expected, False))
        return cells

    def _is_marked(self, place: Table, character: Table) -> bool:
        """Compare the middle of a place, clear of its neighbours, with a known character."""
        height, width = self._view.grey.shape
        if not (0 <= place[0] < width and 0 <= place[1] < height):
            return False
        known = self._pattern(character).picture != UNKNOWN
        inner = place.copy()
        inner[3] *= 0.8
        own, usual = (self._greys(hit)[known].std() for hit in (inner, character))
        return bool(own > _MARKED_SHARE * usual)

    def _token(self, cells: list[_Cell], labels: Sequence[str], demands: Demands) -> Token | None:
        numbers = {label: number for number, label in enumerate(labels)}
        classes = np.array([numbers[pattern.label] for pattern in self._patterns])
        scores = np.zeros((len(cells), len(labels)), np.float32)
        bests: list[dict[int, Table]] = []
        for row, cell in zip(scores, cells, strict=True):
            rivals = _rivals(self._pyramid, self._search.bank, cell.hit, self._settings.limits)
            ranked = rivals[np.argsort(rivals[:, SCORE])] if cell.is_known else rivals[:0]
            bests.append({classes[int(hit[PATTERN])]: hit for hit in ranked})
            for number, hit in bests[-1].items():
                row[number] = max(0.0, hit[SCORE])
        choices = choose_classes(scores, [cell.after_space for cell in cells], labels, demands)
        if choices is None:
            return None
        hits = [
            best.get(choice.best, cell.hit)
            for best, choice, cell in zip(bests, choices, cells, strict=True)
        ]
        characters = []
        for choice, row, hit, damage in zip(
            choices, scores, hits, self._damages(hits), strict=True
        ):
            pose = self._reference(hit)
            place = Point(pose.x, pose.y), self._pattern(hit).window.corners(pose)
            characters.append(judge(choice, row.tolist(), damage, place, labels, demands))
        return Token(characters, self._reference(hits[0]).angle_deg)

    def _damages(self, hits: Sequence[Table]) -> list[float]:
        """Compare each hit with its pattern's picture, under the light that fits them best."""
        taught = np.array([self._pattern(hit).picture for hit in hits])
        seen = np.array([self._greys(hit) for hit in hits])
        for own, greys in zip(taught, seen, strict=True):
            known = own != UNKNOWN
            if known.any():
                # Ground is what most of a window shows.
                ground, seen_ground = np.median(own[known]), np.median(greys[known])
                gain = max(1e-3, greys[known].std()) / max(1e-3, own[known].std())
                sign = -1 if ground > 0.5 else 1
                greys[:], own[:] = sign * (greys - seen_ground) / gain, sign * (own - ground)
            greys[~known], own[~known] = 0, 0
        return list(line_damages(np.maximum(seen, 0), np.maximum(taught, 0)).tolist())

    def _greys(self, hit: Table) -> Picture:
        window, at = self._pattern(hit).window, Placement(*hit[:5].tolist())
        return seen_greys(self._pyramid, self._search.top_level, window, at)

    def _pattern(self, hit: Table) -> Pattern:
        return self._patterns[int(hit[PATTERN])]

    def _reference(self, hit: Table) -> Pose:
        return self._pattern(hit).window.reference_pose(middle_pose(hit.tolist()))

    def _advanced(self, hit: Table, steps: int) -> Table:
        pattern = self._pattern(hit)
        x, y = pattern.window.step(pattern.advance)
        moved = hit.copy()
        moved[:2] = middle_pose(hit.tolist()).apply(steps * x, steps * y)
        return moved

    def _along_its_advance(self, hit: Table) -> float:
        step = self._advanced(hit, 1)[:2] - hit[:2]
        return float(hit[:2] @ step / np.linalg.norm(step))


@kernel
def _rivals(pyramid: Pyramid, bank: Bank, hit: Table, limits: Limits) -> Table:
    """Return every pattern laid at a hit's place. One whose features fail scores below the hit."""
    rivals = np.empty((len(bank.spans), HIT_COLUMNS))
    start = placement_at(hit.reshape(1, -1), 0)
    for pattern in range(len(rivals)):
        rival = rivals[pattern]
        if pattern == hit[PATTERN]:
            rival[:] = hit
        elif not lay(pyramid, bank, pattern, start, limits, rival):
            rival[SCORE] = 0.9 * min(rival[SCORE], hit[SCORE])
    return rivals
