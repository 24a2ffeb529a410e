"""What an engine learns from: a snapshot of a training set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from teachline.engines.geometry import Pose, Window

# Rows x columns of grey, or rows x columns x 3 of RGB. May be read-only or have padded rows.
Image = NDArray[np.uint8]
# True where a pixel is to be ignored.
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class SampleImage:
    """A training picture. What is neither an instance nor masked is a counter-example."""

    pixels: Image
    mask: Mask | None = None
    name: str = ""


@dataclass(frozen=True)
class SampleInstance:
    """One occurrence of a model: the pose of its reference point in `Samples.images[image]`."""

    image: int
    pose: Pose


@dataclass(frozen=True)
class SampleModel:
    """One appearance of a class, with at least one instance. The mask has the window's size."""

    label: str
    window: Window
    instances: Sequence[SampleInstance]
    mask: Mask | None = None


@dataclass(frozen=True)
class Samples:
    """Pictures and the models marked in them. Each access to `images` may read from disk."""

    images: Sequence[SampleImage]
    models: Sequence[SampleModel]

    @classmethod
    def of_templates(cls, templates: Sequence[tuple[str, Image]]) -> "Samples":
        """Return samples in which each labelled picture is, as a whole, one model."""
        models = []
        for index, (label, pixels) in enumerate(templates):
            window = Window.centered(pixels.shape[1], pixels.shape[0])
            instance = SampleInstance(index, Pose(*window.reference))
            models.append(SampleModel(label, window, [instance]))
        return cls([SampleImage(pixels) for _, pixels in templates], models)
