"""Operators on a pixel's neighbourhood: edges, smoothing and morphology."""

from abc import abstractmethod
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import AfterValidator, model_validator

from teachline.engines.options import option
from teachline.engines.preprocess.operator import Operator, Picture, require_odd

OddSize = Annotated[int, AfterValidator(require_odd)]
Direction = Literal["both", "horizontal", "vertical"]
_DIRECTION = "The direction of the edges to show."
_SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
# The orders of the derivatives in x and in y.
_ORDERS = {"vertical": (1, 0), "horizontal": (0, 1)}
_ROBERTS = {
    "down": np.array([[0, 1], [-1, 0]], np.float32),
    "up": np.array([[-1, 0], [0, 1]], np.float32),
}


class _EdgeFilter(Operator):
    signed: bool = option(False, "Keep the sign: flat areas become 128, and contrast is halved.")
    gain: float = option(
        1.0, "At 1, a sharp edge gets its own contrast as its value.", minimum=0.01, maximum=100
    )

    def apply(self, picture: Picture) -> Picture:
        scale = self.gain / self._step_response()
        if self.signed:
            return self._filtered(picture, self._directions()[0], cv2.CV_8U, scale / 2, 128)
        first, *others = (
            cv2.convertScaleAbs(self._filtered(picture, one, cv2.CV_16S, 1, 0), alpha=scale)
            for one in self._directions()
        )
        return cv2.max(first, others[0], dst=first) if others else first

    @model_validator(mode="after")
    def _check_sign(self) -> Self:
        if self.signed and len(self._directions()) > 1:
            raise ValueError("signed needs one direction, not both.")
        return self

    @abstractmethod
    def _directions(self) -> tuple[str, ...]:
        """Return the directions to filter in."""

    @abstractmethod
    def _step_response(self) -> float:
        """Return what the filter gives at an edge whose contrast is 1."""

    @abstractmethod
    def _filtered(
        self, picture: Picture, direction: str, depth: int, scale: float, delta: float
    ) -> Picture:
        """Filter in one direction. The last three arguments are OpenCV's."""


class _Gradient(_EdgeFilter):
    direction: Direction = option("both", f"{_DIRECTION} Of both, the stronger counts.")

    def _directions(self) -> tuple[str, ...]:
        return ("horizontal", "vertical") if self.direction == "both" else (self.direction,)


class Prewitt(_Gradient):
    """Shows edges, with the 3x3 Prewitt filter."""

    def _step_response(self) -> float:
        return 3

    def _filtered(
        self, picture: Picture, direction: str, depth: int, scale: float, delta: float
    ) -> Picture:
        across, along = np.array([-1, 0, 1], np.float32), np.full(3, scale, np.float32)
        in_x, in_y = (across, along) if direction == "vertical" else (along, across)
        return cv2.sepFilter2D(picture, depth, in_x, in_y, delta=delta)


class Scharr(_Gradient):
    """Shows edges, with the 3x3 Scharr filter."""

    def _step_response(self) -> float:
        return 16

    def _filtered(
        self, picture: Picture, direction: str, depth: int, scale: float, delta: float
    ) -> Picture:
        return cv2.Scharr(picture, depth, *_ORDERS[direction], scale=scale, delta=delta)


class Sobel(_Gradient):
    """Shows edges, with the Sobel filter."""

    size: OddSize = option(3, "The filter's side.", unit="px", minimum=3, maximum=5)

    def _step_response(self) -> float:
        return 4 if self.size == 3 else 48

    def _filtered(
        self, picture: Picture, direction: str, depth: int, scale: float, delta: float
    ) -> Picture:
        orders = _ORDERS[direction]
        return cv2.Sobel(picture, depth, *orders, ksize=self.size, scale=scale, delta=delta)


class Roberts(_EdgeFilter):
    """Shows edges, as differences between diagonal neighbours."""

    direction: Literal["both", "up", "down"] = option(
        "both", f"{_DIRECTION} An edge that is up rises to the right."
    )

    def shift(self) -> tuple[float, float]:
        return 0.5, 0.5

    def _directions(self) -> tuple[str, ...]:
        return ("up", "down") if self.direction == "both" else (self.direction,)

    def _step_response(self) -> float:
        return 1

    def _filtered(
        self, picture: Picture, direction: str, depth: int, scale: float, delta: float
    ) -> Picture:
        return cv2.filter2D(picture, depth, _ROBERTS[direction] * scale, delta=delta)


