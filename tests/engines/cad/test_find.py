import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.models import learn_cad
from teachline.engines.contract import Find3DQuery
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Point, Region
from teachline.engines.samples import SampleMesh
from teachline.engines.space import solids
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.rotations import X, Y, Z, rigid, turn
from teachline.engines.space.simulation import Placed, Sensor
from tests.engines.cad.parts import BRACKET, SENSOR, find, numbers, placed

ON_ITS_BACK = turn(Z, 25) @ turn(X, -90)


@pytest.mark.parametrize("source", ["both", "templates", "point_pairs"])
def test_each_source_finds_any_orientation_exactly(bracket, source):
    for seed in range(6):
        parts = [placed(BRACKET, Rotation.random(rng=seed).as_matrix(), 25 * seed - 60, 30)]
        poses = find(bracket, SENSOR.scan(parts, seed), hypotheses=source)
        assert numbers(poses, parts, mm=0.05, degrees=0.1) == [0]
        assert poses[0].residual_mm < 1.1 * SENSOR.noise_mm


def test_a_pile_among_other_parts_gives_no_false_pose(bracket):
    found = present = 0
    for seed in range(100, 104):
        pile = SENSOR.pile([BRACKET, solids.bushing(), solids.bolt()] * 5, seed)
        shown = {at for at, share in enumerate(SENSOR.visible_shares(pile)[::3]) if share >= 0.6}
        hits = numbers(find(bracket, SENSOR.scan(pile, seed)), pile[::3], mm=1, degrees=2)
        assert None not in hits
        assert len(set(hits)) == len(hits)
        found, present = found + len(shown & set(hits)), present + len(shown)
    assert found >= 0.9 * present > 0


def test_a_large_scene_is_searched_to_its_last_part(bracket):
    sensor = Sensor(1280, 960, floor_mm=400, floor_width_mm=900)
    parts = [
        placed(BRACKET, turn(Z, 37 * (x + y)) @ turn(X, -90), x, y)
        for x in range(-360, 361, 60)
        for y in range(-240, 241, 60)
    ]
    hits = numbers(find(bracket, sensor.scan(parts)), parts)
    assert None not in hits
    assert sorted(hits) == list(range(len(parts)))


def test_the_shares_are_measured_and_their_limits_kept(bracket):
    part = placed(BRACKET, ON_ITS_BACK)
    bar = placed(solids.block(9, 90, 3), turn(Z, 25), 1, 0, lifted=30)
    cloud, hidden = SENSOR.scan([part, bar]), 1 - SENSOR.visible_shares([part, bar])[0]
    (pose,) = find(bracket, cloud)
    assert pose.occlusion == pytest.approx(hidden, abs=0.02)
    assert pose.coverage == pytest.approx(1 - hidden, abs=0.02)
    assert pose.inconsistency < 0.01
    assert not find(bracket, cloud, max_occlusion=hidden - 0.05)
    assert not find(bracket, cloud, min_coverage=1.05 - hidden)
    assert not find(bracket, cloud, min_score=pose.score + 0.02)
    assert not find(bracket, cloud, precision_threshold=0.01)


def test_a_hole_in_a_part_is_inconsistency(bracket):
    cloud = SENSOR.scan([placed(BRACKET, ON_ITS_BACK)])
    (whole,) = find(bracket, cloud)
    cloud.readings[232:248, 312:328] = SENSOR.floor_mm
    (holed,) = find(bracket, cloud)
    assert holed.inconsistency == pytest.approx(16**2 * 0.49**2 / (38 * 24), abs=0.015)
    assert holed.score < whole.score - 0.05
    assert not find(bracket, cloud, max_inconsistency=0.03)


@pytest.mark.parametrize("scale", [0.8, 1.25, 10])
def test_the_same_shape_at_another_size_is_not_the_part(bracket, scale):
    other = Mesh(BRACKET.vertices * scale, BRACKET.triangles)
    sensor = Sensor(floor_mm=400 * scale, floor_width_mm=320 * scale, noise_mm=0.1 * scale)
    assert not find(bracket, sensor.scan(sensor.pile([other] * 4, spread_mm=70 * scale)))


@pytest.mark.parametrize("noise_mm", [0, 0.5, 3])
def test_an_empty_bin_has_no_part(bracket, noise_mm):
    tub = solids.lathed([(0, 0), (130, 0), (160, -60), (166, -60), (166, 3), (0, 3)], sides=4)
    cloud = Sensor(noise_mm=noise_mm).scan([Placed(tub, rigid(turn(Z, 45), (0, 0, 395)))])
    assert not find(bracket, cloud)


def test_raw_results_are_rough_and_keep_their_distance(bracket):
    parts = [placed(BRACKET, ON_ITS_BACK, -40), placed(BRACKET, turn(X, 180), 45)]
    cloud = SENSOR.scan(parts)
    raw = find(bracket, cloud, raw_results=True, hypotheses_threshold=0.8)
    assert sorted(round(pose.center[0] / 40) for pose in raw) == [-1, 1]
    assert all(pose.score == pose.hypothesis_score >= 0.8 and pose.coverage is None for pose in raw)
    assert len(find(bracket, cloud, raw_results=True, indifferent_radius=0.1)) > 6
    assert not find(bracket, cloud, raw_results=True, min_score=1)
    assert len(find(bracket, cloud, indifferent_radius=2)) == 1


