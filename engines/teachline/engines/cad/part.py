"""All that the engine knows of one part, and how it is taught."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.distinct import pointers_of
from teachline.engines.cad.features import Sensing
from teachline.engines.cad.lookalikes import Lookalikes, find_lookalikes, rough_symmetries
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.outlooks import Outlooks, build_outlooks
from teachline.engines.cad.pairs import PairTable, build_table, choose_anchors
from teachline.engines.cad.polish import Solid
from teachline.engines.cad.spreading import farthest_first
from teachline.engines.cad.templates import Templates, build_templates
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.samples import SampleMesh
from teachline.engines.space.camera import Floats
from teachline.engines.space.likeness import Likeness
from teachline.engines.space.meshes import Mesh, Transform
from teachline.engines.space.preview import FRINGE_PX, default_resolution
from teachline.engines.space.rotations import rigid
from teachline.engines.space.symmetry import Symmetries, find_symmetries
from teachline.engines.space.viewpoints import automatic_views

MOST_VIEWS = 60_000
# A template reaches at most this many cells from the centroid.
MOST_CELLS = 64
_CELLS_A_DIAMETER = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """All but `centroid` is in the centroid frame: the CAD frame, moved to the centroid."""

    label: str
    centroid: NDArray[np.float64]
    mesh: Mesh
    symmetries: Symmetries
    lookalikes: Lookalikes
    sensing: Sensing
    fringe_mm: float
    templates: Templates
    outlooks: Outlooks
    # Whether poses far from every view are refused.
    is_restricted: bool

    @cached_property
    def solid(self) -> Solid:
        """Its mesh, as kernels take it."""
        mesh = self.mesh
        corners = np.array(list(itertools.product(*mesh.bounds.T)), np.float32)
        some = mesh.sample(2000, seed=0)[0].astype(np.float32)
        tips, area = some[farthest_first(some, 13)[1:]], float(self.outlooks.areas.max())
        return Solid(
            mesh.vertices, mesh.triangles, mesh.normals, corners, tips, mesh.diameter, area
        )

    @cached_property
    def pairs(self) -> PairTable:
        """Its point pairs."""
        return build_table(choose_anchors(self.outlooks, self.mesh.diameter), self.mesh.diameter)

    @cached_property
    def pointers(self) -> Floats:
        """See `Sameness`."""
        return pointers_of(self.symmetries)

    @cached_property
    def usual_area(self) -> float:
        """How much of it a sensor sees, in mm2."""
        return float(np.median(self.outlooks.areas))

    @cached_property
    def ground_band_mm(self) -> float:
        """How uneven a floor may be without any of the part sinking into it."""
        return min(0.01 * self.mesh.diameter, 0.1 * _thickness(self.mesh))

    @property
    def centroid_from_object(self) -> Transform:
        """Leads from the CAD frame into the centroid frame."""
        return rigid(np.eye(3), -self.centroid)


def teach_part(
    sample: SampleMesh, options: CadOptions, report: Callable[[float, str], None]
) -> Part:
    """Study a mesh and render its views."""
    _require_usable(sample)
    centroid = sample.mesh.centroid
    mesh = sample.mesh.moved(rigid(np.eye(3), -centroid))
    report(0.0, "Finding symmetries")
    likeness = Likeness(mesh)
    symmetries = find_symmetries(mesh, likeness)
    lookalikes = find_lookalikes(likeness, symmetries, mesh.diameter)
    is_restricted = bool(sample.views) or options.views != "sphere"
    # The look-alikes make up for the views that only a small detail tells apart.
    rough = symmetries if is_restricted else rough_symmetries(likeness, symmetries)
    views = sample.views or automatic_views(mesh, options.views, options.view_step_deg, rough)
    sensing = _sensing(mesh, options)
    fringe_mm = FRINGE_PX / sensing.resolution if options.fringe is None else options.fringe
    templates = build_templates(
        mesh,
        [view.camera_from_object() for view in views],
        sensing,
        fringe_mm,
        (options.gradient_features, options.normal_features),
        lambda share: report(0.2 + 0.6 * share, "Rendering views"),
    )
    report(0.8, "Sampling the surface")
    return Part(
        label=sample.label,
        centroid=centroid,
        mesh=mesh,
        symmetries=symmetries,
        lookalikes=lookalikes,
        sensing=sensing,
        fringe_mm=fringe_mm,
        templates=templates,
        outlooks=build_outlooks(mesh, 2048 // options.model_shrink),
        is_restricted=is_restricted,
    )


def _require_usable(sample: SampleMesh) -> None:
    mesh = sample.mesh
    if not len(mesh.triangles) or not mesh.areas.sum() > 1e-6 * mesh.diameter**2:
        raise UnusableSamplesError(f'The mesh of "{sample.label}" has no surface.')
    if len(sample.views) > MOST_VIEWS:
        raise UnusableSamplesError(
            f'"{sample.label}" has {len(sample.views)} views; the most is {MOST_VIEWS}.'
        )


def _sensing(mesh: Mesh, options: CadOptions) -> Sensing:
    resolution = options.resolution or default_resolution(mesh)
    length_px = mesh.diameter * resolution
    cell_px = options.local_distribution_size
    cell_px = round(length_px / _CELLS_A_DIAMETER) if cell_px is None else cell_px
    sensitivity = options.height_sensitivity
    if sensitivity is None:
        # One flat part on another must still show its outline.
        sensitivity = float(np.clip(0.6 * _thickness(mesh), 0.5 / resolution, 1.5 / resolution))
    cell_px = max(cell_px, int(length_px / MOST_CELLS) + 1)
    return Sensing(float(resolution), sensitivity, options.derivative_patch_size // 2, cell_px)


def _thickness(mesh: Mesh) -> float:
    surface = mesh.sample(2000, seed=0)[0]
    return float(np.ptp(surface @ np.linalg.eigh(np.cov(surface.T))[1][:, 0]))
