import numpy as np
import pytest

from teachline.client import Reason, View
from teachline.engines.space import solids, views
from tests.failures import refused
from tests.mesh_files import binary_stl


@pytest.fixture
def place(client, name):
    """A training set, and the id of a mesh in it that is 30 x 20 x 5 mm."""
    client.create_training_set(name)
    return name, client.create_mesh(name, "angle", binary_stl()).id


def test_views_are_added_listed_over_pages_and_deleted(client, place):
    single = client.create_view(*place, View(1, 2, 3, 4, 5, 6))
    series = client.create_view_series(
        *place, View(latitude_deg=30), View(0, 0, 0.5, 0, 0, -1), 720
    )
    listed = client.list_views(*place)
    assert [one.id for one in listed] == [single, *series]
    assert listed[0].angles == View(1, 2, 3, 4, 5, 6)
    assert listed[-1].angles == View(0, 0, 359.5, 30, 0, -719)

    client.delete_view(*place, single)
    assert client.get_mesh(*place).view_count == 720
    other = client.create_mesh(place[0], "other", binary_stl()).id
    with refused(Reason.NOT_FOUND, "no view"):
        client.delete_view(place[0], other, series[0])
    client.create_view(place[0], other, View())
    client.clear_views(*place)
    assert [one.view_count for one in client.list_meshes(place[0])] == [0, 1]


def test_bad_views_are_refused_and_none_is_added(client, place):
    turning = View(roll_deg=1)
    client.create_view_series(*place, View(), turning, 10)
    with refused(Reason.NO_ROOM, "50001 views; the limit is 50000"):
        client.create_view_series(*place, View(), turning, 49_991)
    with refused(Reason.NO_ROOM):
        client.create_view_series(*place, View(), turning, 2**32 - 1)
    with refused(Reason.INVALID_FIELD, "count"):
        client.create_view_series(*place, View(), turning, 0)
    with refused(Reason.INVALID_FIELD, "repeat one view"):
        client.create_view_series(*place, turning, View(), 2)
    with refused(Reason.INVALID_FIELD, "latitude_deg"):
        client.create_view(*place, View(latitude_deg=np.nan))
    with refused(Reason.INVALID_FIELD, "step_deg"):
        client.create_automatic_views(*place, step_deg=0)
    assert client.get_mesh(*place).view_count == 10


def test_symmetry_and_resting_poses_cut_the_automatic_views(client, place):
    block = solids.block(30, 20, 5)
    symmetric = client.create_mesh(place[0], "block", (block.vertices, block.triangles))
    assert "4 orientations" in symmetric.symmetries
    sphere = client.create_automatic_views(*place, step_deg=30)
    fewer = client.create_automatic_views(place[0], symmetric.id, step_deg=30)
    assert len(fewer) == pytest.approx(len(sphere) / 4, rel=0.4)

    client.clear_views(place[0], symmetric.id)
    client.create_automatic_views(place[0], symmetric.id, "stable", step_deg=30)
    listed = client.list_views(place[0], symmetric.id)
    sights = np.array([views.View(**vars(one.angles)).camera_from_object()[2] for one in listed])
    assert {tuple(one) for one in np.abs(sights).round(3)} == {(1, 0, 0), (0, 1, 0), (0, 0, 1)}


def test_a_preview_has_the_resolution_and_the_fringe(client, place):
    scale = {"resolution": 2, "fringe_mm": 3}
    picture = client.preview_view(*place, View(), **scale)
    points = client.preview_view(*place, View(), **scale, xyz=True)
    assert picture.shape == points.shape == (2 * 26 + 1, 2 * 36 + 1, 3)
    on_part = np.isfinite(points[..., 2])
    assert np.array_equal(on_part, picture.any(axis=2))
    assert np.ptp(points[on_part], axis=0) == pytest.approx((30, 20, 0), abs=0.51)
    assert client.list_views(*place) == []

    added = client.create_view(*place, View(rotation_x_deg=90))
    assert client.preview_view(*place, added, **scale).shape == (2 * 11 + 1, 2 * 36 + 1, 3)
    assert 40 < client.preview_view(*place, added).shape[1] < 200
    with refused(Reason.INVALID_PARAMETER, "resolution"):
        client.preview_view(*place, added, resolution=1000)
