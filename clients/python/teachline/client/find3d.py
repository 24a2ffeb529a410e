"""The call of Find3DService, with its options and its results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from teachline.client.clouds import CloudGeometry, CloudLike, Vector, cloud_field, vector_message
from teachline.client.inputs import enum_value
from teachline.client.results import Result
from teachline.client.search import Options, Search, SearchCalls, SearchOptions
from teachline.v1 import find3d_pb2
from teachline.v1.cloud_pb2 import CloudInput

_MEASURES = ("coverage", "occlusion", "inconsistency", "residual_mm")


@dataclass(frozen=True, eq=False)
class Box:
    """Bounds the centres of parts, in millimetres in the cloud's coordinates."""

    center: Vector
    size: Vector
    # A 3 x 3 matrix whose columns are its own axes.
    rotation: ArrayLike | None = None

    def message(self) -> find3d_pb2.Box:
        """Return the form for the wire."""
        return find3d_pb2.Box(
            center=vector_message(self.center),
            size=vector_message(self.size),
            rotation=None if self.rotation is None else np.ravel(self.rotation).tolist(),
        )


class Find3DOptions(SearchOptions, total=False):
    """What finding in a cloud may set. Find3DRequest in find3d.proto explains each."""

    geometry: CloudGeometry | None
    box: Box | None
    order: Literal["score", "topmost"]
    # One label, or several.
    labels: str | Sequence[str]
    draw: bool


@dataclass(frozen=True, slots=True, eq=False)
class PartPose:
    """One part, in millimetres in the cloud's coordinates. find3d.proto explains each field."""

    label: str
    # A rigid 4 x 4 matrix.
    camera_from_object: NDArray[np.float64]
    center: Vector
    score: float
    hypothesis_score: float
    # These are None in a raw result.
    coverage: float | None
    occlusion: float | None
    inconsistency: float | None
    residual_mm: float | None


class Find3DResult(Result[find3d_pb2.Find3DResponse]):
    """The parts in one cloud."""

    @cached_property
    def poses(self) -> tuple[PartPose, ...]:
        """The parts, in order. Raises `error` if set: a failed frame is not an empty one."""
        return tuple(map(_pose, self._answer.poses))

    @property
    def picture(self) -> bytes | None:
        """With `draw`, a JPEG file of the poses over the depth. Raises `error` if set."""
        return self._answer.picture or None


def _pose(one: find3d_pb2.PartPose) -> PartPose:
    measures: dict[str, Any] = {field.name: value for field, value in one.ListFields()}
    return PartPose(
        label=one.label,
        camera_from_object=np.reshape(one.camera_from_object, (4, 4)),
        center=(one.center.x, one.center.y, one.center.z),
        score=one.score,
        hypothesis_score=one.hypothesis_score,
        **{name: measures.get(name) for name in _MEASURES},
    )


def _request(options: Options, **shared: Any) -> find3d_pb2.Find3DRequest:
    geometry, box, labels = options.get("geometry"), options.get("box"), options.get("labels", ())
    return find3d_pb2.Find3DRequest(
        cloud=CloudInput(geometry=geometry.message()) if geometry else None,
        box=box.message() if box else None,
        order=enum_value(find3d_pb2.PoseOrder, "POSE_ORDER", options.get("order", "score")),
        labels=[labels] if isinstance(labels, str) else labels,
        draw=options.get("draw", False),
        **shared,
    )


FIND3D = Search("Find3D", Find3DOptions.__optional_keys__, _request, Find3DResult, cloud_field)


class Find3DCalls(SearchCalls):
    """Single searches, in clouds too."""

    async def find3d(
        self, classifier: str, cloud: CloudLike, **options: Unpack[Find3DOptions]
    ) -> Find3DResult:
        """Find parts in one point cloud, depth image or height map.

        >>> camera = CloudGeometry(intrinsics=(615, 615, 319.5, 239.5), depth_scale_mm=0.1)
        >>> for pose in client.find3d("flange", depth, geometry=camera, order="topmost").poses:
        ...     print(pose.camera_from_object, pose.score)
        """
        return await self._search(FIND3D, classifier, cloud, options)
