"""The pictures of the demo: brackets and washers on an unevenly lit belt, and date codes."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines import drawing
from teachline.engines.geometry import Pose
from teachline.engines.samples import Image
from teachline.engines.text import fonts

WIDTH, HEIGHT = 1280, 1024
# Where the part lies in the teaching picture, and the window around it.
TAUGHT_AT = Pose(640, 512)
WINDOW = (545, 437, 191, 151)
FONT_SAMPLE, DATE_CODE = "EXP 01234-56789", "EXP 2031-05-18"

_WASHER = (drawing.circle(0, 0, 52), drawing.circle(0, 0, 24))
_PLACES = [(x, y) for x in (230, 640, 1050) for y in (270, 750)]
_BRACKETS = 3
_BELT_GREY, _METAL_GREY, _NOISE = 55, 205, 2.0


def teaching_picture() -> Image:
    """Return one bracket, upright."""
    belt = _belt()
    drawing.draw(belt, drawing.BRACKET, TAUGHT_AT, _METAL_GREY)
    return drawing.photograph(belt, noise=_NOISE)


def frame(number: int) -> tuple[Image, list[Pose]]:
    """Return a frame, and the true poses of the brackets in it."""
    random = np.random.default_rng(number)
    poses = [
        Pose(x + random.uniform(-90, 90), y + random.uniform(-110, 110), random.uniform(-180, 180))
        for x, y in random.permutation(_PLACES).tolist()
    ]
    belt = _belt()
    for index, pose in enumerate(poses):
        drawing.draw(belt, drawing.BRACKET if index < _BRACKETS else _WASHER, pose, _METAL_GREY)
    belt *= np.linspace(0.55, 1.1, WIDTH, dtype=np.float32)
    return drawing.photograph(belt, noise=_NOISE, seed=number + 1), poses[:_BRACKETS]


def label(text: str, *, seed: int = 0, half_printed: int | None = None) -> Image:
    """Return a line of dot print, a little turned and slanted. One character may be spoiled."""
    random = np.random.default_rng(seed)
    characters = [fonts.forms("dot_matrix", character)[0] for character in text]
    if half_printed is not None:
        characters[half_printed] = [dot for dot in characters[half_printed] if dot[0][1] < 5]
    style = fonts.Style(slant=random.uniform(-0.1, 0.1))
    inked = fonts.print_line((640, 200), characters, Pose(90, 100, random.uniform(-4, 4)), style)
    return drawing.photograph(_METAL_GREY - 140 * inked, blur_px=1.0, noise=4.0, seed=seed)


def date_codes() -> dict[str, Image]:
    """Return a good print of the date code, and three bad ones."""
    return {
        "good": label(DATE_CODE, seed=1),
        "wrong": label("EXP 2031-06-18", seed=2),
        "short": label(DATE_CODE[:-1], seed=3),
        "half printed": label(DATE_CODE, seed=4, half_printed=6),
    }


def _belt() -> NDArray[np.float32]:
    return np.full((HEIGHT, WIDTH), _BELT_GREY, np.float32)
