"""Generated date codes with known faults, for verification."""

from typing import Literal

import numpy as np

from teachline.engines import drawing
from teachline.engines.geometry import Pose
from teachline.engines.samples import Image, Samples
from teachline.engines.text import fonts

Fault = Literal["none", "changed", "erased", "half printed"]
FAULTS: tuple[Fault, ...] = ("changed", "erased", "half printed")
CHARACTERS = "0123456789ABCDEFGHJKLMNPRSTUVWXYZ"
STYLE = fonts.Style(height=27, stroke=0.14)
SIZE = (400, 100)
_LENGTH = 10


def taught() -> Samples:
    """Return one clean crop of each character."""
    crops = [fonts.print_text((29, 41), c, Pose(14, 20), STYLE) for c in CHARACTERS]
    pictures = [drawing.photograph(210 - 160 * inked, noise=1) for inked in crops]
    return Samples.of_templates(list(zip(CHARACTERS, pictures, strict=True)))


def code(seed: int, fault: Fault) -> tuple[Image, str]:
    """Return a picture, and the text that it should show."""
    random = np.random.default_rng(seed)
    text = "".join(random.choice(list(CHARACTERS), _LENGTH))
    style = fonts.Style(
        height=STYLE.height * random.uniform(0.92, 1.08),
        stroke=STYLE.stroke * random.uniform(0.85, 1.2),
        slant=np.tan(np.radians(random.uniform(-10, 10))),
    )
    at = Pose(random.uniform(45, 70), random.uniform(44, 56), random.uniform(-3, 3))
    characters = [fonts.forms("dot_matrix", c)[0] for c in text]
    place = int(random.integers(_LENGTH))
    characters[place] = _spoiled(characters[place], text[place], fault, random)
    inked = fonts.print_line(SIZE, characters, at, style)
    light = np.linspace(*random.uniform(0.75, 1.1, 2), SIZE[0], dtype=np.float32)
    canvas = (random.uniform(170, 225) - random.uniform(100, 160) * inked) * light
    blur_px, noise = random.uniform(0.5, 1.6), random.uniform(1, 8)
    return drawing.photograph(canvas, blur_px=blur_px, noise=noise, seed=seed), text


def _spoiled(
    dots: list[fonts.Stroke], character: str, fault: Fault, random: np.random.Generator
) -> list[fonts.Stroke]:
    if fault == "changed":
        other = random.choice([c for c in CHARACTERS if c != character])
        return fonts.forms("dot_matrix", other)[0]
    if fault == "half printed":
        # The middle row or column stays, so that less than half is lost.
        axis, side = random.integers(2), random.choice([-1, 1])
        return [dot for dot in dots if side * (dot[0][axis] - (2, 3)[axis]) >= 0]
    return [] if fault == "erased" else dots
