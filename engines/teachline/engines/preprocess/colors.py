"""Operators on the planes of a colour picture."""

from itertools import combinations_with_replacement
from typing import ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import model_validator

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.options import option
from teachline.engines.preprocess.operator import COLOR, GREY, RICH_COLOR, Operator, Picture

Space = Literal["rgb", "lab", "luv", "xyz", "hls", "hsv", "ycbcr", "ycc", "yuv"]
# From RGB, and back. Hue takes all of 0 to 255.
_CODES = {
    "lab": (cv2.COLOR_RGB2Lab, cv2.COLOR_Lab2RGB),
    "luv": (cv2.COLOR_RGB2Luv, cv2.COLOR_Luv2RGB),
    "xyz": (cv2.COLOR_RGB2XYZ, cv2.COLOR_XYZ2RGB),
    "hls": (cv2.COLOR_RGB2HLS_FULL, cv2.COLOR_HLS2RGB_FULL),
    "hsv": (cv2.COLOR_RGB2HSV_FULL, cv2.COLOR_HSV2RGB_FULL),
    "yuv": (cv2.COLOR_RGB2YUV, cv2.COLOR_YUV2RGB),
}
_LUMA = np.array([0.299, 0.587, 0.114])
_LUMA_AND_DIFFERENCES = np.array([_LUMA, np.eye(3)[2] - _LUMA, np.eye(3)[0] - _LUMA])


def _luma_matrix(factors: list[float], offsets: list[float]) -> Picture:
    """Return the 4x4 matrix from RGB to luma, blue less luma, and red less luma."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.diag(factors) @ _LUMA_AND_DIFFERENCES, offsets
    return matrix


# YCbCr as in JPEG, and PhotoYCC.
_MATRICES = {
    "ycbcr": _luma_matrix([1, 1 / 1.772, 1 / 1.402], [0, 128, 128]),
    "ycc": _luma_matrix([1 / 1.402, 111.4 / 255, 135.64 / 255], [0, 156, 137]),
}


class ColorSpace(Operator):
    """Converts between colour spaces. The three planes come in the order of the name."""

    takes_planes: ClassVar = (COLOR,)
    to: Space = option("hsv", "The output's space.")
    given: Space = option("rgb", "The input's space.")

    def apply(self, picture: Picture) -> Picture:
        if self.given == self.to:
            return picture
        if self.given in _CODES:
            picture = cv2.cvtColor(picture, _CODES[self.given][1])
        elif self.given in _MATRICES:
            picture = cv2.transform(picture, np.linalg.inv(_MATRICES[self.given])[:3])
        if self.to in _CODES:
            return cv2.cvtColor(picture, _CODES[self.to][0])
        return cv2.transform(picture, _MATRICES[self.to][:3]) if self.to in _MATRICES else picture


class Plane(Operator):
    """Takes one plane as a grey picture."""

    takes_planes: ClassVar = (COLOR, RICH_COLOR)
    gives_planes: ClassVar = GREY
    index: int = option(0, "Counts from 0: red, green, blue.", minimum=0, maximum=RICH_COLOR - 1)

    def planes_after(self, planes: int) -> int:
        if planes in self.takes_planes and self.index >= planes:
            raise InvalidPipelineError(f"The picture has planes 0 to {planes - 1} only.")
        return super().planes_after(planes)

    def apply(self, picture: Picture) -> Picture:
        return cv2.extractChannel(picture, self.index)


class Mono(Operator):
    """Mixes red, green and blue to grey."""

    takes_planes: ClassVar = (COLOR,)
    gives_planes: ClassVar = GREY
    weights: Literal["standard", "equal"] | None = option(
        None, "Standard is 0.299, 0.587 and 0.114, and applies unless you give your own."
    )
    red: float | None = option(None, "Your weight of red; else 0.", minimum=-10, maximum=10)
    green: float | None = option(None, "Your weight of green; else 0.", minimum=-10, maximum=10)
    blue: float | None = option(None, "Your weight of blue; else 0.", minimum=-10, maximum=10)

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights and self._has_own_weights:
            raise ValueError("Give either weights, or red, green and blue.")
        return self

    @property
    def _has_own_weights(self) -> bool:
        return (self.red, self.green, self.blue) != (None, None, None)

    def apply(self, picture: Picture) -> Picture:
        if self._has_own_weights:
            own = np.array([[self.red or 0, self.green or 0, self.blue or 0]], np.float32)
            return cv2.transform(picture, own)
        if self.weights == "equal":
            return cv2.transform(picture, np.full((1, 3), 1 / 3, np.float32))
        return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


class RichColor(Operator):
    """Adds the planes RR, RG, RB, GG, GB and BB, scaled to 0 to 255. `plane` takes one of them."""

    takes_planes: ClassVar = (COLOR,)
    gives_planes: ClassVar = RICH_COLOR

    def apply(self, picture: Picture) -> Picture:
        planes = cv2.split(picture)
        pairs = combinations_with_replacement(planes, 2)
        return cv2.merge([*planes, *(cv2.multiply(a, b, scale=1 / 255) for a, b in pairs)])
