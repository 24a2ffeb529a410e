"""What the samples' labels and windows say, without a look at any picture."""

import statistics
from collections.abc import Sequence

import numpy as np

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Point, Window
from teachline.engines.retina import as_planes
from teachline.engines.ridge.options import RidgeOptions
from teachline.engines.samples import LARGEST_VALUE, MOST_VALUES, Image, Samples

MOST_CLASSES = 1000
MOST_PAIRED_CLASSES = 128
NOTHING_IGNORED = as_planes(np.zeros((1, 1), np.uint8))[:0]


def class_labels(samples: Samples) -> list[str]:
    """Return the classes, in the order of a model's confidences. Regression has none."""
    return [] if samples.has_values else sorted({model.label for model in samples.models})


def check_labels(samples: Samples, options: RidgeOptions) -> None:
    """Raise UnusableSamplesError unless the labels teach classes, or else numbers."""
    if not samples.models:
        raise UnusableSamplesError("Nothing is marked to learn from; create a model first.")
    if samples.has_values:
        _check_values(samples)
        return
    if samples.empty_classes:
        raise UnusableSamplesError(
            f'Class "{samples.empty_classes[0]}" has no sample; add some, or delete the class.'
        )
    labels = class_labels(samples)
    if len(labels) == 1:
        raise UnusableSamplesError(
            f'There is only one class, "{labels[0]}", and telling classes apart needs at least '
            'two. Add another, or use the engine "shape" to find this one.'
        )
    most = MOST_CLASSES if options.scheme == "joint" else MOST_PAIRED_CLASSES
    if len(labels) > most:
        raise UnusableSamplesError(
            f'There are {len(labels)} classes, and the scheme "{options.scheme}" takes at most '
            f"{most}. If the labels are measurements, teach them as values."
        )


def _check_values(samples: Samples) -> None:
    instances = samples.instances()
    size = next(len(instance.values) for _, instance in instances if instance.values)
    for model, instance in instances:
        values = instance.values
        if not values:
            fault = "has only a text label, while others have values. Give values to all or none"
        elif len(values) != size or size > MOST_VALUES:
            fault = (
                f"has {len(values)} values, and the first sample has {size}. All need the same "
                f"number, from 1 to {MOST_VALUES}"
            )
        elif not all(abs(value) < LARGEST_VALUE for value in values):
            fault = f"has a value that is not a finite number below {LARGEST_VALUE:g}. Correct it"
        else:
            continue
        name = samples.name_of(instance.image)
        raise UnusableSamplesError(f'A sample of "{model.label}" in picture "{name}" {fault}.')
    if len({instance.values for _, instance in instances}) == 1:
        raise UnusableSamplesError(
            "All samples have the same values, which teaches nothing. Add some that differ."
        )


def typical_window(samples: Samples) -> Window:
    """Return the window that is placed at a pose: the median of the instances' windows."""
    windows = [model.window for model in samples.models for _ in model.instances]
    width = statistics.median_low(window.width for window in windows)
    height = statistics.median_low(window.height for window in windows)
    x = statistics.median_low((window.reference.x + 0.5) / window.width for window in windows)
    y = statistics.median_low((window.reference.y + 0.5) / window.height for window in windows)
    return Window(width, height, Point(x * width - 0.5, y * height - 0.5))


def common_mask(samples: Samples, window: Window) -> Image:
    """Return what every model ignores, as `Extractor` takes it.

    The rest of a model's mask cannot count, for a sample's model is not known when it is judged.
    """
    masks = [model.mask for model in samples.models if model.mask is not None]
    if len(masks) < len(samples.models):
        return NOTHING_IGNORED
    common = np.ones((window.height, window.width), np.bool_)
    for mask in masks:
        common &= mask[np.ix_(*map(_stretched, mask.shape, common.shape))]
    return as_planes(common.astype(np.uint8) * 255) if common.any() else NOTHING_IGNORED


def _stretched(length: int, new_length: int) -> Sequence[int]:
    return [(2 * index + 1) * length // (2 * new_length) for index in range(new_length)]
