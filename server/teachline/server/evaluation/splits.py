"""Which pictures are left out together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from teachline.engines.samples import Image, LazyImages, Samples, digest
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2


def bag_of(pixels: Image) -> Hashable:
    """Return what a picture shares with its copies, also mirrored ones and quarter turns."""
    turned = [np.rot90(pixels, turns) for turns in range(4)]
    return min((one.shape, digest(one)) for one in [*turned, *map(np.fliplr, turned)])


def numbered(bags: Sequence[Hashable]) -> list[int]:
    """Return a number from 0 for each bag, the same for equal ones."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(bag, len(numbers)) for bag in bags]


def lone_classes(samples: Samples, bags: Sequence[Hashable]) -> list[str]:
    """Return the classes that lie in one bag, so that leaving it out takes all of them."""
    taught_in = defaultdict[str, set[Hashable]](set)
    for model, instance in samples.instances():
        taught_in[model.label].add(bags[instance.image])
    return sorted(label for label, own in taught_in.items() if len(own) == 1)


def require_splittable(samples: Samples, bags: Sequence[Hashable]) -> None:
    """Refuse samples of which nothing is still taught when it is left out."""
    if len(lone_classes(samples, bags)) == len({model.label for model in samples.models}):
        raise ServiceError(
            error_pb2.ERROR_REASON_TOO_FEW_PICTURES,
            "A leave-out test needs a class that is marked in two different pictures; copies "
            "count as one. Add pictures, or learn a classifier and test it on another set.",
        )


def assign_folds(samples: Samples, bags: Sequence[int], count: int, seed: int) -> list[int]:
    """Return each picture's fold, from 0. Bags stay whole, and each class is spread evenly."""
    # The empty label stands for counter-examples.
    labels_in: list[Counter[str]] = [Counter() for _ in range(max(bags) + 1)]
    for model, instance in samples.instances():
        labels_in[bags[instance.image]][model.label] += 1
    labels_in = [own or Counter([""]) for own in labels_in]
    bag_counts = Counter(label for own in labels_in for label in own)
    rarest = [min((bag_counts[label], label) for label in own) for own in labels_in]
    shuffled = np.random.default_rng(seed).permutation(len(labels_in)).tolist()

    count = min(count, len(labels_in))
    loads = {label: np.zeros(count, np.int64) for label in bag_counts}
    sizes, folds = np.zeros(count, np.int64), [0] * len(labels_in)
    # Rare classes go first, while every fold is still open to them.
    for bag in sorted(shuffled, key=rarest.__getitem__):
        fold = folds[bag] = int(np.lexsort((sizes, loads[rarest[bag][1]]))[0])
        sizes[fold] += 1
        for label, instances in labels_in[bag].items():
            loads[label][fold] += instances
    return [folds[bag] for bag in bags]


def part_of(samples: Samples, pictures: Sequence[int]) -> Samples:
    """Return some pictures, with what is marked in them."""
    new_indexes = {old: new for new, old in enumerate(pictures)}
    models = []
    for model in samples.models:
        kept = [one for one in model.instances if one.image in new_indexes]
        if kept:
            instances = [replace(one, image=new_indexes[one.image]) for one in kept]
            models.append(replace(model, instances=instances))
    names = [samples.name_of(picture) for picture in pictures]
    images = LazyImages(len(pictures), lambda n: samples.images[pictures[n]], names)
    return replace(samples, images=images, models=models)
