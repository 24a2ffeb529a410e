"""Simulated scans of parts on a floor, for the demo and for checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from teachline.engines.space.camera import Camera, Floats
from teachline.engines.space.clouds import DepthImage, Intrinsics
from teachline.engines.space.meshes import Mesh, Transform
from teachline.engines.space.raster import render
from teachline.engines.space.rotations import Z, rigid, turn
from teachline.engines.space.viewpoints import looking_from, resting_directions


class Placed(NamedTuple):
    """A part in the sensor frame."""

    mesh: Mesh
    camera_from_object: Transform


@dataclass(frozen=True)
class Sensor:
    """A depth camera that looks straight down on a floor."""

    width: int = 640
    height: int = 480
    floor_mm: float = 400.0
    noise_mm: float = 0.1
    floor_width_mm: float = 320.0

    @property
    def intrinsics(self) -> Intrinsics:
        """Its lens."""
        focal = self.width * self.floor_mm / self.floor_width_mm
        return Intrinsics(focal, focal, (self.width - 1) / 2, (self.height - 1) / 2)

    def scan(self, parts: Sequence[Placed], seed: int = 0) -> DepthImage:
        """Return the depth of the floor and of these parts, in mm."""
        depth = self._depth(parts)
        noise = np.random.default_rng(seed).normal(0, self.noise_mm, depth.shape)
        return DepthImage((depth + noise).astype(np.float32), self.intrinsics)

    def visible_shares(self, parts: Sequence[Placed]) -> list[float]:
        """Return how much of each part no other hides."""
        whole, alone = self._depth(parts), (self._depth([part], np.inf) for part in parts)
        return [float((one == whole).sum() / max(np.isfinite(one).sum(), 1)) for one in alone]

    def pile(self, meshes: Sequence[Mesh], seed: int = 0, spread_mm: float = 60) -> list[Placed]:
        """Lower parts one by one until they touch: as they would rest, or askew on others."""
        random = np.random.default_rng(seed)
        above = Camera.parallel(400 / (spread_mm + 140), 399.5, 399.5)
        surface = np.full((800, 800), self.floor_mm, np.float32)
        placed = []
        for mesh in meshes:
            ups = resting_directions(mesh)
            # The lower its middle then lies, the likelier a pose is.
            odds = ((mesh.centroid - mesh.vertices) @ ups.T).max(axis=0).clip(1e-3) ** -3.0
            up = random.choice(ups, p=odds / odds.sum())
            rotation = turn(Z, random.uniform(0, 360)) @ looking_from(up)
            place = (*random.uniform(-spread_mm, spread_mm, 2), 0)
            askew = Rotation.from_rotvec(random.normal(0, 0.25, 3)).as_matrix() @ rotation
            for orientation in (rotation, askew):
                pose = rigid(orientation, place - orientation @ mesh.center)
                underside = -render(mesh, np.diag([1, 1, -1, 1]) @ pose, above, (800, 800)).depth
                pose[2, 3] += (surface - underside).min()
                if surface[np.isfinite(underside)].min() == self.floor_mm:
                    break
            surface = np.minimum(surface, render(mesh, pose, above, (800, 800)).depth)
            placed.append(Placed(mesh, pose))
        return placed

    def _depth(self, parts: Sequence[Placed], floor_mm: float | None = None) -> Floats:
        camera, shape = Camera.of(self.intrinsics), (self.height, self.width)
        depth = np.full(shape, floor_mm or self.floor_mm, np.float32)
        for mesh, pose in parts:
            np.minimum(depth, render(mesh, pose, camera, shape).depth, out=depth)
        return depth
