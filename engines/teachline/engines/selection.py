"""Turns all that a finder saw into what the query asked for."""

from collections.abc import Iterable

from teachline.engines.contract import FindQuery, Match
from teachline.engines.geometry import Point, Region

_WHOLE_IMAGE = Region(Point(0, 0), 1, 1)
# Matches this close along the sweep lie on one scan line, so that noise does not pick the first.
_SCAN_LINE_PX = 1.0


def select(matches: Iterable[Match], query: FindQuery) -> list[Match]:
    """Apply the query's region, mode and limit, and sort best first."""
    ranked = sorted(matches, key=lambda match: -match.score)
    if query.region is not None:
        ranked = [match for match in ranked if query.region.contains(_position(match))]
    if query.mode == "first" and ranked:
        return [_first(ranked, query.region or _WHOLE_IMAGE)]
    return ranked[: 1 if query.mode == "best" else query.max_results]


def _first(matches: list[Match], region: Region) -> Match:
    reached = [(*region.scan_position(_position(match)), match) for match in matches]
    first_line = min(sweep for sweep, _, _ in reached) + _SCAN_LINE_PX
    on_first_line = [(along, match) for sweep, along, match in reached if sweep <= first_line]
    return min(on_first_line, key=lambda entry: entry[0])[1]


def _position(match: Match) -> Point:
    return Point(match.pose.x, match.pose.y)
