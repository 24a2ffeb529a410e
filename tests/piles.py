"""A simulated scan of three parts on a floor, in the forms that sensors give."""

from pathlib import Path

import numpy as np

from teachline.client import CloudGeometry
from teachline.engines.space import solids
from teachline.engines.space.rotations import X, Y, Z, rigid, turn
from teachline.engines.space.simulation import Placed, Sensor
from tests.cloud_files import pcd
from tests.mesh_files import binary_stl
from tests.scenes import encoded

MESHES = {"angle": solids.bracket(), "lever": solids.lever()}
SENSOR = Sensor()


def _placed(label, rotation, center):
    return label, rigid(rotation, center - rotation @ MESHES[label].center)


# The last is the topmost: it is held above the floor.
PARTS = [
    _placed("angle", turn(Z, 25) @ turn(X, -90), (-70, -30, 389)),
    _placed("lever", turn(Z, -50), (0, 60, 398.5)),
    _placed("angle", turn(Y, 20) @ turn(Z, 140) @ turn(X, -110), (65, -10, 365)),
]
DEPTH_MM = SENSOR.scan([Placed(MESHES[label], pose) for label, pose in PARTS]).readings
# In tenths of a millimetre.
DEPTH = np.rint(10 * DEPTH_MM).astype(np.uint16)
CAMERA = CloudGeometry(intrinsics=SENSOR.intrinsics, depth_scale_mm=0.1)
_ROWS, _COLUMNS = np.indices(DEPTH.shape)
_FX, _FY, _CX, _CY = SENSOR.intrinsics
POINTS = np.dstack([(_COLUMNS - _CX) / _FX, (_ROWS - _CY) / _FY, np.ones(DEPTH.shape)])
POINTS = (POINTS * DEPTH_MM[..., None]).astype(np.float32)
SAME_FRAME = np.eye(4)


def save_examples():
    """Write the files that the docs name."""
    lever = MESHES["lever"]
    Path("lever.stl").write_bytes(binary_stl(lever.vertices, lever.triangles))
    Path("bin.png").write_bytes(encoded(DEPTH))
    Path("bin.pcd").write_bytes(pcd(POINTS / 1000))


def parts_found(poses, cloud_from_sensor=SAME_FRAME):
    """Return each pose's number in PARTS, or None unless all its vertices lie within 1 mm."""

    def number(pose):
        for index, (label, truth) in enumerate(PARTS):
            error = (pose.camera_from_object - cloud_from_sensor @ truth)[:3]
            apart = MESHES[label].vertices @ error[:, :3].T + error[:, 3]
            if label == pose.label and np.linalg.norm(apart, axis=1).max() < 1:
                return index
        return None

    return [number(pose) for pose in poses]


def has_all(result, cloud_from_sensor=SAME_FRAME):
    found = parts_found(result.poses, cloud_from_sensor)
    return len(found) == len(PARTS) and set(found) == set(range(len(PARTS)))
