"""Operators on brightness: normalising, thresholds and evening out the light."""

import math
from typing import ClassVar, Self

import cv2
import numpy as np
from pydantic import model_validator

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.options import option
from teachline.engines.preprocess.filters import OddSize
from teachline.engines.preprocess.operator import GREY, Operator, Picture, Pictures, Shape, Stage
from teachline.engines.pyramid import single_channel


class NormalizeMinMax(Operator):
    """Stretches the values to a range. All planes are stretched alike."""

    minimum: int = option(0, "What the lowest value becomes.", minimum=0, maximum=255)
    maximum: int = option(255, "What the highest value becomes.", minimum=0, maximum=255)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.minimum >= self.maximum:
            raise ValueError(f"minimum ({self.minimum}) must be below maximum ({self.maximum}).")
        return self

    def apply(self, picture: Picture) -> Picture:
        output = np.empty_like(picture)
        return cv2.normalize(picture, output, self.minimum, self.maximum, cv2.NORM_MINMAX)


class NormalizeMeanVariance(Operator):
    """Shifts and stretches the values to a mean and a variance. All planes are stretched alike."""

    mean: float = option(128.0, "The output's mean.", minimum=0, maximum=255)
    variance: float = option(
        1600.0, "The square of its standard deviation.", minimum=1, maximum=128**2
    )

    def apply(self, picture: Picture) -> Picture:
        mean, deviation = (one.item() for one in cv2.meanStdDev(picture.reshape(len(picture), -1)))
        gain = math.sqrt(self.variance) / deviation if deviation else 0.0
        return cv2.addWeighted(picture, gain, picture, 0, self.mean - gain * mean)


class Invert(Operator):
    """Swaps dark and bright."""

    def apply(self, picture: Picture) -> Picture:
        return cv2.bitwise_not(picture)


class Threshold(Operator):
    """Makes grey values above a level white, and the rest black."""

    gives_planes: ClassVar = GREY
    level: int = option(127, "The highest value that becomes black.", minimum=0, maximum=254)

    def apply(self, picture: Picture) -> Picture:
        return cv2.threshold(single_channel(picture), self.level, 255, cv2.THRESH_BINARY)[1]


class Otsu(Operator):
    """A threshold at the level that best parts each picture's dark values from its bright ones."""

    gives_planes: ClassVar = GREY

    def apply(self, picture: Picture) -> Picture:
        return cv2.threshold(single_channel(picture), 0, 255, cv2.THRESH_OTSU)[1]


class AdaptiveThreshold(Operator):
    """A threshold that follows the mean of a square about each pixel."""

    gives_planes: ClassVar = GREY
    size: OddSize = option(31, "The square's side.", unit="px", minimum=3, maximum=999)
    offset: int = option(
        -10, "Added to the mean. Above 0, flat areas become black.", minimum=-255, maximum=255
    )

    def apply(self, picture: Picture) -> Picture:
        method, kind = cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY
        grey = single_channel(picture)
        return cv2.adaptiveThreshold(grey, 255, method, kind, self.size, -self.offset)


class FlatField(Operator):
    """Evens out the light, by dividing by a picture of a plain surface."""

    takes_pictures: ClassVar = {
        "white": "A plain, bright surface. Without it, a blurred copy of each frame serves.",
        "dark": "A frame with the lens covered, which is subtracted first.",
    }
    size: OddSize = option(
        101, "Without `white`, the side of the blur.", unit="px", minimum=3, maximum=999
    )
    level: float | None = option(
        None, "What the plain surface becomes; else its own mean.", minimum=1, maximum=255
    )

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        for name, picture in pictures.items():
            if picture.shape[:2] != (height, width):
                raise InvalidPipelineError(f'Its picture "{name}" is {Shape.of(picture)}.')
        return width, height

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        fitted = {name: _with_planes(one, shape.planes) for name, one in pictures.items()}

        def less_dark(picture: Picture) -> Picture:
            return cv2.subtract(picture, fitted["dark"]) if "dark" in fitted else picture

        if "white" not in fitted:
            return lambda picture: (self._by_own_light(less_dark(picture)), None)
        light = less_dark(fitted["white"])
        level = self._level(light)
        return lambda picture: (cv2.divide(less_dark(picture), light, scale=level), None)

    def _by_own_light(self, picture: Picture) -> Picture:
        light = cv2.blur(picture, (self.size, self.size))
        return cv2.divide(picture, light, light, self._level(light))

    def _level(self, light: Picture) -> float:
        return self.level or cv2.mean(light.reshape(len(light), -1))[0]


def _with_planes(picture: Picture, planes: int) -> Picture:
    if planes == GREY:
        return single_channel(picture)
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
