"""Operators that move pixels and keep straight lines straight."""

import math
from typing import Any, ClassVar, Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.options import option
from teachline.engines.preprocess.operator import (
    LONGEST_SIDE,
    PLANE_NAMES,
    Operator,
    Pictures,
    Shape,
    Stage,
)
from teachline.engines.preprocess.warps import Affine

# OpenCV counts a resampled pixel's place in 16 bits.
_LONGEST_RESAMPLED_SIDE = 2**15 - 2
_INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
    "area": cv2.INTER_AREA,
}
# By the rows of the matrix.
_QUARTER_TURNS: dict[tuple[float, ...], int] = {
    (0, -1, 1, 0): cv2.ROTATE_90_CLOCKWISE,
    (-1, 0, 0, -1): cv2.ROTATE_180,
    (0, 1, -1, 0): cv2.ROTATE_90_COUNTERCLOCKWISE,
}


class Resampler(Operator):
    """An operator whose output can show places that lie outside its input."""

    interpolation: Literal["nearest", "linear", "cubic", "lanczos"] = option(
        "linear", "How values between pixels are found."
    )
    border: Literal["edge", "black", "white"] = option(
        "edge", "What lies outside the input. Repeating its edge adds no contrast."
    )

    @property
    def _flag(self) -> int:
        return _INTERPOLATIONS[self.interpolation]

    @property
    def _border(self) -> dict[str, Any]:
        mode = cv2.BORDER_REPLICATE if self.border == "edge" else cv2.BORDER_CONSTANT
        return {"borderMode": mode, "borderValue": (255 if self.border == "white" else 0,) * 3}

    @staticmethod
    def _require_short(*sides: int) -> None:
        if max(sides) > _LONGEST_RESAMPLED_SIDE:
            raise InvalidPipelineError(
                f"It takes and gives at most {_LONGEST_RESAMPLED_SIDE} pixels a side, "
                f"not {max(sides)}."
            )


class Crop(Operator):
    """Cuts out a block of pixels, which must lie inside the picture."""

    takes_planes: ClassVar = tuple(PLANE_NAMES)
    x: int = option(0, "Its first column.", unit="px", minimum=0, maximum=LONGEST_SIDE)
    y: int = option(0, "Its first row.", unit="px", minimum=0, maximum=LONGEST_SIDE)
    width: int | None = option(None, "Else the rest.", unit="px", minimum=1, maximum=LONGEST_SIDE)
    height: int | None = option(None, "Else the rest.", unit="px", minimum=1, maximum=LONGEST_SIDE)

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        right, bottom = self.x + (self.width or 1), self.y + (self.height or 1)
        if right > width or bottom > height:
            raise InvalidPipelineError(f"It needs at least {right}x{bottom} pixels.")
        return self.width or width - self.x, self.height or height - self.y

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        width, height = self.size_after(shape.width, shape.height, pictures)
        rows, columns = slice(self.y, self.y + height), slice(self.x, self.x + width)
        move = Affine.scaling(1, 1, -self.x, -self.y)
        return lambda picture: (picture[rows, columns], move)


