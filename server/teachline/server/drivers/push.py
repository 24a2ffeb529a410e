"""Frames that clients send."""

from teachline.engines.options import Options
from teachline.server.sources.driver import Device, Driver, unusable
from teachline.server.sources.permissions import Permissions


class PushDriver(Driver[Options]):
    """Frames that a client sends with PushFrames."""

    options = Options

    def check(self, options: Options, permissions: Permissions) -> None:
        """It opens nothing."""

    def open(self, options: Options, permissions: Permissions) -> Device:
        raise unusable("Pushed frames need no device.")
