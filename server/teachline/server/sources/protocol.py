"""What the server and a driver's process tell each other, as lines of JSON.

A frame's bytes lie in memory that both share, until the server has answered with `Taken`.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from teachline.engines.options import Value
from teachline.engines.preprocess.operator import Shape
from teachline.server.clouds.geometry import Geometry
from teachline.server.errors import ServiceError
from teachline.server.sources.driver import Feature, FoundDevice, TriggerMode
from teachline.server.sources.permissions import Permissions
from teachline.v1 import error_pb2

# A process reports at least this often.
HEARTBEAT_S = 1.0
FeatureValues = list[tuple[str, Value]]


class Open(BaseModel):
    """Open a device and deliver its frames. The answer is `Status` or `Failure`."""

    kind: Literal["open"] = "open"
    driver: str
    parameters: dict[str, Value]
    features: FeatureValues
    permissions: Permissions


class Discover(BaseModel):
    """Look for devices."""

    kind: Literal["discover"] = "discover"
    driver: str
    permissions: Permissions


class Fire(BaseModel):
    """Capture one frame. The answer is `Frame` or `Missing`, with this id."""

    kind: Literal["fire"] = "fire"
    trigger_id: int


class GetFeatures(BaseModel):
    """List the named features, or else a page of all."""

    kind: Literal["get"] = "get"
    names: list[str]
    after: str
    count: int


class SetFeatures(BaseModel):
    """Set all of these features, or none."""

    kind: Literal["set"] = "set"
    values: FeatureValues


class Taken(BaseModel):
    """The shared memory is free again."""

    kind: Literal["taken"] = "taken"


class Status(BaseModel):
    """The device is open."""

    kind: Literal["status"] = "status"
    trigger_mode: TriggerMode
    shape: Shape | None


class Part(BaseModel):
    """The layout of a picture or of range data, and its place in the shared memory."""

    width: int
    height: int
    format: int
    stride_bytes: int
    unit_mm: float
    offset: int
    size: int


class Frame(BaseModel):
    """A frame waits in the shared memory."""

    kind: Literal["frame"] = "frame"
    picture: Part | None
    range: Part | None
    geometry: Geometry
    captured: float
    name: str
    trigger_id: int


class Missing(BaseModel):
    """Frames arrived damaged, or not at all."""

    kind: Literal["missing"] = "missing"
    cause: str
    dropped: int = 0
    trigger_id: int = 0


class Failure(BaseModel):
    """Why the device is not open."""

    kind: Literal["failure"] = "failure"
    reason: int
    message: str

    @classmethod
    def of(cls, error: ServiceError) -> "Failure":
        """Pack an error."""
        return cls(reason=error.reason, message=str(error))

    def error(self) -> ServiceError:
        """Unpack the error."""
        return ServiceError(error_pb2.ErrorReason.ValueType(self.reason), self.message)


class Answer(BaseModel):
    """The outcome of `Discover`, `GetFeatures` or `SetFeatures`."""

    kind: Literal["answer"] = "answer"
    devices: list[FoundDevice] = []
    features: list[Feature] = []
    failure: Failure | None = None


Order = Open | Discover | Fire | GetFeatures | SetFeatures | Taken
Report = Status | Frame | Missing | Failure | Answer
ORDERS: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="kind")])
REPORTS: TypeAdapter[Report] = TypeAdapter(Annotated[Report, Field(discriminator="kind")])
