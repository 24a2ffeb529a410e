"""How well a mesh lies on itself after a turn about its centroid."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree

from teachline.engines.space.meshes import Mesh, Transform
from teachline.engines.space.rotations import across, rigid, turn

Vectors = NDArray[np.float64]
Rotation = NDArray[np.float64]

# All lengths here are shares of the diameter.
_SAME = 0.005
_ALIKE = 0.02
_DENSE_POINTS = 150_000
_PROBES = 4000
_FEW = 150


class Likeness:
    """Holds a dense sampling of the surface, with the centroid as its origin."""

    def __init__(self, mesh: Mesh) -> None:
        self._diameter = mesh.diameter
        dense, faces = mesh.sample(_DENSE_POINTS, seed=0)
        # The middles of triangles stand for details that are too small for any sample to hit.
        small = np.random.default_rng(0).permutation(np.flatnonzero(mesh.areas > 0))[:50_000]
        middles = mesh.vertices[mesh.triangles[small]].mean(axis=1)
        self._points = (np.vstack([dense, middles]) - mesh.centroid) / mesh.diameter
        self._normals = mesh.normals[np.concatenate([faces, small])]
        self._tree = KDTree(self._points, balanced_tree=False)
        self._probes = np.vstack([self._points[:_PROBES], self._points[_DENSE_POINTS:][:_PROBES]])
        # A point of the surface is hardly ever farther than this from a sample.
        self._gap = 2.5 * np.sqrt(mesh.areas.sum() / _DENSE_POINTS) / mesh.diameter
        self.axes = _likely_axes(mesh)

    def is_symmetry(self, rotation: Rotation) -> bool:
        """Tell whether the turned surface lies on itself everywhere."""
        for probes in (self._probes[:20], self._probes[:_FEW], self._probes):
            if (self._distances(probes @ rotation.T) > _SAME).mean() > 0.0005:
                return False
        return True

    def share_alike(self, motion: Transform) -> float:
        """Return how much of the moved surface lies near itself, from 0 to 1."""
        moved = self._probes[:1000] @ motion[:3, :3].T + motion[:3, 3] / self._diameter
        return float(1 - np.mean(self._distances(moved) / _ALIKE))

    def strays(self, motion: Transform, count: int) -> tuple[Vectors, float]:
        """Return points, in mm, that a motion takes off the surface, and the share of all such."""
        for tried in (1000, 8000):
            some = self._points[:tried]
            moved = some @ motion[:3, :3].T + motion[:3, 3] / self._diameter
            strays = some[self._distances(moved) > _ALIKE / 2]
            if len(strays) >= count:
                break
        return np.resize(strays, (count, 3)) * self._diameter, len(strays) / tried

    def settle(self, rotation: Rotation) -> Transform:
        """Return the motion near a turn that lays most of the surface on itself."""
        motion = rigid(rotation)
        for reach in (0.1, 0.1, 0.05, 0.05, 0.03, 0.02, 0.01, 0.01):
            moved = self._probes[:300] @ motion[:3, :3].T + motion[:3, 3]
            gaps, nearest = self._tree.query(moved, eps=0.5, distance_upper_bound=reach)
            moved, nearest = moved[np.isfinite(gaps)], np.asarray(nearest)[np.isfinite(gaps)]
            normals = self._normals[nearest]
            rows = np.hstack([np.cross(moved, normals), normals])
            errors = ((self._points[nearest] - moved) * normals).sum(axis=1)
            step = np.linalg.solve(rows.T @ rows + 0.05 * np.eye(6), rows.T @ errors)
            angle = max(float(np.linalg.norm(step[:3])), 1e-12)
            motion = rigid(turn(step[:3] / angle, np.degrees(angle)), step[3:]) @ motion
        return rigid(motion[:3, :3], motion[:3, 3] * self._diameter)

    def lathe_axis(self) -> tuple[Vectors, Vectors]:
        """Return the line that most normals meet: its direction, and a point of it in mm.

        Unlike a principal axis, it is not pulled aside by a key or a bore in a round part.
        """
        points, normals = self._points[:_PROBES], self._normals[:_PROBES]
        moments, weights = np.cross(points, normals), np.ones((_PROBES, 1))
        for _ in range(12):
            # A turn with direction d and moment m moves no point along its normal.
            moment_of = -np.linalg.lstsq(weights * normals, weights * moments)[0]
            misses = moments + normals @ moment_of
            direction = np.linalg.eigh((weights * misses).T @ (weights * misses))[1][:, 0]
            weights = 1 / (1 + (misses @ direction / _ALIKE)[:, None] ** 2)
        return direction, np.cross(direction, moment_of @ direction) * self._diameter

    def best_flips(self, axis: Vectors) -> list[Rotation]:
        """Return the two half turns, about directions across an axis, that fit best."""

        def flip(angle_deg: float) -> Rotation:
            return turn(turn(axis, angle_deg) @ across(axis), 180)

        def misfit(angle_deg: float, count: int = 4 * _FEW) -> float:
            return float(np.mean(self._distances(self._probes[:count] @ flip(angle_deg).T) ** 2))

        angles = np.arange(0, 180, 2.0)
        misfits = np.array([misfit(angle, _FEW) for angle in angles])
        dips = np.flatnonzero((misfits <= np.roll(misfits, 1)) & (misfits <= np.roll(misfits, -1)))
        return [
            flip(minimize_scalar(misfit, bounds=(at - 2, at + 2), options={"xatol": 0.02}).x)
            for at in angles[dips[np.argsort(misfits[dips])[:2]]]
        ]

    def _distances(self, points: Vectors) -> NDArray[np.float64]:
        """Return how far each point lies from the surface, up to _ALIKE."""
        reach = _ALIKE + self._gap
        gaps, nearest = self._tree.query(points, distance_upper_bound=reach)
        nearest = np.minimum(nearest, len(self._points) - 1)
        heights = np.abs(((points - self._points[nearest]) * self._normals[nearest]).sum(axis=1))
        distances = np.minimum(np.maximum(heights, gaps - self._gap), _ALIKE)
        # At an edge the nearest sample may lie on the other face.
        doubtful = np.flatnonzero((distances > _SAME) & (gaps < self._gap + _SAME))
        if len(doubtful):
            _, others = self._tree.query(points[doubtful], k=6)
            offsets = points[doubtful, None] - self._points[others]
            distances[doubtful] = np.abs((offsets * self._normals[others]).sum(axis=2)).min(axis=1)
        return np.asarray(distances)


def _likely_axes(mesh: Mesh) -> list[Vectors]:
    """Return the principal axes. Where these are arbitrary, as in a cube, add others."""
    corners = mesh.vertices[mesh.triangles] - mesh.centroid
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1).reshape(-1, 3)
    spreads, axes = np.linalg.eigh((points.T * np.repeat(mesh.areas, 4)) @ points)
    candidates = list(axes.T)
    if spreads[0] > 0.97 * spreads[2]:
        farthest = corners.reshape(-1, 3)[np.linalg.norm(corners, axis=2).argmax()]
        largest = mesh.area_vectors[mesh.areas.argmax()]
        candidates = [*np.eye(3), largest, farthest, *candidates]
    distinct: list[Vectors] = []
    for axis in (one / np.linalg.norm(one) for one in candidates):
        if all(abs(axis @ known) < 0.999 for known in distinct):
            distinct.append(axis)
    return distinct
