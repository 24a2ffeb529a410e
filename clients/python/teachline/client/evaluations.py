"""What tests find, as dataclasses. evaluation.proto explains each field of the same name."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from teachline.client.errors import TeachlineError
from teachline.client.geometry import Point
from teachline.client.inputs import Value
from teachline.v1 import evaluation_pb2

EvaluationTask = Literal["classify", "regress", "find", "read"]
Outcome = Literal["correct", "wrong", "rejected", "false_hit", "rightly_rejected"]


@dataclass(frozen=True)
class EvaluationFigures:
    """How many samples had each outcome, and the rates that follow."""

    sample_count: int
    correct: int
    wrong: int
    rejected: int
    false_hits: int
    rightly_rejected: int
    error_rate: float
    reject_rate: float | None
    false_accept_rate: float | None
    misjudged_rate: float
    precision: float | None
    recall: float | None
    misjudged_pictures: int


@dataclass(frozen=True)
class Evaluation:
    """The stored result of one test, with its figures at the classifier's own threshold."""

    id: int
    job_id: int
    training_set: str
    classifier: str
    version: int
    engine: str
    parameters: dict[str, Value]
    pipeline: str
    task: EvaluationTask
    method: Literal["sample_test", "closed_form", "folds"]
    folds: int
    picture_count: int
    taught_picture_count: int
    lowest_threshold: float
    figures: EvaluationFigures
    compute_ms: float | None
    learn_seconds: float | None
    notes: tuple[str, ...]
    create_time: datetime


@dataclass(frozen=True)
class ClassFigures:
    """The figures of one class. The empty label is that of counter-examples."""

    label: str
    taught: bool
    sample_count: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class ConfusionCell:
    """A count, and the indexes of its row and its column in the report's classes."""

    truth: int
    answer: int
    count: int


@dataclass(frozen=True)
class CurvePoint:
    """What one threshold would give."""

    threshold: float
    error_rate: float
    reject_rate: float
    true_positive_rate: float
    false_positive_rate: float


@dataclass(frozen=True)
class ConfidenceBin:
    """The answers within a range of confidence."""

    low: float
    high: float
    right: int
    wrong: int


@dataclass(frozen=True)
class ErrorSizes:
    """How large some errors are, without their sign."""

    median: float
    p90: float
    largest: float
    rms: float


@dataclass(frozen=True)
class Band:
    """Percentiles of the estimates for samples of about one true value."""

    truth: float
    count: int
    p5: float
    p25: float
    median: float
    p75: float
    p95: float


@dataclass(frozen=True)
class ValueFigures:
    """The figures of one number of a vector label."""

    tolerance: float
    error: ErrorSizes | None
    bands: tuple[Band, ...]


@dataclass(frozen=True)
class EvaluationReport:
    """All figures of an evaluation at one threshold."""

    evaluation: Evaluation
    threshold: float | None
    figures: EvaluationFigures
    classes: tuple[ClassFigures, ...]
    confusion: tuple[ConfusionCell, ...]
    curve: tuple[CurvePoint, ...]
    roc_area: float | None
    histogram: tuple[ConfidenceBin, ...]
    values: tuple[ValueFigures, ...]
    position_error_px: ErrorSizes | None
    angle_error_deg: ErrorSizes | None
    scale_error: ErrorSizes | None
    likely_wrong_label_count: int
    message: evaluation_pb2.EvaluationReport = field(repr=False, compare=False)

    @property
    def matrix(self) -> dict[tuple[str, str], int]:
        """The confusion matrix by true class and answer. The empty answer is a reject."""
        labels = [one.label for one in self.classes]
        return {(labels[one.truth], labels[one.answer]): one.count for one in self.confusion}


@dataclass(frozen=True)
class ClassConfidence:
    """One of the classes that a sample is most like."""

    label: str
    confidence: float


@dataclass(frozen=True)
class EvaluatedSample:
    """One instance, counter-example or match without a mark, and what became of it."""

    image_id: int
    image_name: str
    instance_id: int
    corners: tuple[Point, ...]
    truth: str
    label: str
    confidence: float
    accepted: bool
    outcome: Outcome
    classes: tuple[ClassConfidence, ...]
    true_values: tuple[float, ...]
    values: tuple[float, ...]
    position_error_px: float | None
    angle_error_deg: float | None
    scale_error: float | None
    extra: bool
    taught_from: bool
    likely_wrong_label: bool
    fold: int
    thumbnail: bytes = field(repr=False)


@dataclass(frozen=True)
class UnrankedEngine:
    """An engine that does not suit a comparison, or failed in it."""

    engine: str
    error: TeachlineError


@dataclass(frozen=True)
class Comparison:
    """The evaluations of a job, best first, and the engines that have none."""

    ranked: tuple[Evaluation, ...]
    unranked: tuple[UnrankedEngine, ...]


# Those that are fields of a message, whose type has the same name.
NESTED = (
    Band,
    ClassConfidence,
    ClassFigures,
    ConfidenceBin,
    ConfusionCell,
    CurvePoint,
    ErrorSizes,
    Evaluation,
    EvaluationFigures,
    UnrankedEngine,
    ValueFigures,
)
