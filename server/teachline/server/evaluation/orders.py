"""What a child process is told to test."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from teachline.engines.contract import Task
from teachline.engines.options import Value
from teachline.server.learning.snapshot import Snapshot
from teachline.server.pipelines.file import PipelineCopy


class SampleTest(BaseModel):
    """Test a stored version."""

    classifier_file: Path
    pictures_processed: bool
    max_pixels: int


class LeaveOutTest(BaseModel):
    """Test an engine. With 0 folds, the method chooses how many."""

    pipeline: PipelineCopy | None
    folds: int
    seed: int
    refit: bool


class EvaluationOrder(BaseModel):
    """Run a test and write the file of its result."""

    kind: Literal["evaluation"] = "evaluation"
    engine: str
    task: Task
    parameters: dict[str, Value]
    test: SampleTest | LeaveOutTest
    snapshot: Snapshot
    output: Path
