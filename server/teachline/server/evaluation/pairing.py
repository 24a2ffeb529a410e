"""Tells which mark each match of a search stands for, and how far it is off."""

import math
from collections.abc import Sequence

import numpy as np

from teachline.engines.contract import Match
from teachline.engines.geometry import Point, wrap_degrees
from teachline.server.evaluation.marks import Mark


def pair(marks: Sequence[Mark], matches: Sequence[Match], reach: float) -> list[int | None]:
    """Return the index of each match's mark, if it has one.

    The middle of its window must lie in an ellipse about the mark's, whose radii are the share
    `reach` of the mark's size. Earlier matches choose first, so that with the best first, a higher
    threshold changes no pair. Each takes a mark of its own class if it can, and the nearest.
    """
    regions = [mark.region for mark in marks]
    centers = np.array([complex(*one.center) for one in regions])
    unturn = np.exp(-1j * np.radians([one.angle_deg for one in regions]))
    widths, heights = np.reshape([(one.width, one.height) for one in regions], (-1, 2)).T
    is_free = np.ones(len(marks), np.bool_)
    pairs: list[int | None] = []
    for match in matches:
        offsets = (complex(*middle_of(match)) - centers) * unturn
        distances = np.hypot(offsets.real / widths, offsets.imag / heights)
        near = np.flatnonzero(is_free & (distances <= reach)).tolist()
        ranked = sorted((marks[n].label != match.label, distances[n], n) for n in near)
        pairs.append(ranked[0][2] if ranked else None)
        if ranked:
            is_free[ranked[0][2]] = False
    return pairs


def middle_of(match: Match) -> Point:
    """Return the middle of a match's window."""
    (left, top), _, (right, bottom), _ = match.corners
    return Point((left + right) / 2, (top + bottom) / 2)


def position_error(mark: Mark, match: Match) -> float:
    """Return the distance of the reference points.

    A mark that has none of its own, such as a box, is compared with the match's middle.
    """
    is_plain = mark.window.reference == mark.window.centre
    return math.dist(mark.pose[:2], middle_of(match) if is_plain else match.pose[:2])


def angle_error(mark: Mark, match: Match) -> float:
    """Return how much further the match is turned."""
    return wrap_degrees(match.pose.angle_deg - mark.pose.angle_deg)


def scale_error(mark: Mark, match: Match) -> float:
    """Return by which share the match's window is larger."""
    first, second, third, _ = match.corners
    area, marked = math.dist(first, second) * math.dist(second, third), mark.region
    # Equal sizes give 0, and not what the corners' rounding leaves.
    return round(math.sqrt(area / (marked.width * marked.height)) - 1, 9)
