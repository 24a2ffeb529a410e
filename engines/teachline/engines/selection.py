"""Turns all that a search saw into what the query asked for."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.contract import FindQuery, Match, Token
from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.kernels import kernel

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


def top_first(tokens: Iterable[Token]) -> list[Token]:
    """Sort lines from the top, across their own direction, and those of one row from the left."""
    lines = list(tokens)
    if len(lines) < 2:
        return lines
    axes = Pose(0.0, 0.0, max(lines, key=lambda token: len(token.characters)).angle_deg)
    places = []
    for token in lines:
        top_left, _, _, bottom_left = token.characters[0].corners
        left, top = axes.relative(*top_left)
        places.append((top, left, math.dist(top_left, bottom_left), token))
    rows, row_top = [], -math.inf
    for top, left, height, token in sorted(places, key=lambda place: place[0]):
        row_top = top if top > row_top + height / 2 else row_top
        rows.append((row_top, left, token))
    return [token for _, _, token in sorted(rows, key=lambda row: row[:2])]


def _first(matches: list[Match], region: Region) -> Match:
    reached = [(*region.scan_position(_position(match)), match) for match in matches]
    first_line = min(sweep for sweep, _, _ in reached) + _SCAN_LINE_PX
    on_first_line = [(along, match) for sweep, along, match in reached if sweep <= first_line]
    return min(on_first_line, key=lambda entry: entry[0])[1]


def _position(match: Match) -> Point:
    return Point(match.pose.x, match.pose.y)


def overlap(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """Return the share of the smaller of two boxes, given by their corners, that both cover."""
    shared, _ = cv2.intersectConvexConvex(first, second)
    return min(1.0, shared / min(cv2.contourArea(first), cv2.contourArea(second)))


def without_overlaps(matches: Iterable[Match], max_overlap: float) -> list[Match]:
    """Drop each match whose window overlaps that of a better one by more than a share."""
    ranked = sorted(matches, key=lambda match: -match.score)
    boxes = np.array([match.corners for match in ranked], np.float32).reshape(-1, 4, 2)
    kept = [True] * len(ranked)
    for better, worse in _touching(boxes.min(axis=1), boxes.max(axis=1)).tolist():
        if kept[better] and kept[worse]:
            kept[worse] = overlap(boxes[better], boxes[worse]) <= max_overlap
    return [match for match, keep in zip(ranked, kept, strict=True) if keep]


@kernel
def _touching(lows: NDArray[np.float32], highs: NDArray[np.float32]) -> NDArray[np.int64]:
    """Return the pairs of upright boxes that meet, in the order of their indexes."""
    pairs = [0][:0]
    for first in range(len(lows)):
        for second in range(first + 1, len(lows)):
            across = lows[second, 0] < highs[first, 0] and highs[second, 0] > lows[first, 0]
            if across and lows[second, 1] < highs[first, 1] and highs[second, 1] > lows[first, 1]:
                pairs.extend([first, second])
    return np.array(pairs, np.int64).reshape(-1, 2)
