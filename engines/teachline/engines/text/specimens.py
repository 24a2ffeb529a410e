"""Turns marked instances into upright specimens of characters, at a strip's height."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.cutouts import Cutout, view_from
from teachline.engines.geometry import ORIGIN, Point, Pose
from teachline.engines.pyramid import Channel, build_pyramid, single_channel
from teachline.engines.samples import Image, Mask, SampleModel, Samples
from teachline.engines.text import strips
from teachline.engines.text.bands import Table
from teachline.engines.text.cleaning import clean_ink
from teachline.engines.text.glyphs import CENTRE_X, CENTRE_Y, MASS, SPREAD_X, measure
from teachline.engines.text.rows import HEIGHT, MIDDLE, Ink
from teachline.engines.text.slant import best_slant, slant_sharpness, upright

# A picture with this many instances shows a line, with a height and a slant of its own.
_LINE_INSTANCES = 3
# These say little of how print leans.
_DIAGONAL = set("27/\\AVWXYZvwxyz")
_SIDE_COLUMNS = 16
_SLIVER = 0.12


@dataclass(frozen=True)
class Specimen:
    """One taught character. An empty label marks a counter-example."""

    label: str
    ink: Ink
    glyph: Table
    # The usual SPREAD_X in its line.
    usual_spread: float
    _: KW_ONLY
    # From the glyph's centre to the model's reference point, in the strip's pixels.
    to_reference: Point = ORIGIN
    # Whether its window shows how high in the line it stands.
    placed: bool = True
    # The height of its line, and its contrast, as the camera saw them.
    height_px: float = HEIGHT
    contrast: float = 0.0
    dark: bool = True


@dataclass(frozen=True)
class _Mark:
    """An instance, upright, with its picture's pixels to either side where there are any."""

    model: SampleModel
    scale: float
    cutout: Cutout
    surroundings: Cutout

    @property
    def bright(self) -> Image:
        """1 where the window is brighter than the grey that best splits it."""
        grey = cv2.GaussianBlur(self.cutout.filled(0), (3, 3), 0)
        return cast(Image, cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1])


def collect_specimens(samples: Samples, channel: Channel) -> list[Specimen]:
    """Return a specimen of each instance that shows any strokes."""
    lines: list[list[_Mark]] = [[]]
    for image, marked in samples.marks():
        grey = single_channel(image.pixels, channel)
        marks = [_mark(grey, image.mask, samples.models[index], pose) for index, pose in marked]
        if len(marks) < _LINE_INSTANCES:
            lines[0] += marks
        else:
            lines += _by_size(marks)
    return [specimen for line in lines if line for specimen in _specimens(line)]


def _mark(grey: Image, mask: Mask | None, model: SampleModel, pose: Pose) -> _Mark:
    window = model.window
    cutout = Cutout.cut(grey, mask, window, pose, model.mask)
    side = window.height // 2
    corner = pose.apply(-window.reference.x - side, -window.reference.y)
    top_left, size = Pose(*corner, *pose[2:]), (window.width + 2 * side, window.height)
    rows, columns = np.indices(size[::-1])
    turn = pose.scale * np.exp(1j * math.radians(pose.angle_deg))
    at = complex(*corner) + (columns + 1j * rows) * turn
    height, width = grey.shape
    ignored = (np.abs(at.real - (width - 1) / 2) > width / 2) | (
        np.abs(at.imag - (height - 1) / 2) > height / 2
    )
    ignored[:, side : side + window.width] = cutout.ignored
    return _Mark(model, pose.scale, cutout, Cutout(view_from(grey, top_left, size), ignored))


def _by_size(marks: list[_Mark]) -> list[list[_Mark]]:
    """Split one picture's instances where lines of clearly different heights are marked in it."""
    ordered = sorted(marks, key=lambda mark: mark.model.window.height * mark.scale)
    heights = np.array([mark.model.window.height * mark.scale for mark in ordered])
    lines, first = [], 0
    for cut in (np.flatnonzero(heights[1:] > 1.25 * heights[:-1]) + 1).tolist():
        if min(cut - first, len(marks) - cut) >= _LINE_INSTANCES:
            lines.append(ordered[first:cut])
            first = cut
    return [*lines, ordered[first:]]


