"""Brings scans of one part into the frame of the first, or refuses to."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.space.meshes import Transform
from teachline.engines.space.rotations import rigid
from teachline.engines.space.segmentation import PartScan
from teachline.engines.space.toolkit import cloud_of, open3d

# Two scans must share this much of the smaller one, and neither may have more than this much
# where the other saw empty space.
LEAST_OVERLAP, MOST_CONFLICT = 0.4, 0.005
_STARTS, _FINALISTS = 300, 12
_COARSE_CELLS = 25
Points = NDArray[np.float64]


class Piece:
    """One scan with its normals, in its sensor's frame."""

    def __init__(self, scan: PartScan) -> None:
        self.scan = scan
        self.cloud = _with_normals(scan)
        self.size_mm = 4 * float(np.linalg.norm(scan.points.std(axis=0)))
        self.coarse = self._thinned(self.size_mm / _COARSE_CELLS)
        self.fine = self._thinned(self.size_mm / _COARSE_CELLS / 3)
        self._tree = KDTree(scan.points)
        # A lone part has nothing beside it; elsewhere, a missing reading tells nothing.
        unread = np.inf if scan.floor is None else -np.inf
        depth = np.where(np.isnan(scan.image.points[..., 2]), unread, scan.image.points[..., 2])
        padded = np.pad(depth.astype(np.float32), 4, constant_values=unread)
        self._nearest_depth = cv2.erode(padded, np.ones((5, 5), np.uint8))

    def shared(self, points: Points, normals: Points) -> float:
        """Return the share of some points that lie on its surface, and face the same way."""
        distances, nearest = self._tree.query(points)
        own_normals = np.asarray(self.cloud.normals)[nearest]
        gaps = np.abs(((points - self.scan.points[nearest]) * own_normals).sum(axis=1))
        is_on = (distances < 2 * self.scan.spacing_mm) & (gaps < self.scan.tolerance_mm)
        return float(np.mean(is_on & ((normals * own_normals).sum(axis=1) > 0.7)))

    def conflict(self, points: Points, slack_mm: float) -> float:
        """Return the share of some points that its sensor saw through, or that its floor hides."""
        pixels = np.rint(np.nan_to_num(self.scan.image.camera.pixels(points))) + 4
        last = np.array(self._nearest_depth.shape[::-1]) - 1
        columns, rows = np.clip(pixels, 0, last).astype(int).T
        is_wrong = points[:, 2] < self._nearest_depth[rows, columns] - slack_mm
        if self.scan.floor is not None:
            is_wrong |= self.scan.floor.heights(points.astype(np.float32)) > slack_mm
        return float(is_wrong.mean())

    def _thinned(self, cell_mm: float) -> Any:
        return self.cloud.voxel_down_sample(max(cell_mm, self.scan.spacing_mm)).normalize_normals()


class _Fit(NamedTuple):
    overlap: float
    conflict: float
    pose: Transform


def register(pieces: Sequence[Piece]) -> list[Transform]:
    """Return for each piece the transform into the first one's frame, in any order of overlaps."""
    poses, tried = {0: np.eye(4)}, set()
    while len(poses) < len(pieces):
        pairs = [(new, old) for new in range(len(pieces)) if new not in poses for old in poses]
        untried = [pair for pair in pairs if pair not in tried]
        if not untried:
            raise UnusableSamplesError(
                f"Scan {pairs[0][0] + 1} does not fit the others: it shows another part, or shares "
                f"under {LEAST_OVERLAP:.0%} of its surface with each. Add scans from in between."
            )
        new, old = untried[0]
        tried.add((new, old))
        for fit in _fits(pieces[new], pieces[old]):
            pose = poses[old] @ fit.pose
            others = (
                _judge(pieces[new], pieces[index], np.linalg.inv(theirs) @ pose)
                for index, theirs in poses.items()
            )
            if fit.overlap >= LEAST_OVERLAP and all(x.conflict <= MOST_CONFLICT for x in others):
                poses[new] = pose
                break
    return [poses[index] for index in range(len(pieces))]


