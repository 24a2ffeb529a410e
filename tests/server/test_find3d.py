"""Find3DService, through a real server."""

import asyncio
import io

import numpy as np
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.processes import teachline_server
from teachline.client import (
    AsyncClient,
    Box,
    Client,
    CloudGeometry,
    Frame,
    FromSource,
    HeightGrid,
    Reason,
    Region,
)
from teachline.engines.space.camera import Camera
from teachline.engines.space.raster import render
from teachline.engines.space.rotations import Z, rigid, turn
from tests.cloud_files import npy, pcd, ply, tiff
from tests.failures import refused
from tests.piles import CAMERA, DEPTH, DEPTH_MM, MESHES, PARTS, POINTS, has_all, parts_found
from tests.scenes import FRAME, encoded

METRES = CloudGeometry(point_unit_mm=1000)
TABLE_FROM_SENSOR = rigid(np.diag([1, -1, -1]), (0, 0, 420))
TURN = Rotation.from_euler("xyz", [100, 20, -40], degrees=True)
ROBOT_FROM_SENSOR = rigid(TURN.as_matrix(), (500, -200, 300))
INPUTS = {
    "depth": lambda: (DEPTH, CAMERA),
    "float depth": lambda: (DEPTH_MM.astype(float), CloudGeometry(intrinsics=CAMERA.intrinsics)),
    "png": lambda: (encoded(DEPTH), CAMERA),
    "points": lambda: (POINTS, None),
    "unorganized points": lambda: (
        np.random.default_rng(0).permutation(POINTS.reshape(-1, 3)),
        None,
    ),
    "pcd in metres": lambda: (pcd(POINTS / 1000, "binary_compressed"), METRES),
    "ply": lambda: (ply(POINTS.reshape(-1, 3)), None),
    "tiff": lambda: (tiff(POINTS, photometric="rgb"), None),
}


def moved(transform):
    return POINTS @ transform[:3, :3].T + transform[:3, 3]


def robot_file():
    viewpoint = (*ROBOT_FROM_SENSOR[:3, 3] / 1000, *TURN.as_quat(scalar_first=True))
    return pcd(moved(ROBOT_FROM_SENSOR).reshape(-1, 3) / 1000, viewpoint=viewpoint)


@pytest.mark.parametrize("kind", INPUTS)
def test_each_kind_of_input_gives_the_true_poses(client, parts, kind):
    cloud, geometry = INPUTS[kind]()
    assert has_all(client.find3d(parts, cloud, geometry=geometry))


def test_a_result_says_all_that_is_known(client, parts):
    result = client.find3d(parts, POINTS, request_id="bin 7")
    assert (result.request_id, result.classifier, result.version) == ("bin 7", parts, 1)
    assert 0 < result.timing.compute_ms < result.timing.total_ms
    assert result.picture is None
    scores = [pose.score for pose in result.poses]
    assert scores == sorted(scores, reverse=True)
    for pose in result.poses:
        center = pose.camera_from_object @ (*MESHES[pose.label].center, 1)
        assert pose.center == pytest.approx(center[:3], abs=1e-3)
        assert pose.coverage > 0.8 > 0.2 > max(pose.occlusion, pose.inconsistency)
        assert 0 < pose.residual_mm < 0.3


@pytest.mark.parametrize("frame", ["auto", "object"])
def test_poses_are_in_the_object_frame_of_their_cloud(client, parts, frame):
    result = client.find3d(parts, moved(TABLE_FROM_SENSOR), geometry=CloudGeometry(frame=frame))
    assert has_all(result, TABLE_FROM_SENSOR)


def test_a_height_map_has_unequal_steps_and_an_origin(client, parts):
    above, shape = Camera(2.5, 2, 300, 200, False), (400, 600)
    depths = [render(MESHES[label], pose, above, shape).depth for label, pose in PARTS]
    heights = np.rint((410 - np.minimum(np.min(depths, axis=0), 400)) * 100).astype(np.uint16)
    grid = HeightGrid(0.4, -0.5, (-120, 100, 10))
    geometry = CloudGeometry(height_grid=grid, depth_scale_mm=0.01)
    assert has_all(client.find3d(parts, heights, geometry=geometry), TABLE_FROM_SENSOR)


