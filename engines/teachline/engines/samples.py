"""What an engine learns from: a snapshot of a training set."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from numpy.typing import NDArray

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Window
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.views import View

# Rows x columns of grey, or rows x columns x 3 of RGB. May be read-only or have padded rows.
Image = NDArray[np.uint8]
# True where a pixel is to be ignored.
Mask = NDArray[np.bool_]
# The limits of a vector label. Squares of its numbers must not overflow.
MOST_VALUES, LARGEST_VALUE = 64, 1e15
# The class of a sample that was given only a vector label.
UNNAMED_CLASS = "part"


@dataclass(frozen=True)
class SampleImage:
    """A training picture. What is neither an instance nor masked is a counter-example."""

    pixels: Image
    mask: Mask | None = None
    name: str = ""


class LazyImages(Sequence[SampleImage]):
    """Makes a picture from its index when it is asked for, so a large set needs little memory."""

    def __init__(
        self, count: int, make: Callable[[int], SampleImage], names: Sequence[str] = ()
    ) -> None:
        """`names`, if given, spares making a picture only to name it."""
        self.names = names
        self._indexes = range(count)
        self._make = make

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> SampleImage: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[SampleImage]: ...
    def __getitem__(self, index: int | slice) -> SampleImage | Sequence[SampleImage]:
        if isinstance(index, slice):
            chosen = self._indexes[index]
            return LazyImages(len(chosen), lambda place: self._make(chosen[place]))
        return self._make(self._indexes[index])


@dataclass(frozen=True)
class SampleInstance:
    """One occurrence of a model: the pose of its reference point in `Samples.images[image]`."""

    image: int
    pose: Pose
    # Its vector label, if it has one: up to MOST_VALUES numbers that regression learns.
    values: tuple[float, ...] = ()


@dataclass(frozen=True)
class SampleModel:
    """One appearance of a class, with at least one instance. The mask has the window's size."""

    label: str
    window: Window
    instances: Sequence[SampleInstance]
    mask: Mask | None = None
    # From its reference point to that of the character which follows it.
    advance: Point | None = None


@dataclass(frozen=True)
class SampleMesh:
    """A part in three dimensions. Without views of its own, the engine chooses them."""

    label: str
    mesh: Mesh
    views: Sequence[View] = ()


@dataclass(frozen=True)
class Samples:
    """Pictures and the models marked in them. Each access to `images` may read from disk."""

    images: Sequence[SampleImage]
    models: Sequence[SampleModel]
    meshes: Sequence[SampleMesh] = ()
    # The labels of the classes that have no instance.
    empty_classes: Sequence[str] = ()

    def instances(self) -> list[tuple[SampleModel, SampleInstance]]:
        """Return every instance with its model, one model after the other."""
        return [(model, instance) for model in self.models for instance in model.instances]

    def name_of(self, image: int) -> str:
        """Return a picture's name, or else its number, if possible without reading it."""
        names = self.images.names if isinstance(self.images, LazyImages) else ()
        return (names[image] if names else self.images[image].name) or str(image + 1)

    @property
    def has_values(self) -> bool:
        """Whether any instance has a vector label."""
        return any(instance.values for model in self.models for instance in model.instances)

    def marks(self) -> Iterator[tuple[SampleImage, list[tuple[int, Pose]]]]:
        """Yield each picture, read once, with the model index and the pose of each instance."""
        marks: list[list[tuple[int, Pose]]] = [[] for _ in range(len(self.images))]
        for index, model in enumerate(self.models):
            for instance in model.instances:
                marks[instance.image].append((index, instance.pose))
        return zip(self.images, marks, strict=True)

    def require_usable(self) -> None:
        """Refuse samples without a model, or with an instance that is outside or taught twice."""
        if not self.models:
            raise UnusableSamplesError("Nothing is marked to learn from; create a model first.")
        taught: dict[tuple[object, ...], tuple[str, str]] = {}
        for image, marked in self.marks():
            content = digest(image.pixels), image.pixels.shape
            for index, pose in marked:
                model = self.models[index]
                if not model.window.fits(pose, *image.pixels.shape[1::-1]):
                    raise UnusableSamplesError(
                        f'An instance of "{model.label}" reaches outside its picture '
                        f'"{image.name}"; move it, or shrink its window.'
                    )
                place = tuple(np.rint(model.window.corners(pose)).ravel().tolist())
                key = (*content, place, None if model.mask is None else digest(model.mask))
                label, name = taught.setdefault(key, (model.label, image.name))
                if label != model.label:
                    names = " and ".join(f'"{one}"' for one in dict.fromkeys([name, image.name]))
                    raise UnusableSamplesError(
                        f'The same picture ({names}) is taught as "{label}" and as '
                        f'"{model.label}". Remove it from one of the two classes.'
                    )

    @classmethod
    def of_templates(cls, templates: Sequence[tuple[str, Image]]) -> "Samples":
        """Return samples in which each labelled picture is, as a whole, one model."""
        models = []
        for index, (label, pixels) in enumerate(templates):
            window = Window.centered(pixels.shape[1], pixels.shape[0])
            instance = SampleInstance(index, Pose(*window.reference))
            models.append(SampleModel(label, window, [instance]))
        return cls([SampleImage(pixels) for _, pixels in templates], models)

    @classmethod
    def of_values(cls, pictures: Sequence[tuple[Sequence[float], Image]]) -> "Samples":
        """Return samples in which each picture, as a whole, has a vector label."""
        plain = cls.of_templates([(UNNAMED_CLASS, pixels) for _, pixels in pictures])
        models = [
            replace(model, instances=[replace(model.instances[0], values=tuple(values))])
            for model, (values, _) in zip(plain.models, pictures, strict=True)
        ]
        return cls(plain.images, models)


def digest(pixels: Image | Mask) -> bytes:
    """Return what tells equal pixels."""
    return hashlib.sha256(np.ascontiguousarray(pixels).data).digest()
