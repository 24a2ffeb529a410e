"""A picture of poses over the cloud that they were found in."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from teachline.engines.cad.part import Part
from teachline.engines.contract import PartPose
from teachline.engines.samples import Image
from teachline.engines.space.clouds import Cloud, PointCloud
from teachline.engines.space.meshes import Transform
from teachline.engines.space.ranges import RangeImage, range_image
from teachline.engines.space.raster import render
from teachline.engines.space.rotations import rigid
from teachline.engines.space.shading import shade

_AXIS_COLORS = ((255, 40, 40), (40, 220, 40), (70, 110, 255))


def draw_poses(cloud: Cloud, poses: Sequence[PartPose], parts: Sequence[Part]) -> Image:
    """Tint and outline each part, and give it its number, its score and its CAD axes."""
    image = range_image(cloud, max(part.mesh.diameter for part in parts))
    if image is None:
        return np.zeros((48, 64, 3), np.uint8)
    picture = shade(PointCloud(image.points))
    for number, found in enumerate(poses, 1):
        # Meshes may share a label; the centre tells which one it is.
        centre = np.linalg.solve(found.camera_from_object, [*found.center, 1])[:3]
        part = min(
            (one for one in parts if one.label == found.label),
            key=lambda one: float(np.abs(one.centroid + one.mesh.center - centre).sum()),
        )
        pose = image.sensor_from_cloud @ found.camera_from_object @ rigid(np.eye(3), part.centroid)
        color = [255 * one for one in colorsys.hsv_to_rgb(number * 0.381966 % 1, 0.8, 1)]
        _tint(picture, image, part, pose, color)
        _mark(picture, image, part, pose, f"{number}: {found.score:.2f}")
    return picture


def _tint(
    picture: Image, image: RangeImage, part: Part, pose: Transform, color: list[float]
) -> None:
    depth = render(part.mesh, pose, image.camera, (picture.shape[0], picture.shape[1])).depth
    covered = np.isfinite(depth)
    seen = covered & ~(image.points[..., 2] < depth - 0.05 * part.mesh.diameter)
    picture[seen] = picture[seen] * (0.45 + np.array(color) / 255 * 0.55)
    outlines, _ = cv2.findContours(covered.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(picture, outlines, -1, color)


def _mark(picture: Image, image: RangeImage, part: Part, pose: Transform, text: str) -> None:
    arms = np.vstack([np.zeros(3), pose[:3, :3].T * part.mesh.diameter / 5])
    pixels = np.clip(np.nan_to_num(image.camera.pixels(pose[:3, 3] + arms)), -1e5, 1e5)
    origin, *tips = np.rint(pixels).astype(int).tolist()
    for tip, color in zip(tips, _AXIS_COLORS, strict=True):
        cv2.line(picture, origin, tip, color, 1, cv2.LINE_AA)
    for shift, ink in ((1, (0, 0, 0)), (0, (255, 255, 255))):
        place = (origin[0] + 4 + shift, origin[1] - 4 + shift)
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink, 1, cv2.LINE_AA)
