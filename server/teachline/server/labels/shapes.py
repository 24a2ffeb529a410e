"""What label files can say, whatever their format.

Coordinates count from the picture's top-left corner, as the formats do: the first pixel reaches
from 0 to 1. They lie half a pixel off those of the rest of Teachline.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from teachline.server.errors import ServiceError
from teachline.server.labels.parcels import StoredFile

FARTHEST = 1e7
Coordinate = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]
Polygon = Sequence[tuple[float, float]]
# A file's name in an export, and its content.
Written = tuple[str, bytes]


class Box(NamedTuple):
    """The edges of an upright rectangle."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of_size(cls, left: float, top: float, width: float, height: float) -> "Box":
        """Return the box that starts at a corner."""
        return cls(left, top, left + width, top + height)

    @classmethod
    def around(cls, *polygons: Polygon) -> "Box":
        """Return the smallest box that holds all the points."""
        xs, ys = zip(*(point for polygon in polygons for point in polygon), strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def size(self) -> tuple[float, float]:
        """Width and height."""
        return self.right - self.left, self.bottom - self.top

    def corners(self) -> Polygon:
        """Return the corners, from top-left clockwise."""
        left, top, right, bottom = self
        return [(left, top), (right, top), (right, bottom), (left, bottom)]


@dataclass(frozen=True)
class Shape:
    """One object. Without a box, it is the whole picture."""

    label: str
    box: Box | None = None
    polygons: Sequence[Polygon] = ()
    # Numbers of pixels that lie outside and inside it by turns, column by column of the picture.
    runs: Sequence[int] = ()
    # It is neither a sample nor a counter-example.
    ignored: bool = False
    # Its vector label. None where the file has no place for one.
    values: tuple[float, ...] | None = None


@dataclass
class Picture:
    """A picture, under the path that its label file has for it."""

    path: str
    shapes: list[Shape] = field(default_factory=list)
    # 0 where the label file does not say.
    width: int = 0
    height: int = 0
    color: bool = True
    embedded: StoredFile | None = None
    # What it shows, in a table of lines.
    text: str = ""


@dataclass
class Labels:
    """What one label file says, or what an export is to say. Classes need not have shapes."""

    pictures: list[Picture]
    classes: list[str] = field(default_factory=list)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an error arose."""
    try:
        yield
    except ServiceError as error:
        raise ServiceError(error.reason, f"{place}: {error}") from None
