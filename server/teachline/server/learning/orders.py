"""What the server asks of a child process, and what the child reports, as lines of JSON."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from teachline.engines.geometry import Point, Pose, Region, Window
from teachline.engines.options import Value
from teachline.engines.space.views import View
from teachline.server.classifiers.file import Provenance
from teachline.server.evaluation.orders import EvaluationOrder
from teachline.server.learning.snapshot import Snapshot
from teachline.server.meshes.orders import MeshOrder
from teachline.server.pipelines.file import PipelineCopy
from teachline.server.store.meshes import MeshFacts

COMPILING = "Compiling kernels for this machine (first run only, up to a minute)"


class LearnOrder(BaseModel):
    """Learn a classifier and write its file."""

    kind: Literal["learn"] = "learn"
    provenance: Provenance
    parameters: dict[str, Value]
    snapshot: Snapshot
    pipeline: PipelineCopy | None
    pictures_processed: bool
    output: Path


class CompileOrder(BaseModel):
    """Load a classifier, which leaves its engine's kernels in the cache."""

    kind: Literal["compile"] = "compile"
    classifier_file: Path


class LabelOrder(BaseModel):
    """Convert label files. The parcel can be large, so it is a file; the answer replaces it."""

    kind: Literal["labels"] = "labels"
    action: Literal["read", "import", "export"]
    parcel: Path
    # Where to append the files that the work makes.
    spool: Path
    whole_folder: bool
    max_pixels: int


class AidOrder(BaseModel):
    """Look in the snapshot's first picture for instances of its models."""

    snapshot: Snapshot
    min_score: float


class SnapOrder(AidOrder):
    """Fit the one model near a pose."""

    kind: Literal["snap"] = "snap"
    pose: Pose
    radius: float | None


class SuggestOrder(AidOrder):
    """Find the models wherever nothing is marked and they were not rejected."""

    kind: Literal["suggest"] = "suggest"
    max_results: int
    marked: list[tuple[Window, Pose]]
    rejected: list[tuple[int, Point]]


class LineOrder(AidOrder):
    """Place the characters of a text: in a region, after an instance, or anywhere."""

    kind: Literal["line"] = "line"
    text: str
    radius: float | None
    region: Region | None = None
    pipeline: PipelineCopy | None = None
    # The instance that the text follows, and its advance vector.
    first_at: Pose | None = None
    first_step: Point = Point(0.0, 0.0)


class Proposal(BaseModel):
    """An instance that an aid found. An id below 0 stands for a model that is yet to be made."""

    model_id: int
    label: str
    window: Window
    pose: Pose
    score: float


class Progress(BaseModel):
    """How far the work is."""

    kind: Literal["progress"] = "progress"
    share_done: float
    stage: str


class Failure(BaseModel):
    """Why the work cannot be done."""

    kind: Literal["failure"] = "failure"
    reason: int
    message: str


class Done(BaseModel):
    """The work is finished."""

    kind: Literal["done"] = "done"
    proposals: list[Proposal] = []
    mesh: MeshFacts | None = None
    views: list[View] = []


Order = (
    LearnOrder
    | EvaluationOrder
    | CompileOrder
    | LabelOrder
    | SnapOrder
    | SuggestOrder
    | LineOrder
    | MeshOrder
)
Report = Progress | Failure | Done
# Else a large snapshot would be parsed once for each kind of order that has one.
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
REPORTS: TypeAdapter[Report] = TypeAdapter(Report)
