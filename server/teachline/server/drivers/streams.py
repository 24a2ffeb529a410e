"""USB and RTSP cameras, which run freely."""

import math
import time
from collections.abc import Mapping, Sequence

import cv2

from teachline.engines.options import Options, Value, option
from teachline.engines.preprocess.operator import Shape
from teachline.server.drivers.captures import checked_shape, open_with_ffmpeg, read_frame
from teachline.server.sources.driver import (
    Capture,
    Device,
    Driver,
    Feature,
    FoundDevice,
    lost,
    unusable,
)
from teachline.server.sources.permissions import Permissions

_RTSP_OPTIONS = {
    # Over UDP a lost packet would give a smeared frame, without a word.
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "fflags": "+discardcorrupt",
}
_USB_FEATURES = {
    "width": cv2.CAP_PROP_FRAME_WIDTH,
    "height": cv2.CAP_PROP_FRAME_HEIGHT,
    "rate_hz": cv2.CAP_PROP_FPS,
    "auto_exposure": cv2.CAP_PROP_AUTO_EXPOSURE,
    "exposure": cv2.CAP_PROP_EXPOSURE,
    "gain": cv2.CAP_PROP_GAIN,
    "brightness": cv2.CAP_PROP_BRIGHTNESS,
    "contrast": cv2.CAP_PROP_CONTRAST,
    "auto_focus": cv2.CAP_PROP_AUTOFOCUS,
    "focus": cv2.CAP_PROP_FOCUS,
    "auto_white_balance": cv2.CAP_PROP_AUTO_WB,
    "white_balance": cv2.CAP_PROP_WB_TEMPERATURE,
}
_LATENCY = "The least time from the start of an exposure to the frame's arrival. Err high."
# Opening leaves a burst of old frames, which must be gone before their ages can be told.
_DRAINING_S = 0.3
# A camera's clock may run slower than the server's by this share.
_DRIFT = 1e-3


class CaptureClock:
    """Tells when frames were captured, also those that have waited in a buffer."""

    def __init__(self, latency_s: float) -> None:
        self._latency_s = latency_s
        # From the device's clock to that of arrivals, by the frame that came quickest.
        self._offset = math.inf
        self._last_stamp = -math.inf

    def captured(self, stamp: float, arrival: float) -> float:
        """Take a frame's time by the device, and when it was read. Both are in seconds."""
        elapsed, self._last_stamp = stamp - self._last_stamp, stamp
        # A clock that stands still or jumps back tells nothing.
        allowed = self._offset + _DRIFT * elapsed if elapsed > 0 else math.inf
        self._offset = min(allowed, arrival - stamp)
        return stamp + self._offset - self._latency_s


class RtspOptions(Options):
    """The parameters of an RTSP camera."""

    url: str = option(..., "Such as rtsp://user:password@host/path; allowed by `camera_urls`.")
    latency_ms: float = option(500.0, _LATENCY, unit="ms", minimum=0, maximum=60_000)
    timeout_ms: float = option(
        5000.0, "Without a frame for this long, it is lost.", unit="ms", minimum=100, maximum=10_000
    )


class RtspDriver(Driver[RtspOptions]):
    """A network camera's RTSP stream."""

    options = RtspOptions

    def check(self, options: RtspOptions, permissions: Permissions) -> None:
        permissions.url(options.url)

    def open(self, options: RtspOptions, permissions: Permissions) -> Device:
        url = permissions.url(options.url)
        capture = open_with_ffmpeg(url, _RTSP_OPTIONS, options.timeout_ms / 1000)
        if not capture.isOpened():
            raise lost("The camera does not answer, or refuses the login or the path.")
        return StreamingCamera(capture, options.latency_ms, permissions.max_pixels, {})


class UsbOptions(Options):
    """The parameters of a USB camera."""

    index: int = option(
        0, "Its number, as in /dev/video0; allowed by `usb_cameras`.", minimum=0, maximum=99
    )
    latency_ms: float = option(100.0, _LATENCY, unit="ms", minimum=0, maximum=60_000)


class UsbDriver(Driver[UsbOptions]):
    """A webcam, or any other camera that the operating system drives."""

    options = UsbOptions

    def check(self, options: UsbOptions, permissions: Permissions) -> None:
        permissions.usb_camera(options.index)

    def open(self, options: UsbOptions, permissions: Permissions) -> Device:
        capture = cv2.VideoCapture(permissions.usb_camera(options.index))
        if not capture.isOpened():
            raise lost(f"USB camera {options.index} is not plugged in, or is in use.")
        return StreamingCamera(capture, options.latency_ms, permissions.max_pixels, _USB_FEATURES)

    def discover(self, permissions: Permissions) -> list[FoundDevice]:
        free = [index for index in permissions.usb_cameras if cv2.VideoCapture(index).isOpened()]
        return [FoundDevice(f"USB camera {index}", {"index": index}) for index in free]


class StreamingCamera(Device):
    """An open capture. `properties` gives OpenCV's number for each feature."""

    def __init__(
        self,
        capture: cv2.VideoCapture,
        latency_ms: float,
        max_pixels: int,
        properties: Mapping[str, int],
    ) -> None:
        self._capture = capture
        self._properties = properties
        self._max_pixels = max_pixels
        self._clock = CaptureClock(latency_ms / 1000)
        checked_shape(capture, max_pixels)
        self.next_frame(0)
        drained = time.monotonic() + _DRAINING_S
        while time.monotonic() < drained:
            self.next_frame(0)

    @property
    def shape(self) -> Shape:
        return checked_shape(self._capture, self._max_pixels)

    def next_frame(self, wait_s: float) -> Capture:
        frame = read_frame(self._capture)
        if frame is None:
            raise lost("The camera has stopped sending frames.")
        stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return Capture(picture=frame, captured=self._clock.captured(stamp, time.monotonic()))

    def feature_names(self) -> Sequence[str]:
        return list(self._properties)

    def feature(self, name: str) -> Feature | None:
        if name not in self._properties:
            return None
        return Feature(name=name, value=self._capture.get(self._properties[name]))

    def set_feature(self, name: str, value: Value) -> None:
        if not self._capture.set(self._properties[name], float(value)):
            raise unusable(f'The camera refuses {value} for "{name}".')

    def close(self) -> None:
        self._capture.release()
