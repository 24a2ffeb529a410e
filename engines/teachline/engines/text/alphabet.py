"""The specimens that a classifier reads with, as the kernels want them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.text.bands import Table
from teachline.engines.text.damage import PICTURE_COLUMNS, PICTURE_ROWS, SOFTENING, blurred
from teachline.engines.text.glyphs import (
    CENTRE_Y,
    LEAN,
    SPREAD_X,
    SPREAD_Y,
    Features,
    describe,
    resample,
)
from teachline.engines.text.rows import MIDDLE
from teachline.engines.text.specimens import Specimen

# One letter a row, in a strip's pixels. Its WIDTH is its SPREAD_X over the usual one in its line.
WIDTH, OWN_SPREAD_X, OWN_SPREAD_Y, OWN_LEAN, LIFT, PLACED, REFERENCE_X, REFERENCE_Y = range(8)
SHAPE_COLUMNS = 8
_SAME_LOOK = 0.985
_MOST_PER_CLASS = 64


class Alphabet(NamedTuple):
    """Letters: specimens that differ from each other, sorted by class."""

    features: Features
    shapes: Table
    # Each letter's smoothed ink about its centre as a flat picture, and a softer copy.
    pictures: NDArray[np.float32]
    soft_pictures: NDArray[np.float32]
    # Each letter's index among the labels. Counter-examples have the number of labels.
    classes: NDArray[np.int64]
    label_count: int
    # The range of the usual SPREAD_X of the taught lines.
    least_spread: float
    most_spread: float


def build_alphabet(specimens: Sequence[Specimen], labels: Sequence[str]) -> Alphabet:
    """Return the alphabet of specimens, without near copies and likely wrong labels."""
    features = features_of(specimens)
    numbers = {label: number for number, label in enumerate([*labels, ""])}
    classes = np.array([numbers[specimen.label] for specimen in specimens])
    kept = []
    for number in np.unique(classes):
        own = np.flatnonzero(classes == number)
        kept += own[_varied(features[own])].tolist()
    kept = np.array(kept)[~_strays(features[kept], classes[kept])].tolist()
    spreads = [specimen.usual_spread for specimen in specimens if specimen.label]
    pictures = blurred(np.array([_picture(specimens[index]) for index in kept]), 1)
    return Alphabet(
        features=features[kept],
        shapes=np.array([_shape(specimens[index]) for index in kept]),
        pictures=pictures,
        soft_pictures=blurred(pictures, SOFTENING),
        classes=classes[kept],
        label_count=len(labels),
        least_spread=min(spreads),
        most_spread=max(spreads),
    )


def features_of(specimens: Sequence[Specimen]) -> Features:
    """Return a row of features for each specimen."""
    return np.concatenate([describe(one.ink, one.glyph[None]) for one in specimens])


def _varied(features: Features) -> list[int]:
    """Choose the most typical row, then again and again the one least like those chosen."""
    chosen = [int(np.argmax(features @ features.mean(axis=0)))]
    likeness = features @ features[chosen[0]]
    while likeness.min() < _SAME_LOOK and len(chosen) < _MOST_PER_CLASS:
        chosen.append(int(np.argmin(likeness)))
        likeness = np.maximum(likeness, features @ features[chosen[-1]])
    return chosen


def _strays(features: Features, classes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Tell which letters of a well-taught class look far more like another class."""
    likeness = features @ features.T
    np.fill_diagonal(likeness, -1)
    same = classes[:, None] == classes
    own, other = (np.where(which, likeness, -1).max(axis=1) for which in (same, ~same))
    strays = (same.sum(axis=1) >= 6) & (other > 0.8) & (other > own + 0.15)
    # A class keeps all its letters unless the strays are a small minority.
    return np.asarray(strays & (same @ strays.astype(int) < 0.2 * same.sum(axis=1)))


def _shape(specimen: Specimen) -> list[float]:
    glyph = specimen.glyph
    return [
        glyph[SPREAD_X] / specimen.usual_spread,
        glyph[SPREAD_X],
        glyph[SPREAD_Y],
        glyph[LEAN],
        MIDDLE - glyph[CENTRE_Y],
        specimen.placed,
        *specimen.to_reference,
    ]


def _picture(specimen: Specimen) -> NDArray[np.float32]:
    picture = np.empty((PICTURE_ROWS, PICTURE_COLUMNS), np.float32)
    resample(specimen.ink, specimen.glyph, 1.0, 1.0, 0.0, picture)
    return picture.ravel()
