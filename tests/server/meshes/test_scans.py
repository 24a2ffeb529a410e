import numpy as np
import pytest

from teachline.client import CloudGeometry, Reason
from teachline.engines.space import solids
from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.rotations import X, Z, angle_between_deg, turn
from tests.failures import refused
from tests.scans import SENSOR, on_floor
from tests.toolkit import needs_open3d

pytestmark = needs_open3d
CAMERA = CloudGeometry(intrinsics=SENSOR.intrinsics)
SCANNED = on_floor(solids.bracket(), turn(X, 205) @ turn(Z, 40))
DEPTH = SENSOR.scan([SCANNED]).readings


@pytest.fixture(autouse=True)
def _training_set(client, name):
    client.create_training_set(name)


def test_a_scanned_part_is_at_the_identity_and_is_found_when_moved(client, name):
    mesh = client.create_mesh_from_scans(name, "angle", [DEPTH], geometry=CAMERA)
    assert "plane under it was removed" in mesh.notes[0]
    assert mesh.view_count > 0
    client.learn(name, "cad")

    moved = on_floor(SCANNED.mesh, turn(Z, 100) @ turn(X, 220) @ turn(Z, 40), (-40, 30))
    for part in (SCANNED, moved):
        truth = part.camera_from_object @ np.linalg.inv(SCANNED.camera_from_object)
        (pose,) = client.find3d(name, SENSOR.scan([part], 5).readings, geometry=CAMERA).poses
        middle = [*SCANNED.mesh.moved(SCANNED.camera_from_object).center, 1]
        # Half the spacing of the scanned points.
        assert pose.camera_from_object @ middle == pytest.approx(truth @ middle, abs=0.25)
        assert angle_between_deg(pose.camera_from_object[:3, :3], truth[:3, :3]) < 1


def test_points_in_metres_and_frames_of_a_source_give_the_same_mesh(client, name, source):
    size = client.create_mesh_from_scans(name, "a", [DEPTH], geometry=CAMERA).size_mm
    in_metres = points_of(DEPTH, Camera.of(SENSOR.intrinsics)) / 1000
    with refused(Reason.UNUSABLE_SAMPLES, "seems to be in metres"):
        client.create_mesh_from_scans(name, "b", [in_metres])
    stated = CloudGeometry(point_unit_mm=1000)
    client.create_mesh_from_scans(name, "b", [in_metres], geometry=stated)
    client.create_source(source, "push")
    frame = client.push_frame(source, cloud=DEPTH, geometry=CAMERA)
    client.create_mesh_from_scans(name, "c", [frame])
    assert [one.size_mm for one in client.list_meshes(name)] == [pytest.approx(size, abs=0.3)] * 3


def test_bad_scans_are_named_and_add_nothing(client, name):
    for scans, reason, cause in [
        ([DEPTH, b"VERSION 0.7\nFIELDS x y"], Reason.INVALID_CLOUD, "Scan 2"),
        ([DEPTH, SENSOR.scan([]).readings], Reason.UNUSABLE_SAMPLES, "Scan 2: No part"),
        ([], Reason.INVALID_FIELD, "no scan"),
        ([DEPTH[:9, :9]] * 17, Reason.INVALID_FIELD, "at most 16"),
    ]:
        with refused(reason, cause):
            client.create_mesh_from_scans(name, "angle", scans, geometry=CAMERA)
    assert client.list_classes(name) == []
