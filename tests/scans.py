"""Simulated scans of one part."""

from teachline.engines.space.rotations import rigid
from teachline.engines.space.simulation import Placed, Sensor

SENSOR = Sensor()


def on_floor(mesh, rotation, at=(10, 5)):
    pose = rigid(rotation, (*at, 0) - rotation @ mesh.center)
    pose[2, 3] += SENSOR.floor_mm - mesh.moved(pose).bounds[1, 2]
    return Placed(mesh, pose)
