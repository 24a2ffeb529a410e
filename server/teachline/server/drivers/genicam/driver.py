"""The driver's parameters, and what it may open."""

from importlib.util import find_spec

from teachline.engines.options import Options, option
from teachline.server.sources.driver import Device, Driver, FoundDevice, TriggerMode, unusable
from teachline.server.sources.permissions import Permissions


class GenicamOptions(Options):
    """The parameters of a GenICam camera."""

    device: str = option(
        "", "Its serial number, user-defined name or id. Needed if there are several."
    )
    producer: str = option(
        "", "The path or file name of one of `gentl_producers`; else any of them."
    )
    trigger: TriggerMode = option("free_run", "What starts a frame.")
    line: str = option("Line1", "For a hardware trigger, the camera's TriggerSource.")
    range: bool = option(False, "Also enable the camera's Range component.")
    latency_ms: float | None = option(
        None,
        "With a hardware trigger, from the end of an exposure to its frame's arrival; else the "
        "frame's size over the link's speed.",
        unit="ms",
        minimum=0,
        maximum=60_000,
    )
    buffers: int = option(8, "Frames that may wait in the producer.", minimum=2, maximum=256)
    timeout_ms: float = option(
        5000.0,
        "Without a frame for this long, while it runs freely or after a trigger, it is lost.",
        unit="ms",
        minimum=100,
        maximum=600_000,
    )


class GenicamDriver(Driver[GenicamOptions]):
    """A GigE Vision, USB3 Vision or other GenICam camera, 2D or 3D. Needs the extra `genicam`."""

    options = GenicamOptions

    def check(self, options: GenicamOptions, permissions: Permissions) -> None:
        permissions.producers(options.producer)
        if find_spec("harvesters") is None:
            raise unusable("The server lacks the extra `genicam`: pip install '.[genicam]'.")

    def open(self, options: GenicamOptions, permissions: Permissions) -> Device:
        from teachline.server.drivers.genicam.camera import open_camera

        return open_camera(options, permissions.producers(options.producer))

    def discover(self, permissions: Permissions) -> list[FoundDevice]:
        self.check(GenicamOptions(), permissions)
        from teachline.server.drivers.genicam.camera import discover

        return discover(permissions.producers(""))
