"""What the server's configuration lets sources open."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from teachline.server.camera_urls import CameraUrl
from teachline.server.config import Settings
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2

REPLAY_FOLDER = "replay"


@dataclass(frozen=True, kw_only=True)
class Permissions:
    """Each method returns what may be opened, or raises NOT_ALLOWED."""

    # Relative paths start from the first.
    folders: tuple[Path, ...]
    camera_urls: tuple[str, ...]
    usb_cameras: tuple[int, ...]
    gentl_producers: tuple[Path, ...]
    max_pixels: int

    @classmethod
    def of(cls, settings: Settings) -> "Permissions":
        """Take them from the settings."""
        folders = (settings.data / REPLAY_FOLDER, *settings.replay_folders)
        return cls(
            folders=tuple(folder.absolute() for folder in folders),
            camera_urls=settings.camera_urls,
            usb_cameras=settings.usb_cameras,
            gentl_producers=tuple(path.absolute() for path in settings.gentl_producers),
            max_pixels=settings.max_image_pixels,
        )

    def path(self, given: str | Path) -> Path:
        """Return a path with its links followed. A refusal does not tell whether it exists."""
        if "\0" not in str(given):
            path = Path(os.path.realpath(self.folders[0] / given))
            if any(path.is_relative_to(os.path.realpath(folder)) for folder in self.folders):
                return path
        raise _refusal(f'"{given}" is outside the folders', "replay_folders")

    def url(self, given: str) -> str:
        """Return a camera's URL, spelled so that no library can read another host from it."""
        try:
            url = CameraUrl.parse(given)
        except ValueError as error:
            message = f'Parameter "url" is not usable: {error}.'
            raise ServiceError(error_pb2.ERROR_REASON_INVALID_PARAMETER, message) from None
        if not any(CameraUrl.parse(allowed).covers(url) for allowed in self.camera_urls):
            raise _refusal(f"That URL on {url.host} is none of the cameras", "camera_urls")
        login = ":".join(quote(unquote(part), safe="") for part in url.login.split(":", 1))
        return f"{url.scheme}://{login and login + '@'}{url.host}:{url.port}{url.rest}"

    def usb_camera(self, index: int) -> int:
        """Return a USB camera's number."""
        if index not in self.usb_cameras:
            raise _refusal(f"USB camera {index} is none of those", "usb_cameras")
        return index

    def producers(self, given: str) -> list[Path]:
        """Return the GenTL producer with this path or file name, or all of them for no name."""
        chosen = [path for path in self.gentl_producers if given in ("", str(path), path.name)]
        if not chosen:
            subject = f'"{given}" is none of the GenTL producers'
            raise _refusal(subject if given else "There is no GenTL producer", "gentl_producers")
        return chosen


def _refusal(subject: str, setting: str) -> ServiceError:
    return ServiceError(
        error_pb2.ERROR_REASON_NOT_ALLOWED,
        f"{subject} that the server may open; add it to {setting} in its configuration.",
    )
