"""The plugin contract for sources. Only `check` runs in the server's own process."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Generic, Literal, TypeVar

from teachline.engines.options import Options, Value
from teachline.engines.preprocess.operator import Shape
from teachline.server.clouds.geometry import Geometry
from teachline.server.errors import ServiceError, not_found
from teachline.server.pixels import Raw
from teachline.server.sources.permissions import Permissions
from teachline.v1 import error_pb2

ENTRY_POINT_GROUP = "teachline.drivers"
TriggerMode = Literal["free_run", "software", "hardware"]
OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True, kw_only=True)
class Capture:
    """One whole frame. Its data need only last until the device is next called."""

    picture: Raw | None = None
    range: Raw | None = None
    # What the device knows of its range data. The source's settings give the rest.
    geometry: Geometry = field(default_factory=Geometry)
    # On the clock of `time.monotonic`. In doubt, the earlier time.
    captured: float
    name: str = ""
    # Frames that the device captured since the last one, and that never arrived.
    dropped_before: int = 0


@dataclass(frozen=True)
class Incomplete:
    """A frame that arrived damaged, and why."""

    cause: str


@dataclass(frozen=True, kw_only=True)
class Feature:
    """A setting or a reading of a device. A command has no value."""

    name: str
    value: Value | None
    writable: bool = True
    description: str = ""
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    # Whether its value is set again each time that the device is opened.
    kept: bool = True


@dataclass(frozen=True)
class FoundDevice:
    """A camera, and the parameters that open it."""

    description: str
    parameters: dict[str, Value] = field(default_factory=dict)


class Device(ABC):
    """An open camera. One thread calls it. An exception that is not named here means `lost`."""

    # Without a frame for this long, while it runs freely or after a trigger, it is lost.
    timeout_s: float = 5.0

    @property
    def trigger_mode(self) -> TriggerMode:
        """What makes it capture now."""
        return "free_run"

    @property
    def shape(self) -> Shape | None:
        """That of its pictures, if it knows before the first."""
        return None

    @abstractmethod
    def next_frame(self, wait_s: float) -> Capture | Incomplete | None:
        """Return the next frame, or None if none came in about that time. May raise `ended`."""

    def trigger(self) -> None:
        """Discard any waiting frame, and capture one. Needed only with a software trigger."""
        raise NotImplementedError

    def check_alive(self) -> None:  # noqa: B027
        """Raise `lost` unless it can capture. It follows any settings, and each second of quiet."""

    def feature_names(self) -> Sequence[str]:
        """List the features that it may have."""
        return ()

    def feature(self, name: str) -> Feature | None:
        """Return a feature, if it is available now."""
        return None

    def set_feature(self, name: str, value: Value) -> None:
        """Set a value of the feature's own type, or raise `unusable`. Needed only with features."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Let go of it, so that it can be opened again at once."""


class Driver(ABC, Generic[OptionsT]):
    """A class in the entry-point group `teachline.drivers`. Its docstring is its summary."""

    options: type[OptionsT]

    @abstractmethod
    def check(self, options: OptionsT, permissions: Permissions) -> None:
        """Refuse what the configuration does not allow. It must be quick, and load no library."""

    @abstractmethod
    def open(self, options: OptionsT, permissions: Permissions) -> Device:
        """Open a device, or raise `lost` or `unusable`."""

    def discover(self, permissions: Permissions) -> list[FoundDevice]:
        """Look for the devices that are allowed."""
        return []


def lost(message: str) -> ServiceError:
    """Return the error for a device that does not answer, and may come back."""
    return ServiceError(error_pb2.ERROR_REASON_SOURCE_LOST, message)


def unusable(message: str) -> ServiceError:
    """Return the error for a parameter or a feature's value that cannot work."""
    return ServiceError(error_pb2.ERROR_REASON_INVALID_PARAMETER, message)


def ended() -> ServiceError:
    """Return the sign that a replay is over."""
    return ServiceError(
        error_pb2.ERROR_REASON_SOURCE_STOPPED, "The source has played to its end; start it again."
    )


def failed(message: str) -> ServiceError:
    """Return the error for a device that cannot go on, however often it is opened."""
    return ServiceError(error_pb2.ERROR_REASON_SOURCE_FAILED, message)


def driver_names() -> list[str]:
    """List the installed drivers."""
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


@cache
def get_driver(name: str) -> Driver[Any]:
    """Return the driver of that name."""
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise not_found(f'There is no driver "{name}"; installed are: {", ".join(driver_names())}.')
    driver: Driver[Any] = installed[name].load()()
    return driver
