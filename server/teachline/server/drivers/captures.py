"""What the drivers that read through OpenCV share. Only a driver's own process may use it."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import cv2

from teachline.engines.preprocess.operator import COLOR, Shape
from teachline.server.pixels import Raw, check_size
from teachline.server.sources.driver import Incomplete
from teachline.v1.image_pb2 import PIXEL_FORMAT_BGR8

# What decoders say of many cameras' whole frames.
_HARMLESS = re.compile(rb"SEI|APP fields|extraneous bytes|non.?monoton|Last message repeated")
# A decoder may hold back this many frames that it had before a damaged one.
_REORDERED_FRAMES = 4
_STANDARD_ERROR = 2


def open_with_ffmpeg(address: str, options: Mapping[str, str], timeout_s: float) -> "Reader":
    """Open a file or a stream."""
    # OpenCV takes FFmpeg's options from nowhere else.
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "|".join(map(";".join, options.items()))
    # With these, FFmpeg's complaints would not reach standard error.
    for variable in ("OPENCV_FFMPEG_LOGLEVEL", "OPENCV_FFMPEG_DEBUG"):
        os.environ.pop(variable, None)
    settings = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: int(1000 * timeout_s),
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: int(1000 * timeout_s),
        # Each further thread would hold one frame back.
        cv2.CAP_PROP_N_THREADS: 1,
    }
    # What FFmpeg says here may quote the address, with its password.
    with _complaints():
        numbers = [number for pair in settings.items() for number in pair]
        return Reader(cv2.VideoCapture(address, cv2.CAP_FFMPEG, numbers))


class Reader:
    """Reads a capture. OpenCV passes a damaged frame on as whole, but its decoder complains."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self.capture = capture
        # Whether the decoder complained during the latest read.
        self.has_complained = False
        self._has_predicted_frames = False
        self._frames_since_damage: int | None = None

    def checked_shape(self, max_pixels: int) -> Shape:
        """Return the shape of the frames, or refuse them as too large."""
        keys = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        width, height = (int(self.capture.get(key)) for key in keys)
        check_size(width, height, max_pixels)
        return Shape(width, height, COLOR)

    def read(self, position: int | None = None) -> Raw | Incomplete | None:
        """Wait for the next frame, or seek one. Return None if there is none."""
        with _complaints() as complaints:
            if position is not None:
                self.capture.set(cv2.CAP_PROP_POS_FRAMES, position)
            is_read, pixels = self.capture.read()
        self.has_complained = bool(complaints)
        if not is_read:
            return None
        if self._is_damaged():
            return Incomplete("The frame, or one that it is built on, is damaged.")
        return Raw.of_array(pixels, PIXEL_FORMAT_BGR8 if pixels.ndim == 3 else None)

    def _is_damaged(self) -> bool:
        """Damage lasts until the next frame that is built on no other."""
        is_predicted = self.capture.get(cv2.CAP_PROP_FRAME_TYPE) in tuple(b"PBS")
        self._has_predicted_frames |= is_predicted
        if self.has_complained:
            self._frames_since_damage = 0
        elif self._frames_since_damage is not None:
            self._frames_since_damage += 1
            least = _REORDERED_FRAMES if self._has_predicted_frames else 0
            if not is_predicted and self._frames_since_damage > least:
                self._frames_since_damage = None
        return self._frames_since_damage is not None


@contextmanager
def _complaints() -> Iterator[list[bytes]]:
    """Give a list that afterwards holds what libraries wrote to standard error meanwhile."""
    lines, original = list[bytes](), os.dup(_STANDARD_ERROR)
    with tempfile.TemporaryFile() as written:
        os.dup2(written.fileno(), _STANDARD_ERROR)
        try:
            yield lines
        finally:
            os.dup2(original, _STANDARD_ERROR)
            os.close(original)
        written.seek(0)
        lines += (line for line in written if line.strip() and not _HARMLESS.search(line))
