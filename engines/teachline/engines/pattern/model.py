"""A loaded pattern classifier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from teachline.engines.caching import remembering
from teachline.engines.contract import FindQuery, Found, Reading, ReadQuery, Token
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Pose, Region, wrap_degrees
from teachline.engines.matches import MatchMaker
from teachline.engines.options import Value
from teachline.engines.pattern.advance import AdvanceReader
from teachline.engines.pattern.axes import View, make_view
from teachline.engines.pattern.lettering import Lettering
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.pattern.pattern import Pattern
from teachline.engines.pattern.search import PatternSearch, Settings
from teachline.engines.pattern.verify import PATTERN, SCORE
from teachline.engines.ranges import even_steps
from teachline.engines.samples import Image
from teachline.engines.selection import select, top_first
from teachline.engines.text.formats import parse_format
from teachline.engines.text.judging import Demands
from teachline.engines.text.reader import Layout, Line, LineReader

# Lines are found within about 20 degrees of a view's axis, so views this far apart miss none.
_VIEW_STEP_DEG = 24.0
_STEEPEST_LINE = math.tan(math.radians(20))


@dataclass(frozen=True)
class _Request:
    """A request's options, and what follows from them."""

    options: PatternOptions
    settings: Settings | None
    # For lines of at least two characters, and of one.
    layouts: tuple[Layout, ...]


