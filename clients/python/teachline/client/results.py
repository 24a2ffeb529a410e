"""What a search returns."""

from dataclasses import dataclass, field

from teachline.client.errors import TeachlineError
from teachline.client.geometry import Point, Pose
from teachline.v1 import search_pb2


@dataclass(frozen=True, slots=True)
class Match:
    """One part. `position` is its reference point; `corners` run from top-left clockwise."""

    label: str
    position: Point
    angle_deg: float
    scale: float
    score: float
    corners: tuple[Point, ...]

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
class FindResult:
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
    message: search_pb2.FindResponse = field(repr=False, compare=False)
    _matches: tuple[Match, ...]

    @property
    def matches(self) -> tuple[Match, ...]:
        """The parts, best first. Raises `error` if set: a failed frame is not an empty one."""
        if self.error is not None:
            raise self.error
        return self._matches

    @classmethod
    def of(cls, response: search_pb2.FindResponse) -> "FindResult":
        """Convert a response."""
        timing, failed = response.timing, response.HasField("error")
        return cls(
            request_id=response.request_id,
            frame_id=response.frame_id,
            classifier=response.origin.classifier,
            version=response.origin.version,
            cut_short=response.cut_short,
            timing=Timing(timing.queue_ms, timing.decode_ms, timing.compute_ms, timing.total_ms),
            error=TeachlineError.from_item(response.error) if failed else None,
            message=response,
            _matches=tuple(map(_match, response.matches)),
        )


def _match(match: search_pb2.Match) -> Match:
    position = Point(match.position.x, match.position.y)
    corners = tuple(Point(corner.x, corner.y) for corner in match.corners)
    return Match(match.label, position, match.angle_deg, match.scale, match.score, corners)
