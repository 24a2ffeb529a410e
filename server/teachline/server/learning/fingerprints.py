"""Lets a classifier tell later which pictures it was taught from."""

from collections.abc import Collection
from dataclasses import replace

from teachline.engines.samples import Image, LazyImages, SampleImage, Samples, digest


def fingerprint(pixels: Image) -> int:
    """Return 64 bits that tell equal pixels, whatever file they came in."""
    return int.from_bytes(digest(pixels)[:8])


def fingerprinting(samples: Samples) -> tuple[Samples, Collection[int]]:
    """Return the samples, and the fingerprints of their pictures, which fill as those are read."""
    prints: dict[int, int] = {}

    def read(index: int) -> SampleImage:
        image = samples.images[index]
        if index not in prints:
            prints[index] = fingerprint(image.pixels)
        return image

    names = samples.images.names if isinstance(samples.images, LazyImages) else ()
    return replace(samples, images=LazyImages(len(samples.images), read, names)), prints.values()
