"""The server's settings. The command line beats the environment, which beats the file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from teachline.server.camera_urls import CameraUrl
from teachline.server.passwords import hide_passwords

CONFIG_FILE_NAME = "teachline.toml"
MEGABYTE = 2**20
_PREFIX = "TEACHLINE_"
_PATH_LISTS = ("replay_folders", "gentl_producers")


class ConfigError(Exception):
    """The settings cannot be used. The message says why."""


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseModel):
    """Each has a key in the configuration file, and an environment variable TEACHLINE_<KEY>."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: Path = Field(
        default_factory=lambda: user_data_path("teachline"),
        description="The data folder. By default the user's data folder for `teachline`.",
    )
    listen: str = Field("127.0.0.1:50051", description="Host and port. Port 0 picks a free one.")
    search_threads: int = Field(
        default_factory=usable_cores,
        ge=1,
        le=1024,
        description="Frames searched at once. By default one for each core.",
    )
    max_waiting_searches: int = Field(
        64, ge=0, description="Single calls that may wait for a thread; more are refused as BUSY."
    )
    max_streams: int = Field(64, ge=1, description="Open search streams; more are refused as BUSY.")
    stream_queue_size: int = Field(
        4, ge=1, le=64, description="Frames that wait in a stream which asks for no other number."
    )
    max_image_pixels: int = Field(
        160_000_000, ge=1, le=700_000_000, description="Pixels of the largest image accepted."
    )
    max_mesh_triangles: int = Field(
        2_000_000,
        ge=1,
        le=100_000_000,
        description="Triangles of the largest mesh accepted. Its file may take 400 bytes for each.",
    )
    classifier_memory_mb: float = Field(
        2048,
        gt=0,
        le=1e9,
        description="Memory for loaded classifiers, and the most that one may take.",
    )
    learn_processes: int = Field(1, ge=1, description="Learn jobs that run at once.")
    max_learn_jobs: int = Field(
        64, ge=1, description="Jobs queued or running; more are refused as BUSY."
    )
    max_sources: int = Field(32, ge=1, le=256, description="Sources; more are refused as BUSY.")
    max_viewers: int = Field(
        64, ge=1, description="Live views, downloads and previews; more are refused as BUSY."
    )
    frame_memory_mb: float = Field(
        256, gt=0, le=1e9, description="Memory for the recent frames of all sources."
    )
    replay_folders: tuple[Path, ...] = Field(
        default_factory=tuple,
        description="Folders whose pictures and videos may be replayed, beside `replay` in "
        "the data folder.",
    )
    camera_urls: tuple[str, ...] = Field(
        default_factory=tuple,
        description="RTSP cameras that may be opened, such as `rtsp://192.168.10.20`. With "
        "a path, only what lies below it.",
    )
    usb_cameras: tuple[int, ...] = Field(
        default_factory=tuple, description="The numbers of the USB cameras that may be opened."
    )
    gentl_producers: tuple[Path, ...] = Field(
        default_factory=tuple,
        description="The `.cti` files of the GenTL producers that may be loaded.",
    )

    @field_validator("camera_urls", "usb_cameras", mode="before")
    @classmethod
    def _split_words(cls, items: object) -> object:
        if isinstance(items, str):
            return items.replace(",", " ").split()
        return [items] if type(items) is int else items

    @field_validator(*_PATH_LISTS, mode="before")
    @classmethod
    def _split_paths(cls, paths: object) -> object:
        listed = list(filter(None, paths.split(os.pathsep))) if isinstance(paths, str) else paths
        return list(map(cls._check_folder, listed)) if isinstance(listed, list) else listed

    @field_validator("camera_urls")
    @classmethod
    def _check_urls(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        for url in urls:
            CameraUrl.parse(url)
        return urls

    @field_validator("data", mode="before")
    @classmethod
    def _check_folder(cls, folder: object) -> object:
        if folder == "":
            raise ValueError("it must name a folder")
        return Path(folder).expanduser() if isinstance(folder, str | Path) else folder

    @field_validator("listen")
    @classmethod
    def _check_address(cls, address: str) -> str:
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise ValueError("it must be HOST:PORT, such as 127.0.0.1:50051")
        return address

    @property
    def max_message_bytes(self) -> int:
        """Room for the largest image in colour."""
        return max(3 * self.max_image_pixels, 64 * MEGABYTE) + MEGABYTE

    @property
    def classifier_memory_bytes(self) -> int:
        """The budget in bytes."""
        return int(self.classifier_memory_mb * MEGABYTE)

    @property
    def frame_memory_bytes(self) -> int:
        """The budget in bytes."""
        return int(self.frame_memory_mb * MEGABYTE)


def load_settings(config_file: Path | None = None, **given: str | Path | None) -> Settings:
    """Read the settings. Without a file named, the one in the data folder is read, if any."""
    overrides: dict[str, Any] = {
        variable.removeprefix(_PREFIX).lower(): value
        for variable, value in os.environ.items()
        if variable.startswith(_PREFIX)
    }
    overrides |= {key: value for key, value in given.items() if value is not None}
    if config_file is None:
        config_file = (
            _validated(overrides, "the options or the environment").data / CONFIG_FILE_NAME
        )
        if not config_file.exists():
            return _validated(overrides, "the options or the environment")
    try:
        from_file = tomllib.loads(config_file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {config_file} as TOML in UTF-8: {error}") from None
    from_file = {key.lower(): value for key, value in from_file.items()}
    for key in from_file.keys() & {"data", *_PATH_LISTS}:
        given_paths = from_file[key]
        is_one = key in _PATH_LISTS and isinstance(given_paths, str)
        from_file[key] = _beside(config_file, [given_paths] if is_one else given_paths)
    return _validated(from_file | overrides, f"{config_file} or the environment")


def _beside(config_file: Path, value: object) -> object:
    """Return a path, or a list of them, as seen from the file that names it."""
    if isinstance(value, list):
        return [_beside(config_file, item) for item in value]
    is_path = isinstance(value, str) and value
    return config_file.parent / Path(str(value)).expanduser() if is_path else value


def _validated(values: dict[str, Any], source: str) -> Settings:
    unknown = sorted(set(values) - set(Settings.model_fields))
    if unknown:
        known = ", ".join(Settings.model_fields)
        raise ConfigError(f'Unknown setting "{unknown[0]}" in {source}; there are: {known}.')
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        given = hide_passwords(repr(problem["input"]))
        raise ConfigError(
            f'"{problem["loc"][0]}" in {source} cannot be {given}: {reason}.'
        ) from None
