"""Cuts an instance out of its picture and turns it upright."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Pose, Window
from teachline.engines.pyramid import Channel, single_channel
from teachline.engines.samples import Image, Mask, Samples

_FAINTEST = 5.0  # grey levels


@dataclass(frozen=True)
class Cutout:
    """The grey pixels of a feature window, and those of them that are to be ignored."""

    grey: Image
    ignored: Mask

    @classmethod
    def cut(
        cls,
        grey: Image,
        image_mask: Mask | None,
        window: Window,
        pose: Pose,
        model_mask: Mask | None = None,
    ) -> Self:
        """Return the window whose reference point lies at a pose."""
        origin = pose.apply(-window.reference.x, -window.reference.y)
        top_left, size = Pose(*origin, pose.angle_deg, pose.scale), (window.width, window.height)
        ignored = np.zeros(size[::-1], np.bool_) if model_mask is None else model_mask
        if image_mask is not None:
            ignored = ignored | (view_from(image_mask.view(np.uint8) * 255, top_left, size) > 0)
        return cls(view_from(grey, top_left, size), ignored)

    def filled(self, margin: int) -> Image:
        """Return the pixels within a margin, unknown ones copied from the nearest known one.

        That way neither the window's border nor a mask's makes an edge.
        """
        grey = self.grey
        if self.ignored.any() and not self.ignored.all():
            _, nearest = cv2.distanceTransformWithLabels(
                self.ignored.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
            )
            grey = grey[~self.ignored][nearest.astype(np.intp) - 1]
        return np.pad(grey, margin, mode="edge")

    def knows(self, x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Tell which points lie inside the window and are not ignored."""
        height, width = self.grey.shape
        inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
        columns = np.clip(np.rint(x), 0, width - 1).astype(int)
        rows = np.clip(np.rint(y), 0, height - 1).astype(int)
        return np.asarray(inside & ~self.ignored[rows, columns])


def model_cutouts(samples: Samples, channel: Channel, most: int) -> list[list[Cutout]]:
    """Return up to `most` instances of each model, taken evenly, and refuse a flat model."""
    strides = [math.ceil(len(model.instances) / most) for model in samples.models]
    counts = [0] * len(strides)
    cutouts: list[list[Cutout]] = [[] for _ in strides]
    for image, marked in samples.marks():
        grey = single_channel(image.pixels, channel)
        for index, pose in marked:
            model = samples.models[index]
            if counts[index] % strides[index] == 0:
                cutout = Cutout.cut(grey, image.mask, model.window, pose, model.mask)
                _refuse_flat(cutout, model.label, image.name)
                cutouts[index].append(cutout)
            counts[index] += 1
    return cutouts


def mean_cutout(cutouts: Sequence[Cutout]) -> Cutout:
    """Return the mean of instances. A pixel is ignored where all of them ignore it."""
    known = np.array([~cutout.ignored for cutout in cutouts])
    total = np.sum([cutout.grey for cutout in cutouts], axis=0, where=known, dtype=np.float32)
    grey = np.rint(total / np.maximum(1, known.sum(axis=0))).astype(np.uint8)
    return Cutout(grey, np.asarray(~known.any(axis=0)))


def _refuse_flat(cutout: Cutout, label: str, image_name: str) -> None:
    known = cutout.grey[~cutout.ignored]
    is_flat = len(known) < 4 or known.min() == known.max()
    if not is_flat and min(cutout.grey.shape) >= 8:
        # Noise fades when it is smoothed; what is worth finding does not.
        grey = cutout.filled(0).astype(np.float32)
        smooth = cv2.GaussianBlur(grey, (0, 0), 1.5)
        is_flat = np.ptp(smooth) < _FAINTEST and np.ptp(grey) < 8 * _FAINTEST
    if is_flat:
        place = f' in "{image_name}"' if image_name else ""
        raise UnusableSamplesError(
            f'Cannot learn "{label}"{place}: its unmasked pixels are flat, with nothing to find '
            "them by. Draw the window around some contrast, or improve the light."
        )


def view_from(grey: Image, top_left: Pose, size: tuple[int, int]) -> Image:
    """Return the picture of this width and height whose pixel (0, 0) and axes lie at a pose."""
    along_x, along_y = (top_left._replace(x=0, y=0).apply(*unit) for unit in ((1, 0), (0, 1)))
    to_image = np.array([along_x, along_y, top_left[:2]], np.float64).T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = cv2.BORDER_REPLICATE
    return cast(Image, cv2.warpAffine(grey, to_image, size, flags=flags, borderMode=border))
