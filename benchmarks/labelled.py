"""The data sets of labelled pictures, and the peer that classifies them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from skimage.feature import hog
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from teachline.engines.samples import Image
from teachline.server.images import decode_file

Labelled = Sequence[tuple[str, Image]]
# For each set, the size that the peer brings pictures to, and the side of its cells.
_HOG = {"mnist": ((28, 28), 7), "neu-steel": ((128, 128), 32), "meter-digits": ((24, 40), 4)}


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
        self._size, self._cell = _HOG[data_set]
        labels, pictures = zip(*taught, strict=True)
        self._machine = SVC(C=10, cache_size=1000).fit(list(map(self._features, pictures)), labels)

    def labels(self, pictures: Sequence[Image]) -> list[str]:
        """Classify pictures."""
        return self._machine.predict(list(map(self._features, pictures))).tolist()

    def _features(self, picture: Image) -> np.ndarray:
        grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        sized = cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA)
        return hog(sized, pixels_per_cell=(self._cell, self._cell), cells_per_block=(2, 2))
