"""Plays a video file."""

import cv2

from teachline.engines.options import option
from teachline.engines.preprocess.operator import Shape
from teachline.server.drivers.captures import Reader, open_with_ffmpeg
from teachline.server.drivers.containers import is_cut
from teachline.server.drivers.replay import Replay, ReplayOptions
from teachline.server.pixels import Raw
from teachline.server.sources.driver import Device, Driver, Incomplete, failed, unusable
from teachline.server.sources.permissions import Permissions

_FFMPEG_OPTIONS = {
    # A playlist could name any other file or URL.
    "format_whitelist": "avi,mov,matroska,mpeg,mpegts,asf,flv,ogg",
    "protocol_whitelist": "file",
}
_USUAL_RATE_HZ = 25.0
# A file's duration may be that of its sound, which can last a little longer.
_SLACK_S = 1.0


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
        reader = open_with_ffmpeg(f"file:{path}", _FFMPEG_OPTIONS, Device.timeout_s)
        if not reader.capture.isOpened():
            raise failed(f"{path.name} is no video, or is damaged or truncated.")
        with path.open("rb") as file:
            return _Video(reader, is_cut(file), options, permissions.max_pixels)


class _Video(Replay):
    """It reads one frame ahead, as the last frame before a cut may be only partly there."""

    def __init__(
        self, reader: Reader, is_cut: bool | None, options: VideoOptions, max_pixels: int
    ) -> None:
        own_rate_hz = reader.capture.get(cv2.CAP_PROP_FPS)
        self._own_rate_hz = own_rate_hz if own_rate_hz > 0 else _USUAL_RATE_HZ
        super().__init__(options, options.rate_hz or self._own_rate_hz, loop=options.loop)
        self._reader = reader
        self._is_cut = is_cut
        self._shape = reader.checked_shape(max_pixels)
        self._count = max(0, int(reader.capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._ahead_position, self._ahead = 0, reader.read()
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
            self._ahead = self._reader.read(position)
            if self._ahead is None:
                raise self._truncated(position)
        frame, shown_s = self._ahead, self._reader.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if frame is None:
            return None
        self._ahead_position, self._ahead = position + 1, self._reader.read()
        if self._ahead is None:
            shown_s = max(shown_s, position / self._own_rate_hz)
            is_short = self._is_cut is None and shown_s + _SLACK_S < self._count / self._own_rate_hz
            ends_badly = self._reader.has_complained or isinstance(frame, Incomplete)
            if self._is_cut or is_short or ends_badly:
                raise self._truncated(position)
        return frame, str(position)

    def close(self) -> None:
        self._reader.capture.release()

    def _truncated(self, position: int) -> Exception:
        return failed(f"The video is truncated or damaged at frame {position}.")
