"""Meshes from simulated scans, whose true surface is known."""

import numpy as np
import pytest

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.space import solids
from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.clouds import PointCloud
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.reconstruction import reconstruct
from teachline.engines.space.rotations import X, Z, rigid, turn
from teachline.engines.space.simplification import simplify
from teachline.engines.space.simulation import Placed
from teachline.engines.space.symmetry import find_symmetries
from teachline.engines.space.toolkit import Surface
from tests.mesh_files import wavy_sheet
from tests.scans import SENSOR, on_floor
from tests.toolkit import needs_open3d

pytestmark = needs_open3d
BRACKET = solids.bracket()
# Seen from above, its top looks just like a floor with a part on it.
PLATE = solids.joined(solids.block(60, 50, 4), solids.lathed([(0, 2), (7, 2), (7, 12), (0, 12)]))


def grid_of(part, *, lone=False):
    points = points_of(SENSOR.scan([part]).readings, Camera.of(SENSOR.intrinsics))
    if lone:
        points[points[..., 2] > SENSOR.floor_mm - 0.6] = np.nan
    return points


def heap_of(grid):
    return grid[np.isfinite(grid[..., 2])]


def assert_lies_on(mesh, part):
    distances = Surface(part.mesh.moved(part.camera_from_object)).distances(mesh.sample(3000, 0)[0])
    # The scans have 0.1 mm of noise, and a point every 0.5 mm.
    assert np.median(distances) < 0.06
    assert distances.max() < 1.2


@pytest.mark.parametrize(
    ("mesh", "form"),
    [
        *((BRACKET, form) for form in ("depth", "grid", "heap", "lone grid")),
        *((mesh, "lone heap") for mesh in (PLATE, solids.lever())),
    ],
)
def test_one_scan_gives_all_that_it_shows_of_the_part_and_no_floor(mesh, form):
    part = on_floor(mesh, turn(X, 205))
    grid = grid_of(part, lone="lone" in form)
    cloud = PointCloud(heap_of(grid) if "heap" in form else grid)
    made = reconstruct([SENSOR.scan([part]) if form == "depth" else cloud])
    assert_lies_on(made.mesh, part)
    seen = heap_of(grid_of(part, lone=True))
    assert np.mean(Surface(made.mesh).distances(seen) < 0.5) > 0.95
    assert made.directions[0] @ Z < -0.99


def test_a_face_that_may_be_a_floor_is_not_guessed_at():
    part = on_floor(PLATE, turn(X, 180))
    lone = grid_of(part, lone=True)
    with pytest.raises(UnusableSamplesError, match="a floor, or a face"):
        reconstruct([PointCloud(heap_of(lone))])
    for cloud, background, size in [
        (lone, "auto", (60, 50)),
        (heap_of(lone), "none", (60, 50)),
        (heap_of(lone), "plane", (14, 14)),
    ]:
        made = reconstruct([PointCloud(cloud)], background)
        assert made.mesh.size[:2] == pytest.approx(size, abs=1)


@pytest.mark.parametrize("height_mm", [0, 300])
def test_a_scan_in_the_object_frame_keeps_that_frame(height_mm):
    part = on_floor(BRACKET, turn(X, 205))
    given = rigid(turn(X, 180), (5, 7, SENSOR.floor_mm + height_mm))
    points = heap_of(grid_of(part)) @ given[:3, :3].T + given[:3, 3]
    made = reconstruct([PointCloud(points.astype(np.float32))])
    assert_lies_on(made.mesh, Placed(BRACKET, given @ part.camera_from_object))
    assert made.directions[0] @ Z > 0.99


def test_scans_merge_in_the_frame_of_the_first_and_bound_the_views():
    tilts = (205, 275, 240)
    parts = [on_floor(BRACKET, turn(Z, 3 * tilt) @ turn(X, tilt) @ turn(Z, 40)) for tilt in tilts]
    scans = [SENSOR.scan([part], seed) for seed, part in enumerate(parts)]
    made = reconstruct(scans)
    assert_lies_on(made.mesh, parts[0])
    for part in parts:
        surface = Surface(made.mesh.moved(part.camera_from_object @ np.linalg.inv(parts[0][1])))
        assert np.mean(surface.distances(heap_of(grid_of(part, lone=True))) < 0.5) > 0.95

    views = made.views(find_symmetries(made.mesh))
    cosines = np.array([-view.camera_from_object()[2] for view in views]) @ made.directions.T
    assert np.degrees(np.arccos(cosines.max(axis=1))).max() <= 45
    assert np.degrees(np.arccos(cosines.max(axis=0))).max() < 18


@pytest.mark.parametrize(
    "other",
    [
        on_floor(BRACKET, turn(X, 25)),
        on_floor(solids.lever(), turn(X, 205)),
        on_floor(BRACKET.moved(np.diag([-1.0, 1, 1, 1])), turn(X, 205)),
    ],
    ids=["the far side", "another part", "its mirror image"],
)
def test_scans_that_do_not_fit_are_refused(other):
    with pytest.raises(UnusableSamplesError, match="Scan 2 does not fit"):
        reconstruct([SENSOR.scan([on_floor(BRACKET, turn(X, 205))]), SENSOR.scan([other], 1)])


def test_a_cloud_from_all_sides_gives_the_whole_surface_and_leaves_the_views_open():
    block = solids.block(30, 20, 12)
    made = reconstruct([PointCloud(block.sample(6000, 0)[0].astype(np.float32))])
    assert made.mesh.areas.sum() == pytest.approx(block.areas.sum(), rel=0.05)
    assert made.views(find_symmetries(made.mesh)) == []


def test_a_scan_without_exactly_one_part_is_refused():
    two = [on_floor(BRACKET, turn(X, 205), (x, 0)) for x in (-50, 50)]
    for cloud, cause in [
        (SENSOR.scan(two), "2 things"),
        (SENSOR.scan([]), "No part stands out"),
        (PointCloud(np.eye(4, 3, dtype=np.float32)), "too few"),
    ]:
        with pytest.raises(UnusableSamplesError, match=cause):
            reconstruct([cloud])


def test_a_huge_mesh_stays_whole_if_simplifying_would_move_it():
    rough = Mesh(*wavy_sheet(230, ripple_mm=0.5))
    kept, (note,) = simplify(rough)
    assert kept is rough
    assert "not simplified" in note
