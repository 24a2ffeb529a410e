"""The built-in fonts, and a printer that draws lines of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines import drawing
from teachline.engines.geometry import Pose, Window
from teachline.engines.samples import SampleImage, SampleInstance, SampleModel, Samples

FontName = Literal["dot_matrix", "seven_segment"]
# From one point to another, on a grid of 5 x 7 points.
Stroke = tuple[tuple[float, float], tuple[float, float]]

# Seven rows from the top. Each is a digit in base 32, whose five bits are the dots from the left.
# The first form of a character is the usual one; the rest are what other printers draw.
_DOTS = {
    "0": "ehhhhhe ehjlphe 4ahhha4",
    "1": "4c4444e 4c44444 4ck444v 26a2222",
    "2": "eh1248v eh1eggv eh168gv",
    "3": "eh161he v2421he u11e11u",
    "4": "26aiv22 hhhv111 ggiiv22",
    "5": "vgu11he vggu11u vggu1he",
    "6": "68guhhe ehguhhe egguhhe",
    "7": "v124888 v1248gg v112444",
    "8": "ehhehhe",
    "9": "ehhf12c ehhf1he ehhf11e",
    "A": "ehhvhhh 4ahhvhh",
    "B": "uhhuhhu u99e99u",
    "C": "ehggghe",
    "D": "sihhhis uhhhhhu u99999u",
    "E": "vgguggv",
    "F": "vgguggg",
    "G": "ehgnhhf ehggjhe",
    "H": "hhhvhhh",
    "I": "e44444e",
    "J": "72222ic 11111he",
    "K": "hikokih",
    "L": "ggggggv",
    "M": "hrllhhh",
    "N": "hhpljhh hppljjh",
    "O": "ehhhhhe",
    "P": "uhhuggg",
    "Q": "ehhhlid",
    "R": "uhhukih",
    "S": "fgge11u ehge1he",
    "T": "v444444",
    "U": "hhhhhhe",
    "V": "hhhhha4 hhhaa44",
    "W": "hhhllla hhhllrh",
    "X": "hha4ahh",
    "Y": "hha4444 hhha444",
    "Z": "v1248gv",
    "/": "01248g0 11248gg",
    "-": "000v000 000e000",
    ".": "00000cc 0000004",
    ":": "0cc0cc0 0040040",
    "#": "aavavaa",
    "+": "044v440",
}
_SEGMENTS: dict[str, Stroke] = {
    "a": ((0, 0), (4, 0)),
    "b": ((4, 0), (4, 3)),
    "c": ((4, 3), (4, 6)),
    "d": ((0, 6), (4, 6)),
    "e": ((0, 3), (0, 6)),
    "f": ((0, 0), (0, 3)),
    "g": ((0, 3), (4, 3)),
    "p": ((2, 6), (2, 6)),
    "u": ((2, 1.8), (2, 1.8)),
    "l": ((2, 4.2), (2, 4.2)),
}
_LIT = {
    "0": "abcdef",
    "1": "bc",
    "2": "abdeg",
    "3": "abcdg",
    "4": "bcfg",
    "5": "acdfg",
    "6": "acdefg cdefg",
    "7": "abc abcf",
    "8": "abcdefg",
    "9": "abcdfg abcfg",
    "-": "g",
    ".": "p",
    ":": "ul",
}
_SUPERSAMPLING, _FRACTION_BITS = 4, 4


@dataclass(frozen=True)
class Style:
    """How a font is printed. Lengths are shares of `height`, the span of the strokes' centres."""

    font: FontName = "dot_matrix"
    height: float = 30.0
    width: float = 2 / 3
    pitch: float = 1.05
    stroke: float = 0.15
    # To the right, in x per y.
    slant: float = 0.0


def forms(font: FontName, character: str) -> list[list[Stroke]]:
    """Return each way to draw a character."""
    if character == " ":
        return [[]]
    if font == "seven_segment":
        return [[_shortened(_SEGMENTS[s]) for s in lit] for lit in _LIT[character].split()]
    return [
        [
            ((x, y), (x, y))
            for y, digit in enumerate(rows)
            for x in range(5)
            if int(digit, 32) >> (4 - x) & 1
        ]
        for rows in _DOTS[character].split()
    ]


def print_line(
    size: tuple[int, int], characters: Sequence[Sequence[Stroke]], at: Pose, style: Style
) -> NDArray[np.float32]:
    """Return how much of each pixel is inked. `at` is the middle of the first character."""
    fine = np.zeros((size[1] * _SUPERSAMPLING, size[0] * _SUPERSAMPLING), np.uint8)
    thickness = max(1, round(style.stroke * style.height * at.scale * _SUPERSAMPLING) - 1)

    def place(index: int, x: float, y: float) -> tuple[int, int]:
        down = (y - 3) / 6
        along = index * style.pitch + (x - 2) / 4 * style.width - style.slant * down
        point = np.array(at.apply(along * style.height, down * style.height))
        fine_x, fine_y = ((point + 0.5) * _SUPERSAMPLING - 0.5) * 2**_FRACTION_BITS
        return round(fine_x), round(fine_y)

    for index, strokes in enumerate(characters):
        for start, end in strokes:
            ends = place(index, *start), place(index, *end)
            cv2.line(fine, *ends, 255, thickness, cv2.LINE_8, _FRACTION_BITS)
    covered = cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
    return cast(NDArray[np.float32], covered.astype(np.float32) / 255)


def print_text(size: tuple[int, int], text: str, at: Pose, style: Style) -> NDArray[np.float32]:
    """Like `print_line`, in each character's usual form."""
    return print_line(size, [forms(style.font, character)[0] for character in text], at, style)


def font_samples(font: FontName) -> Samples:
    """Return every form of a font, printed in several weights and widths, as if it were taught."""
    characters = [(label, form) for label in _labels(font) for form in forms(font, label)]
    images: list[SampleImage] = []
    models = []
    for style in _styles(font):
        window = Window.centered(round(style.pitch * style.height), round(1.5 * style.height))
        at = Pose(window.width, window.height)
        size = ((len(characters) + 2) * window.width, 2 * window.height)
        inked = print_line(size, [form for _, form in characters], at, style)
        for index, (label, _) in enumerate(characters):
            pose = Pose(*at.apply(index * style.pitch * style.height, 0))
            models.append(SampleModel(label, window, [SampleInstance(len(images), pose)]))
        images.append(SampleImage(drawing.photograph(220 - 180 * inked, blur_px=0.6), name=font))
    return Samples(images, models)


def _labels(font: FontName) -> list[str]:
    return list(_LIT if font == "seven_segment" else _DOTS)


def _styles(font: FontName) -> Iterator[Style]:
    if font == "seven_segment":
        sizes = [(0.4, 0.09), (0.5, 0.07), (0.55, 0.13), (0.7, 0.11)]
    else:
        sizes = [(0.5, 0.16), (0.67, 0.11), (0.67, 0.2), (1.0, 0.17)]
    for width, stroke in sizes:
        yield Style(font, width=width, stroke=stroke, pitch=math.ceil(30 * (width + 0.4)) / 30)


def _shortened(segment: Stroke) -> Stroke:
    """Leave a small gap to the next segment."""
    start, end = np.array(segment)
    inset = 0.12 * (end - start)
    return tuple(start + inset), tuple(end - inset)