def _with_normals(scan: PartScan) -> Any:
    cloud = cloud_of(scan.points)
    cloud.estimate_normals(open3d().geometry.KDTreeSearchParamKNN(20))
    if scan.is_all_round:
        cloud.orient_normals_consistent_tangent_plane(12)
    elif scan.image.camera.pinhole:
        cloud.orient_normals_towards_camera_location(np.zeros(3))
    else:
        cloud.orient_normals_to_align_with_direction(np.array([0.0, 0.0, -1.0]))
    return cloud


def _fits(moving: Piece, fixed: Piece) -> list[_Fit]:
    """Return ways in which one piece lies on another, those with the most overlap first."""
    cell_mm = fixed.size_mm / _COARSE_CELLS
    reaches = [4 * cell_mm, 1.2 * cell_mm]
    rough = [
        _judge(moving, fixed, _icp(moving.coarse, fixed.coarse, start, reaches), coarse=True)
        for start in _starts(moving, fixed)
    ]
    rough.sort(key=lambda fit: 3 * fit.conflict - fit.overlap)
    finalists: list[Transform] = []
    points = np.asarray(moving.coarse.points)
    for fit in rough:
        gaps = (np.abs(_moved(points, fit.pose - other)).max() for other in finalists)
        if len(finalists) < _FINALISTS and all(gap > cell_mm for gap in gaps):
            finalists.append(fit.pose)
    reaches = [cell_mm, 2 * fixed.scan.spacing_mm, fixed.scan.spacing_mm]
    fits = (_judge(moving, fixed, _icp(moving.fine, fixed.cloud, x, reaches)) for x in finalists)
    return sorted(fits, key=lambda fit: -fit.overlap)


def _starts(moving: Piece, fixed: Piece) -> Iterator[Transform]:
    """Yield guesses by matched features and, as flat faces have few of those, by plain trial."""
    o3d = open3d()
    tools, cell_mm = o3d.pipelines.registration, fixed.size_mm / _COARSE_CELLS
    around = o3d.geometry.KDTreeSearchParamHybrid(5 * cell_mm, 100)
    features = [tools.compute_fpfh_feature(one.coarse, around) for one in (moving, fixed)]
    for seed in range(8):
        o3d.utility.random.seed(seed)
        yield tools.registration_ransac_based_on_feature_matching(
            moving.coarse,
            fixed.coarse,
            *features,
            mutual_filter=False,
            max_correspondence_distance=cell_mm,
            checkers=[
                tools.CorrespondenceCheckerBasedOnEdgeLength(0.9),
                tools.CorrespondenceCheckerBasedOnDistance(cell_mm),
            ],
            criteria=tools.RANSACConvergenceCriteria(20_000),
        ).transformation
    for rotation in Rotation.random(_STARTS, rng=0).as_matrix():
        # Scans from opposite sides share nothing.
        if rotation[2, 2] > -0.3:
            yield rigid(rotation, fixed.coarse.get_center() - rotation @ moving.coarse.get_center())


def _icp(moving: Any, fixed: Any, pose: Transform, reaches_mm: Sequence[float]) -> Transform:
    tools = open3d().pipelines.registration
    for reach_mm in reaches_mm:
        pose = tools.registration_icp(
            moving,
            fixed,
            reach_mm,
            pose,
            tools.TransformationEstimationPointToPlane(tools.TukeyLoss(reach_mm)),
            tools.ICPConvergenceCriteria(max_iteration=15),
        ).transformation
    return np.array(pose)


def _judge(moving: Piece, fixed: Piece, pose: Transform, *, coarse: bool = False) -> _Fit:
    """Look at each piece from the other's sensor."""
    slack_mm = moving.scan.tolerance_mm + fixed.scan.tolerance_mm
    overlaps, conflicts = [], []
    for one, other, move in ((moving, fixed, pose), (fixed, moving, np.linalg.inv(pose))):
        cloud = one.coarse if coarse else one.fine
        points = _moved(np.asarray(cloud.points), move)
        overlaps.append(other.shared(points, np.asarray(cloud.normals) @ move[:3, :3].T))
        conflicts.append(other.conflict(points, slack_mm))
    return _Fit(max(overlaps), max(conflicts), pose)


def _moved(points: Points, transform: NDArray[np.floating]) -> Points:
    return np.asarray(points @ transform[:3, :3].T + transform[:3, 3])
