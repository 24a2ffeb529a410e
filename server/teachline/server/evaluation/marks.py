"""The truth: what is marked in each picture, and what kind of set that makes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from teachline.engines.contract import Task
from teachline.engines.geometry import Point, Pose, Region, Window
from teachline.server.errors import ServiceError
from teachline.server.learning.snapshot import Snapshot
from teachline.v1 import error_pb2

# Characters of one line lie no further apart than this many of their heights.
_NEIGHBOUR_HEIGHTS = 1.5
# So many tell whether a set is text.
_JUDGED_PICTURES, _JUDGED_MARKS = 50, 50


class Mark(NamedTuple):
    """One instance. `index_in_set` is its place in `Samples.instances`."""

    index_in_set: int
    id: int
    label: str
    window: Window
    pose: Pose
    values: tuple[float, ...]

    @property
    def region(self) -> Region:
        """The pixels of its window."""
        window, pose = self.window, self.pose
        (x, y), reference = window.centre, window.reference
        center = pose.apply(x - reference.x, y - reference.y)
        return Region(center, window.width * pose.scale, window.height * pose.scale, pose.angle_deg)


class Truth:
    """The marks of a snapshot, by picture. It reads no picture."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.marks: list[list[Mark]] = [[] for _ in snapshot.images]
        self.all_marks: list[Mark] = []
        for model in snapshot.models:
            for number, one in zip(model.instance_ids, model.instances, strict=True):
                index = len(self.all_marks)
                mark = Mark(index, number, model.label, model.window, one.pose, one.values)
                self.marks[one.image].append(mark)
                self.all_marks.append(mark)
        self.labels = {model.label for model in snapshot.models}
        self.has_values = any(mark.values for mark in self.all_marks)
        # As in class folders: each sample is a picture of its own.
        self.is_cropped = all(
            mark.region == self.whole(picture)
            for picture, own in enumerate(self.marks)
            for mark in own
        )

    def whole(self, picture: int) -> Region:
        """Return the region that is all of a picture."""
        width, height = self.snapshot.images[picture].size
        return Region(Point((width - 1) / 2, (height - 1) / 2), width, height)

    def task_for(self, engine: str, tasks: Sequence[Task], wanted: Task | None = None) -> Task:
        """Return the one of an engine's tasks that these marks test best, unless one is wanted."""
        if wanted and wanted not in tasks:
            raise ServiceError(
                error_pb2.ERROR_REASON_UNSUPPORTED_TASK,
                f'This cannot {wanted}; with engine "{engine}" it can {" and ".join(tasks)}.',
            )
        order: list[Task] = ["classify", "find", "read", "regress"]
        if self.has_values:
            order.insert(0, "regress")
        if "read" in tasks and self._is_text():
            order.insert(0, "read")
        task = wanted or next((one for one in order if one in tasks), None)
        if task is None:
            raise no_truth(
                f'Engine "{engine}" finds parts in 3D, and a training set holds no scans with '
                "known poses to test that against. Search your own scans with find3d instead."
            )
        if task == "regress" and not all(mark.values for mark in self.all_marks):
            raise no_truth("Testing a regression needs a vector label on every instance.")
        return task

    def _is_text(self) -> bool:
        """Tell whether the marks are characters, most of which stand next to another."""
        if any(len(label) != 1 for label in self.labels):
            return False
        pictures = [own[:_JUDGED_MARKS] for own in self.marks if own][:_JUDGED_PICTURES]
        regions = [[mark.region for mark in own] for own in pictures]
        in_line = [_has_neighbour(one, own) for own in regions for one in own]
        return 2 * sum(in_line) > len(in_line)


def _has_neighbour(region: Region, others: Sequence[Region]) -> bool:
    reach = _NEIGHBOUR_HEIGHTS * region.height
    return any(0 < math.dist(region.center, other.center) < reach for other in others)


def no_truth(message: str) -> ServiceError:
    """Return the error for a set that cannot test what is asked."""
    return ServiceError(error_pb2.ERROR_REASON_NO_TRUTH, message)
