"""Turns the rows that kernels find into matches, many at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from teachline.engines.contract import Match
from teachline.engines.geometry import Point, Pose, Window
from teachline.engines.kernels import kernel
from teachline.engines.placement import Placement, moved_by, placement_at

Table = NDArray[np.float64]
Named = TypeVar("Named", Point, Pose, Match)


class MatchMaker:
    """Knows the label and the window of each model."""

    def __init__(self, models: Sequence[tuple[str, Window]]) -> None:
        self._labels = [label for label, _ in models]
        # Each model's reference point and four corners, about its window's middle.
        self._points = np.zeros((len(models), 5, 2))
        for points, (_, window) in zip(self._points, models, strict=True):
            reference = window.reference_pose(Pose(0.0, 0.0))
            points[:] = reference[:2], *window.corners(reference)

    def matches(
        self,
        models: NDArray[np.generic],
        placements: Table,
        scores: Table,
        view: Pose,
        measures: Table | None = None,
    ) -> list[Match]:
        """Return a match for each row that starts with the Placement of a window's middle.

        The placements are in a view that lies at a pose in the frame.
        """
        indexes = models.astype(np.int64)
        at = Placement(
            float(view.x), float(view.y), math.radians(view.angle_deg), float(view.scale), 1.0
        )
        columns = _in_frame(self._points, indexes, placements, at).tolist()
        poses = _many(Pose, *columns[:2], *columns[10:])
        corners = zip(*(_many(Point, *columns[at : at + 2]) for at in (2, 4, 6, 8)), strict=True)
        labels = [self._labels[index] for index in indexes.tolist()]
        own = [None] * len(labels) if measures is None else measures.tolist()
        return list(_many(Match, labels, poses, scores.clip(0, 1).tolist(), corners, own))


def _many(kind: type[Named], *fields: Iterable[Any]) -> Iterator[Named]:
    """Build named tuples from their columns, without a call of Python code for each."""
    return map(tuple.__new__, repeat(kind), zip(*fields, strict=True))


@kernel
def _in_frame(
    points: Table, models: NDArray[np.int64], placements: Table, view: Placement
) -> Table:
    """Return rows of x and of y for each of the five points, then of angles and of scales."""
    columns = np.empty((12, len(models)))
    for index, model in enumerate(models):
        own = placement_at(placements, index)
        moved = moved_by(view, own.x, own.y, own.angle)
        at = Placement(moved.x, moved.y, moved.angle, view.scale * own.scale, 1.0)
        for number in range(5):
            point = moved_by(at, points[model, number, 0], points[model, number, 1], 0.0)
            columns[2 * number, index], columns[2 * number + 1, index] = point.x, point.y
        columns[10, index] = 180 - (180 - math.degrees(at.angle)) % 360
        columns[11, index] = at.scale
    return columns
