"""The peer of the cad engine: Open3D's FPFH features, RANSAC and point-to-plane ICP."""

import numpy as np
import open3d as o3d

from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.clouds import DepthImage
from teachline.engines.space.meshes import Mesh, Transform

registration = o3d.pipelines.registration
Neighbours = o3d.geometry.KDTreeSearchParamHybrid


class FpfhFinder:
    """Works on a voxel grid of 5 % of the diameter, with the main plane removed."""

    def __init__(self, mesh: Mesh) -> None:
        o3d.utility.random.seed(0)
        o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
        o3d.utility.set_max_threads(1)
        self._voxel = 0.05 * mesh.diameter
        points, faces = mesh.sample(20_000, seed=0)
        model = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
        model.normals = o3d.utility.Vector3dVector(mesh.normals[faces])
        self._model = model.voxel_down_sample(self._voxel).normalize_normals()
        self._features = self._describe(self._model)

    def find(self, cloud: DepthImage, count: int) -> list[Transform]:
        """Return the best `count` of `count` + 2 rounds, each without the points of the last."""
        depth = np.where(cloud.readings > 0, cloud.readings * cloud.mm_per_unit, np.nan)
        points = points_of(depth.astype(np.float32), Camera.of(cloud.intrinsics)).reshape(-1, 3)
        read = o3d.utility.Vector3dVector(points[np.isfinite(points[:, 2])].astype(np.float64))
        scene = o3d.geometry.PointCloud(read).voxel_down_sample(self._voxel)
        _, floor = scene.segment_plane(self._voxel / 2, 3, 200)
        scene = scene.select_by_index(floor, invert=True)
        scene.estimate_normals(Neighbours(2 * self._voxel, 30))
        scene.orient_normals_towards_camera_location()
        features, fits = self._describe(scene), []
        for _ in range(count + 2):
            if len(scene.points) < 10:
                break
            fit = self._register(scene, features)
            fits.append(fit)
            used = np.asarray(fit.correspondence_set)[:, 1]
            rest = np.setdiff1d(np.arange(len(scene.points)), used).tolist()
            scene, features = scene.select_by_index(rest), features.select_by_index(rest)
        fits.sort(key=lambda fit: -fit.fitness)
        return [np.array(fit.transformation) for fit in fits[:count]]

    def _describe(self, cloud: o3d.geometry.PointCloud) -> registration.Feature:
        return registration.compute_fpfh_feature(cloud, Neighbours(5 * self._voxel, 100))

    def _register(
        self, scene: o3d.geometry.PointCloud, features: registration.Feature
    ) -> registration.RegistrationResult:
        reach = 1.5 * self._voxel
        rough = registration.registration_ransac_based_on_feature_matching(
            self._model,
            scene,
            self._features,
            features,
            mutual_filter=False,
            max_correspondence_distance=reach,
            checkers=[
                registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
                registration.CorrespondenceCheckerBasedOnDistance(reach),
            ],
            criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
        )
        to_planes = registration.TransformationEstimationPointToPlane()
        return registration.registration_icp(
            self._model, scene, self._voxel, rough.transformation, to_planes
        )
