"""Unwrapping a ring."""

import math
from dataclasses import replace
from typing import Any, Literal, Self

import cv2
import numpy as np
from pydantic import model_validator

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.options import option
from teachline.engines.preprocess.operator import LONGEST_SIDE, Picture, Pictures, Shape, Stage
from teachline.engines.preprocess.transforms import Resampler
from teachline.engines.preprocess.warps import Polar
from teachline.engines.pyramid import single_channel

# The cut should lie in a gap that is plain near it and far from it. These are shares of the ring.
_GAP_WIDTHS = (0.005, 0.03, 0.1, 0.25)


def _coordinate() -> Any:
    meaning = "Of the ring; else the picture's middle."
    return option(None, meaning, unit="px", minimum=-LONGEST_SIDE, maximum=LONGEST_SIDE)


class PolarUnwrap(Resampler):
    """Lays a ring out as a strip, in which the ring's middle keeps its length."""

    center_x: float | None = _coordinate()
    center_y: float | None = _coordinate()
    inner_radius: float = option(0.0, "Of the ring.", unit="px", minimum=0, maximum=LONGEST_SIDE)
    outer_radius: float | None = option(
        None, "Else half of the shorter side.", unit="px", minimum=1, maximum=LONGEST_SIDE
    )
    direction: Literal["clockwise", "counterclockwise"] = option(
        "clockwise", "The way that print runs. Clockwise puts the outer radius at the top."
    )
    start_deg: float | None = option(
        None,
        "Where the strip begins; -90 is the top. Else each ring is cut where it is plainest.",
        unit="deg",
        minimum=-360,
        maximum=360,
    )
    sweep_deg: float = option(360.0, "How far it reaches.", unit="deg", minimum=1, maximum=360)

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.start_deg is None and self.sweep_deg < 360:
            raise ValueError("A sweep_deg below 360 needs start_deg.")
        if self.outer_radius is not None and self.outer_radius < self.inner_radius + 1:
            raise ValueError("outer_radius must be at least 1 above inner_radius.")
        return self

    def size_after(self, width: int, height: int, pictures: Pictures) -> tuple[int, int]:
        inner, outer = self._radii(width, height)
        x, y = self._center(width, height)
        apart = math.hypot(max(0, -x, x - width), max(0, -y, y - height))
        if outer < inner + 1 or apart >= outer:
            raise InvalidPipelineError("Its ring lies outside the picture.")
        length = max(1, round(math.radians(self.sweep_deg) * (inner + outer) / 2))
        self._require_short(width, height, length, round(outer - inner))
        return length, round(outer - inner)

    def stage(self, shape: Shape, pictures: Pictures) -> Stage:
        length, breadth = self.size_after(shape.width, shape.height, pictures)
        inner, outer = self._radii(shape.width, shape.height)
        sign, top, bottom = (
            (1, outer, inner) if self.direction == "clockwise" else (-1, inner, outer)
        )
        move = Polar(
            center=self._center(shape.width, shape.height),
            first_angle=math.radians(self.start_deg or 0),
            angle_step=sign * math.radians(self.sweep_deg) / length,
            first_radius=top,
            radius_step=(bottom - top) / breadth,
        )
        xs, ys = move.maps(length, breadth)
        flag, border = self._flag, self._border

        def unwrap(picture: Picture) -> tuple[Picture, Polar]:
            strip = cv2.remap(picture, xs, ys, flag, **border)
            if self.start_deg is not None:
                return strip, move
            cut = _plainest_column(strip)
            return np.roll(strip, -cut, axis=1), replace(move, first_angle=cut * move.angle_step)

        return unwrap

    def _center(self, width: int, height: int) -> tuple[float, float]:
        x = (width - 1) / 2 if self.center_x is None else self.center_x
        return x, (height - 1) / 2 if self.center_y is None else self.center_y

    def _radii(self, width: int, height: int) -> tuple[float, float]:
        return self.inner_radius, self.outer_radius or min(width, height) / 2


def _plainest_column(strip: Picture) -> int:
    """Return the middle of the stretch that changes least along the ring, which rims do not."""
    grey = cv2.blur(single_channel(strip), (3, 3))
    changes = cv2.absdiff(grey, np.roll(grey, 3, axis=1))
    activity = cv2.reduce(changes, 0, cv2.REDUCE_SUM2, dtype=cv2.CV_32F)
    length = activity.size
    thrice = np.tile(activity, 3)
    nearby = sum(cv2.blur(thrice, (int(share * length) | 1, 1)) for share in _GAP_WIDTHS)
    return int(np.argmin(np.ravel(nearby)[length : 2 * length]))
