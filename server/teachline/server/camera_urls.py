"""Reads the URLs of network cameras. No error repeats a URL, as it may hold a password."""

import re
from typing import NamedTuple
from urllib.parse import unquote

_DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322}
_LONGEST_URL = 2048
# People paste passwords as they are, so the login reaches to the last @.
_URL = re.compile(
    r"(?P<scheme>rtsps?)://(?:(?P<login>.*)@)?(?P<host>[a-z0-9._-]+|\[[0-9a-f:.]+\])"
    r"(?::(?P<port>[0-9]{1,5}))?(?P<rest>[/?][!-~]*)?",
    re.IGNORECASE | re.ASCII,
)


class CameraUrl(NamedTuple):
    """The parts of a URL. `rest` is its path and its query."""

    scheme: str
    login: str
    host: str
    port: int
    rest: str

    @classmethod
    def parse(cls, text: str) -> "CameraUrl":
        """Split a URL, or raise ValueError."""
        parts = _URL.fullmatch(text.strip()) if len(text) <= _LONGEST_URL else None
        if parts is None or int(parts["port"] or 0) >= 2**16:
            raise ValueError(
                "it must look like rtsp://host:554/path, with any login before the host"
            )
        scheme = parts["scheme"].lower()
        port = int(parts["port"] or _DEFAULT_PORTS[scheme])
        return cls(scheme, parts["login"] or "", parts["host"].lower(), port, parts["rest"] or "")

    def covers(self, other: "CameraUrl") -> bool:
        """Tell whether a URL has this scheme, host and port, and lies at or below this one."""
        if (self.scheme, self.host, self.port) != (other.scheme, other.host, other.port):
            return False
        start = self.rest.rstrip("/")
        below = other.rest.startswith(start) and other.rest[len(start) :][:1] in "/?&"
        return not start or (below and ".." not in unquote(other.rest))
