"""What the server asks of a child process, and what the child reports, as lines of JSON."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from teachline.engines.options import Value
from teachline.server.classifiers.file import Provenance
from teachline.server.learning.snapshot import Snapshot

COMPILING = "Compiling kernels for this machine (first run only, about half a minute)"


class LearnOrder(BaseModel):
    """Learn a classifier and write its file."""

    kind: Literal["learn"] = "learn"
    provenance: Provenance
    parameters: dict[str, Value]
    snapshot: Snapshot
    output: Path


class CompileOrder(BaseModel):
    """Load a classifier, which leaves its engine's kernels in the cache."""

    kind: Literal["compile"] = "compile"
    classifier_file: Path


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


Order = LearnOrder | CompileOrder
Report = Progress | Failure | Done
ORDERS: TypeAdapter[Order] = TypeAdapter(Order)
REPORTS: TypeAdapter[Report] = TypeAdapter(Report)
