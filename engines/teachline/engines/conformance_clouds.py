"""The checks of the conformance suite for engines that find parts in clouds."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, cast

import numpy as np

from teachline.engines.contract import Engine, Find3DQuery, Finder3D, LearnContext, PartPose
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.expectations import require, require_raises
from teachline.engines.samples import SampleMesh, Samples
from teachline.engines.space import solids
from teachline.engines.space.clouds import Box, Cloud, PointCloud
from teachline.engines.space.rotations import X, Z, rigid, turn
from teachline.engines.space.simulation import Placed, Sensor

_MESH = solids.bracket()
# The second is nearer to the sensor.
_POSES = (
    rigid(turn(Z, 30) @ turn(X, -90), (-80, -30, 400)),
    rigid(turn(Z, -100) @ turn(X, -70), (50, 40, 370)),
)


def checks_for(engine: Engine[Any]) -> list[Callable[[Engine[Any]], None]]:
    """Return the checks that apply to an engine's tasks."""
    checks: list[Callable[[Engine[Any]], None]] = [
        reports_rigid_poses,
        obeys_the_3d_query,
        takes_any_cloud,
    ]
    return checks if "find3d" in engine.tasks else []


def samples(label: str) -> Samples:
    """Return one mesh."""
    return Samples([], [], [SampleMesh(label, _MESH)])


def reports_rigid_poses(engine: Engine[Any]) -> None:
    """Poses lead from the CAD frame into the cloud, best first, and can be drawn."""
    finder = _finder(engine)
    found = finder.find3d(_scan(), Find3DQuery())
    require(sorted(_numbers(found.poses)) == [0, 1] and not found.cut_short, "the poses are wrong")
    require(1 >= found.poses[0].score >= found.poses[1].score >= 0, "poses are not best first")
    for pose in found.poses:
        rotation, center = (
            pose.camera_from_object[:3, :3],
            pose.camera_from_object[:3] @ [*_MESH.center, 1],
        )
        require(np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-9), "not a rotation")
        require(np.allclose(pose.center, center, atol=1e-3), "the centre is wrong")
    picture = finder.draw(_scan(), found.poses)
    require(picture.ndim == 3 and picture.dtype == np.uint8, "the picture is not RGB")


def obeys_the_3d_query(engine: Engine[Any]) -> None:
    """Orders, limits, boxes, overrides and deadlines work."""
    finder = _finder(engine)

    def numbers(**query: Any) -> list[int]:
        return _numbers(finder.find3d(_scan(), Find3DQuery(**query)).poses)

    require(numbers(order="topmost") == [1, 0], "the topmost is not first")
    require(numbers(order="topmost", max_results=1) == [1], "the limit is wrong")
    around_first = Box(_POSES[0] @ rigid(np.eye(3), _MESH.center), (5, 5, 5))
    require(numbers(box=around_first) == [0], "the box is wrong")
    require_raises(InvalidOptionsError, lambda: numbers(overrides={"no_such_option": 1}))
    late = finder.find3d(_scan(), Find3DQuery(deadline=0))
    require(late.cut_short or len(late.poses) == 2, "poses are missing without a word")


def takes_any_cloud(engine: Engine[Any]) -> None:
    """Clouds without a part give no pose, and searches side by side do not differ."""
    few = np.array([[0, 0, 400], [9, 0, 400], [0, 9, 400], [9, 9, 390]], np.float32)
    blanks: list[Cloud] = [
        Sensor().scan([]),
        PointCloud(few),
        PointCloud(np.full((9, 9, 3), np.nan, np.float32)),
    ]
    clouds: list[Cloud] = [*[_scan()] * 4, *blanks]
    finder = _finder(engine)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda cloud: finder.find3d(cloud, Find3DQuery()), clouds))
    scores = [[pose.score for pose in found.poses] for found in results]
    require(all(one == scores[0] for one in scores[:4]), "results differ between threads")
    require(not any(scores[4:]), "a pose in a cloud without parts")


@cache
def _scan() -> Cloud:
    return Sensor().scan([Placed(_MESH, pose) for pose in _POSES])


def _finder(engine: Engine[Any]) -> Finder3D:
    state = engine.learn(samples("part"), engine.options.parse({}), LearnContext())
    return cast(Finder3D, engine.load(state))


def _numbers(poses: Sequence[PartPose]) -> list[int]:
    """Return which true pose each is, or -1."""
    gaps = (np.abs(np.array(_POSES) - pose.camera_from_object).max(axis=(1, 2)) for pose in poses)
    return [int(gap.argmin()) if gap.min() < 0.5 else -1 for gap in gaps]