class PatternModel:
    """Finds patterns and reads text. Safe to call from many threads."""

    def __init__(
        self,
        patterns: Sequence[Pattern],
        lettering: Lettering | None,
        labels: Sequence[str],
        options: PatternOptions,
    ) -> None:
        self._options, self._labels, self._lettering = options, labels, lettering
        self._search = PatternSearch(patterns, options) if patterns else None
        self._reader = LineReader(lettering.alphabet, labels) if lettering else None
        self._models = MatchMaker([(pattern.label, pattern.window) for pattern in patterns])
        if self._reader:
            self._reader.warm_up()
        self._has_advances = any(pattern.advance for pattern in patterns)
        # A stream repeats its overrides with every frame, so their work is kept.
        self._request = remembering(self._prepare, 16)

    @property
    def memory_bytes(self) -> int:
        """The features, their variants and the alphabet."""
        tables = [*(self._lettering.alphabet if self._lettering else ())]
        if self._search:
            tables += [*self._search.bank, *(one.picture for one in self._search.patterns)]
        return sum(table.nbytes for table in tables if isinstance(table, np.ndarray))

    def find(self, image: Image, query: FindQuery) -> Found:
        """Search an image; see `Finder`."""
        request = self._request(tuple(query.overrides.items()))
        search, settings = self._patterns(request)
        followed = query.region.followed if query.region else Pose(0.0, 0.0)
        axes = _axes(request.options, followed.angle_deg, followed.scale)
        apart, grid = search.reference_reach, 2**search.top_level
        reach = apart + search.radius + 4 * grid
        view = make_view(image, request.options.channel, axes, query.region, (reach, reach), grid)
        if view is None:
            return Found([])
        left, top, right, bottom = view.bounds
        bounds = (left - apart, top - apart, right + apart, bottom + apart)
        hits = search.run(search.pyramid(view.grey), bounds, settings, query.overdue)
        table = hits.table
        matches = self._models.matches(table[:, PATTERN], table, table[:, SCORE], view.pose)
        return Found(select(matches, query), cut_short=not hits.complete)

    def read(self, image: Image, query: ReadQuery) -> Reading:
        """Read an image; see `Reader`."""
        request = self._request(tuple(query.overrides.items()))
        options, region = request.options, query.region
        demands = Demands(
            min_score=options.min_score,
            min_margin=options.min_margin,
            max_damage=options.max_damage,
            unreadable_damage=1.0
            if options.unreadable_damage is None
            else options.unreadable_damage,
            format=parse_format(query.format) if query.format else None,
        )
        axes = _axes(
            options, *((region.angle_deg, region.followed.scale) if region else (0.0, 1.0))
        )
        steps_along = options.reading == "auto" and region is not None and self._has_advances
        if self._reader is None or steps_along or options.reading == "advance":
            reading = self._read_by_advance(image, query, request, axes, demands)
        else:
            reading = self._read_lines(self._reader, image, query, request, axes, demands)
        return Reading(reading.tokens[: query.max_results], reading.cut_short)

    def _prepare(self, overrides: tuple[tuple[str, Value], ...]) -> _Request:
        options, lettering = self._options.for_request(dict(overrides)), self._lettering
        layouts = [
            lettering.layout(options, takes_single=one) for one in (False, True) if lettering
        ]
        settings = self._search.settings(options) if self._search else None
        return _Request(options, settings, tuple(layouts))

    def _patterns(self, request: _Request) -> tuple[PatternSearch, Settings]:
        if self._search is None or request.settings is None:
            raise InvalidOptionsError(
                "This classifier has only a built-in font, which is read by lines. To find "
                "patterns or to read by advance, teach them."
            )
        return self._search, request.settings

    def _read_by_advance(
        self, image: Image, query: ReadQuery, request: _Request, axes: Pose, demands: Demands
    ) -> Reading:
        search, settings = self._patterns(request)
        options, everywhere = request.options, (math.inf, math.inf)
        view = make_view(image, options.channel, axes, query.region, everywhere, 1)
        if view is None:
            return Reading([])
        reader = AdvanceReader(search, view, settings, options.expectation_radius, query.overdue)
        min_length = options.min_length or (1 if _takes_single(query) else 2)
        tokens = top_first(reader.tokens(self._labels, demands, min_length))
        return Reading([view.token_in_frame(token) for token in tokens], not reader.complete)

    def _read_lines(
        self,
        reader: LineReader,
        image: Image,
        query: ReadQuery,
        request: _Request,
        axes: Pose,
        demands: Demands,
    ) -> Reading:
        """Read in the direction, of those that the learned range allows, that shows most."""
        options, layout = request.options, request.layouts[_takes_single(query)]
        span = min(360.0, options.max_angle_deg - options.min_angle_deg)
        turns, _ = even_steps(options.min_angle_deg, options.min_angle_deg + span, _VIEW_STEP_DEG)
        reach = (math.inf, _STEEPEST_LINE * max(image.shape[:2]) + 2 * layout.heights[1])
        best: tuple[float, list[Token]] = (0.0, [])
        complete = True
        for turn in turns.tolist():
            turned = axes._replace(angle_deg=wrap_degrees(axes.angle_deg + turn))
            view = make_view(image, options.channel, turned, query.region, reach, 1)
            if view is None:
                continue
            lines, whole = reader.find_lines(view.grey, layout, options.min_score, query.overdue)
            complete &= whole
            tokens = top_first(_tokens(reader, lines, view, demands))
            merit = sum(c.score - 0.5 for token in tokens for c in token.characters if not c.flaw)
            if tokens and (merit > best[0] or not best[1]):
                best = merit, [view.token_in_frame(token) for token in tokens]
        return Reading(best[1], cut_short=not complete)


def _takes_single(query: ReadQuery) -> bool:
    return query.region is not None or query.wants_single


def _axes(options: PatternOptions, angle_deg: float, scale: float) -> Pose:
    own_angle = angle_deg if options.axes_angle_deg is None else options.axes_angle_deg
    return Pose(0.0, 0.0, wrap_degrees(own_angle), options.axes_scale or scale)


def _tokens(reader: LineReader, lines: Sequence[Line], view: View, demands: Demands) -> list[Token]:
    tokens = []
    for line in lines:
        first = 0 if view.region is None else _first_within(reader, line, view.region, demands)
        if first is not None and (token := reader.token(line, demands, first)):
            tokens.append(token)
    return tokens


def _first_within(reader: LineReader, line: Line, region: Region, demands: Demands) -> int | None:
    """Return the first character of a line whose reference point lies in a region."""
    whole = reader.token(line, replace(demands, format=None, unreadable_damage=1.0))
    characters = whole.characters if whole else ()
    return next((i for i, one in enumerate(characters) if region.contains(one.position)), None)