def _specimens(marks: list[_Mark]) -> list[Specimen]:
    darks = _polarities(marks)
    extents = np.array([_ink_rows(mark, dark) for mark, dark in zip(marks, darks, strict=True)])
    heights = _line_heights(marks, extents[:, 1] - extents[:, 0])
    middles = np.array([(mark.model.window.height - 1) / 2 for mark in marks])
    middles += heights * np.median((extents.mean(axis=1) - middles) / heights)
    inks = [_ink(*each) for each in zip(marks, darks, heights, middles, strict=True)]
    voters = [
        ink for ink, mark in zip(inks, marks, strict=True) if mark.model.label not in _DIAGONAL
    ]
    slant = 0.0
    if len(voters) >= _LINE_INSTANCES:
        slant = best_slant(np.sum([slant_sharpness(ink) for ink in voters], axis=0))
    inks = [upright(ink, slant) for ink in inks]
    glyphs = [measure(ink, _own_span(ink))[0] for ink in inks]
    usual_spread = float(np.quantile([glyph[SPREAD_X] for glyph in glyphs], 0.6))

    specimens = []
    for mark, dark, height, middle, ink, glyph in zip(
        marks, darks, heights, middles, inks, glyphs, strict=True
    ):
        window, step = mark.model.window, height / HEIGHT
        y = MIDDLE + (window.reference.y - middle) / step
        x = (ink.shape[1] - 1) / 2 + (window.reference.x - (window.width - 1) / 2) / step
        grey = mark.cutout.filled(0)
        specimen = Specimen(
            label=mark.model.label,
            ink=ink,
            glyph=glyph,
            usual_spread=usual_spread,
            to_reference=Point(x + slant * (y - MIDDLE) - glyph[CENTRE_X], y - glyph[CENTRE_Y]),
            placed=bool(window.height >= 0.8 * height),
            height_px=float(height * mark.scale),
            contrast=float(np.ptp(cv2.GaussianBlur(grey, (0, 0), max(0.6, 0.7 * step)))),
            dark=dark,
        )
        if glyph[MASS] >= 1:
            specimens.append(specimen)
    return specimens


def _polarities(marks: Sequence[_Mark]) -> list[bool]:
    """Tell which marks are dark print. The ground is what lies along the window's border."""
    shares, pieces = [], 0
    for mark in marks:
        bright = mark.bright
        shares.append(np.concatenate([*bright[[0, -1]], *bright.T[[0, -1]]]).mean())
        # In a tight crop the border says little, but strokes hang together and the ground does not.
        bright_pieces, dark_pieces = (cv2.connectedComponents(m)[0] for m in (bright, 1 - bright))
        pieces += np.sign(bright_pieces - dark_pieces)
    usual = np.mean(shares) > 0.5 if abs(np.mean(shares) - 0.5) > 0.15 else pieces >= 0
    return [bool(share > 0.5 if abs(share - 0.5) > 0.4 else usual) for share in shares]


def _ink_rows(mark: _Mark, dark: bool) -> tuple[float, float]:
    """Return the top and the bottom of the ink in a window."""
    rows = np.flatnonzero((mark.bright != dark).any(axis=1))
    return (rows[0] - 0.5, rows[-1] + 0.5) if len(rows) else (-0.5, len(mark.cutout.grey) - 0.5)


def _line_heights(marks: Sequence[_Mark], ink_heights: Table) -> Table:
    """Return for each mark the height of a capital in its line, in its model's pixels."""
    scales = np.array([mark.scale for mark in marks])
    by_label = defaultdict(list)
    for mark, height in zip(marks, ink_heights * scales, strict=True):
        by_label[mark.model.label].append(height)
    capital = float(np.quantile([np.median(heights) for heights in by_label.values()], 0.75))
    if all(max(heights) < 1.3 * min(heights) + 2 for heights in by_label.values()):
        return np.asarray(np.maximum(capital / scales, 4.0))
    # Crops of several sizes: a mark that fills half its window or more is taken for a capital.
    windows = np.array([mark.model.window.height for mark in marks])
    filling = np.quantile(ink_heights / windows, 0.75)
    heights = np.where(ink_heights > 0.7 * filling * windows, ink_heights, filling * windows)
    return np.asarray(np.maximum(heights, 4.0))


def _ink(mark: _Mark, dark: bool, height: float, middle: float) -> Ink:
    known = mark.cutout.filled(0)
    ground = np.uint8(np.quantile(known, 0.85 if dark else 0.15))
    grey = np.where(mark.surroundings.ignored, ground, mark.surroundings.grey)
    step = height / HEIGHT
    margin = math.ceil(_SIDE_COLUMNS * step)
    grey = np.pad(grey, margin, constant_values=ground)
    level = strips.level_for(height)
    columns = round(mark.model.window.width / step) + 2 * _SIDE_COLUMNS
    course = strips.straight_course((grey.shape[1] - 1) / 2, middle + margin, step, columns)
    image = build_pyramid(grey, level)[level]
    return clean_ink(strips.sample_strip(image, course / 2**level, dark))


def _own_span(ink: Ink) -> NDArray[np.int64]:
    """Return the columns of the window, less any sliver of a neighbour at either side."""
    start, end = _SIDE_COLUMNS - 1, ink.shape[1] - _SIDE_COLUMNS + 1
    profile = ink.sum(axis=0)
    total = profile[start:end].sum()
    blanks = start + np.flatnonzero(profile[start:end] == 0)
    if (
        len(blanks)
        and profile[start - 1] > 0
        and profile[start : blanks[0]].sum() < _SLIVER * total
    ):
        start = blanks[0]
    if len(blanks) and profile[end] > 0 and profile[blanks[-1] : end].sum() < _SLIVER * total:
        end = blanks[-1]
    return np.array([[start, max(end, start + 1)]])
