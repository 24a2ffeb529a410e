"""The samples cut out of their pictures and held in memory, with what they are to teach."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from teachline.engines.cutouts import Cutout
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Point, Region, Window
from teachline.engines.retina import Frame, as_planes, frame_of_region, frame_of_window
from teachline.engines.ridge.features import Extractor, Vectors
from teachline.engines.ridge.labels import class_labels
from teachline.engines.samples import Image, SampleImage, Samples, digest
from teachline.engines.tikhonov import Indexes, Matrix

# A picture without instances gives at most this many counter-examples each way, besides itself.
_MOST_TILES = 4


class Crop(NamedTuple):
    """The pixels around a sample, and its frame in them."""

    pixels: Image
    frame: Frame


@dataclass(frozen=True)
class Examples:
    """The instances in their order, then the counter-examples, which form the last class."""

    crops: Sequence[Crop]
    # The values; or, for classes, a 1 in the class's column.
    targets: Matrix
    # The index of each one's class. All are 0 in regression.
    classes: Indexes
    # Those with the same number are only ever left out together.
    groups: Indexes
    is_regression: bool

    def __len__(self) -> int:
        return len(self.crops)

    def some(self, indexes: Indexes) -> "Examples":
        """Return those with these indexes."""
        crops = [self.crops[index] for index in indexes]
        tables = self.targets[indexes], self.classes[indexes], self.groups[indexes]
        return Examples(crops, *tables, self.is_regression)

    def testable(self) -> Indexes:
        """Return those whose class is still taught when their group is left out."""
        taught_in = np.unique(np.column_stack([self.classes, self.groups]), axis=0)[:, 0]
        return np.flatnonzero(np.bincount(taught_in)[self.classes] > 1)

    def features(self, extractor: Extractor, views: Frame) -> Vectors:
        """Return the features of examples x copies views, with each example's copies in a run."""
        copies = views.shape[1]
        return np.concatenate(
            [
                extractor.extract(crop.pixels, np.repeat(crop.frame[np.newaxis], copies, 0), own)
                for crop, own in zip(self.crops, views, strict=True)
            ]
        )


def gather(
    samples: Samples,
    window: Window,
    shrink: Callable[[Crop], Crop],
    bags: Sequence[int],
    report: Callable[[float], None],
) -> tuple[Examples, list[int]]:
    """Return the examples, and which of them are whole pictures without instances.

    Those of one bag form a group, and so do those that are identical.
    """
    instances, labels = samples.instances(), class_labels(samples)
    marked: list[list[int]] = [[] for _ in range(len(samples.images))]
    for index, (_, instance) in enumerate(instances):
        marked[instance.image].append(index)
    crops: dict[int, Crop] = {}
    pictures, unmarked = [instance.image for _, instance in instances], []
    for number, (image, own) in enumerate(zip(samples.images, marked, strict=True)):
        report(number / len(marked))
        pixels = _unmasked(image)
        for index in own:
            model, instance = instances[index]
            crops[index] = shrink(_crop(pixels, frame_of_window(model.window, instance.pose)))
        if labels and not own:
            unmarked.append(len(pictures))
            for region in _counter_examples(pixels, window):
                crops[len(pictures)] = shrink(_crop(pixels, frame_of_region(region)))
                pictures.append(number)
    ordered = [crops[index] for index in range(len(crops))]
    if all(np.array_equal(crop.pixels, ordered[0].pixels) for crop in ordered):
        raise UnusableSamplesError("All samples look the same, so nothing tells them apart.")
    groups = _groups(ordered, [bags[picture] for picture in pictures])
    if not labels:
        values = np.array([instance.values for _, instance in instances], np.float64)
        return Examples(ordered, values, np.zeros(len(values), np.intp), groups, True), unmarked
    index_of = {label: index for index, label in enumerate(labels)}
    classes = np.full(len(ordered), len(labels))
    classes[: len(instances)] = [index_of[model.label] for model, _ in instances]
    return Examples(ordered, np.eye(classes.max() + 1)[classes], classes, groups, False), unmarked


def shrunk(crop: Crop, longest: int, bilinear: bool) -> Crop:
    """Return a crop that is no larger than a retina needs."""
    old = np.array(crop.pixels.shape[1::-1])
    if old.max() <= longest:
        return crop
    new = np.ceil(old / math.ceil(old.max() / longest)).clip(min=np.minimum(old, longest // 2))
    method = cv2.INTER_AREA if bilinear else cv2.INTER_NEAREST_EXACT
    pixels = cv2.resize(crop.pixels, new.astype(int).tolist(), interpolation=method)
    frame = crop.frame * (new / old)
    frame[0] += (new / old - 1) / 2
    return Crop(as_planes(cast(Image, pixels)), frame)


def alone(examples: Examples) -> Examples:
    """Return the examples with only identical ones in a group."""
    groups = _groups(examples.crops, range(len(examples)))
    tables = examples.targets, examples.classes, groups
    return Examples(examples.crops, *tables, examples.is_regression)


def _groups(crops: Sequence[Crop], bags: Sequence[int]) -> Indexes:
    """Join the bags that hold the same sample."""
    _, numbers = np.unique(bags, return_inverse=True)
    first_bag: dict[bytes, int] = {}
    twins = [
        first_bag.setdefault(digest(crop.pixels) + crop.frame.tobytes(), number)
        for crop, number in zip(crops, numbers.tolist(), strict=True)
    ]
    links = coo_array((np.ones(len(twins)), (numbers, twins)), shape=(numbers.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][numbers].astype(np.intp)


def _unmasked(image: SampleImage) -> Image:
    return image.pixels if image.mask is None else Cutout(image.pixels, image.mask).filled(0)


def _crop(pixels: Image, frame: Frame) -> Crop:
    reach = np.abs(frame[1:]).sum(axis=0) / 2
    last = np.array(pixels.shape[1::-1]) - 1
    left, top = np.floor(frame[0] - reach + 0.5).clip(0, last).astype(int)
    right, bottom = np.ceil(frame[0] + reach - 0.5).clip((left, top), last).astype(int)
    moved = frame - [(left, top), (0, 0), (0, 0)]
    return Crop(as_planes(pixels[top : bottom + 1, left : right + 1].copy()), moved)


def _counter_examples(pixels: Image, window: Window) -> Iterator[Region]:
    """Yield the whole picture and, if it is a scene, windows that are spread over it."""
    height, width = pixels.shape[:2]
    yield Region(Point((width - 1) / 2, (height - 1) / 2), width, height)
    across = min(_MOST_TILES, width // window.width)
    down = min(_MOST_TILES, height // window.height)
    if across * down > 1:
        for column, row in itertools.product(range(across), range(down)):
            center = Point((column + 0.5) * width / across - 0.5, (row + 0.5) * height / down - 0.5)
            yield Region(center, window.width, window.height)
