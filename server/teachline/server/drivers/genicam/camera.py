"""Finds, opens and streams a camera through harvesters."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from genicam import gentl
from harvesters.core import Callback, Harvester, ImageAcquirer

from teachline.engines.options import Value
from teachline.engines.preprocess.operator import Shape
from teachline.server.drivers.genicam.buffers import optional, parts_of
from teachline.server.drivers.genicam.driver import GenicamOptions
from teachline.server.drivers.genicam.nodes import Nodes
from teachline.server.drivers.genicam.payload import RangeScale, picture_and_range
from teachline.server.errors import ServiceError
from teachline.server.pixels import format_named, shape_of
from teachline.server.sources.driver import (
    Capture,
    Device,
    Feature,
    FoundDevice,
    Incomplete,
    TriggerMode,
    lost,
    unusable,
)

_NAMING_PROPERTIES = ("serial_number", "user_defined_name", "id_")
_EVENT_WAIT_MS = 50
# A fetch that takes longer had to wait for its frame.
_LONGEST_FETCH_S = 0.002
_GIGE_BYTES_PER_S = 118e6


def discover(producers: Sequence[Path]) -> list[FoundDevice]:
    """List the cameras that producers can see."""
    found = []
    for producer in producers:
        with _harvester([producer]) as harvester:
            for info in harvester.device_info_list:
                known = info.property_dict
                words = (known.get(key) for key in ("vendor", "model", "user_defined_name", "id_"))
                parameters = {"producer": producer.name, "device": _names(info)[0]}
                found.append(FoundDevice(" ".join(filter(None, words)), dict(parameters)))
    return found


def open_camera(options: GenicamOptions, producers: Sequence[Path]) -> Device:
    """Open the one camera that the options name."""
    with ExitStack() as stack:
        harvester = stack.enter_context(_harvester(producers))
        infos = harvester.device_info_list
        chosen = [n for n, info in enumerate(infos) if options.device in ("", *_names(info))]
        seen = ", ".join(_names(info)[0] for info in infos) or "none"
        if not chosen:
            raise lost(f'No camera "{options.device}" answers; those that do: {seen}.')
        if len(chosen) > 1:
            raise unusable(f"Several cameras fit; set device, and perhaps producer. Seen: {seen}.")
        try:
            acquirer = stack.enter_context(harvester.create(chosen[0]))
        except gentl.GenericException as error:
            raise lost(f"The camera is in use, or does not answer: {error}") from None
        camera = Camera(acquirer, options)
        camera.opened = stack.pop_all()
        return camera


def _harvester(producers: Sequence[Path]) -> Any:
    harvester = Harvester()
    for producer in producers:
        try:
            harvester.add_file(str(producer), check_existence=True, check_validity=True)
        except OSError:
            raise unusable(
                f"The GenTL producer {producer} is missing, or cannot be loaded."
            ) from None
    harvester.update()
    return harvester


def _names(info: Any) -> list[str]:
    return [name for key in _NAMING_PROPERTIES if (name := info.property_dict.get(key))]


class _Counter(Callback):  # type: ignore[misc]
    """Counts the incomplete buffers, which harvesters discards."""

    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class Camera(Device):
    """It streams from its first check on, and pauses to set a locked feature."""

    def __init__(self, acquirer: Any, options: GenicamOptions) -> None:
        self.opened = ExitStack()
        self.timeout_s = options.timeout_ms / 1000
        self._acquirer = acquirer
        self._nodes = nodes = Nodes(acquirer.remote_device.node_map)
        if nodes.is_writable("AcquisitionMode"):
            nodes.set("AcquisitionMode", "Continuous")
        nodes.set_trigger(options.trigger, options.line)
        if options.range:
            nodes.set("ComponentSelector", "Range")
            nodes.set("ComponentEnable", True)
            with suppress(Exception):
                nodes.set("ComponentSelector", "Intensity")
        if len(acquirer.data_streams) > 1:
            raise unusable("The camera has several data streams, but only one can be read.")
        acquirer.num_buffers = max(options.buffers, acquirer.min_num_buffers)
        acquirer.timeout_period_on_update_event_data_call = _EVENT_WAIT_MS
        self._incomplete = _Counter()
        acquirer.add_callback(ImageAcquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        self._mode = nodes.trigger_mode()
        self._locked_by_streaming = set[str]()
        self._scale = RangeScale()
        self._latency_ms = options.latency_ms
        self._exposure_s = self._transfer_s = 0.0
        self._lent: Any = None
        self._next_id: int | None = None
        self._triggered_at = self._found_empty_at = 0.0
        # A buffer is filled only after it was handed back, so many frames before.
        self._arrivals = deque[float](maxlen=acquirer.num_buffers)

    @property
    def trigger_mode(self) -> TriggerMode:
        return self._mode

    @property
    def shape(self) -> Shape | None:
        width, height, name = map(self._nodes.value, ("Width", "Height", "PixelFormat"))
        pixel_format = format_named(name or "")
        if not (width and height and pixel_format) or name.startswith("Coord3D"):
            return None
        return shape_of(width, height, pixel_format)

    def trigger(self) -> None:
        self._stream()
        self._acquirer.timeout_period_on_update_event_data_call = 1
        while self._waiting_frames() != 0 and self.next_frame(1e-4):
            pass
        self._acquirer.timeout_period_on_update_event_data_call = _EVENT_WAIT_MS
        self._triggered_at = time.monotonic()
        self._nodes.fire()

    def next_frame(self, wait_s: float) -> Capture | Incomplete | None:
        self._stream()
        waiting, damaged, asked = self._waiting_frames(), self._incomplete.count, time.monotonic()
        self._lent = buffer = self._acquirer.try_fetch(timeout=wait_s, is_raw=True)
        has_waited = buffer is None or time.monotonic() - asked > _LONGEST_FETCH_S
        if waiting == 0 or (waiting is None and has_waited):
            self._found_empty_at = time.monotonic()
        if self._incomplete.count > damaged:
            self._next_id = self._next_id and self._next_id + 1
            return Incomplete("A frame arrived incomplete; check the cable and the bandwidth.")
        if buffer is None:
            return None
        frame_id = optional(buffer, "frame_id")
        dropped = max(0, frame_id - self._next_id) if frame_id and self._next_id else 0
        self._next_id = None if frame_id is None else frame_id + 1
        captured = self._captured()
        try:
            picture, ranges = picture_and_range(parts_of(buffer, self._nodes), self._scale)
        except ServiceError as error:
            # It stays open, so that its features can be corrected.
            return Incomplete(str(error))
        return Capture(picture=picture, range=ranges, captured=captured, dropped_before=dropped)

    def check_alive(self) -> None:
        self._stream()
        self._nodes.value("Width", fresh=True)

    def feature_names(self) -> Sequence[str]:
        return self._nodes.names()

    def feature(self, name: str) -> Feature | None:
        is_locked = self._acquirer.is_acquiring() and name in self._locked_by_streaming
        return self._nodes.feature(name, unlockable=is_locked)

    def set_feature(self, name: str, value: Value) -> None:
        # A frame that is under way must not be taken for one with another trigger or scale.
        changes_meaning = name.startswith(("Scan3d", "TriggerMode", "TriggerSource"))
        if changes_meaning or not self._nodes.is_writable(name):
            self._hand_back()
            self._acquirer.stop()
        self._nodes.set(name, value)
        self._mode = self._nodes.trigger_mode()
        self._exposure_s = (self._nodes.value("ExposureTime") or 0) / 1e6

    def close(self) -> None:
        with suppress(Exception), self.opened:
            self._hand_back()

    def _stream(self) -> None:
        self._hand_back()
        if self._acquirer.is_acquiring():
            return
        nodes = self._nodes
        self._scale = RangeScale.of(nodes)
        self._exposure_s = (nodes.value("ExposureTime") or 0) / 1e6
        speed = nodes.value("DeviceLinkThroughputLimit") or nodes.value("DeviceLinkSpeed")
        by_size_s = (nodes.value("PayloadSize") or 0) / (speed or _GIGE_BYTES_PER_S)
        self._transfer_s = by_size_s if self._latency_ms is None else self._latency_ms / 1000
        writable = set(filter(nodes.is_writable, nodes.names()))
        self._next_id, self._found_empty_at = None, time.monotonic()
        self._arrivals.extend([self._found_empty_at] * (self._arrivals.maxlen or 0))
        self._acquirer.start()
        self._locked_by_streaming = {name for name in writable if not nodes.is_writable(name)}

    def _hand_back(self) -> None:
        buffer, self._lent = self._lent, None
        if buffer is not None:
            buffer.parent.queue_buffer(buffer)

    def _waiting_frames(self) -> int | None:
        count = optional(self._acquirer.data_streams[0].module, "num_awaiting_delivery")
        return None if count is None else int(count)

    def _captured(self) -> float:
        """Return when the frame that was just fetched began, or an earlier time."""
        arrived, previous = max(self._found_empty_at, self._arrivals[0]), self._arrivals[-1]
        self._arrivals.append(time.monotonic())
        if self._mode == "software":
            return self._triggered_at
        if self._mode == "hardware":
            return arrived - self._transfer_s - self._exposure_s
        # Running freely, a frame's transfer cannot begin before the previous one has arrived.
        return min(arrived, previous) - self._exposure_s
