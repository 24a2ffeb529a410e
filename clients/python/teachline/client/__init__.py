"""The Python client: NumPy in, dataclasses out. It needs only grpcio, protobuf and numpy."""

from teachline.client.aio import AsyncClient
from teachline.client.blocking import Client
from teachline.client.errors import Reason, TeachlineError
from teachline.client.folders import Sample
from teachline.client.geometry import Point, Pose, Rect, Region
from teachline.client.resources import (
    Classifier,
    ClassifierVersion,
    Engine,
    Instance,
    LearnJob,
    MemoryUse,
    Model,
    ParameterSpec,
    TrainingClass,
    TrainingImage,
    TrainingSet,
)
from teachline.client.results import FindResult, Match, Timing
from teachline.client.search import FindOptions, Frame
from teachline.client.streams import AsyncFindStream, FindStream

__all__ = [
    "AsyncClient",
    "AsyncFindStream",
    "Classifier",
    "ClassifierVersion",
    "Client",
    "Engine",
    "FindOptions",
    "FindResult",
    "FindStream",
    "Frame",
    "Instance",
    "LearnJob",
    "Match",
    "MemoryUse",
    "Model",
    "ParameterSpec",
    "Point",
    "Pose",
    "Reason",
    "Rect",
    "Region",
    "Sample",
    "TeachlineError",
    "Timing",
    "TrainingClass",
    "TrainingImage",
    "TrainingSet",
]
