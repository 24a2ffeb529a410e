"""Replays a folder of pictures or of range data."""

import os
import re
from pathlib import Path
from typing import Literal

from teachline.engines.options import option
from teachline.engines.preprocess.operator import Shape
from teachline.server import images
from teachline.server.clouds.files import read_file
from teachline.server.clouds.geometry import RangeData
from teachline.server.drivers.replay import Content, Replay, ReplayOptions
from teachline.server.errors import ServiceError
from teachline.server.labels.names import is_hidden, is_picture_name
from teachline.server.pixels import Raw
from teachline.server.sources.driver import Device, Driver, Incomplete, lost, unusable
from teachline.server.sources.permissions import Permissions

_MOST_PRELOADED_BYTES = 2**30
_CLOUD_ENDINGS = (".pcd", ".ply", ".npy")
_DEPTH_ENDINGS = (".png", ".pgm", ".tif", ".tiff")


class FolderOptions(ReplayOptions):
    """The parameters of a folder."""

    rate_hz: float = option(10.0, "Frames a second.", unit="Hz", minimum=0.01, maximum=10_000)
    loop: bool = option(True, "Start again after the last picture.")
    preload: bool = option(False, "Decode all pictures once, and keep them: at most 1 GiB.")
    content: Literal["pictures", "range"] = option(
        "pictures",
        "With range, its files are clouds, depth images or height maps. A folder of clouds "
        "without any picture is range data anyway.",
    )


class FolderDriver(Driver[FolderOptions]):
    """The pictures or clouds in a folder, by name, with 2 before 10; or one file."""

    options = FolderOptions

    def check(self, options: FolderOptions, permissions: Permissions) -> None:
        permissions.path(options.path)

    def open(self, options: FolderOptions, permissions: Permissions) -> Device:
        return _Folder(options, permissions)


class _Folder(Replay):
    def __init__(self, options: FolderOptions, permissions: Permissions) -> None:
        super().__init__(options, options.rate_hz, loop=options.loop)
        self._permissions = permissions
        self._files, self._is_range = _files_in(permissions.path(options.path), options.content)
        self._preloaded: list[Content] = []
        size = 0
        for file in self._files if options.preload else ():
            self._preloaded.append(frame := self._decoded(file))
            raw = frame.values if isinstance(frame, RangeData) else frame
            size += len(raw.data) if isinstance(raw, Raw) else 0
            if size > _MOST_PRELOADED_BYTES:
                raise unusable("The pictures take over 1 GiB; replay them without preload.")
        first = self._frame(0)
        self._shape = first.shape if isinstance(first, Raw) else None

    @property
    def frame_count(self) -> int:
        return len(self._files)

    @property
    def shape(self) -> Shape | None:
        return self._shape

    def read(self, position: int) -> tuple[Content, str] | None:
        if position >= len(self._files):
            return None
        return self._frame(position), _text(self._files[position].name)

    def _frame(self, position: int) -> Content:
        if self._preloaded:
            return self._preloaded[position]
        return self._decoded(self._files[position])

    def _decoded(self, file: Path) -> Content:
        try:
            # A link in the folder may lead out of it.
            content = self._permissions.path(file).read_bytes()
            if self._is_range:
                return read_file(content, self._permissions.max_pixels)
            return Raw.of_array(images.decode_file(content, self._permissions.max_pixels))
        except OSError as error:
            raise lost(f"Cannot read {_text(file)}: {error.strerror}.") from None
        except ServiceError as error:
            return Incomplete(_text(f"{file.name}: {error}"))


def _files_in(path: Path, content: str) -> tuple[list[Path], bool]:
    """Return the files to replay, and whether they are range data."""
    try:
        entries = [path] if path.is_file() else list(path.iterdir())
    except OSError as error:
        raise unusable(f"Cannot read {_text(path)}: {error.strerror}.") from None
    files = [one for one in entries if not is_hidden(one.name) and not one.is_dir()]
    files.sort(key=_natural_order)
    pictures = [one for one in files if is_picture_name(one.name)]
    if pictures and content == "pictures":
        return pictures, False
    ranges = [one for one in files if one.suffix.lower() in (*_CLOUD_ENDINGS, *_DEPTH_ENDINGS)]
    if not ranges:
        raise unusable(f"{_text(path)} holds no {'range data' if content == 'range' else content}.")
    return ranges, True


def _natural_order(file: Path) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(32), file.name.casefold()), file.name


def _text(path: str | Path) -> str:
    """A file's name need not be valid Unicode."""
    return os.fsencode(path).decode(errors="replace")
