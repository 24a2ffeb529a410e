"""Finds the one part in a scan: removes the plane that it stands on, and stray points."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.space.camera import Floats
from teachline.engines.space.clouds import Cloud, DepthImage, HeightMap, PointCloud
from teachline.engines.space.planes import Plane
from teachline.engines.space.ranges import RangeImage, range_image
from teachline.engines.space.rotations import across
from teachline.engines.space.toolkit import cloud_of, open3d

# What else a scan shows: a plane under the part, or nothing.
Background = Literal["auto", "plane", "none"]
FEWEST_POINTS = 150
_SAMPLES, _MOST_POINTS, _MOST_GROUPS = 20_000, 150_000, 20
# A second thing of this share of the largest one's points might as well be the part.
_RIVAL_SHARE, _STRAY_SHARE = 0.3, 0.02
# A sensor sees at least this much of a floor, as a share of its distance.
_NARROWEST_FIELD = 0.3


@dataclass(frozen=True, eq=False)
class PartScan:
    """A part's points in the sensor's frame, and all that the sensor saw."""

    points: Floats
    image: RangeImage
    # The distance between neighbouring points, and their scatter about the surface.
    spacing_mm: float
    noise_mm: float
    floor: Plane | None = None
    # The points show it from all sides, so they were merged from several scans.
    is_all_round: bool = False

    @property
    def tolerance_mm(self) -> float:
        """How far a point may lie from a surface that it is on."""
        return max(4 * self.noise_mm, 0.5 * self.spacing_mm)


class _Standing(NamedTuple):
    floor: Plane
    points: Floats


def cut_out(cloud: Cloud, background: Background) -> PartScan:
    """Return the part in a scan, or raise UnusableSamplesError."""
    scan = _whole_scan(cloud)
    standing = None if background == "none" else _on_floor(scan, sure=background == "plane")
    if standing:
        return _without_strays(replace(scan, floor=standing.floor, points=standing.points))
    if background == "plane" or (background == "auto" and _is_scene(scan)):
        raise UnusableSamplesError(
            "No part stands out from a plane. If the scan shows nothing but the part, set the "
            "background to none."
        )
    groups = _groups(scan, scan.points)
    if background == "auto":
        _require_one(groups)
    kept = [one for one in groups if len(one) >= _STRAY_SHARE * len(groups[0])]
    return _without_strays(replace(scan, points=np.vstack([scan.points[:0], *kept])))


def _whole_scan(cloud: Cloud) -> PartScan:
    listed = None if isinstance(cloud, DepthImage | HeightMap) else _readings(cloud.points)
    image = range_image(cloud, 1.0 if listed is None or not len(listed) else _part_mm(listed))
    points = np.empty((0, 3), np.float32) if image is None else _readings(image.points)
    if image is None or len(points) < FEWEST_POINTS:
        raise _too_few()
    is_all_round = False
    if isinstance(cloud, PointCloud) and listed is not None and image.grid_camera is None:
        # The grid of an unorganized cloud has only the points in front, and some made-up ones.
        turn, shift = image.sensor_from_cloud[:3, :3], image.sensor_from_cloud[:3, 3]
        points = np.unique((listed @ turn.T + shift).astype(np.float32), axis=0)
        is_all_round = _hidden_share(_some(points), image) > 0.25
    spacing_mm, noise_mm = _grain(points)
    return PartScan(points, image, spacing_mm, noise_mm, is_all_round=is_all_round)


def _part_mm(points: Floats) -> float:
    """Guess the part's size. Only a plane that is larger tells on which side the sensor stood."""
    size_mm = float(np.ptp(points, axis=0).max())
    if points[:, 2].min() > size_mm / 4 and _is_wide(points):
        return size_mm / 4
    return size_mm


def _is_wide(points: Floats) -> bool:
    """Tell whether points fill the field of a sensor at the origin."""
    return bool(np.ptp(points[:, :2] / points[:, 2:], axis=0).min() > _NARROWEST_FIELD)


def _readings(points: Floats) -> Floats:
    rows = points.reshape(-1, 3)
    return np.asarray(rows[(np.abs(rows) < 1e7).all(axis=1) & rows.any(axis=1)])


