"""The plugin contract: what an engine and its models must offer."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

from numpy.typing import NDArray

from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.options import Options, Values
from teachline.engines.samples import Image, Samples
from teachline.engines.space.clouds import Box, Cloud
from teachline.engines.space.meshes import Transform

Task = Literal["find", "read", "classify", "regress", "find3d"]
PoseOrder = Literal["score", "topmost"]
SearchMode = Literal["all", "best", "first"]
# Why a character cannot be trusted: it scores too little, has ink missing or to spare, or is
# almost as like another class.
Flaw = Literal["unreadable", "damaged", "ambiguous"]
UNREADABLE = "?"
# What is judged as one sample: all of a region, or the taught window with its reference point at
# a pose.
Place = Region | Pose
OptionsT = TypeVar("OptionsT", bound=Options)
TakenOptionsT = TypeVar("TakenOptionsT", bound=Options, contravariant=True)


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
class Query:
    """What every search of one frame may set."""

    max_results: int | None = None
    region: Region | None = None
    # Overrides of per-request options, `min_score` among them. The model validates them.
    overrides: Values = field(default_factory=dict)
    # On the clock of `time.monotonic`.
    deadline: float = math.inf

    def overdue(self) -> bool:
        """Tell whether the deadline has passed."""
        return time.monotonic() >= self.deadline


@dataclass(frozen=True, kw_only=True)
class FindQuery(Query):
    """What to find."""

    mode: SearchMode = "all"


@dataclass(frozen=True, kw_only=True)
class ReadQuery(Query):
    """What to read. A line is read from its first character in the region on."""

    # A regular expression that each line must match as a whole. Empty for any text.
    format: str = ""
    # Whether a line of one character is expected, which is otherwise taken for clutter.
    wants_single: bool = False


@dataclass(frozen=True, kw_only=True)
class PlacesQuery(Query):
    """What to classify or regress: `places`, or else `region`, or else the whole image."""

    places: Sequence[Place] | None = None

    def places_in(self, image: Image) -> Sequence[Place]:
        """Return the places that get a result each."""
        if self.places is not None:
            return self.places
        height, width = image.shape[:2]
        middle = Point((width - 1) / 2, (height - 1) / 2)
        return [self.region or Region(middle, width, height)]


@dataclass(frozen=True, kw_only=True)
class Find3DQuery(Query):
    """What to find in a cloud. `region` bounds the pixel of a part's centre, and needs a grid."""

    box: Box | None = None
    order: PoseOrder = "score"
    # The parts to look for. Empty for all.
    labels: Sequence[str] = ()


class Match(NamedTuple):
    """One part: the pose of its reference point, a score within 0..1 and its window's corners."""

    label: str
    pose: Pose
    score: float
    corners: tuple[Point, ...]
    # The engine's own measure, where the score is derived from one.
    measure: float | None = None


@dataclass(frozen=True)
class Found:
    """Matches, best first. `cut_short` says that a deadline or a cap may have hidden some."""

    matches: Sequence[Match]
    cut_short: bool = False


class PartPose(NamedTuple):
    """One part, in the coordinates of the cloud. The shares are of the surface that it shows."""

    label: str
    camera_from_object: Transform
    # The middle of the box around its mesh.
    center: tuple[float, float, float]
    score: float
    # How well the template agreed that led to it. A raw result has this as its score.
    hypothesis_score: float
    # The shares on which the cloud lies, in front of which it lies, and behind which it lies.
    # These and the residual are None in a raw result.
    coverage: float | None = None
    occlusion: float | None = None
    inconsistency: float | None = None
    # The root mean square distance of the covering points from the surface.
    residual_mm: float | None = None


@dataclass(frozen=True)
class Found3D:
    """Poses, in order. `cut_short` says that a deadline or a cap may have hidden some."""

    poses: Sequence[PartPose]
    cut_short: bool = False


class Character(NamedTuple):
    """One mark of a line. `text` is its label, or UNREADABLE; `label` is its best class anyway."""

    text: str
    label: str
    position: Point
    score: float
    runner_up: str
    runner_up_score: float
    # The worst local difference from the taught ink, from 0 to 1.
    damage: float
    flaw: Flaw | None
    after_space: bool
    corners: tuple[Point, ...]


@dataclass(frozen=True)
class Token:
    """One line of text."""

    characters: Sequence[Character]
    angle_deg: float

    @property
    def text(self) -> str:
        """The characters, with one space for each wide gap."""
        return "".join(" " * one.after_space + one.text for one in self.characters)


