"""The plugin contract: what an engine and its models must offer."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from numpy.typing import NDArray

from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.options import Options, Values
from teachline.engines.samples import Image, Samples

Task = Literal["find"]
SearchMode = Literal["all", "best", "first"]
OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True, kw_only=True)
class State:
    """All that a classifier is, as plain data. `load` must treat it as untrusted."""

    labels: Sequence[str]
    # Every option, with the values that the engine chose filled in.
    options: Values
    # Contiguous arrays of numbers or booleans.
    arrays: Mapping[str, NDArray[Any]]
    # Anything else that JSON can hold.
    details: Mapping[str, Any] = field(default_factory=dict)


def _ignore_progress(share_done: float, stage: str) -> None:
    """Stand in where nobody watches."""


@dataclass(frozen=True)
class LearnContext:
    """A learning engine's link to its job. Cancelling ends the process, so nothing is polled."""

    # Takes the share done, from 0 to 1, and a few words on the current stage.
    report: Callable[[float, str], None] = _ignore_progress


@dataclass(frozen=True, kw_only=True)
class FindQuery:
    """What to find in one frame."""

    mode: SearchMode = "all"
    max_results: int | None = None
    region: Region | None = None
    # Overrides of per-request options, `min_score` among them. The model validates them.
    overrides: Values = field(default_factory=dict)
    # On the clock of `time.monotonic`.
    deadline: float = math.inf

    def overdue(self) -> bool:
        """Tell whether the deadline has passed."""
        return time.monotonic() >= self.deadline


@dataclass(frozen=True, slots=True)
class Match:
    """One part: the pose of its reference point, a score within 0..1 and its window's corners."""

    label: str
    pose: Pose
    score: float
    corners: tuple[Point, ...]


@dataclass(frozen=True)
class Found:
    """Matches, best first. `cut_short` says that a deadline or a cap may have hidden some."""

    matches: Sequence[Match]
    cut_short: bool = False


class Model(Protocol):
    """A loaded classifier: immutable, and safe to call from many threads at once."""

    @property
    def memory_bytes(self) -> int:
        """The memory that it holds, to count against the server's budget."""


class Finder(Model, Protocol):
    """A model that finds parts. It must not hold the GIL for long."""

    def find(self, image: Image, query: FindQuery) -> Found:
        """Search an image of any size. Raises InvalidOptionsError for a bad override."""


class Engine(Protocol[OptionsT]):
    """A class in the entry-point group `teachline.engines`, constructed without arguments."""

    @property
    def summary(self) -> str:
        """When this engine suits, in a sentence."""

    @property
    def tasks(self) -> Sequence[Task]:
        """What its models can do."""

    @property
    def options(self) -> type[OptionsT]:
        """The declaration of its options."""

    def learn(self, samples: Samples, options: OptionsT, context: LearnContext) -> State:
        """Compute a classifier, the same for the same input, or raise UnusableSamplesError."""

    def load(self, state: State) -> Model:
        """Check a state, or raise InvalidStateError, and return a model that is warmed up."""