def test_with_a_viewpoint_poses_and_boxes_stay_in_the_coordinates_of_the_file(client, parts):
    result = client.find3d(parts, robot_file(), geometry=METRES)
    assert has_all(result, ROBOT_FROM_SENSOR)
    box = Box(result.poses[1].center, (10, 10, 10))
    (inside,) = client.find3d(parts, robot_file(), geometry=METRES, box=box).poses
    assert inside.center == pytest.approx(result.poses[1].center, abs=0.5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"order": "topmost"}, [2, 0, 1]),
        ({"order": "topmost", "max_results": 1}, [2]),
        ({"labels": "lever"}, [1]),
        ({"region": Region.of_pixels(150, 150, 60, 60)}, [0]),
        ({"box": Box((65, -10, 365), (10, 10, 10))}, [2]),
        ({"box": Box((-40, 0, 389), (100, 10, 20))}, []),
        ({"box": Box((-40, 0, 389), (100, 10, 20), turn(Z, 45).round(3))}, [0]),
    ],
)
def test_a_request_chooses_among_the_parts(client, parts, options, expected):
    assert parts_found(client.find3d(parts, POINTS, **options).poses) == expected


def test_min_score_drops_the_weaker_poses(client, parts):
    *better, weakest = client.find3d(parts, POINTS).poses
    between = (weakest.score + better[-1].score) / 2
    assert parts_found(client.find3d(parts, POINTS, min_score=between).poses) == parts_found(better)


def test_raw_results_have_only_the_score_of_their_hypothesis(client, parts):
    poses = client.find3d(parts, POINTS, parameters={"raw_results": True}).poses
    assert poses
    for pose in poses:
        assert pose.score == pose.hypothesis_score
        assert (pose.coverage, pose.occlusion, pose.inconsistency, pose.residual_mm) == (None,) * 4


def test_the_picture_shows_the_poses_over_the_depth(client, parts):
    def colourfulness(**options):
        file = client.find3d(parts, DEPTH, geometry=CAMERA, draw=True, **options).picture
        picture = np.asarray(PIL.Image.open(io.BytesIO(file)))
        assert picture.shape == (*DEPTH.shape, 3)
        return np.ptp(picture, axis=2)[140:220, 130:230].mean()

    assert colourfulness() > colourfulness(labels="lever") + 1