def _some(points: Floats, count: int = _SAMPLES) -> Floats:
    if len(points) <= count:
        return points
    return points[np.random.default_rng(0).choice(len(points), count, replace=False)]


def _hidden_share(points: Floats, image: RangeImage) -> float:
    """Return the share of the points that lie well behind others."""
    depth = image.points[..., 2]
    pixels = np.rint(np.nan_to_num(image.camera.pixels(points)))
    columns, rows = np.clip(pixels, 0, np.array(depth.shape[::-1]) - 1).astype(int).T
    pixel_mm = (np.median(points[:, 2]) if image.camera.pinhole else 1) / image.camera.fx
    return float(np.mean(points[:, 2] > depth[rows, columns] + 3 * pixel_mm))


def _grain(points: Floats) -> tuple[float, float]:
    """Return the spacing of the points and their noise, from the neighbours of some."""
    count = min(25, len(points))
    distances, nearest = KDTree(points).query(_some(points, 2000), count)
    around = points[nearest].astype(np.float64)
    offsets = around - around.mean(axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(offsets.transpose(0, 2, 1) @ offsets / count)[:, 0]
    spacing = np.median(np.asarray(distances)[:, -1]) * np.sqrt(np.pi / count)
    return float(spacing), float(np.sqrt(max(np.median(variances), 0)))


def _is_scene(scan: PartScan) -> bool:
    """Tell whether a scan shows more than a lone part: a plane all over it, or no gap at all."""
    if scan.image.grid_camera and np.isfinite(scan.image.points[..., 2]).mean() > 0.95:
        return True
    some = _some(scan.points)
    plane = _largest_plane(scan, some)
    is_on = np.abs(plane.heights(some)) <= _slab_mm(plane, some, scan)
    fills_view = _fills_view(scan, some[is_on]) if is_on.mean() > 0.4 else False
    return bool(is_on.mean() > 0.99) if fills_view is None else fills_view


def _fills_view(scan: PartScan, points: Floats) -> bool | None:
    """Tell whether points spread over much of the sensor's field, if that field is known."""
    if scan.image.grid_camera is not None:
        spans = np.ptp(scan.image.camera.pixels(points), axis=0) / scan.image.points.shape[1::-1]
        return bool(spans.max() > 0.9 and spans.min() > 0.3)
    return _is_wide(points) if scan.image.camera.pinhole else None


def _on_floor(scan: PartScan, *, sure: bool) -> _Standing | None:
    """Try the largest planes: the largest of all may be a wall, or a face of the part."""
    left = _some(scan.points)
    for _ in range(3):
        if len(left) < FEWEST_POINTS:
            break
        plane = _largest_plane(scan, left)
        slab_mm = _slab_mm(plane, left, scan)
        is_on = np.abs(plane.heights(left)) <= slab_mm
        groups = _things_on(scan, plane, left[is_on], slab_mm)
        if groups and (sure or _is_floor(scan, plane, left[is_on], groups[0], slab_mm)):
            _require_one(groups)
            return _Standing(plane, groups[0])
        left = left[~is_on]
    return None


def _largest_plane(scan: PartScan, points: Floats) -> Plane:
    """Return it with its normal pointing away from the sensor."""
    open3d().utility.random.seed(0)
    equation, _ = cloud_of(points).segment_plane(scan.tolerance_mm, 3, 1000)
    equation = equation * np.copysign(1, -equation[3] if scan.image.camera.pinhole else equation[2])
    return Plane(equation[:3].astype(np.float32), float(-equation[3]))


def _slab_mm(plane: Plane, points: Floats, scan: PartScan) -> float:
    """Return how far a plane's own points stray from it: a real one is warped too."""
    heights = np.abs(plane.heights(points))
    near = heights[heights <= 4 * scan.tolerance_mm]
    return max(scan.tolerance_mm, 6 * float(np.median(near))) if len(near) else scan.tolerance_mm


def _things_on(scan: PartScan, plane: Plane, on: Floats, slab_mm: float) -> list[Floats]:
    """Return the groups of points that lie in front of a plane and within its outline."""
    if len(on) < FEWEST_POINTS:
        return []
    outline = cv2.convexHull(_footprint(plane, on))
    groups = []
    for touching in _groups(scan, scan.points[plane.heights(scan.points) < -slab_mm]):
        # What touches a part in the picture may stand far behind it.
        size_mm = max(float(np.ptp(_rays(scan, touching), axis=0).max()), scan.spacing_mm)
        groups += _split(touching, _footprint(plane, touching) / (size_mm / 5))
    groups.sort(key=len, reverse=True)

    def is_inside(group: Floats) -> bool:
        feet = _footprint(plane, _some(group, 500)).tolist()
        return bool(np.mean([cv2.pointPolygonTest(outline, x, False) > 0 for x in feet]) > 0.95)

    return [one for one in groups if len(one) >= FEWEST_POINTS and is_inside(one)]


def _is_floor(scan: PartScan, plane: Plane, on: Floats, thing: Floats, slab_mm: float) -> bool:
    """Tell a floor from a face of a lone part that has something on it, or refuse to guess."""
    plane_area, thing_area = (
        cv2.contourArea(cv2.convexHull(_footprint(plane, points))) for points in (on, thing)
    )
    if len(on) / len(_some(scan.points)) < 0.5 * len(thing) / len(scan.points):
        return False
    fills_view = _fills_view(scan, on)
    if plane_area > (2 if fills_view else 40) * thing_area:
        return True
    heights = plane.heights(_some(scan.points))
    has_sides = np.mean((heights > slab_mm) & (heights < 0.1 * np.sqrt(plane_area))) > 0.02
    if has_sides or plane_area < 4 * thing_area or scan.image.grid_camera is not None:
        return False
    raise UnusableSamplesError(
        "Its largest plane may be a floor, or a face of the part. Set the background to plane or "
        "to none."
    )


def _footprint(plane: Plane, points: Floats) -> Floats:
    """Return where points lie over a plane, along two axes within it."""
    first = across(plane.normal.astype(np.float64))
    return np.asarray(points @ np.column_stack([first, np.cross(plane.normal, first)]), np.float32)


def _rays(scan: PartScan, points: Floats) -> Floats:
    """Return where points lie in the sensor's picture, in mm at the scan's distance."""
    if not scan.image.camera.pinhole:
        return np.ascontiguousarray(points[:, :2])
    distance = np.median(scan.points[:: 1 + len(scan.points) // 1000, 2])
    return np.asarray(points[:, :2] / points[:, 2:] * distance, np.float32)


def _groups(scan: PartScan, points: Floats) -> list[Floats]:
    """Return clusters, the largest first: in the picture, where a step does not split a part."""
    return _split(points, _rays(scan, points) / (2 * scan.spacing_mm)) if len(points) else []


def _split(points: Floats, places: NDArray[np.floating]) -> list[Floats]:
    """Return the largest clusters of points, whose places in a plane lie within two units."""
    cells, cell_of = np.unique(np.floor(places) @ np.array([1, 1j]), return_inverse=True)
    labels = _clusters(np.column_stack([cells.real, cells.imag, 0 * cells.real]), 2.1)[cell_of]
    largest = np.argsort(-np.bincount(labels), kind="stable")[:_MOST_GROUPS]
    return [points[labels == label] for label in largest]


def _clusters(points: NDArray[Any], reach: float) -> NDArray[np.intp]:
    return np.asarray(cloud_of(points).cluster_dbscan(reach, 1), np.intp)


def _require_one(groups: list[Floats]) -> None:
    count = sum(len(one) >= _RIVAL_SHARE * len(groups[0]) for one in groups)
    if count > 1:
        raise UnusableSamplesError(
            f"It shows {count} things of similar size. Scan the part alone, or crop the scan."
        )


def _without_strays(scan: PartScan) -> PartScan:
    """Thin a dense part out, and drop the points that a sensor scatters behind its edges."""
    if len(scan.points) < FEWEST_POINTS:
        raise _too_few()
    points = _some(scan.points, _MOST_POINTS)
    spacing_mm, noise_mm = _grain(points)
    labels = _clusters(points, 3 * spacing_mm)
    points = points[np.bincount(labels)[labels] >= 20]
    if len(points) < FEWEST_POINTS:
        raise _too_few()
    return replace(scan, points=points, spacing_mm=spacing_mm, noise_mm=noise_mm)


def _too_few() -> UnusableSamplesError:
    return UnusableSamplesError(
        f"It has fewer than {FEWEST_POINTS} points on the part, which is too few to learn from."
    )
