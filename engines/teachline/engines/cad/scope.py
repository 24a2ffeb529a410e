"""Which of a cloud's points a search needs, and which results it may give."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.ground import Flags
from teachline.engines.cad.scene import Scene
from teachline.engines.contract import Find3DQuery
from teachline.engines.errors import UnusableCloudError
from teachline.engines.geometry import Point
from teachline.engines.space.clouds import Box
from teachline.engines.space.ranges import RangeImage

# A part that is fewer pixels long cannot be told from anything else.
_SHORTEST_PX = 8


class Scope:
    """A query's box and region, in the sensor frame."""

    def __init__(self, image: RangeImage, query: Find3DQuery) -> None:
        if query.region and not image.grid_camera:
            raise UnusableCloudError(
                "A region in pixels needs an organized cloud, and this one is not. Give a box."
            )
        self._region, self._grid = query.region, image.grid_camera
        self._box = None
        if query.box:
            self._box = Box(image.sensor_from_cloud @ query.box.cloud_from_box, query.box.size)

    def pixels_for(self, scene: Scene, diameter: float) -> Flags:
        """Return the pixels that may lie on a part of this size whose centre is in scope."""
        depths = scene.points[:, 2]
        is_sharp = scene.camera.pixel_sizes(depths) < diameter / _SHORTEST_PX
        wanted = is_sharp & np.isfinite(depths) & ~scene.is_ground
        if self._box:
            wanted[wanted] = self._box.contains(scene.points[wanted].astype(np.float64), diameter)
        if self._region and self._grid:
            points = scene.points[wanted]
            reach = diameter * np.abs(self._grid[:2]) / (points[:, 2:] if self._grid.pinhole else 1)
            low, high = np.reshape(self._region.bounds(), (2, 2))
            pixels = self._grid.pixels(points)
            wanted[wanted] = ((pixels > low - reach) & (pixels < high + reach)).all(axis=1)
        return np.asarray(wanted)

    def holds(self, center: NDArray[np.float64]) -> bool:
        """Tell whether a part with this centre is wanted."""
        if self._box and not self._box.contains(center):
            return False
        if self._region and self._grid:
            return self._region.contains(Point(*self._grid.pixels(center).tolist()))
        return True


def require_same_unit(image: RangeImage, diameters: Sequence[float]) -> None:
    """Refuse a cloud whose scale is absurd for every part."""
    stride = 1 + max(image.points.shape) // 100
    some = image.points[::stride, ::stride].reshape(-1, 3)
    some = some[np.isfinite(some[:, 2])]
    if len(some) < 12:
        return
    extent = float(np.linalg.norm(np.ptp(some, axis=0)))
    pixel_sizes = image.camera.pixel_sizes(some[:, 2])
    pixel = float(np.median(pixel_sizes))
    smallest, largest = min(diameters), max(diameters)
    if extent < smallest / 4 or (extent < smallest and pixel < smallest / 300):
        raise UnusableCloudError(
            f"The whole cloud measures {extent:.3g} mm, and the part {smallest:.4g} mm. If the "
            "cloud is in metres, say so with its unit or depth scale; or else check the unit of "
            "the mesh."
        )
    # In a camera's picture, even the nearest things would show too little of the part.
    finest = float(np.percentile(pixel_sizes, 1))
    is_blind = image.points[..., 0].size > 50_000 and finest > largest / _SHORTEST_PX
    if pixel > 2 * largest or is_blind:
        raise UnusableCloudError(
            f"The cloud's points lie {pixel:.3g} mm apart, and the part measures {largest:.4g} mm. "
            "If the mesh is in metres, teach it again with that unit; or else check the cloud's "
            "unit or depth scale."
        )
