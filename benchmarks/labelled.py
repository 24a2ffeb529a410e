"""The data sets of labelled pictures, and the peer that classifies them."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from teachline.engines.samples import Image
from teachline.server.images import decode_file

Labelled = Sequence[tuple[str, Image]]
# For each set: the size that the peer brings pictures to, its cells, and the angle that its bins
# span. Each is the best of a few on training samples.
_HOG = {
    "mnist": ((28, 28), (7, 7), 360),
    "neu-steel": ((200, 200), (4, 4), 180),
    "meter-digits": ((24, 40), (6, 10), 180),
}
_BINS = 12


def mnist(data: Path, split: str) -> Labelled:
    """Return the split "train" or "test"."""
    with np.load(data / "mnist" / f"{split}.npz") as arrays:
        return list(zip(map(str, arrays["labels"]), arrays["images"], strict=True))


def class_folders(folder: Path) -> Labelled:
    """Return the pictures of a folder's class folders."""
    return [(f.parent.name, decode_file(f.read_bytes())) for f in sorted(folder.glob("*/*.jpg"))]


def five_folds(labelled: Labelled) -> Iterator[tuple[Labelled, Labelled]]:
    """Yield what to learn from, and what to test on."""
    labels = [label for label, _ in labelled]
    for taught, tested in StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels):
        yield [labelled[n] for n in taught], [labelled[n] for n in tested]


class HogSvm:
    """Histograms of oriented gradients, and a support vector machine with a Gaussian kernel."""

    def __init__(self, data_set: str, taught: Labelled) -> None:
        self._size, self._cells, self._span_deg = _HOG[data_set]
        labels, pictures = zip(*taught, strict=True)
        self._machine = SVC(C=10, cache_size=1000).fit(list(map(self._features, pictures)), labels)

    def labels(self, pictures: Sequence[Image]) -> list[str]:
        """Classify pictures."""
        return self._machine.predict(list(map(self._features, pictures))).tolist()

    def _features(self, picture: Image) -> np.ndarray:
        grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        sized = cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA)
        slopes = (cv2.Sobel(sized, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
        strength, angle = (one.ravel() for one in cv2.cartToPolar(*slopes, angleInDegrees=True))
        bins, share = np.divmod(angle * (_BINS / self._span_deg), 1)
        planes, pixels = np.zeros((len(angle), _BINS), np.float32), np.arange(len(angle))
        planes[pixels, bins.astype(int) % _BINS] = strength * (1 - share)
        planes[pixels, (bins.astype(int) + 1) % _BINS] = strength * share
        down, across = map(_pooling, sized.shape, self._cells[::-1])
        cells = across @ (down @ planes.reshape(len(sized), -1)).reshape(len(down), -1, _BINS)
        return np.sqrt(cells.ravel() / (cells.sum() + 1e-6))


@cache
def _pooling(pixels: int, cells: int) -> np.ndarray:
    """Return the weight of each pixel in each cell, along one side. Neighbouring cells overlap."""
    places = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    return np.maximum(0, 1 - np.abs(places - np.arange(cells)[:, np.newaxis])).astype(np.float32)
