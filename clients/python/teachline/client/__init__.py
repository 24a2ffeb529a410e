"""The Python client: NumPy in, dataclasses out. It needs only grpcio, protobuf and numpy."""

from teachline.client.aio import AsyncClient
from teachline.client.blocking import Client
from teachline.client.errors import Reason, TeachlineError
from teachline.client.folders import Sample
from teachline.client.geometry import Point, Pose, Rect, Region
from teachline.client.labels import LabelImport
from teachline.client.resources import (
    Classifier,
    ClassifierVersion,
    Engine,
    Instance,
    LearnJob,
    MemoryUse,
    Model,
    ParameterSpec,
    Suggestion,
    TrainingClass,
    TrainingImage,
    TrainingSet,
)
from teachline.client.results import (
    Character,
    Fault,
    FindResult,
    LineCheck,
    Match,
    ReadResult,
    Timing,
    Token,
)
from teachline.client.search import FindOptions, Frame, ReadOptions
from teachline.client.streams import AsyncStream, Stream

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "Character",
    "Classifier",
    "ClassifierVersion",
    "Client",
    "Engine",
    "Fault",
    "FindOptions",
    "FindResult",
    "Frame",
    "Instance",
    "LabelImport",
    "LearnJob",
    "LineCheck",
    "Match",
    "MemoryUse",
    "Model",
    "ParameterSpec",
    "Point",
    "Pose",
    "ReadOptions",
    "ReadResult",
    "Reason",
    "Rect",
    "Region",
    "Sample",
    "Stream",
    "Suggestion",
    "TeachlineError",
    "Timing",
    "Token",
    "TrainingClass",
    "TrainingImage",
    "TrainingSet",
]
