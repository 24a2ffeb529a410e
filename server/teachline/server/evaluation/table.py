"""The answers of a test as columns, and what becomes of each at a threshold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teachline.v1 import evaluation_pb2 as pb

Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]
Numbers = NDArray[np.float64]
# The index of the empty label: no instance, or no answer.
NOTHING = 0
_TOLERATED_SHARE = 0.1


@dataclass(frozen=True)
class Table:
    """One row for each EvaluatedSample. `truth` and `label` are indexes into `labels`."""

    labels: Sequence[str]
    # For each label.
    taught: Flags
    truth: Indexes
    # What ought to be accepted: samples of taught classes, and any character of a line.
    known: Flags
    label: Indexes
    confidence: Numbers
    accepted: Flags
    # No threshold takes these out of a result: the characters that a reader adds to a line.
    always_accepted: Flags
    extra: Flags
    image_id: Indexes
    likely_wrong_label: Flags
    # Rows x numbers of the vector label, of which there are none but in regression.
    true_values: Numbers
    value_errors: Numbers
    # Rows x position, angle and scale. NaN where unknown.
    pose_errors: Numbers

    @classmethod
    def of(
        cls, samples: Sequence[pb.EvaluatedSample], taught: Collection[str], *, is_reading: bool
    ) -> "Table":
        """Return the columns of some samples, given the classes that the classifier knows."""
        seen = {label for one in samples for label in (one.truth, one.label)}
        labels = sorted({"", *taught, *seen})
        index_of = {label: index for index, label in enumerate(labels)}
        truth = np.array([index_of[one.truth] for one in samples], np.intp)
        is_taught = np.array([label in taught for label in labels])
        accepted = np.array([one.accepted for one in samples], np.bool_)
        values = np.array([one.values[:] for one in samples], np.float64)
        # A counter-example has no true values, and so no error.
        wanted = [(one.true_values or one.values)[:] if one.values else [] for one in samples]
        true_values = np.array(wanted, np.float64)
        return cls(
            labels=labels,
            taught=is_taught,
            truth=truth,
            known=truth != NOTHING if is_reading else is_taught[truth],
            label=np.array([index_of[one.label] for one in samples], np.intp),
            confidence=np.array([one.confidence for one in samples], np.float64),
            accepted=accepted,
            always_accepted=accepted & (truth == NOTHING) & is_reading,
            extra=np.array([one.extra for one in samples], np.bool_),
            image_id=np.array([one.image_id for one in samples], np.intp),
            likely_wrong_label=np.zeros(len(samples), np.bool_),
            true_values=true_values,
            value_errors=values - true_values,
            pose_errors=np.array([_pose_errors(one) for one in samples]),
        )

    @property
    def is_regression(self) -> bool:
        """Whether the answers are values."""
        return bool(self.true_values.shape[1])

    @cached_property
    def answered(self) -> Flags:
        """Which rows have an answer that a threshold could accept."""
        return np.asarray(self.label != NOTHING)


def _pose_errors(sample: pb.EvaluatedSample) -> tuple[float, float, float]:
    return (
        sample.position_error_px if sample.HasField("position_error_px") else np.nan,
        sample.angle_error_deg if sample.HasField("angle_error_deg") else np.nan,
        sample.scale_error if sample.HasField("scale_error") else np.nan,
    )


@dataclass(frozen=True)
class Verdicts:
    """A table at a threshold and a tolerance, each of which may be left to it."""

    table: Table
    threshold: float | None = None
    tolerance: float | None = None

    @cached_property
    def tolerances(self) -> Numbers:
        """How far each number of a vector label may be off."""
        truths = self.table.true_values[self.table.known]
        if self.tolerance is not None or not len(truths):
            return np.full(truths.shape[1], self.tolerance or 1.0)
        # A number that never varies has only its size to go by.
        ranges, sizes = np.ptp(truths, axis=0), np.maximum(np.abs(truths[0]), 1)
        return np.asarray(_TOLERATED_SHARE * np.where(ranges > 0, ranges, sizes))

    @cached_property
    def deviation(self) -> Numbers:
        """Each row's largest error, in tolerances."""
        return np.asarray((np.abs(self.table.value_errors) / self.tolerances).max(1, initial=0))

    @cached_property
    def right(self) -> Flags:
        """Which rows have the right answer, accepted or not."""
        table = self.table
        return np.asarray(table.known & (table.label == table.truth) & (self.deviation <= 1))

    @cached_property
    def accepted(self) -> Flags:
        """Which rows pass."""
        table = self.table
        if self.threshold is None:
            return table.accepted
        return table.always_accepted | (table.answered & (table.confidence >= self.threshold))

    @cached_property
    def answers(self) -> Indexes:
        """Each row's column of the confusion matrix."""
        return np.where(self.accepted, self.table.label, NOTHING)

    @cached_property
    def counted(self) -> Flags:
        """Which rows count. A match that is neither a sample nor accepted is as if not found."""
        return ~self.table.extra | self.accepted

    @cached_property
    def outcomes(self) -> Indexes:
        """Each row's Outcome."""
        accepted, known = self.accepted, self.table.known
        return np.select(
            [accepted & self.right, accepted & known, known, accepted],
            [pb.OUTCOME_CORRECT, pb.OUTCOME_WRONG, pb.OUTCOME_REJECTED, pb.OUTCOME_FALSE_HIT],
            pb.OUTCOME_RIGHTLY_REJECTED,
        )

    @cached_property
    def misjudged(self) -> Flags:
        """Which rows got what they should not."""
        return ~np.isin(self.outcomes, (pb.OUTCOME_CORRECT, pb.OUTCOME_RIGHTLY_REJECTED))

    def worst_first(self, chosen: Flags) -> Indexes:
        """Return some rows: errors that pass, then rejects, then those nearest to being either."""
        table = self.table
        passing_error = self.misjudged & self.accepted
        # Doubt grows with the confidence of a wrong answer, and falls with that of a right one.
        doubt = np.where(self.right, 1 - table.confidence, table.confidence)
        order = np.lexsort((-doubt, -self.deviation, ~self.misjudged, ~passing_error))
        return order[chosen[order]]