@pytest.mark.parametrize(
    "cloud",
    [POINTS[:100], POINTS[0, :4], np.full_like(POINTS, np.nan), np.zeros((1, 3))],
    ids=["plane", "four points", "no readings", "one point"],
)
def test_nothing_there_is_no_error(client, parts, cloud):
    result = client.find3d(parts, cloud, draw=True)
    assert result.poses == ()
    assert result.picture.startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    ("cloud", "options", "reason", "cause"),
    [
        (POINTS / 1000, {}, Reason.UNUSABLE_CLOUD, "metres"),
        (DEPTH, {}, Reason.INVALID_CLOUD, "intrinsics"),
        (encoded(FRAME), {"geometry": CAMERA}, Reason.INVALID_CLOUD, "8-bit picture"),
        (FRAME, {"geometry": CAMERA}, Reason.INVALID_CLOUD, "16 bits or more"),
        (pcd(POINTS[:9], "ascii")[:9000], {}, Reason.INVALID_CLOUD, "truncated"),
        (np.zeros((0, 3)), {}, Reason.INVALID_CLOUD, "no points"),
        (POINTS, {"box": Box((0, 0, 0), (1, 0, 1))}, Reason.INVALID_FIELD, "box.size"),
        (POINTS, {"box": Box((0, 0, 0), (1, 1, 1), -np.eye(3))}, Reason.INVALID_FIELD, "mirrors"),
        (POINTS, {"box": Box((0, 0, 0), (1, 1, 1), np.eye(4))}, Reason.INVALID_FIELD, "9 numbers"),
        (
            POINTS.reshape(-1, 3),
            {"region": Region((0, 0), 9, 9)},
            Reason.UNUSABLE_CLOUD,
            "organized",
        ),
        (POINTS, {"labels": "cup"}, Reason.INVALID_PARAMETER, "cup"),
        (POINTS, {"parameters": {"zoom": 2}}, Reason.INVALID_PARAMETER, "zoom"),
        (POINTS, {"timeout_ms": 0.01}, Reason.DEADLINE, "within"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(client, parts, cloud, options, reason, cause):
    with refused(reason, cause):
        client.find3d(parts, cloud, **options)


def test_pictures_and_clouds_need_their_own_engines(client, parts, bracket):
    assert {one.name: one.tasks for one in client.list_engines()}["cad"] == ("find3d",)
    with refused(Reason.UNSUPPORTED_TASK, "cannot find3d"):
        client.find3d(bracket, POINTS)
    with refused(Reason.UNSUPPORTED_TASK, "cannot find"):
        client.find(parts, FRAME)


def test_a_stream_goes_on_after_a_bad_cloud(client, parts):
    frames = [DEPTH, b"ply\n", FRAME, Frame(POINTS / 1000, "last", {"geometry": METRES})]
    first, damaged, picture, last = client.find3d_stream(parts, frames, geometry=CAMERA)
    assert has_all(first)
    assert has_all(last)
    assert last.request_id == "last"
    for result in (damaged, picture):
        with refused(Reason.INVALID_CLOUD):
            _ = result.poses


def test_asyncio_client_calls_streams_and_watches(server, client, parts, source):
    client.create_source(source, "push", geometry=CAMERA)

    async def job():
        async with AsyncClient(server.address) as own, own.watch_find3d(parts, source) as watch:
            await own.push_frame(source, cloud=DEPTH)
            streamed = [result async for result in own.find3d_stream(parts, [POINTS])]
            return [await own.find3d(parts, POINTS), *streamed, await watch.receive()]

    assert list(map(has_all, asyncio.run(job()))) == [True] * 3


def test_a_folder_of_range_data_is_watched_to_its_end(client, parts, source, replay):
    files = [encoded(DEPTH), encoded(DEPTH)[:999], pcd(POINTS / 1000), robot_file(), npy(DEPTH)]
    for name, file in zip(["1.png", "2.png", "3.PCD", "4.pcd", "10.npy"], files, strict=True):
        (replay / name).write_bytes(file)
    geometry = CloudGeometry(intrinsics=CAMERA.intrinsics, depth_scale_mm=0.1, point_unit_mm=1000)
    parameters = {"path": source, "content": "range", "loop": False, "rate_hz": 100}
    client.create_source(source, "folder", parameters, geometry=geometry, stopped=True)
    with client.watch_find3d(parts, source, queue_size=8) as watch:
        client.start_source(source)
        depth, damaged, points, robot, saved = watch
    assert [has_all(result) for result in (depth, points, saved)] == [True] * 3
    assert has_all(robot, ROBOT_FROM_SENSOR)
    assert damaged.error.reason == Reason.FRAME_INCOMPLETE
    assert (depth.frame.name, depth.frame.range_format) == ("1.png", "coord3d_c16")
    assert has_all(client.find3d(parts, depth.frame))
    downloaded = client.download_frame(points.frame, part="range").pixels
    np.testing.assert_allclose(downloaded, POINTS, rtol=1e-6)


def test_a_folder_gives_pictures_unless_it_has_only_clouds(client, parts, source, replay):
    (replay / "bin.ply").write_bytes(ply(POINTS))
    client.create_source(source, "folder", {"path": source, "trigger": "software", "preload": True})
    assert has_all(client.find3d(parts, FromSource(source, "trigger")))
    (replay / "bin.png").write_bytes(encoded(DEPTH))
    client.update_source(source, parameters={"preload": False})
    with refused(Reason.INVALID_CLOUD, "content=range"):
        client.find3d(parts, FromSource(source, "trigger"), geometry=CAMERA)


def test_geometry_comes_from_the_request_then_the_frame_then_the_source(client, parts, source):
    wrong = CloudGeometry(intrinsics=(800, 800, 0, 0), depth_scale_mm=0.05)
    client.create_source(source, "push", geometry=wrong)
    with client.watch_find3d(parts, source, geometry=CAMERA) as watch:
        bare = client.push_frame(source, FRAME, ranges=DEPTH)
        assert has_all(watch.receive())
    assert not has_all(client.find3d(parts, bare))
    assert has_all(client.find3d(parts, client.push_frame(source, cloud=DEPTH, geometry=CAMERA)))
    client.update_source(source, geometry=CAMERA)
    assert has_all(client.find3d(parts, client.push_frame(source, cloud=encoded(DEPTH))))
    with refused(Reason.INVALID_FIELD, "intrinsics.fx"):
        client.watch_find3d(parts, source, geometry=CloudGeometry(intrinsics=(0, 0, 0, 0)))


def test_pushed_range_data_that_is_bad_counts_as_incomplete(client, source):
    client.create_source(source, "push")
    with refused(Reason.INVALID_CLOUD, "truncated"):
        client.push_frame(source, cloud=ply(POINTS)[:999])
    with refused(Reason.INVALID_FIELD, "not both"):
        client.push_frame(source, ranges=DEPTH, cloud=DEPTH)
    assert client.get_source(source).counts.incomplete == 2


def test_a_source_keeps_its_geometry_over_a_restart(tmp_path):
    geometry = CloudGeometry(height_grid=HeightGrid(1, -2, (3, 4, 5)), depth_scale_mm=0.5)
    bad = CloudGeometry(depth_scale_mm=-1)
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        with refused(Reason.INVALID_FIELD, "depth_scale_mm"):
            client.create_source("belt", "push", geometry=bad)
        client.create_source("belt", "push", geometry=geometry)
        with refused(Reason.INVALID_FIELD, "depth_scale_mm"):
            client.update_source("belt", geometry=bad)
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        assert client.get_source("belt").geometry == geometry
        frame = client.push_frame("belt", ranges=DEPTH)
        np.testing.assert_array_equal(client.download_frame(frame, part="range").pixels, DEPTH / 2)
        assert client.update_source("belt", geometry=CloudGeometry()).geometry is None
