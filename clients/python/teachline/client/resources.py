"""What the server keeps, as dataclasses. The protos explain each field of the same name."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from teachline.client import evaluations
from teachline.client.clouds import CloudGeometry
from teachline.client.errors import TeachlineError
from teachline.client.frames import FrameInfo
from teachline.client.geometry import Point, Pose, Rect
from teachline.client.inputs import ImageLike, Parameters, Value

Resource = TypeVar("Resource")


@dataclass(frozen=True)
class TrainingSet:
    """The material that a classifier is learned from."""

    name: str
    description: str
    image_count: int
    class_count: int
    model_count: int
    instance_count: int
    create_time: datetime
    update_time: datetime
    mesh_count: int = 0


@dataclass(frozen=True)
class TrainingImage:
    """A picture in a training set."""

    id: int
    name: str
    width: int
    height: int
    color: bool
    has_mask: bool
    create_time: datetime


@dataclass(frozen=True)
class TrainingClass:
    """The models and meshes that share a label."""

    label: str
    model_count: int
    instance_count: int
    mesh_count: int = 0


@dataclass(frozen=True)
class Model:
    """One appearance of a class, in the pixels of the picture that it was created in."""

    id: int
    label: str
    window: Rect
    reference_point: Point
    has_mask: bool
    instance_count: int
    advance: Point | None


@dataclass(frozen=True)
class Instance:
    """One occurrence of a model in a picture."""

    id: int
    model_id: int
    image_id: int
    pose: Pose
    # From 0 to 1; set only by the call that snapped it or placed it by typed text.
    fit: float | None = dataclasses.field(default=None, compare=False)
    # Its vector label, if it has one.
    values: tuple[float, ...] = ()


@dataclass(frozen=True)
class TrainingMesh:
    """The surface of a part, in a training set."""

    id: int
    label: str
    name: str
    size_mm: tuple[float, float, float]
    triangle_count: int
    symmetries: str
    view_count: int
    notes: tuple[str, ...]
    create_time: datetime


@dataclass(frozen=True)
class View:
    """How a part is turned, and from where a simulated sensor looks at it."""

    rotation_x_deg: float = 0.0
    rotation_y_deg: float = 0.0
    rotation_z_deg: float = 0.0
    latitude_deg: float = 0.0
    longitude_deg: float = 0.0
    roll_deg: float = 0.0


@dataclass(frozen=True)
class MeshView:
    """One way in which a mesh is expected to appear."""

    id: int
    angles: View


@dataclass(frozen=True)
class Suggestion:
    """An instance that a picture seems to show, but that is not marked."""

    model_id: int
    label: str
    image_id: int
    pose: Pose
    score: float


@dataclass(frozen=True)
class LearnJob:
    """One run of an engine over a snapshot of a training set."""

    id: int
    training_set: str
    classifier: str
    engine: str
    parameters: dict[str, Value]
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    stage: str
    seconds_left: float | None
    version: int
    error: TeachlineError | None
    create_time: datetime
    start_time: datetime | None
    end_time: datetime | None
    kind: Literal["learn", "evaluation", "comparison"] = "learn"
    evaluation_ids: tuple[int, ...] = ()
    unranked: tuple[evaluations.UnrankedEngine, ...] = ()


@dataclass(frozen=True)
class StoredPicture:
    """Stands for a picture that a step of a stored pipeline has."""

    id: str


@dataclass(frozen=True)
class Step:
    """One operator of a pipeline with its settings, as in Step("resize", {"percent": 50})."""

    operator: str
    parameters: Parameters = dataclasses.field(default_factory=dict)
    pictures: Mapping[str, ImageLike | StoredPicture] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class Pipeline:
    """A stored series of steps. A classifier's own copy has no times."""

    name: str
    description: str
    steps: tuple[Step, ...]
    create_time: datetime | None
    update_time: datetime | None


@dataclass(frozen=True)
class ClassifierVersion:
    """What one learn job made."""

    classifier: str
    version: int
    engine: str
    labels: tuple[str, ...]
    parameters: dict[str, Value]
    description: str
    training_set: str
    learn_time: datetime
    create_time: datetime
    size_bytes: int
    active: bool
    loaded: bool
    pipeline: Pipeline | None


@dataclass(frozen=True)
class Classifier:
    """A name that searches use, and the versions behind it."""

    name: str
    description: str
    active: ClassifierVersion | None
    version_count: int
    create_time: datetime
    update_time: datetime