class Laplace(_EdgeFilter):
    """Shows edges and spots of any direction, by the second derivative."""

    size: OddSize = option(3, "The filter's side.", unit="px", minimum=3, maximum=5)

    def _directions(self) -> tuple[str, ...]:
        return ("any",)

    def _step_response(self) -> float:
        return 4 if self.size == 3 else 16

    def _filtered(
        self, picture: Picture, direction: str, depth: int, scale: float, delta: float
    ) -> Picture:
        return cv2.Laplacian(picture, depth, ksize=self.size, scale=scale, delta=delta)


class LowPass(Operator):
    """Blurs, by averaging over a square."""

    size: OddSize = option(3, "The square's side.", unit="px", minimum=3, maximum=255)
    weights: Literal["equal", "gaussian"] = option("equal", "How the pixels in it count.")

    def apply(self, picture: Picture) -> Picture:
        if self.weights == "equal":
            return cv2.blur(picture, (self.size, self.size))
        return cv2.GaussianBlur(picture, (self.size, self.size), 0)


class Sharpen(Operator):
    """Steepens edges, and noise with them: five times a pixel, less its four neighbours."""

    def apply(self, picture: Picture) -> Picture:
        return cv2.filter2D(picture, -1, _SHARPEN)


class Median(Operator):
    """Removes specks and keeps edges, by the middle value of a square."""

    size: OddSize = option(3, "The square's side.", unit="px", minimum=3, maximum=99)

    def apply(self, picture: Picture) -> Picture:
        return cv2.medianBlur(picture, self.size)


class _Morphology(Operator):
    width: int = option(3, "The rectangle's width.", unit="px", minimum=1, maximum=255)
    height: int = option(3, "The rectangle's height.", unit="px", minimum=1, maximum=255)
    anchor_x: int | None = option(
        None, "Its column on the pixel; else the middle.", unit="px", minimum=0, maximum=254
    )
    anchor_y: int | None = option(
        None, "Its row on the pixel; else the middle.", unit="px", minimum=0, maximum=254
    )

    @model_validator(mode="after")
    def _check_anchor(self) -> Self:
        x, y = self._anchor
        if x >= self.width or y >= self.height:
            raise ValueError(f"The anchor ({x}, {y}) is outside {self.width}x{self.height} pixels.")
        return self

    @property
    def _rectangle(self) -> Picture:
        return np.ones((self.height, self.width), np.uint8)

    @property
    def _anchor(self) -> tuple[int, int]:
        x = self.width // 2 if self.anchor_x is None else self.anchor_x
        return x, self.height // 2 if self.anchor_y is None else self.anchor_y

    @property
    def _opposite_anchor(self) -> tuple[int, int]:
        """With this for the second pass, opening and closing shift nothing."""
        x, y = self._anchor
        return self.width - 1 - x, self.height - 1 - y


class _OnePass(_Morphology):
    def shift(self) -> tuple[float, float]:
        x, y = self._anchor
        return x - (self.width - 1) / 2, y - (self.height - 1) / 2


class Erode(_OnePass):
    """Grows dark areas, by the lowest value in a rectangle."""

    def apply(self, picture: Picture) -> Picture:
        return cv2.erode(picture, self._rectangle, anchor=self._anchor)


class Dilate(_OnePass):
    """Grows bright areas, by the highest value in a rectangle."""

    def apply(self, picture: Picture) -> Picture:
        return cv2.dilate(picture, self._rectangle, anchor=self._anchor)


class Open(_Morphology):
    """Removes bright details that a rectangle does not fit into: erodes, then dilates."""

    def apply(self, picture: Picture) -> Picture:
        eroded = cv2.erode(picture, self._rectangle, anchor=self._anchor)
        return cv2.dilate(eroded, self._rectangle, eroded, self._opposite_anchor)


class Close(_Morphology):
    """Removes dark details that a rectangle does not fit into: dilates, then erodes."""

    def apply(self, picture: Picture) -> Picture:
        dilated = cv2.dilate(picture, self._rectangle, anchor=self._anchor)
        return cv2.erode(dilated, self._rectangle, dilated, self._opposite_anchor)
