import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from teachline.engines.space import solids
from teachline.engines.space.camera import Camera
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.raster import render
from teachline.engines.space.rotations import X, Y, Z, rigid, turn
from teachline.engines.space.symmetry import find_symmetries
from teachline.engines.space.viewpoints import automatic_views, resting_directions
from teachline.engines.space.views import View

ASKEW = rigid(turn(Z, 31) @ turn(X, 17), (40, -7, 300))


@pytest.mark.parametrize(
    ("view", "right", "up"),
    [
        (View(), X, Y),
        (View(latitude_deg=180, longitude_deg=70), X, -Y),
        (View(latitude_deg=90), Y, Z),
        (View(latitude_deg=90, longitude_deg=90), -X, Z),
        (View(roll_deg=90), -Y, X),
        (View(rotation_x_deg=90, rotation_z_deg=90), Z, X),
    ],
)
def test_a_view_shows_these_axes_to_the_right_and_up(view, right, up):
    assert view.camera_from_object() @ right == pytest.approx(X, abs=1e-9)
    assert view.camera_from_object() @ up == pytest.approx(-Y, abs=1e-9)


@pytest.mark.parametrize(
    ("mesh", "turns", "is_round"),
    [
        (solids.bracket(), 1, False),
        (solids.block(30, 20, 10), 4, False),
        (solids.block(30, 30, 10), 8, False),
        (solids.block(20, 20, 20), 24, False),
        (solids.bolt(), 6, False),
        (solids.bushing(), 1, True),
        (solids.lathed([(6, 0), (9, 0), (9, 40), (6, 40)]), 2, True),
        (
            solids.joined(
                solids.bushing(), solids.block(2, 2, 2).moved(rigid(np.eye(3), (13, 0, 6)))
            ),
            1,
            False,
        ),
    ],
)
def test_symmetries_are_found_in_any_frame_and_views_cover_every_orientation(mesh, turns, is_round):
    mesh = mesh.moved(ASKEW)
    symmetries = find_symmetries(mesh)
    assert (len(symmetries.turns), symmetries.axis is not None) == (turns, is_round)
    views = automatic_views(mesh, "sphere", 20, symmetries)
    assert len(views) < (200 if is_round else 2600) / turns + 40
    taught = np.array([view.camera_from_object() for view in views])
    for rotation in Rotation.random(100, rng=0).as_matrix():
        assert symmetries.gaps_deg(taught, rotation).min() < 20


def test_a_block_rests_on_its_faces_the_largest_first():
    ups = resting_directions(solids.block(30, 20, 10))
    assert np.abs(ups).max(axis=1) == pytest.approx(1, abs=1e-6)
    assert list(dict.fromkeys(np.abs(ups).argmax(axis=1))) == [2, 1, 0]


def test_a_leaning_part_does_not_rest_on_its_foot():
    leaning = solids.prism([(0, 0), (5, 0), (45, 30), (40, 30)], 0, 20)
    assert np.abs(resting_directions(leaning) @ Y).max() < 0.9


@given(st.integers(0, 9999), st.booleans())
def test_the_rasteriser_agrees_with_casting_rays(seed, pinhole):
    corners = np.random.default_rng(seed).uniform((-30, -30, 50), (30, 30, 90), (5, 3, 3))
    mesh = Mesh(corners.reshape(-1, 3), np.arange(15).reshape(5, 3))
    camera = Camera(50, 40, 14.3, 11.8, True) if pinhole else Camera(0.7, 0.5, 14.3, 11.8, False)
    rows, columns = np.indices((24, 32))
    lateral = np.dstack(
        [(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, 0 * rows]
    )
    origins, rays = (0 * lateral, lateral + Z) if pinhole else (lateral, 0 * lateral + Z)
    nearest = np.full(rows.shape, np.inf)
    for a, b, c in mesh.vertices[mesh.triangles].astype(float):
        system = np.stack(np.broadcast_arrays(b - a, c - a, -rays), axis=-1)
        u, v, z = np.linalg.solve(system, (origins - a)[..., None])[..., 0].transpose(2, 0, 1)
        nearest = np.minimum(nearest, np.where((u >= 0) & (v >= 0) & (u + v <= 1), z, np.inf))
    assert render(mesh, np.eye(4), camera, rows.shape).depth == pytest.approx(nearest, abs=1e-3)
