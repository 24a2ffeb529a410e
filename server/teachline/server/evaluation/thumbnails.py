"""Small pictures of samples, which a result keeps so that later edits of the set mislead nobody."""

import math

import cv2
import numpy as np

from teachline.engines.cutouts import view_from
from teachline.engines.geometry import Pose
from teachline.engines.samples import Image
from teachline.v1.evaluation_pb2 import EvaluatedSample

_LONGEST_SIDE, _JPEG_QUALITY = 96, 85


def thumbnail(pixels: Image, sample: EvaluatedSample) -> bytes:
    """Return a sample's window, upright, as a JPEG file."""
    first, second, third, _ = ((corner.x, corner.y) for corner in sample.corners)
    size = np.rint([math.dist(first, second), math.dist(second, third)]).clip(min=1)
    angle_deg = math.degrees(math.atan2(second[1] - first[1], second[0] - first[0]))
    top_left = Pose(*first, angle_deg).carrying(Pose(0.5, 0.5))
    window = view_from(pixels, top_left, (int(size[0]), int(size[1])))
    shrunk = np.ceil(size * _LONGEST_SIDE / max(_LONGEST_SIDE, *size)).astype(int).tolist()
    small = cv2.resize(window, shrunk, interpolation=cv2.INTER_AREA)
    as_opencv = small[..., ::-1] if small.ndim == 3 else small
    return cv2.imencode(".jpg", as_opencv, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
