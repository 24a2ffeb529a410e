"""Open3D needs system libraries that a machine may lack."""

import os

import pytest

from teachline.engines.errors import MissingLibraryError
from teachline.engines.space.toolkit import open3d

INSTALL_LINE = "apt-get install libusb-1.0-0 libegl1 libgl1 libx11-6 libudev1 libidn2-0"


def _lacks_system_library():
    try:
        open3d()
    except MissingLibraryError as error:
        return "shared object" in str(error)
    return False


needs_open3d = pytest.mark.skipif(_lacks_system_library(), reason=INSTALL_LINE)


def without_open3d(folder, monkeypatch):
    """Make it fail in new processes, as it does on such a machine."""
    failure = 'raise ImportError("libEGL.so.1: cannot open shared object file")'
    (folder / "open3d.py").write_text(failure)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
