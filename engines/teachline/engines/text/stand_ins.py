"""Plain forms of characters, known by their labels alone."""

from functools import lru_cache

import cv2
import numpy as np

from teachline.engines.geometry import Pose, Window
from teachline.engines.samples import SampleImage, SampleInstance, SampleModel, Samples
from teachline.engines.text.fonts import font_samples
from teachline.engines.text.specimens import Specimen, collect_specimens


def stand_ins(labels: list[str]) -> list[Specimen]:
    """Return a rough idea of each character, from a plain typeface and the built-in fonts."""
    built_in = [one for one in dot_font() + _segment_font() if one.label in labels]
    # Capitals set the height of the line.
    drawn = collect_specimens(_typeset(sorted({*"HEB0", *labels})), "grey")
    return [one for one in drawn if one.label in labels] + built_in


@lru_cache(maxsize=1)
def dot_font() -> list[Specimen]:
    """Return the specimens of the built-in dot font."""
    return collect_specimens(font_samples("dot_matrix"), "grey")


@lru_cache(maxsize=1)
def _segment_font() -> list[Specimen]:
    return collect_specimens(font_samples("seven_segment"), "grey")


def _typeset(labels: list[str]) -> Samples:
    cell = 56
    window = Window.centered(cell, cell)
    pixels = np.full((cell, cell * len(labels)), 220, np.uint8)
    models = []
    for index, label in enumerate(labels):
        cv2.putText(pixels, label, (index * cell + 8, 42), (40,), cv2.FontFace("sans"), 40)
        pose = Pose(index * cell + window.reference.x, window.reference.y)
        models.append(SampleModel(label, window, [SampleInstance(0, pose)]))
    return Samples([SampleImage(pixels)], models)
