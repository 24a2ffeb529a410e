"""A driver from outside: a camera on a bad cable, which ends in a crash."""

import time

import numpy as np

from teachline.engines.options import Options
from teachline.server.pixels import Raw
from teachline.server.sources.driver import Capture, Device, Driver, Incomplete


class FlakyCamera(Device):
    trigger_mode = "hardware"

    def __init__(self):
        whole = Raw.of_array(np.zeros((40, 50), np.uint8))
        short = Raw(50, 40, whole.format, whole.data[:-1])
        self._outcomes = [
            Capture(picture=whole, captured=time.monotonic()),
            Incomplete("A packet is missing."),
            Capture(picture=whole, captured=time.monotonic(), dropped_before=3),
            Capture(picture=short, captured=time.monotonic()),
        ]

    def next_frame(self, wait_s):
        return self._outcomes.pop(0) if self._outcomes else 1 / 0


class FlakyDriver(Driver):
    """A camera on a bad cable."""

    options = Options

    def check(self, options, permissions):
        """It opens nothing that needs to be allowed."""

    def open(self, options, permissions):
        return FlakyCamera()
