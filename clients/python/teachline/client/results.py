"""What a search returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Literal, Self, TypeVar, get_args

from teachline.client.errors import TeachlineError
from teachline.client.frames import FrameInfo
from teachline.client.geometry import Point, Pose
from teachline.client.resources import read
from teachline.v1 import classify_pb2, find3d_pb2, read_pb2, regress_pb2, search_pb2
from teachline.v1.geometry_pb2 import Point2

Response = TypeVar(
    "Response",
    bound=search_pb2.FindResponse
    | read_pb2.ReadResponse
    | classify_pb2.ClassifyResponse
    | regress_pb2.RegressResponse
    | find3d_pb2.Find3DResponse,
)
FaultKind = Literal["missing", "extra", "different", "unreadable", "damaged", "ambiguous"]
_KINDS: dict[int, FaultKind] = {
    read_pb2.FaultKind.Value(f"FAULT_KIND_{kind.upper()}"): kind for kind in get_args(FaultKind)
}


@dataclass(frozen=True, slots=True)
class Match:
    """One part. `position` is its reference point; `corners` run from top-left clockwise."""

    label: str
    position: Point
    angle_deg: float
    scale: float
    score: float
    corners: tuple[Point, ...]
    # The engine's own measure, where it has one besides the score.
    measure: float | None = None

    @property
    def pose(self) -> Pose:
        """The pose, as for a region that follows this part."""
        return Pose(self.position, self.angle_deg, self.scale)


@dataclass(frozen=True, slots=True)
class Timing:
    """Where the server's time went, in milliseconds."""

    queue_ms: float
    decode_ms: float
    compute_ms: float
    total_ms: float


@dataclass(frozen=True, slots=True)
class Character:
    """One mark of a line. `text` is "?" if it is unreadable; `label` is its best class anyway."""

    text: str
    label: str
    position: Point
    score: float
    runner_up: str
    runner_up_score: float
    damage: float
    flaw: FaultKind | None
    after_space: bool
    corners: tuple[Point, ...]


@dataclass(frozen=True, slots=True)
class Token:
    """One line of text. `score` is the lowest of its characters'."""

    text: str
    characters: tuple[Character, ...]
    score: float
    angle_deg: float


@dataclass(frozen=True, slots=True)
class Fault:
    """What is wrong at one place of an expected line. `index` counts its characters from 0."""

    kind: FaultKind | None
    index: int
    expected: str
    seen: str
    position: Point | None
    message: str


@dataclass(frozen=True, slots=True)
class LineCheck:
    """The verdict on one expected line, and the index of the token that is most like it."""

    expected: str
    verified: bool
    token_index: int | None
    faults: tuple[Fault, ...]


@dataclass(frozen=True)
class Result(Generic[Response]):
    """The answer to one frame. `cut_short` says that the frame had too many candidates."""

    request_id: str
    frame_id: int
    classifier: str
    version: int
    cut_short: bool
    timing: Timing
    # Set only in a stream, for a frame that has no result.
    error: TeachlineError | None
    # The response as it came.
    message: Response = field(repr=False)

    @classmethod
    def of(cls, response: Response) -> Self:
        """Convert a response."""
        timing, failed = response.timing, response.HasField("error")
        return cls(
            request_id=response.request_id,
            frame_id=response.frame_id,
            classifier=response.origin.classifier,
            version=response.origin.version,
            cut_short=getattr(response, "cut_short", False),
            timing=Timing(timing.queue_ms, timing.decode_ms, timing.compute_ms, timing.total_ms),
            error=TeachlineError.from_item(response.error) if failed else None,
            message=response,
        )

    @property
    def frame(self) -> FrameInfo | None:
        """What is known of the frame, if it is a source's."""
        return read(FrameInfo, self.message.frame) if self.message.HasField("frame") else None

    @property
    def _answer(self) -> Response:
        if self.error is not None:
            raise self.error
        return self.message


class FindResult(Result[search_pb2.FindResponse]):
    """The parts in one frame."""

    @cached_property
    def matches(self) -> tuple[Match, ...]:
        """The parts, best first. Raises `error` if set: a failed frame is not an empty one."""
        return tuple(map(_match, self._answer.matches))


class ReadResult(Result[read_pb2.ReadResponse]):
    """The text in one frame."""

    @property
    def verified(self) -> bool:
        """Whether something was expected, and each expected line matched. False after an error."""
        return self.message.verified

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        """The lines, top first. Raises `error` if set: a failed frame is not an empty one."""
        return tuple(
            Token(one.text, tuple(map(_character, one.characters)), one.score, one.angle_deg)
            for one in self._answer.tokens
        )

    @cached_property
    def checks(self) -> tuple[LineCheck, ...]:
        """The verdict on each expected line. Raises `error` if set."""
        return tuple(
            LineCheck(
                one.expected,
                one.verified,
                one.token_index if one.HasField("token_index") else None,
                tuple(map(_fault, one.faults)),
            )
            for one in self._answer.checks
        )


def _match(match: search_pb2.Match) -> Match:
    position, corners = _point(match.position), tuple(map(_point, match.corners))
    measure = match.measure if match.HasField("measure") else None
    return Match(match.label, position, match.angle_deg, match.scale, match.score, corners, measure)


def _character(one: read_pb2.Character) -> Character:
    return Character(
        text=one.text,
        label=one.label,
        position=_point(one.position),
        score=one.score,
        runner_up=one.runner_up,
        runner_up_score=one.runner_up_score,
        damage=one.damage,
        flaw=_KINDS.get(one.flaw),
        after_space=one.after_space,
        corners=tuple(map(_point, one.corners)),
    )


def _fault(one: read_pb2.Fault) -> Fault:
    position = _point(one.position) if one.HasField("position") else None
    return Fault(_KINDS.get(one.kind), one.index, one.expected, one.seen, position, one.message)


def _point(point: Point2) -> Point:
    return Point(point.x, point.y)
