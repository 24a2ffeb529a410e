"""What the drivers that read through OpenCV share."""

import os
from collections.abc import Mapping

import cv2

from teachline.engines.preprocess.operator import COLOR, Shape
from teachline.server.pixels import Raw, check_size
from teachline.v1.image_pb2 import PIXEL_FORMAT_BGR8


def open_with_ffmpeg(
    address: str, options: Mapping[str, str], timeout_s: float
) -> cv2.VideoCapture:
    """Open a file or a stream. Only a driver's own process may call this."""
    # OpenCV takes FFmpeg's options from nowhere else.
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "|".join(map(";".join, options.items()))
    # FFmpeg quotes addresses, with their passwords.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    settings = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: int(1000 * timeout_s),
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: int(1000 * timeout_s),
        # Each further thread would hold one frame back.
        cv2.CAP_PROP_N_THREADS: 1,
    }
    return cv2.VideoCapture(address, cv2.CAP_FFMPEG, [n for pair in settings.items() for n in pair])


def checked_shape(capture: cv2.VideoCapture, max_pixels: int) -> Shape:
    """Return the shape of an open capture's frames, or refuse them as too large."""
    width, height = (
        capture.get(key) for key in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
    )
    check_size(int(width), int(height), max_pixels)
    return Shape(int(width), int(height), COLOR)


def read_frame(capture: cv2.VideoCapture) -> Raw | None:
    """Wait for the next frame, and return None if there is none."""
    is_read, pixels = capture.read()
    return (
        Raw.of_array(pixels, PIXEL_FORMAT_BGR8 if pixels.ndim == 3 else None) if is_read else None
    )