@dataclass(frozen=True)
class Reading:
    """Lines from the top. `cut_short` says that a deadline or a cap may have hidden some."""

    tokens: Sequence[Token]
    cut_short: bool = False


class Classification(NamedTuple):
    """The best class of one place. It is rejected if its confidence is below `min_score`."""

    label: str
    confidence: float
    rejected: bool
    # The chance of each of `Classified.labels`. What they lack of 1 is that of none of them.
    confidences: Sequence[float]


@dataclass(frozen=True)
class Classified:
    """A result for each place, in order. If `cut_short`, the deadline left the last ones out."""

    labels: Sequence[str]
    results: Sequence[Classification]
    cut_short: bool = False


class Estimate(NamedTuple):
    """The numbers of one place. It is rejected if its confidence is below `min_score`."""

    values: Sequence[float]
    # 1 for what looks like the samples, falling to 0 for what is unlike all of them.
    confidence: float
    rejected: bool


@dataclass(frozen=True)
class Regressed:
    """A result for each place, in order. If `cut_short`, the deadline left the last ones out."""

    results: Sequence[Estimate]
    cut_short: bool = False


@dataclass(frozen=True)
class LeftOut:
    """What each sample gets from a classifier that was learned without its bag of pictures."""

    # In the order of `Samples.instances`; then for each picture without instances, as a whole.
    outcome: Classified | Regressed
    # As in `State`. What the engine chooses, it chooses once, from all samples.
    options: Values


class Model(Protocol):
    """A loaded classifier: immutable, and safe to call from many threads at once."""

    @property
    def memory_bytes(self) -> int:
        """The memory that it holds, to count against the server's budget."""


class Finder(Model, Protocol):
    """A model that finds parts. It must not hold the GIL for long."""

    def find(self, image: Image, query: FindQuery) -> Found:
        """Search an image of any size. Raises InvalidOptionsError for a bad override."""


class Reader(Model, Protocol):
    """A model that reads text. It must not hold the GIL for long."""

    def read(self, image: Image, query: ReadQuery) -> Reading:
        """Read an image of any size. Raises InvalidOptionsError for a bad override or format."""


class Classifier(Model, Protocol):
    """A model that tells classes apart. It must not hold the GIL for long."""

    def classify(self, image: Image, query: PlacesQuery) -> Classified:
        """Judge places in an image of any size. Raises InvalidOptionsError for a bad override."""


class Regressor(Model, Protocol):
    """A model that estimates vector labels. It must not hold the GIL for long."""

    def regress(self, image: Image, query: PlacesQuery) -> Regressed:
        """Judge places in an image of any size. Raises InvalidOptionsError for a bad override."""


class Finder3D(Model, Protocol):
    """A model that finds parts in clouds. It must not hold the GIL for long."""

    def find3d(self, cloud: Cloud, query: Find3DQuery) -> Found3D:
        """Search a cloud. Raises InvalidOptionsError or UnusableCloudError."""

    def draw(self, cloud: Cloud, poses: Sequence[PartPose]) -> Image:
        """Return an RGB picture of poses over the cloud, as its sensor sees it."""


class Engine(Protocol[OptionsT]):
    """A class in the entry-point group `teachline.engines`, constructed without arguments."""

    @property
    def summary(self) -> str:
        """When this engine suits, in a sentence."""

    @property
    def tasks(self) -> Sequence[Task]:
        """What its models can do. One that has learned vector labels regresses, and no other."""

    @property
    def options(self) -> type[OptionsT]:
        """The declaration of its options."""

    def learn(self, samples: Samples, options: OptionsT, context: LearnContext) -> State:
        """Compute a classifier, the same for the same input, or raise UnusableSamplesError."""

    def load(self, state: State) -> Model:
        """Check a state, or raise InvalidStateError, and return a model that is warmed up."""


@runtime_checkable
class ChecksAhead(Protocol[TakenOptionsT]):
    """An engine that can refuse a job before it starts."""

    def check(self, samples: Samples, options: TakenOptionsT) -> None:
        """Raise what `learn` would, as far as that shows quickly and without reading a picture."""


@runtime_checkable
class LeavesOut(Protocol[TakenOptionsT]):
    """An engine that gives a leave-out test without learning once for each fold."""

    def leave_out(
        self,
        samples: Samples,
        options: TakenOptionsT,
        context: LearnContext,
        bags: Sequence[int] | None = None,
    ) -> LeftOut:
        """Leave out one bag at a time. `bags` numbers each picture's; by default each has its own.

        Raises what `learn` does.
        """
