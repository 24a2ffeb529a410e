"""What folders and videos share: playing at a rate, pausing, stepping and seeking."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal

from teachline.engines.options import Options, Value, option
from teachline.server.clouds.geometry import RangeData
from teachline.server.pixels import Raw
from teachline.server.sources.driver import Capture, Device, Feature, Incomplete, TriggerMode, ended

# A picture, range data, or why neither could be read.
Content = Raw | RangeData | Incomplete


class ReplayOptions(Options):
    """What every replay has."""

    path: str = option(
        ...,
        "On the server: in one of `replay_folders`, or relative to `replay` in its data folder.",
    )
    trigger: Literal["free_run", "software"] = option(
        "free_run", "Play, or step by one frame for each trigger."
    )


class Replay(Device):
    """Frames by number. If reading them is slower than the rate, it plays slower and skips none."""

    def __init__(self, options: ReplayOptions, rate_hz: float, *, loop: bool) -> None:
        self._is_playing = options.trigger == "free_run"
        self._period_s = 1 / rate_hz
        self._loop = loop
        self._position = 0
        self._due = 0.0
        self._is_triggered = False
        # It is read while its time has yet to come.
        self._next: tuple[Content, str] | None = None
        self.timeout_s = Device.timeout_s + self._period_s

    @property
    @abstractmethod
    def frame_count(self) -> int:
        """How many frames it has, or 0 if that is not known."""

    @abstractmethod
    def read(self, position: int) -> tuple[Content, str] | None:
        """Return a frame with its name, or None past the end."""

    @property
    def trigger_mode(self) -> TriggerMode:
        return "free_run" if self._is_playing else "software"

    def trigger(self) -> None:
        self._is_triggered = True

    def next_frame(self, wait_s: float) -> Capture | Incomplete | None:
        (frame, name), left_s = self._upcoming(), self._due - time.monotonic()
        if not self._is_triggered:
            time.sleep(max(0, min(wait_s, left_s)))
            if left_s > wait_s:
                return None
        now = time.monotonic()
        self._due = (self._due if now < self._due + self._period_s else now) + self._period_s
        if self._is_triggered:
            self._due, self._is_triggered = now, False
        self._position, self._next = self._position + 1, None
        if isinstance(frame, RangeData):
            return Capture(range=frame.values, geometry=frame.geometry, captured=now, name=name)
        return Capture(picture=frame, captured=now, name=name) if isinstance(frame, Raw) else frame

    def feature_names(self) -> Sequence[str]:
        return list(self._features())

    def feature(self, name: str) -> Feature | None:
        return self._features().get(name)

    def set_feature(self, name: str, value: Value) -> None:
        if name == "playing":
            self._is_playing = bool(value)
        else:
            self._position, self._next = int(value), None

    def _upcoming(self) -> tuple[Content, str]:
        self._next = self._next or self.read(self._position)
        if self._next is None and self._loop:
            self._position, self._next = 0, self.read(0)
        if self._next is None:
            raise ended()
        return self._next

    def _features(self) -> dict[str, Feature]:
        playing = "While it is off, each trigger steps by one frame."
        features = [
            Feature(name="playing", value=self._is_playing, description=playing, kept=False),
            Feature(
                name="position",
                value=self._position,
                description="The next frame, counted from 0.",
                minimum=0,
                maximum=self.frame_count - 1 if self.frame_count else 2**31 - 1,
                kept=False,
            ),
            Feature(name="frame_count", value=self.frame_count, writable=False),
        ]
        return {feature.name: feature for feature in features}
