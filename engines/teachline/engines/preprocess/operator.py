"""What every operator is: its parameters, the pictures that it takes, and what it does."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray
from pydantic import ConfigDict

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.options import Options
from teachline.engines.preprocess.warps import Affine, Move

GREY, COLOR, RICH_COLOR = 1, 3, 9
# OpenCV decodes no wider or taller file.
LONGEST_SIDE = 2**20 - 1
PLANE_NAMES = {GREY: "grey", COLOR: "colour", RICH_COLOR: "rich colour"}

# Rows x columns, or rows x columns x planes, of uint8, as OpenCV's functions are typed.
Picture = NDArray[Any]
Pictures = Mapping[str, Picture]
# Never writes to its input. It returns a move if the pixels have left their places.
Stage = Callable[[Picture], tuple[Picture, Move | None]]


class Shape(NamedTuple):
    """The size of a picture, and its number of planes."""

    width: int
    height: int
    planes: int

    @classmethod
    def of(cls, picture: Picture) -> "Shape":
        """Measure a picture."""
        return cls(picture.shape[1], picture.shape[0], picture.shape[2] if picture.ndim == 3 else 1)

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {PLANE_NAMES[self.planes]}"


class Operator(Options):
    """Its docstring is the summary that users see. Most operators need only `apply`."""

    model_config = ConfigDict(defer_build=True)

    takes_planes: ClassVar[tuple[int, ...]] = (GREY, COLOR)
    # None keeps the number of planes.
    gives_planes: ClassVar[int | None] = None
    # The name and the meaning of each picture that a step may bring.
    takes_pictures: ClassVar[Mapping[str, str]] = {}

    def planes_after(self, planes: int) -> int:
        """Return the output's number of planes, or raise InvalidPipelineError."""
        if planes not in self.takes_planes:
            wanted = " or ".join(PLANE_NAMES[one] for one in self.takes_planes)
            raise InvalidPipelineError(f"It takes a {wanted} picture, not {PLANE_NAMES[planes]}.")
        return self.gives_planes or planes

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        """Return the output's width and height, or raise InvalidPipelineError."""
        return width, height

    def least_size_after(self, width: int, height: int) -> tuple[int, int]:
        """Return the least size of the output for inputs of at least this size."""
        try:
            return self.size_after(width, height, {})
        except InvalidPipelineError:
            return 1, 1

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        """Prepare for inputs of one shape, which has passed both checks."""
        x, y = self.shift()
        move = Affine.scaling(1, 1, x, y) if x or y else None
        return lambda picture: (self.apply(picture), move)

    def shift(self) -> tuple[float, float]:
        """Return how far `apply` moves the picture, as a lopsided neighbourhood does."""
        return 0, 0

    def apply(self, picture: Picture) -> Picture:
        """Return the output. An operator has either this or a `stage` of its own."""
        raise NotImplementedError


def require_odd(size: int) -> int:
    """In a validator, refuse a neighbourhood that has no middle pixel."""
    if size % 2 == 0:
        raise ValueError("It must be odd")
    return size
