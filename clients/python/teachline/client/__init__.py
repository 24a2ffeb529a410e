"""The Python client: NumPy in, dataclasses out. It needs only grpcio, protobuf and numpy."""

from teachline.client.aio import AsyncClient
from teachline.client.blocking import Client
from teachline.client.clouds import CloudGeometry, HeightGrid, Intrinsics
from teachline.client.errors import Reason, TeachlineError
from teachline.client.find3d import Box, Find3DOptions, Find3DResult, PartPose
from teachline.client.folders import Sample
from teachline.client.frames import FrameInfo, FromSource
from teachline.client.geometry import Point, Pose, Rect, Region
from teachline.client.labels import LabelImport
from teachline.client.pictures import Picture
from teachline.client.resources import (
    Classifier,
    ClassifierVersion,
    Device,
    Driver,
    Engine,
    Feature,
    Instance,
    LearnJob,
    MemoryUse,
    MeshView,
    Model,
    Operator,
    ParameterSpec,
    Pipeline,
    Source,
    SourceCounts,
    Step,
    StoredPicture,
    Suggestion,
    TrainingClass,
    TrainingImage,
    TrainingMesh,
    TrainingSet,
    View,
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
from teachline.client.watches import AsyncWatch, Watch

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "AsyncWatch",
    "Box",
    "Character",
    "Classifier",
    "ClassifierVersion",
    "Client",
    "CloudGeometry",
    "Device",
    "Driver",
    "Engine",
    "Fault",
    "Feature",
    "Find3DOptions",
    "Find3DResult",
    "FindOptions",
    "FindResult",
    "Frame",
    "FrameInfo",
    "FromSource",
    "HeightGrid",
    "Instance",
    "Intrinsics",
    "LabelImport",
    "LearnJob",
    "LineCheck",
    "Match",
    "MemoryUse",
    "MeshView",
    "Model",
    "Operator",
    "ParameterSpec",
    "PartPose",
    "Picture",
    "Pipeline",
    "Point",
    "Pose",
    "ReadOptions",
    "ReadResult",
    "Reason",
    "Rect",
    "Region",
    "Sample",
    "Source",
    "SourceCounts",
    "Step",
    "StoredPicture",
    "Stream",
    "Suggestion",
    "TeachlineError",
    "Timing",
    "Token",
    "TrainingClass",
    "TrainingImage",
    "TrainingMesh",
    "TrainingSet",
    "View",
    "Watch",
]
