from dataclasses import replace

import numpy as np
import pytest

from benchmarks.models import learn_cad
from teachline.engines.cad.engine import CadEngine
from teachline.engines.cad.options import CadOptions
from teachline.engines.contract import LearnContext
from teachline.engines.errors import InvalidOptionsError, InvalidStateError, UnusableSamplesError
from teachline.engines.samples import SampleMesh, Samples
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.rotations import X, Y, Z, rigid, turn
from teachline.engines.space.views import View
from tests.engines.cad.parts import BRACKET, SENSOR, find, numbers, placed

FROM_ABOVE = [View(roll_deg=roll) for roll in range(0, 360, 20)]
# As these views show it, and on its back.
PARTS = [
    placed(BRACKET, turn(Z, 47) @ turn(X, 180), -50),
    placed(BRACKET, turn(Z, 25) @ turn(X, -90), 50),
]


def state_of(**options):
    samples = Samples([], [], [SampleMesh("part", BRACKET, FROM_ABOVE)])
    return CadEngine().learn(samples, CadOptions.parse(options), LearnContext())


@pytest.fixture(scope="module")
def state():
    return state_of()


def test_only_poses_near_a_view_are_found(state):
    assert numbers(find(CadEngine().load(state), SENSOR.scan(PARTS)), PARTS) == [0]


def test_stable_views_find_a_resting_part_but_not_one_on_its_corner():
    parts = [*PARTS, placed(BRACKET, turn(Y, 50) @ turn(X, -135), 0, 60)]
    hits = numbers(find(learn_cad(BRACKET, views="stable"), SENSOR.scan(parts)), parts)
    assert sorted(hits) == [0, 1]


def test_the_choices_are_recorded(state):
    assert state.options["resolution"] == pytest.approx(48 / 50, rel=0.01)
    assert state.options["fringe"] == pytest.approx(5 / state.options["resolution"])
    assert state.options["local_distribution_size"] == 4


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({"resolution": 2, "local_distribution_size": 0}, "features"),
        ({"fringe": 0, "height_sensitivity": 0.3}, "features"),
        ({"gradient_features": 0, "normal_features": 0, "derivative_patch_size": 5}, "features"),
        ({"model_shrink": 16, "distance_kernel_size": 1}, "surfaces"),
    ],
)
def test_each_teach_parameter_takes_effect_and_still_finds(state, options, changed):
    other = state_of(**options)
    assert not np.array_equal(other.arrays[f"0.{changed}"], state.arrays[f"0.{changed}"])
    poses = find(CadEngine().load(other), SENSOR.scan(PARTS), hypotheses="templates")
    assert numbers(poses, PARTS) == [0]


def test_a_mesh_may_lie_far_from_its_origin_and_wind_either_way():
    far = rigid(np.eye(3), (3000, -2000, 500))
    triangles = BRACKET.triangles.copy()
    triangles[::2] = triangles[::2, ::-1]
    mesh = Mesh(BRACKET.moved(far).vertices, np.vstack([triangles, [0, 0, 0]]))
    parts = [placed(mesh, turn(Z, 47) @ turn(X, 180))]
    model = learn_cad([SampleMesh("part", mesh, FROM_ABOVE)])
    assert numbers(find(model, SENSOR.scan(parts)), parts, mm=0.05, degrees=0.1) == [0]


def test_what_cannot_be_taught_is_refused_with_the_reason():
    line = Mesh(np.array([[0, 0, 0], [1, 1, 1], [2, 2, 2]]), np.array([[0, 1, 2]]))
    with pytest.raises(UnusableSamplesError, match="no surface"):
        learn_cad(line)
    with pytest.raises(InvalidOptionsError, match="pixels wide"):
        state_of(resolution=100)
    with pytest.raises(UnusableSamplesError, match="raise it"):
        state_of(resolution=0.01)


@pytest.mark.parametrize(
    ("name", "value"),
    [("triangles", 10**6), ("triangles", -1), ("features", 127), ("groups", 99), ("rotations", 2)],
)
def test_a_state_that_would_mislead_a_kernel_is_refused(state, name, value):
    spoiled = state.arrays[f"0.{name}"].copy()
    spoiled.flat[-1] = value
    with pytest.raises(InvalidStateError):
        CadEngine().load(replace(state, arrays={**state.arrays, f"0.{name}": spoiled}))
