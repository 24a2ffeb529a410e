"""Makes a mesh from one or a few scans of a good part."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.space.clouds import Cloud
from teachline.engines.space.meshes import Mesh, Transform
from teachline.engines.space.registration import Piece, register
from teachline.engines.space.segmentation import Background, cut_out
from teachline.engines.space.simplification import halve_within
from teachline.engines.space.symmetry import Symmetries
from teachline.engines.space.toolkit import from_open3d, open3d
from teachline.engines.space.viewpoints import automatic_views
from teachline.engines.space.views import View

# Farther than this from where it was scanned, a view shows mostly what the mesh lacks.
VIEW_CONE_DEG = 45.0
_ENOUGH_TRIANGLES = 8000


class Reconstruction(NamedTuple):
    """A mesh in the first scan's frame, so that the part in that scan lies at the identity."""

    mesh: Mesh
    # Rows that point from the part to each scan's sensor. None if it was seen from all sides.
    directions: NDArray[np.float64] | None
    notes: list[str]

    def moved(self, transform: Transform) -> "Reconstruction":
        """Return it in another frame."""
        turned = None if self.directions is None else self.directions @ transform[:3, :3].T
        return Reconstruction(self.mesh.moved(transform), turned, self.notes)

    def views(self, symmetries: Symmetries) -> list[View]:
        """Return the views that the scans support, or none if they support all."""
        if self.directions is None:
            return []
        every = automatic_views(self.mesh, "sphere", symmetries=symmetries)
        sensors = np.array([-view.camera_from_object()[2] for view in every])
        gaps_deg = np.min([symmetries.angles_deg(sensors, one) for one in self.directions], axis=0)
        return [view for view, gap in zip(every, gaps_deg, strict=True) if gap <= VIEW_CONE_DEG]


def reconstruct(clouds: Sequence[Cloud], background: Background = "auto") -> Reconstruction:
    """Raise UnusableSamplesError unless each scan shows one part, and they all fit together."""
    open3d()
    pieces = []
    for number, cloud in enumerate(clouds, 1):
        try:
            pieces.append(Piece(cut_out(cloud, background)))
        except UnusableSamplesError as error:
            raise UnusableSamplesError(f"Scan {number}: {error}") from None
    poses = register(pieces)
    merged = open3d().geometry.PointCloud()
    for piece, pose in zip(pieces, poses, strict=True):
        merged += open3d().geometry.PointCloud(piece.cloud).transform(pose)
    spacing_mm = max(piece.scan.spacing_mm for piece in pieces)
    # Crumbs along its ragged edges may go.
    mesh, _ = halve_within(_surface(merged, spacing_mm), spacing_mm, _ENOUGH_TRIANGLES, 0.99)
    directions = None
    if not any(piece.scan.is_all_round for piece in pieces):
        directions = np.array(
            [pose[:3, :3] @ _to_sensor(piece) for piece, pose in zip(pieces, poses, strict=True)]
        )
    notes = [_note(number, piece) for number, piece in enumerate(pieces, 1)]
    cloud_from_sensor = np.linalg.inv(pieces[0].scan.image.sensor_from_cloud).astype(np.float64)
    return Reconstruction(mesh, directions, notes).moved(cloud_from_sensor)


def _surface(cloud: Any, spacing_mm: float) -> Mesh:
    """Fit a Poisson surface, and cut away what it makes up where nothing was seen."""
    points = np.asarray(cloud.points)
    cells = 1.2 * np.ptp(points, axis=0).max() / spacing_mm
    depth = min(max(math.ceil(math.log2(cells)), 5), 8)
    surface, _ = open3d().geometry.TriangleMesh.create_from_point_cloud_poisson(
        cloud, depth=depth, scale=1.2, n_threads=1
    )
    distances, _ = KDTree(points).query(np.asarray(surface.vertices).reshape(-1, 3))
    gaps = np.asarray(distances) / spacing_mm
    surface.remove_vertices_by_mask(_made_up(np.asarray(surface.triangles), gaps))
    if not len(surface.triangles):
        raise UnusableSamplesError("The points form no surface.")
    return from_open3d(surface)


def _made_up(triangles: NDArray[np.int32], gaps: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return the vertices that lie over a spacing from any point, unless they close a pinhole."""
    is_far = gaps > 1
    edges = np.column_stack([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
    starts, ends = edges[is_far[edges].all(axis=1)].T
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(gaps), len(gaps)))
    _, patches = connected_components(links, directed=False)
    return np.isin(patches, patches[gaps > 2])


def _to_sensor(piece: Piece) -> NDArray[np.float64]:
    sight = piece.cloud.get_center() if piece.scan.image.camera.pinhole else np.array([0, 0, 1.0])
    return np.asarray(-sight / np.linalg.norm(sight))


def _note(number: int, piece: Piece) -> str:
    scan = piece.scan
    floor = "No plane was removed" if scan.floor is None else "The plane under it was removed"
    spread = f"{len(scan.points)} points on the part, {scan.spacing_mm:.2g} mm apart"
    return f"Scan {number} has {spread}. {floor}."