class Resize(Operator):
    """Changes the size. With only a width or a height, the aspect ratio is kept."""

    percent: float | None = option(None, "Of both sides.", unit="%", minimum=0.1, maximum=1000)
    width: int | None = option(None, "The new width.", unit="px", minimum=1, maximum=LONGEST_SIDE)
    height: int | None = option(None, "The new height.", unit="px", minimum=1, maximum=LONGEST_SIDE)
    interpolation: Literal["nearest", "linear", "cubic", "lanczos", "area"] | None = option(
        None, "Else area to shrink, so that no pixel is skipped, and linear to enlarge."
    )

    @model_validator(mode="after")
    def _check_one_way(self) -> Self:
        if bool(self.percent) == bool(self.width or self.height):
            raise ValueError("Give either percent, or a width or a height.")
        return self

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        factor = (
            (self.percent or 0) / 100 or (self.width or 0) / width or (self.height or 0) / height
        )
        scaled = [max(1, round(side * factor)) for side in (width, height)]
        return self.width or scaled[0], self.height or scaled[1]

    def least_size_after(self, width: int, height: int) -> tuple[int, int]:
        if self.percent:
            return self.size_after(width, height, {})
        return self.width or 1, self.height or 1

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        size = self.size_after(shape.width, shape.height, pictures)
        x, y = size[0] / shape.width, size[1] / shape.height
        move = Affine.scaling(x, y, (x - 1) / 2, (y - 1) / 2)
        way = self.interpolation or ("area" if max(x, y) <= 1 else "linear")
        # OpenCV's plain nearest neighbour is half a pixel off.
        flag = cv2.INTER_NEAREST_EXACT if way == "nearest" else _INTERPOLATIONS[way]
        return lambda picture: (cv2.resize(picture, size, interpolation=flag), move)


class PyramidDown(Operator):
    """Smooths, and halves both sides."""

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        return (width + 1) // 2, (height + 1) // 2

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        move = Affine.scaling(0.5, 0.5)
        return lambda picture: (cv2.pyrDown(picture), move)


class PyramidUp(Operator):
    """Doubles both sides, and smooths."""

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        return 2 * width, 2 * height

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        move = Affine.scaling(2, 2)
        return lambda picture: (cv2.pyrUp(picture), move)


class Rotate(Resampler):
    """Turns the picture. The output is just large enough to hold all of it."""

    angle_deg: float = option(0.0, "Clockwise on screen.", unit="deg", minimum=-360, maximum=360)

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        extent = np.abs(self._matrix()) @ (width, height)
        new_width, new_height = (max(1, math.ceil(side - 1e-6)) for side in extent)
        self._require_short(width, height, new_width, new_height)
        return new_width, new_height

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        size, linear = self.size_after(shape.width, shape.height, pictures), self._matrix()
        move = Affine(linear, (np.subtract(size, 1) - linear @ np.subtract(shape[:2], 1)) / 2)
        if (turn := _QUARTER_TURNS.get(tuple(linear.ravel().tolist()))) is not None:
            return lambda picture: (cv2.rotate(picture, turn), move)
        matrix, how = np.column_stack([linear, move.shift]), {"flags": self._flag, **self._border}
        return lambda picture: (cv2.warpAffine(picture, matrix, size, **how), move)

    def _matrix(self) -> NDArray[np.float64]:
        cos, sin = math.cos(math.radians(self.angle_deg)), math.sin(math.radians(self.angle_deg))
        return np.array([[cos, -sin], [sin, cos]]).round(14)


def _factor(default: float, description: str, minimum: float = -10) -> Any:
    return option(default, description, minimum=minimum, maximum=10)


class AffineTransform(Rotate):
    """Multiplies by a matrix, then scales, then turns. A scale_x of -1 mirrors."""

    scale: float = _factor(1.0, "Of both axes.", 0.01)
    scale_x: float = _factor(1.0, "Of x alone.")
    scale_y: float = _factor(1.0, "Of y alone.")
    a11: float = _factor(1.0, "The new x is a11 x + a12 y.")
    a12: float = _factor(0.0, "See a11.")
    a21: float = _factor(0.0, "The new y is a21 x + a22 y.")
    a22: float = _factor(1.0, "See a21.")

    @model_validator(mode="after")
    def _check_inverse(self) -> Self:
        if np.linalg.svd(self._matrix(), compute_uv=False).min() < 1e-3:
            raise ValueError("These values flatten the picture to a line.")
        return self

    def _matrix(self) -> NDArray[np.float64]:
        free = np.array([[self.a11, self.a12], [self.a21, self.a22]])
        scaling = self.scale * np.diag([self.scale_x, self.scale_y])
        return np.asarray(super()._matrix() @ scaling @ free)
