"""Values and their geometry become the cloud that an engine takes."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from teachline.client import CloudGeometry, HeightGrid
from teachline.client.clouds import cloud_message
from teachline.engines.space.rotations import rigid
from teachline.server.clouds.geometry import RangeData
from teachline.server.clouds.scans import decode_scan, scan_of
from teachline.server.errors import ServiceError
from teachline.server.pixels import Raw
from teachline.v1 import image_pb2
from teachline.v1.image_pb2 import Pixels
from tests.cloud_files import pcd

ROWS, COLUMNS = np.mgrid[:30, :40]
DEPTH = (400 + 20 * np.sin(COLUMNS / 3) + ROWS).astype(np.uint16)
CAMERA = (50, 55, 19.5, 14.5)
SEEN = np.dstack([(COLUMNS - 19.5) / 50, (ROWS - 14.5) / 55, ROWS * 0 + 1]) * DEPTH[..., None]
TURN = Rotation.from_euler("xyz", [20, -15, 70], degrees=True)
WORLD_FROM_SENSOR = rigid(TURN.as_matrix(), (30, -50, 80))
VIEWPOINT = (0.03, -0.05, 0.08, *TURN.as_quat(scalar_first=True))


def scan(cloud, **geometry):
    return decode_scan(cloud_message(cloud, CloudGeometry(**geometry)), 10**6)


def test_each_unit_applies_to_its_own_kind():
    both = {"intrinsics": CAMERA, "depth_scale_mm": 0.1, "point_unit_mm": 1000}
    depth = scan(DEPTH, **both).cloud
    assert (depth.intrinsics, depth.mm_per_unit) == (CAMERA, 0.1)
    np.testing.assert_allclose(scan(SEEN / 1000, **both).cloud.points, SEEN, rtol=1e-6)


def test_a_height_map_gets_its_steps_and_origin():
    grid = HeightGrid(0.5, -0.25, (1, 2, -3))
    heights = scan(DEPTH, height_grid=grid, depth_scale_mm=0.01, frame="sensor").cloud
    assert (heights.step, heights.origin, heights.frame) == (
        (0.5, -0.25, 0.01),
        (1, 2, -3),
        "sensor",
    )


@pytest.mark.parametrize("kind", ["COORD3D_C16", "MONO16", "MONO12"])
def test_padded_pixels_bring_their_own_unit(kind):
    pixels = Pixels(width=40, height=30, format=f"PIXEL_FORMAT_{kind}", stride_bytes=86, unit_mm=2)
    pixels.data = np.pad(DEPTH, ((0, 0), (0, 3))).tobytes()
    depth = scan(pixels, intrinsics=CAMERA).cloud
    np.testing.assert_array_equal(depth.readings, DEPTH)
    assert depth.mm_per_unit == 2
    assert scan(pixels, intrinsics=CAMERA, depth_scale_mm=3).cloud.mm_per_unit == 3


@pytest.mark.parametrize("shape", [(-1, 3), (1, -1, 3), (-1, 1, 3)])
def test_one_row_or_column_of_any_length_is_unorganized(shape):
    points = np.ones((200_000, 3), np.float32)
    assert scan(points.reshape(shape)).cloud.points.shape == points.shape


def test_points_in_millimetres_are_not_copied():
    points = SEEN.astype(np.float32)
    raw = Raw.of_array(points, image_pb2.PIXEL_FORMAT_COORD3D_ABC32F)
    assert np.shares_memory(scan_of(RangeData(raw)).cloud.points, points)


@pytest.mark.parametrize("shape", [SEEN.shape, (-1, 3)])
def test_points_seen_from_a_viewpoint_move_into_its_frame(shape):
    world = SEEN @ WORLD_FROM_SENSOR[:3, :3].T + WORLD_FROM_SENSOR[:3, 3]
    expected = SEEN.copy()
    world[3, 4], expected[3, 4] = 0, np.nan
    moved = scan(pcd(world.reshape(shape) / 1000, viewpoint=VIEWPOINT), point_unit_mm=1000)
    np.testing.assert_allclose(moved.cloud.points, expected.reshape(shape), atol=1e-3)
    np.testing.assert_allclose(moved.given_from_cloud, WORLD_FROM_SENSOR, atol=1e-9)
    assert moved.cloud.frame == "sensor"


@pytest.mark.parametrize(
    ("points", "viewpoint"), [(SEEN, VIEWPOINT), (SEEN.reshape(-1, 3), (0, 0, 0, 0, 1, 0, 0))]
)
def test_a_viewpoint_that_did_not_see_the_points_is_left(points, viewpoint):
    kept = scan(pcd(points / 1000, viewpoint=viewpoint), point_unit_mm=1000)
    np.testing.assert_allclose(kept.cloud.points, points, rtol=1e-6)
    assert kept.given_from_cloud is None


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ({}, "needs its camera's intrinsics"),
        ({"intrinsics": (0, 50, 1, 1)}, "intrinsics.fx"),
        ({"intrinsics": (50, 50, np.nan, 1)}, "intrinsics.cx"),
        ({"intrinsics": CAMERA, "depth_scale_mm": -1}, "depth_scale_mm"),
        ({"intrinsics": CAMERA, "frame": "object"}, "in the sensor frame"),
        ({"height_grid": (0.5, 0)}, "steps of height_grid"),
    ],
)
def test_bad_geometry_is_refused(geometry, cause):
    with pytest.raises(ServiceError, match=cause):
        scan(DEPTH, **geometry)
