"""Generated parts at known poses."""

import numpy as np

from benchmarks.poses import angle_error, center_error
from teachline.engines.contract import Find3DQuery
from teachline.engines.space import solids
from teachline.engines.space.rotations import rigid
from teachline.engines.space.simulation import Placed, Sensor

BRACKET = solids.bracket()
SENSOR = Sensor()


def placed(mesh, rotation, x=0.0, y=0.0, lifted=0.0):
    """Lay a turned mesh on the floor, or this far above it."""
    pose = rigid(rotation, (x, y, 0) - rotation @ mesh.center)
    pose[2, 3] += SENSOR.floor_mm - lifted - mesh.moved(pose).bounds[1, 2]
    return Placed(mesh, pose)


def find(model, cloud, *, query=None, **overrides):
    return model.find3d(cloud, Find3DQuery(overrides=overrides, **query or {})).poses


def numbers(poses, parts, mm=0.3, degrees=0.5, cloud_from_sensor=None):
    """Return which of the parts each pose is, or None."""
    moved = np.eye(4) if cloud_from_sensor is None else cloud_from_sensor

    def number(pose):
        for index, (mesh, truth) in enumerate(parts):
            pair = pose.camera_from_object, moved @ truth
            if center_error(mesh, *pair) <= mm and angle_error(*pair) <= degrees:
                return index
        return None

    return [number(pose) for pose in poses]