@dataclass(frozen=True)
class MemoryUse:
    """The memory that loaded classifiers take, and their budget."""

    loaded_bytes: int
    budget_bytes: int


@dataclass(frozen=True)
class ParameterSpec:
    """Describes one parameter. One without a default is required, or chosen from the data."""

    name: str
    type: Literal["flag", "integer", "number", "text"]
    description: str
    unit: str
    default_value: Value | None
    minimum: float | None
    maximum: float | None
    choices: tuple[str, ...]
    per_request: bool
    required: bool


@dataclass(frozen=True)
class Engine:
    """A method of learning and searching."""

    name: str
    summary: str
    tasks: tuple[str, ...]
    parameters: tuple[ParameterSpec, ...]


@dataclass(frozen=True)
class Operator:
    """One kind of step in a pipeline."""

    name: str
    summary: str
    parameters: tuple[ParameterSpec, ...]
    pictures: tuple[ParameterSpec, ...]


@dataclass(frozen=True)
class Driver:
    """A kind of source."""

    name: str
    summary: str
    parameters: tuple[ParameterSpec, ...]


@dataclass(frozen=True)
class Device:
    """A camera that a driver can see, and the parameters that open it."""

    description: str
    parameters: dict[str, Value]


@dataclass(frozen=True)
class SourceCounts:
    """What a source has done since the server started."""

    frames: int
    incomplete: int
    dropped: int
    skipped: int
    reconnects: int


@dataclass(frozen=True)
class Source:
    """Where frames come from."""

    name: str
    description: str
    driver: str
    parameters: dict[str, Value]
    pipeline: str
    state: Literal["stopped", "starting", "running", "lost", "ended", "failed"]
    error: TeachlineError | None
    trigger: Literal["unspecified", "free_run", "software", "hardware"]
    counts: SourceCounts
    last_frame: FrameInfo | None
    features: tuple[tuple[str, Value], ...]
    create_time: datetime
    update_time: datetime
    geometry: CloudGeometry | None = None


@dataclass(frozen=True)
class Feature:
    """A setting, a reading or a command of a device. A command has no value."""

    name: str
    type: Literal["unspecified", "flag", "integer", "number", "text"]
    value: Value | None
    writable: bool
    description: str
    unit: str
    minimum: float | None
    maximum: float | None
    choices: tuple[str, ...]


def read(kind: type[Resource], message: Message, /, **given: Any) -> Resource:
    """Fill a dataclass from the message's fields of the same names, but for those given."""
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: _field(message, name) for name in names if name not in given}, **given)


def _field(message: Message, name: str) -> Any:
    field: Any = message.DESCRIPTOR.fields_by_name[name]
    value = getattr(message, name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {key: _nested(value[key]) for key in sorted(value)}
    if field.is_repeated:
        return tuple(_single(field, item) for item in value)
    if field.has_presence and not message.HasField(name):
        return None
    return _single(field, value)


def _single(field: FieldDescriptor, value: Any) -> Any:
    if field.enum_type:
        # JOB_STATE_RUNNING becomes "running". A value newer than this client is "unspecified".
        known = field.enum_type.values_by_number
        prefix = known[0].name.removesuffix("UNSPECIFIED")
        return known.get(value, known[0]).name.removeprefix(prefix).lower()
    return _nested(value) if field.message_type else value


def _nested(message: Any) -> Any:
    match message.DESCRIPTOR.name:
        case "Timestamp":
            return message.ToDatetime(UTC)
        case "ParameterValue":
            return getattr(message, message.WhichOneof("kind"))
        case "Point2":
            return Point(message.x, message.y)
        case "Rect":
            return Rect(message.x, message.y, message.width, message.height)
        case "FeatureValue":
            return message.name, _nested(message.value)
        case "CloudGeometry":
            return CloudGeometry.of(message)
        case "Error":
            return TeachlineError.from_item(message)
        case name:
            return read(_NESTED[name], message)


_NESTED: dict[str, type] = {
    "Pose2": Pose,
    "ViewAngles": View,
    "ClassifierVersion": ClassifierVersion,
    "ParameterSpec": ParameterSpec,
    "Pipeline": Pipeline,
    "PipelineStep": Step,
    "StepPicture": StoredPicture,
    "FrameInfo": FrameInfo,
    "SourceCounts": SourceCounts,
    **{kind.__name__: kind for kind in evaluations.NESTED},
}
