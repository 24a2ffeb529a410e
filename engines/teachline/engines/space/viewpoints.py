"""Views chosen automatically: all around a part, or of the poses in which it can rest."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from teachline.engines.space.meshes import Mesh
from teachline.engines.space.symmetry import Symmetries, find_symmetries
from teachline.engines.space.views import View

ViewKind = Literal["sphere", "stable"]
Directions = NDArray[np.float64]
DEFAULT_STEP_DEG = 18.0


def automatic_views(
    mesh: Mesh,
    kind: ViewKind,
    step_deg: float = DEFAULT_STEP_DEG,
    symmetries: Symmetries | None = None,
) -> list[View]:
    """Return views about a step apart, without those that a symmetry makes look the same."""
    symmetries = symmetries or find_symmetries(mesh)
    if kind == "stable":
        directions = _distinct(resting_directions(mesh), symmetries, step_deg / 2)
    else:
        # The axes of the CAD frame come first: parts tend to lie on faces across them.
        plenty = sphere_directions(round(16 * 4 * math.pi / math.radians(step_deg) ** 2))
        directions = _distinct(np.vstack([np.eye(3), -np.eye(3), plenty]), symmetries, step_deg)
    views = []
    for direction in directions:
        span_deg = 360 / symmetries.order_about(direction)
        rolls = np.linspace(0, span_deg, max(1, round(span_deg / step_deg)), endpoint=False)
        views += [_view_from(direction, float(roll)) for roll in rolls]
    return views


def sphere_directions(count: int) -> Directions:
    """Return evenly spread unit vectors: a Fibonacci spiral."""
    steps = np.arange(count)
    z = 1 - (2 * steps + 1) / count
    longitude = steps * math.pi * (3 - math.sqrt(5))
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), z])


def looking_from(direction: Directions) -> NDArray[np.float64]:
    """Return the rotation into the frame of an unrolled sensor that lies in a direction."""
    return _view_from(direction, 0.0).camera_from_object()


def resting_directions(mesh: Mesh) -> Directions:
    """Return what points up in each pose in which a part rests, the likeliest first.

    It rests on a facet of its convex hull if its centre of mass lies above that facet.
    """
    points = mesh.vertices - _center_of_mass(mesh)
    # Joggling lets a flat mesh have a hull.
    hull = ConvexHull(points, qhull_options="QJ")
    down, heights = hull.equations[:, :3], -hull.equations[:, 3]
    a, b, c = points[hull.simplices.T]
    feet = down * heights[:, None]
    sides = np.array(
        [(np.cross(q - p, feet - p) * down).sum(axis=1) for p, q in ((a, b), (b, c), (c, a))]
    )
    # A part that rolls is carried by slivers, which the foot may miss by a hair.
    slack = 1e-6 * mesh.diameter**2
    carries = (sides >= -slack).all(axis=0) | (sides <= slack).all(axis=0)
    lowest_first = np.argsort(heights[carries], kind="stable")
    return np.asarray(-down[carries][lowest_first])


def _center_of_mass(mesh: Mesh) -> NDArray[np.float64]:
    """Return that of the solid, or that of the surface if the mesh encloses none."""
    corners = mesh.vertices[mesh.triangles] - mesh.centroid
    volumes = np.linalg.det(corners) / 6
    is_open = np.linalg.norm(mesh.area_vectors.sum(axis=0)) > 1e-3 * mesh.areas.sum()
    if is_open or abs(volumes.sum()) < 1e-6 * mesh.diameter**3:
        return mesh.centroid
    return np.asarray(mesh.centroid + volumes @ corners.sum(axis=1) / 4 / volumes.sum())


def _distinct(directions: Directions, symmetries: Symmetries, step_deg: float) -> Directions:
    """Keep each direction unless it, or a symmetric twin, lies near one that was kept."""
    if symmetries.axis is not None:
        directions = np.vstack([_poles(directions, symmetries.axis, step_deg), directions])
    kept = []
    while len(directions):
        kept.append(directions[0])
        apart = symmetries.angles_deg(directions, directions[0]) > 0.85 * step_deg
        directions = directions[apart]
    return np.array(kept)


def _poles(directions: Directions, axis: Directions, step_deg: float) -> Directions:
    """Return the ends of an axis that are among the directions: there, one roll is enough."""
    ends = np.array([axis, -axis])
    return np.asarray(
        ends[(directions @ ends.T).max(axis=0) > math.cos(math.radians(step_deg / 2))]
    )


def _view_from(direction: Directions, roll_deg: float) -> View:
    x, y, z = direction.tolist()
    latitude = round(math.degrees(math.atan2(math.hypot(x, y), z)), 3)
    longitude = round(math.degrees(math.atan2(y, x)), 3) if latitude % 180 else 0.0
    return View(latitude_deg=latitude, longitude_deg=longitude, roll_deg=round(roll_deg, 3))
