import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.engines import drawing
from teachline.engines.contract import FindQuery, Match
from teachline.engines.geometry import Point, Pose, Region, Window, wrap_degrees
from teachline.engines.selection import select

coordinates = st.floats(-1000, 1000)
poses = st.builds(Pose, coordinates, coordinates, st.floats(-720, 720), st.floats(0.1, 10))


def test_positive_angles_turn_x_towards_y():
    assert Pose(10, 20, 90, 2).apply(1, 0) == pytest.approx((10, 22))


@pytest.mark.parametrize(("angle", "wrapped"), [(-180, 180), (180, 180), (540, 180), (190, -170)])
def test_angles_wrap_into_the_half_open_circle(angle, wrapped):
    assert wrap_degrees(angle) == wrapped


@given(poses, coordinates, coordinates)
def test_relative_undoes_apply(pose, x, y):
    assert pose.relative(*pose.apply(x, y)) == pytest.approx((x, y), abs=1e-6)


def test_corners_are_the_outer_ones_from_top_left_clockwise():
    corners = Window.centered(4, 2).corners(Pose(1.5, 0.5))
    assert corners == ((-0.5, -0.5), (3.5, -0.5), (3.5, 1.5), (-0.5, 1.5))


@given(poses, st.floats(-0.49, 0.49), st.floats(-0.49, 0.49))
def test_region_that_follows_a_pose_takes_its_points_along(pose, across, down):
    region = Region(Point(30, -10), 40, 8, 25)
    own = Pose(30, -10, 25)
    inside, outside = own.apply(40 * across, 8 * down), own.apply(40 * across, 4.1)
    moved = region.following(pose)
    assert moved.contains(pose.apply(*inside))
    assert not moved.contains(pose.apply(*outside))
    left, top, right, bottom = moved.bounds()
    x, y = pose.apply(*inside)
    assert left <= x <= right
    assert top <= y <= bottom


@pytest.mark.parametrize(
    ("direction", "reverse", "angle", "first"),
    [
        ("down", False, 0, "top left"),
        ("down", True, 0, "top right"),
        ("up", False, 0, "bottom left"),
        ("right", True, 0, "bottom left"),
        ("left", False, 0, "top right"),
        ("down", False, 180, "bottom right"),
    ],
)
def test_first_follows_the_scan_despite_sub_pixel_noise(direction, reverse, angle, first):
    places = {
        "top left": (10.2, 10.3),
        "top right": (90, 10),
        "bottom left": (10, 89.8),
        "bottom right": (90.3, 90),
    }
    matches = [Match(label, Pose(*place), 0.9, ()) for label, place in places.items()]
    region = Region(Point(50, 50), 100, 100, angle, direction, reverse)
    assert [m.label for m in select(matches, FindQuery(mode="first", region=region))] == [first]


@given(st.floats(30, 34), st.floats(20, 24), st.floats(-180, 180))
def test_drawn_part_has_the_true_area_and_centre(x, y, angle):
    pixels = np.zeros((48, 64), np.float32)
    plate = [drawing.polygon((-12, -7), (12, -7), (12, 7), (-12, 7))]
    drawing.draw(pixels, plate, Pose(x, y, angle), 1)
    rows, columns = np.indices(pixels.shape)
    assert pixels.sum() == pytest.approx(24 * 14, abs=0.05)
    centre = [np.average(axis, weights=pixels) for axis in (columns, rows)]
    assert centre == pytest.approx([x, y], abs=0.01)
