"""Names for the frames of a server's sources, which serve wherever a picture does."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

FrameChoice = Literal["next", "trigger", "newest"]


@dataclass(frozen=True)
class FromSource:
    """A frame that the server takes from a source. SourceInput in image.proto explains each field.

    >>> client.find("bracket", FromSource("line-1", "trigger"))
    """

    name: str
    choice: FrameChoice = "next"
    trigger_id: int = 0
    timeout_ms: float = 0


@dataclass(frozen=True)
class FrameInfo:
    """A frame that a source has delivered. Formats are names such as "mono8" or "unspecified"."""

    id: int
    source: str
    sequence: int
    capture_time: datetime | None
    trigger_id: int
    width: int
    height: int
    format: str
    range_format: str
    name: str
