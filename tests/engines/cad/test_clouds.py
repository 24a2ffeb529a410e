"""One scene, in every form that a sensor may give it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teachline.engines.errors import UnusableCloudError
from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.clouds import DepthImage, HeightMap, Intrinsics, PointCloud
from teachline.engines.space.raster import render
from teachline.engines.space.rotations import X, Y, Z, rigid, turn
from teachline.engines.space.simulation import Sensor
from tests.engines.cad.parts import BRACKET, SENSOR, find, numbers, placed

PARTS = [
    placed(BRACKET, turn(Z, 25) @ turn(X, -90), -70, -30),
    placed(BRACKET, turn(Y, 20) @ turn(Z, 140) @ turn(X, -110), 65, 40, lifted=10),
]
DEPTH = SENSOR.scan(PARTS)
POINTS = points_of(DEPTH.readings, Camera.of(DEPTH.intrinsics))
OBJECT_FRAME = rigid(turn(X, 180), (100, 50, 410))
ROBOT_FRAME = rigid(turn(Z, 50) @ turn(X, 150), (700, -300, 500))


def moved(points, transform):
    return (points @ transform[:3, :3].T + transform[:3, 3]).astype(np.float32)


def finds_both(model, cloud, cloud_from_sensor=None):
    hits = numbers(find(model, cloud), PARTS, cloud_from_sensor=cloud_from_sensor)
    return sorted(hits, key=str) == [0, 1]


def profiled(column_mm=0.4, row_mm=0.7):
    """Return depths through parallel rays, and their camera."""
    camera = Camera(1 / column_mm, 1 / row_mm, 130 / column_mm, 100 / row_mm, False)
    shape = round(200 / row_mm), round(260 / column_mm)
    depth = np.min([render(mesh, pose, camera, shape).depth for mesh, pose in PARTS], axis=0)
    noise = np.random.default_rng(0).normal(0, 0.05, shape)
    return (np.minimum(depth, 400) + noise).astype(np.float32), camera


@pytest.mark.parametrize("frame", [np.eye(4), OBJECT_FRAME, ROBOT_FRAME])
def test_an_organized_cloud_may_be_in_any_frame(bracket, frame):
    assert finds_both(bracket, PointCloud(moved(POINTS, frame)), frame)


@pytest.mark.parametrize("frame", [np.eye(4), OBJECT_FRAME, rigid(turn(X, 180), (0, 0, 1400))])
@pytest.mark.parametrize("share", [1, 0.4])
def test_unorganized_points_tell_their_frame(bracket, frame, share):
    points = np.random.default_rng(0).permutation(moved(POINTS, frame).reshape(-1, 3))
    assert finds_both(bracket, PointCloud(points[: int(share * len(points))]), frame)


@pytest.mark.parametrize(
    "grid", [POINTS[::-1], POINTS[:, ::-1], POINTS.transpose(1, 0, 2), POINTS.reshape(1, -1, 3)]
)
def test_the_order_of_a_grid_does_not_matter(bracket, grid):
    assert finds_both(bracket, PointCloud(grid))


def test_a_lens_may_bend_the_rays_of_an_organized_cloud(bracket):
    fine = Sensor(1920, 1440).scan(PARTS)
    rays = np.mgrid[-1:1:480j, -1:1:640j]
    rays *= 0.9 + 0.04 * (rays**2).sum(axis=0)
    rows, columns = (rays * [[[719]], [[959]]] + [[[720]], [[960]]]).astype(int)
    points = points_of(fine.readings, Camera.of(fine.intrinsics))[rows, columns]
    assert finds_both(bracket, PointCloud(points))


@pytest.mark.parametrize("missing", [np.nan, 0, np.inf, -np.inf])
def test_missing_readings_keep_the_grid(bracket, missing):
    lost = np.random.default_rng(0).random(DEPTH.readings.shape) < 0.1
    lost[:40] = True
    depth = np.where(lost, np.float32(missing), DEPTH.readings)
    assert finds_both(bracket, DepthImage(depth, DEPTH.intrinsics))
    assert finds_both(bracket, PointCloud(np.where(lost[..., None], np.float32(missing), POINTS)))


def test_parts_on_a_floor_that_gives_no_readings(bracket):
    depth = np.where(DEPTH.readings < 399, DEPTH.readings, np.float32(0))
    assert finds_both(bracket, DepthImage(depth, DEPTH.intrinsics))


@pytest.mark.parametrize("steps", [(0.4, 0.7), (0.1, 0.6)])
@pytest.mark.parametrize("rows_run_up", [False, True])
def test_a_height_map_and_its_points(bracket, steps, rows_run_up):
    depth, camera = profiled(*steps)
    frame = rigid(turn(X, 180), (0, 0, 410))
    heights = np.rint((410 - depth) * 100).astype(np.uint16)
    step, origin = (steps[0], -steps[1], 0.01), (-130, 100, 0)
    points = moved(points_of(depth, camera), frame)
    if rows_run_up:
        heights, points = heights[::-1], points[::-1]
        step, origin = (*steps, 0.01), (-130, 100 - steps[1] * (len(depth) - 1), 0)
    assert finds_both(bracket, HeightMap(heights, step, origin), frame)
    assert finds_both(bracket, PointCloud(points), frame)


def test_a_classifier_suits_any_sensor_and_distance(bracket):
    for sensor in (Sensor(320, 240), Sensor(1920, 1200), Sensor(800, 600, floor_width_mm=600)):
        assert finds_both(bracket, sensor.scan(PARTS))
    farther = rigid(np.eye(3), (0, 0, 1600))
    cloud = Sensor(floor_mm=2000).scan(
        [part._replace(camera_from_object=farther @ part[1]) for part in PARTS]
    )
    assert finds_both(bracket, cloud, farther)


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        (PointCloud(POINTS / 1000), "cloud is in metres"),
        (PointCloud(POINTS.reshape(-1, 3)[::701] / 1000), r"measures 0\.[34].*cloud is in metres"),
        (DepthImage(DEPTH.readings / 1000, DEPTH.intrinsics), "cloud is in metres"),
        (PointCloud(POINTS * 1000), "mesh is in metres"),
        (DepthImage(DEPTH.readings * 50, DEPTH.intrinsics), "depth scale"),
    ],
)
def test_a_wrong_unit_is_named(bracket, cloud, cause):
    with pytest.raises(UnusableCloudError, match=cause):
        find(bracket, cloud)


def test_a_cloud_of_one_point_many_times_has_no_part(bracket):
    assert not find(bracket, PointCloud(np.full((40, 50, 3), 7, np.float32)))


@st.composite
def clouds(draw):
    """A scrap of the scene, of any size, spoiled in some way."""
    random = np.random.default_rng(draw(st.integers(0, 9999)))
    top, left = draw(st.integers(100, 200)), draw(st.integers(100, 200))
    window = np.s_[top : top + draw(st.integers(1, 110)), left : left + draw(st.integers(1, 110))]
    points = POINTS[window] + random.normal(
        0, draw(st.sampled_from([0, 0.3, 30])), POINTS[window].shape
    )
    spoiled = random.random(points.shape) < draw(st.sampled_from([0, 0.001, 0.3]))
    points[spoiled] = draw(st.sampled_from([np.nan, 0, -5, 1e-20, 1e6, 3e38]))
    points = (points - draw(st.sampled_from([0, (0, 0, 380)]))).astype(np.float32)
    focal = draw(st.sampled_from([0.5, 80, 800, 1e5]))
    frame = draw(st.sampled_from(["auto", "sensor", "object"]))
    return draw(
        st.sampled_from(
            [
                PointCloud(points, frame),
                PointCloud(points.reshape(-1, 3), frame),
                DepthImage(points[..., 2], Intrinsics(focal, 800, -left, 50)),
                HeightMap(points[..., 2], (400 / focal, -0.5, 1), frame=frame),
            ]
        )
    )


@settings(max_examples=150)
@given(clouds(), st.booleans())
def test_any_cloud_gives_rigid_poses_or_a_clear_refusal(bracket, cloud, raw):
    try:
        poses = find(bracket, cloud, min_score=0, min_coverage=0, raw_results=raw)
    except UnusableCloudError:
        return
    for pose in poses:
        rotation = pose.camera_from_object[:3, :3]
        assert np.isfinite(pose.camera_from_object).all()
        assert 0 <= pose.score <= 1
        assert np.allclose(rotation @ rotation.T, np.eye(3))
        assert np.linalg.det(rotation) > 0
    assert bracket.draw(cloud, poses[:3]).dtype == np.uint8
