"""A loaded cad classifier."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.finals import Hit, raw_hits, verified_hits, without_duplicates
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import Part
from teachline.engines.cad.picture import draw_poses
from teachline.engines.cad.rounds import PartSearch
from teachline.engines.cad.scene import Tolerance, default_tolerance, prepare
from teachline.engines.cad.scope import Scope, require_same_unit
from teachline.engines.contract import Find3DQuery, Found3D, PartPose
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.options import Values
from teachline.engines.samples import Image
from teachline.engines.space.camera import points_of
from teachline.engines.space.clouds import Cloud, PointCloud
from teachline.engines.space.preview import render_parallel
from teachline.engines.space.ranges import RangeImage, range_image
from teachline.engines.space.rotations import rigid

# A cloud is thinned out until the smallest part is about this many pixels long.
_LENGTH_PX = 200


class CadModel:
    """See `Finder3D`."""

    def __init__(self, parts: Sequence[Part], options: CadOptions) -> None:
        self._parts = parts
        self._options = options

    @property
    def memory_bytes(self) -> int:
        """See `Model`."""
        tables = (
            table
            for part in self._parts
            for table in (*part.templates, *part.outlooks, *part.pairs)
        )
        # A triangle has its corners, its area and its normal.
        triangles = sum(len(part.mesh.triangles) for part in self._parts)
        return sum(table.nbytes for table in tables) + 64 * triangles

    def find3d(self, cloud: Cloud, query: Find3DQuery) -> Found3D:
        """See `Finder3D`."""
        options, parts = self._options.for_request(query.overrides), self._chosen(query.labels)
        diameters = [part.mesh.diameter for part in parts]
        image = range_image(cloud, max(diameters), min(diameters) / _LENGTH_PX)
        if image is None:
            return Found3D([])
        require_same_unit(image, diameters)
        scope = Scope(image, query)
        scene = prepare(image, max(diameters), min(part.ground_band_mm for part in parts))
        given = options.precision_threshold
        hits, cut_short = [], False
        for part in parts:
            diameter = part.mesh.diameter
            tolerance = (
                default_tolerance(scene, diameter) if given is None else Tolerance(given, 0.0)
            )
            search = PartSearch(part, scene, options, tolerance, query)
            hypotheses = search.hypotheses(scope.pixels_for(scene, diameter))
            if options.raw_results:
                least = options.min_score if "min_score" in query.overrides else 0
                hits += raw_hits(part, hypotheses.take(hypotheses.scores >= least))
            else:
                hits += verified_hits(search, hypotheses)
            cut_short |= search.cut_short
        hits = [
            hit
            for hit in without_duplicates(hits, len(scene.points), options)
            if scope.holds(_center(hit))
        ]
        if query.order == "topmost":
            hits.sort(key=lambda hit: _center(hit)[2])
        return Found3D([_result(hit, image) for hit in hits[: query.max_results]], cut_short)

    def draw(self, cloud: Cloud, poses: Sequence[PartPose]) -> Image:
        """See `Finder3D`."""
        return draw_poses(cloud, poses, self._parts)

    def warm_up(self) -> None:
        """Run every kernel and build every table, on a view of each part as each kind of cloud."""
        lenient: Values = {
            "min_score": 0,
            "hypotheses": "both",
            "hypotheses_threshold": 0,
            "raw_results": False,
        }
        for part in self._parts:
            rotation, diameter = part.templates.rotations[0].astype(np.float64), part.mesh.diameter
            rendering, camera = render_parallel(part.mesh, rotation, 40 / diameter, diameter)
            points = points_of(np.minimum(rendering.depth, np.float32(diameter)), camera)
            alone = CadModel([part], self._options)
            for shaped in (points, points.reshape(-1, 3)):
                alone.find3d(PointCloud(shaped, "sensor"), Find3DQuery(overrides=lenient))

    def _chosen(self, labels: Sequence[str]) -> Sequence[Part]:
        known = sorted({part.label for part in self._parts})
        for label in labels:
            if label not in known:
                raise InvalidOptionsError(
                    f'There is no part "{label}"; there are: {", ".join(known)}.'
                )
        return [part for part in self._parts if not labels or part.label in labels]


def _center(hit: Hit) -> NDArray[np.float64]:
    """Return the middle of the box around a part, in the sensor frame."""
    return np.asarray(hit.pose[:3, :3] @ hit.part.mesh.center + hit.pose[:3, 3])


def _result(hit: Hit, image: RangeImage) -> PartPose:
    cloud_from_sensor = np.linalg.inv(image.sensor_from_cloud)
    pose = cloud_from_sensor @ hit.pose
    # Templates hold their rotations in single precision.
    left, _, right = np.linalg.svd(pose[:3, :3])
    pose = rigid(left @ right, pose[:3, 3])
    x, y, z = (pose[:3, :3] @ hit.part.mesh.center + pose[:3, 3]).tolist()
    found = PartPose(
        hit.part.label,
        pose @ hit.part.centroid_from_object,
        (x, y, z),
        hit.score,
        hit.hypothesis_score,
    )
    if hit.verdict is None:
        return found
    rating = hit.verdict.rating
    return found._replace(
        coverage=rating.coverage,
        occlusion=rating.occlusion,
        inconsistency=rating.inconsistency,
        residual_mm=math.sqrt(rating.misfit) * hit.verdict.tolerance_mm,
    )
