"""A view as the engine sees it: through parallel rays, at a constant resolution."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.errors import InvalidOptionsError
from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.clouds import PointCloud
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.raster import Rendering, render
from teachline.engines.space.rotations import rigid
from teachline.engines.space.viewpoints import looking_from, sphere_directions
from teachline.engines.space.views import View

FRINGE_PX = 5
LARGEST_VIEW_PX = 1024
# A part is this many pixels long, or more if that is needed for its thin members.
_LENGTHS_PX = (48, 112)
_MEMBER_PX = 4


def render_view(
    mesh: Mesh, view: View, resolution: float | None = None, fringe_mm: float | None = None
) -> PointCloud:
    """Return a view's points, which are NaN off the part. Its centre lies a diameter away."""
    resolution = resolution or default_resolution(mesh)
    fringe_mm = FRINGE_PX / resolution if fringe_mm is None else fringe_mm
    rendering, camera = render_parallel(mesh, view.camera_from_object(), resolution, fringe_mm)
    return PointCloud(points_of(rendering.depth + np.float32(mesh.diameter), camera), "sensor")


def render_parallel(
    mesh: Mesh, rotation: NDArray[np.float64], resolution: float, fringe_mm: float
) -> tuple[Rendering, Camera]:
    """Draw a mesh, turned about its centre, which is the origin, with a fringe around it."""
    side_px = (mesh.diameter + 2 * fringe_mm) * resolution
    if side_px > LARGEST_VIEW_PX:
        raise InvalidOptionsError(
            f"At a resolution of {resolution:g} px/mm a view of this {mesh.diameter:.4g} mm part "
            f"is {side_px:.0f} pixels wide, with its fringe; the most is {LARGEST_VIEW_PX}, and "
            "50 to 200 are enough."
        )
    pose = rigid(rotation, -rotation @ mesh.center)
    lateral = pose[:2, :3].astype(np.float32) @ mesh.vertices.T
    low = np.floor((lateral.min(axis=1) + pose[:2, 3] - fringe_mm) * resolution)
    high = np.ceil((lateral.max(axis=1) + pose[:2, 3] + fringe_mm) * resolution)
    camera = Camera.parallel(resolution, *-low)
    columns, rows = (high - low + 1).astype(int).tolist()
    return render(mesh, pose, camera, (rows, columns)), camera


def default_resolution(mesh: Mesh) -> float:
    """Return the fewest pixels a mm at which a part and its thin members show."""
    shortest, longest = (length / mesh.diameter for length in _LENGTHS_PX)
    area = outline = 0
    for direction in sphere_directions(12):
        rendering, _ = render_parallel(mesh, looking_from(direction), longest, 2 / longest)
        covered = (rendering.faces >= 0).astype(np.uint8)
        area += cv2.countNonZero(covered)
        outline += cv2.countNonZero(covered - cv2.erode(covered, np.ones((3, 3), np.uint8)))
    member_mm = 2 * max(area, 1) / max(outline, 1) / longest
    resolution = min(max(_MEMBER_PX / member_mm, shortest), longest)
    return round(resolution, 2 - math.floor(math.log10(resolution)))
