"""Finding parts in clouds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from teachline.engines.contract import Find3DQuery, Finder3D, PartPose, PoseOrder
from teachline.engines.space.clouds import Box
from teachline.engines.space.meshes import Transform
from teachline.engines.space.rotations import rigid
from teachline.server import fields
from teachline.server.clouds.geometry import Geometry, vector
from teachline.server.clouds.scans import Scan
from teachline.server.errors import invalid_field
from teachline.server.tasks.inputs import CLOUD
from teachline.server.tasks.task import Question, Task, query_fields
from teachline.server.views import View
from teachline.v1 import find3d_pb2
from teachline.v1.find3d_pb2 import Find3DRequest, Find3DResponse

# With these, responses stay under the 4 MiB that gRPC clients accept by default.
MAX_POSES, _PICTURE = 1000, View(jpeg_quality=85, max_side_px=2048)
_MOST_LABELS = 1024
# Lets a rotation be typed with three decimals.
_ROTATION_TOLERANCE = 5e-3
_ORDERS: dict[int, PoseOrder] = {
    find3d_pb2.POSE_ORDER_UNSPECIFIED: "score",
    find3d_pb2.POSE_ORDER_SCORE: "score",
    find3d_pb2.POSE_ORDER_TOPMOST: "topmost",
}


def _question(request: Find3DRequest, deadline: float) -> Question[Find3DResponse]:
    fields.choice(request.order, "order", _ORDERS)
    if len(request.labels) > _MOST_LABELS:
        raise invalid_field(f"labels has {len(request.labels)} items; the limit is {_MOST_LABELS}.")
    # A watch must be refused now, and not for each frame.
    Geometry.of(request.cloud.geometry)
    query = Find3DQuery(
        box=_box(request.box) if request.HasField("box") else None,
        order=_ORDERS[request.order],
        labels=tuple(fields.name(label, "A label") for label in request.labels),
        **query_fields(request, deadline),
    )
    return partial(_ask, query, request.draw)


def _ask(
    query: Find3DQuery, draw: bool, finder: Finder3D, scan: Scan
) -> Callable[[], Find3DResponse]:
    back = scan.given_from_cloud
    if back is not None and query.box:
        moved = np.linalg.inv(back) @ query.box.cloud_from_box
        query = replace(query, box=Box(moved, query.box.size))
    found = finder.find3d(scan.cloud, query)
    poses = found.poses[:MAX_POSES]
    picture = bytes(_PICTURE.of_picture(finder.draw(scan.cloud, poses)).data) if draw else None
    if back is not None:
        poses = [_moved(pose, back) for pose in poses]
    return partial(_response, poses, found.cut_short or len(found.poses) > MAX_POSES, picture)


def _box(message: find3d_pb2.Box) -> Box:
    if not message.HasField("center"):
        raise invalid_field("box.center is missing.")
    size = vector(message.size, "box.size")
    if min(size) <= 0:
        raise invalid_field(f"box.size must be above 0 along each axis, but is {size}.")
    rotation = np.eye(3)
    if message.rotation:
        if len(message.rotation) != rotation.size:
            raise invalid_field(f"box.rotation needs 9 numbers, but has {len(message.rotation)}.")
        given = np.reshape([fields.number(one, "box.rotation") for one in message.rotation], (3, 3))
        left, stretch, right = np.linalg.svd(given)
        rotation = left @ right
        if np.abs(stretch - 1).max() > _ROTATION_TOLERANCE or np.linalg.det(rotation) < 0:
            raise invalid_field("box.rotation is no rotation: it stretches, shears or mirrors.")
    return Box(rigid(rotation, vector(message.center, "box.center")), size)


def _moved(pose: PartPose, transform: Transform) -> PartPose:
    x, y, z, _ = transform @ (*pose.center, 1)
    return pose._replace(camera_from_object=transform @ pose.camera_from_object, center=(x, y, z))


def _response(poses: Sequence[PartPose], cut_short: bool, picture: bytes | None) -> Find3DResponse:
    response = Find3DResponse(cut_short=cut_short, picture=picture)
    for pose in poses:
        message = response.poses.add(
            label=pose.label,
            camera_from_object=pose.camera_from_object.ravel().tolist(),
            score=pose.score,
            hypothesis_score=pose.hypothesis_score,
            coverage=pose.coverage,
            occlusion=pose.occlusion,
            inconsistency=pose.inconsistency,
            residual_mm=pose.residual_mm,
        )
        message.center.x, message.center.y, message.center.z = pose.center
    return response


FIND3D = Task("find3d", Find3DResponse, _question, CLOUD)