def test_more_steps_and_points_fit_more_exactly(bracket):
    parts = [placed(BRACKET, turn(Y, 40) @ ON_ITS_BACK)]
    cloud = SENSOR.scan(parts)
    (unfitted,), (fitted,) = (find(bracket, cloud, icp_max_iterations=steps) for steps in (0, 10))
    assert fitted.residual_mm < unfitted.residual_mm
    (sparse,) = find(bracket, cloud, icp_shrink=8, derivative_patch_size=5)
    assert numbers([sparse], parts) == [0]
    assert not np.array_equal(sparse.camera_from_object, fitted.camera_from_object)


def test_a_region_bounds_the_pixel_of_the_centre(bracket):
    parts = [placed(BRACKET, ON_ITS_BACK, x, -20) for x in (-60, 60)]
    region = Region(Point(319.5 + 800 * 60 / 389, 239.5 - 800 * 20 / 389), 6, 6)
    assert numbers(find(bracket, SENSOR.scan(parts), query={"region": region}), parts) == [1]


def test_several_parts_are_told_apart_and_a_symmetric_one_is_reported_once():
    meshes = {"bushing": solids.bushing(), "bolt": solids.bolt(), "plate": solids.block(40, 20, 2)}
    model = learn_cad([SampleMesh(label, mesh) for label, mesh in meshes.items()])
    parts = [placed(mesh, turn(Z, 20), 70 * at - 70) for at, mesh in enumerate(meshes.values())]
    # The bolt's shank, without its head and longer, and a plate that is too long.
    decoys = [
        placed(solids.lathed([(0, 0), (4, 0), (4, 90), (0, 90)]), turn(Y, 90), 0, 70),
        placed(solids.block(60, 20, 2), turn(Z, 5), 0, -70),
    ]
    cloud = SENSOR.scan(parts + decoys)
    poses = sorted(find(model, cloud), key=lambda pose: pose.center[0])
    assert [pose.label for pose in poses] == list(meshes)
    assert [pose.center[0] for pose in poses] == pytest.approx([-70, 0, 70], abs=0.2)
    assert [pose.label for pose in find(model, cloud, query={"labels": ["bolt"]})] == ["bolt"]
    with pytest.raises(InvalidOptionsError, match="bolt, bushing, plate"):
        model.find3d(cloud, Find3DQuery(labels=["nut"]))


def test_a_small_key_decides_the_turn_of_a_round_part():
    key = solids.block(4, 4, 3).moved(rigid(np.eye(3), (13, 0, 6.5)))
    mesh = solids.joined(solids.bushing(), key)
    places = [(0, 0), (-36, 0), (36, 0), (0, -36), (0, 36)]
    parts = [
        placed(mesh, turn(Z, 83 * at) @ turn(X, 180), *place) for at, place in enumerate(places)
    ]
    hits = numbers(find(learn_cad(mesh), SENSOR.scan(parts)), parts, degrees=2)
    assert sorted(hits, key=str) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("gap_mm", [1, 8])
def test_parts_in_rows_are_all_found(gap_mm):
    brick, tilted = solids.block(50, 30, 15), turn(Z, 10)
    places = [
        tilted @ ((50 + gap_mm) * x, (30 + gap_mm) * y, 0)
        for x in (-1.5, -0.5, 0.5, 1.5)
        for y in (-1, 0, 1)
    ]
    poses = find(learn_cad(brick), SENSOR.scan([placed(brick, tilted, x, y) for x, y, _ in places]))
    gaps = np.linalg.norm(
        np.array([pose.center for pose in poses])[:, None] - places - (0, 0, 392.5), axis=2
    )
    assert sorted(gaps.argmin(axis=1)) == list(range(12))
    assert gaps.min(axis=1).max() < 0.2


def test_a_steep_wall_is_no_sheet():
    tub = solids.lathed([(0, 0), (130, 0), (130, -60), (136, -60), (136, 3), (0, 3)], sides=4)
    model = learn_cad(solids.block(60, 40, 1))
    for noise_mm in (0, 0.1):
        cloud = Sensor(noise_mm=noise_mm).scan([Placed(tub, rigid(turn(Z, 45), (0, 0, 397)))])
        assert not find(model, cloud)


def test_the_picture_marks_the_parts_and_nothing_else(bracket):
    cloud = SENSOR.scan([placed(BRACKET, ON_ITS_BACK, -60)])
    is_tinted = np.ptp(bracket.draw(cloud, find(bracket, cloud)), axis=2) > 0
    assert is_tinted[cloud.readings < 399].mean() > 0.9
    assert not is_tinted[:, 320:].any()
