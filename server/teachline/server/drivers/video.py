"""Plays a video file."""

import cv2

from teachline.engines.options import option
from teachline.engines.preprocess.operator import Shape
from teachline.server.drivers.captures import checked_shape, open_with_ffmpeg, read_frame
from teachline.server.drivers.replay import Replay, ReplayOptions
from teachline.server.pixels import Raw
from teachline.server.sources.driver import Device, Driver, Incomplete, failed, unusable
from teachline.server.sources.permissions import Permissions

_FFMPEG_OPTIONS = {
    # A playlist could name any other file or URL.
    "format_whitelist": "avi,mov,matroska,mpeg,mpegts,asf,flv,ogg",
    "protocol_whitelist": "file",
    "fflags": "+discardcorrupt",
}
_USUAL_RATE_HZ = 25.0
# Where a file states only its duration, the number of frames is an estimate.
_SLACK_FRAMES = 1.5


class VideoOptions(ReplayOptions):
    """The parameters of a video."""

    rate_hz: float | None = option(
        None, "Frames a second; else the file's own rate.", unit="Hz", minimum=0.01, maximum=10_000
    )
    loop: bool = option(False, "Start again after the last frame.")


class VideoDriver(Driver[VideoOptions]):
    """A video file, such as AVI, MP4 or MKV."""

    options = VideoOptions

    def check(self, options: VideoOptions, permissions: Permissions) -> None:
        permissions.path(options.path)

    def open(self, options: VideoOptions, permissions: Permissions) -> Device:
        path = permissions.path(options.path)
        if not path.is_file():
            raise unusable(f"There is no file {path}.")
        capture = open_with_ffmpeg(f"file:{path}", _FFMPEG_OPTIONS, Device.timeout_s)
        if not capture.isOpened():
            raise failed(f"{path.name} is no video, or is damaged or truncated.")
        return _Video(capture, options, permissions.max_pixels)


class _Video(Replay):
    """It reads one frame ahead, as the last frame before a cut may be only partly there."""

    def __init__(self, capture: cv2.VideoCapture, options: VideoOptions, max_pixels: int) -> None:
        own_rate_hz = capture.get(cv2.CAP_PROP_FPS)
        self._own_rate_hz = own_rate_hz if own_rate_hz > 0 else _USUAL_RATE_HZ
        super().__init__(options, options.rate_hz or self._own_rate_hz, loop=options.loop)
        self._capture = capture
        self._shape = checked_shape(capture, max_pixels)
        self._count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._ahead_position, self._ahead = 0, read_frame(capture)
        if self._ahead is None:
            raise failed("The video has no frame that can be read; it is damaged or truncated.")

    @property
    def frame_count(self) -> int:
        return self._count

    @property
    def shape(self) -> Shape:
        return self._shape

    def read(self, position: int) -> tuple[Raw | Incomplete, str] | None:
        if position != self._ahead_position:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, position)
            self._ahead = read_frame(self._capture)
            if self._ahead is None:
                raise self._truncated(position)
        frame, shown_s = self._ahead, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if frame is None:
            return None
        self._ahead_position, self._ahead = position + 1, read_frame(self._capture)
        if self._ahead is None and position + 1 < self._count:
            # With a varying rate, fewer frames than estimated may fill the whole duration.
            is_uneven = abs(shown_s * self._own_rate_hz - position) > _SLACK_FRAMES
            if not is_uneven or shown_s * self._own_rate_hz + 1 + _SLACK_FRAMES < self._count:
                raise self._truncated(position)
        return frame, str(position)

    def close(self) -> None:
        self._capture.release()

    def _truncated(self, position: int) -> Exception:
        return failed(f"The video is truncated or damaged at frame {position} of {self._count}.")
