"""USB and RTSP cameras, which run freely."""

import math
import re
import time
from collections.abc import Sequence

import cv2

from teachline.engines.options import Options, Value, option
from teachline.engines.preprocess.operator import Shape
from teachline.server.drivers.captures import Reader, open_with_ffmpeg
from teachline.server.sources.driver import (
    Capture,
    Device,
    Driver,
    Feature,
    FoundDevice,
    Incomplete,
    lost,
    unusable,
)
from teachline.server.sources.permissions import Permissions

_RTSP_OPTIONS = {
    # Over UDP a lost packet would give a smeared frame, without a word.
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
}
_USB_FEATURES = {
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
        reader = open_with_ffmpeg(url, _RTSP_OPTIONS, options.timeout_ms / 1000)
        if not reader.capture.isOpened():
            raise lost("The camera does not answer, or refuses the login or the path.")
        return _Camera(reader, options.latency_ms, permissions.max_pixels)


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
        return _UsbCamera(Reader(capture), options.latency_ms, permissions.max_pixels)

    def discover(self, permissions: Permissions) -> list[FoundDevice]:
        free = [index for index in permissions.usb_cameras if cv2.VideoCapture(index).isOpened()]
        return [FoundDevice(f"USB camera {index}", {"index": index}) for index in free]


class _Camera(Device):
    def __init__(self, reader: Reader, latency_ms: float, max_pixels: int) -> None:
        self._reader = reader
        self._capture = reader.capture
        self._max_pixels = max_pixels
        self._clock = CaptureClock(latency_ms / 1000)
        reader.checked_shape(max_pixels)
        self.next_frame(0)
        drained = time.monotonic() + _DRAINING_S
        while time.monotonic() < drained:
            self.next_frame(0)

    @property
    def shape(self) -> Shape:
        return self._reader.checked_shape(self._max_pixels)

    def next_frame(self, wait_s: float) -> Capture | Incomplete:
        frame = self._reader.read()
        if frame is None:
            raise lost("The camera has stopped sending frames.")
        stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        captured = self._clock.captured(stamp, time.monotonic())
        return frame if isinstance(frame, Incomplete) else Capture(picture=frame, captured=captured)

    def close(self) -> None:
        self._capture.release()


class _UsbCamera(_Camera):
    """Its size is one feature, as Video4Linux takes a width only together with a height."""

    def feature_names(self) -> Sequence[str]:
        return ["size", *_USB_FEATURES]

    def feature(self, name: str) -> Feature | None:
        if name == "size":
            return Feature(name=name, value=f"{self.shape.width}x{self.shape.height}", unit="px")
        if name not in _USB_FEATURES:
            return None
        return Feature(name=name, value=self._capture.get(_USB_FEATURES[name]))

    def set_feature(self, name: str, value: Value) -> None:
        if name != "size":
            settings = {_USB_FEATURES[name]: float(value)}
        elif sides := re.fullmatch("([0-9]{1,5})x([0-9]{1,5})", str(value)):
            settings = {
                cv2.CAP_PROP_FRAME_WIDTH: int(sides[1]),
                cv2.CAP_PROP_FRAME_HEIGHT: int(sides[2]),
            }
        else:
            raise unusable(f'"size" must look like 1280x720, not {value!r}.')
        if not all(self._capture.set(key, number) for key, number in settings.items()):
            raise unusable(f'The camera refuses {value} for "{name}".')
