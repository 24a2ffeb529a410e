"""Settings of the whole process that make frames cheaper."""

import ctypes
import gc
import platform
import sys

import cv2
from threadpoolctl import threadpool_limits

from teachline.server.config import usable_cores

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Give each search one thread, and keep freed frames' memory for the next frames."""
    # The server runs searches side by side; threads inside each would only compete.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    # The server tells callers of damaged files itself.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    # A search takes the GIL many times, and would wait 5 ms each time for a thread that loads.
    sys.setswitchinterval(0.0002)
    # Otherwise each full collection walks all that was imported, in the middle of a frame.
    gc.collect()
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        # By default every frame is mapped afresh, and each of its pages then faults.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
        # Each heap keeps its own spare frames, but searches that share one slow each other.
        libc.mallopt(_M_ARENA_MAX, usable_cores() + 1)
