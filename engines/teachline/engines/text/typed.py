"""Finds where each character of a typed text lies in a picture, with nothing taught yet."""

import math
import unicodedata
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Window
from teachline.engines.kernels import kernel
from teachline.engines.pyramid import build_pyramid
from teachline.engines.samples import Image
from teachline.engines.text.alphabet import Alphabet, build_alphabet
from teachline.engines.text.bands import SMALLEST_HEIGHT_PX, Band, Table, band_levels, find_bands
from teachline.engines.text.cells import line_cells
from teachline.engines.text.cuts import Cuts
from teachline.engines.text.glyphs import END, MASS, START
from teachline.engines.text.rows import HEIGHT, MIDDLE
from teachline.engines.text.specimens import Specimen
from teachline.engines.text.spelling import list_candidates, spell, usual_spreads, with_widths
from teachline.engines.text.stand_ins import dot_font, stand_ins
from teachline.engines.text.strips import Strip, cut_strip, in_frame

_FAINTEST_PRINT = 10.0
_MOST_BANDS = 40
# A window's margin above and below a capital, and at most at its sides, as shares of its height.
_MARGIN = 0.14
# How like its stand-in a character is taken to be at least, and how like a line must be on average.
_UNLIKE, _FITTING = 0.3, 0.62
_POOR, _CLEAR = 0.65, 0.8
_WORD_GAP = 0.25 * HEIGHT


@dataclass(frozen=True)
class Placed:
    """One typed character: a window about its middle, and how like that character it looks."""

    label: str
    window: Window
    pose: Pose
    likeness: float


@dataclass(frozen=True)
class _Fit:
    band: Band
    strip: Strip
    glyphs: Table
    likenesses: Table
    merit: float
    # The ink of the line that no typed character accounts for, in characters.
    surplus: float


def place_text(grey: Image, text: str) -> list[list[Placed]]:
    """Return the characters of each line of a text, or raise UnusableSamplesError."""
    lines = [line.split() for line in unicodedata.normalize("NFC", text).splitlines()]
    lines = [words for words in lines if words]
    if not lines:
        raise UnusableSamplesError("The text is empty; type what the picture shows.")
    labels = sorted({character for words in lines for character in "".join(words)})
    forms = stand_ins(labels)
    if not forms:
        raise UnusableSamplesError("The text has no visible character.")
    alphabet = build_alphabet(forms, labels)
    heights = (float(SMALLEST_HEIGHT_PX), float(max(SMALLEST_HEIGHT_PX, len(grey))))
    top_level = band_levels(*heights)[-1][-1]
    levels = range(top_level + 1)
    pyramid = build_pyramid(grey, top_level)
    bands = [
        band
        for dark in (True, False)
        for band in find_bands(pyramid, levels, heights, _FAINTEST_PRINT, dark, False)[:_MOST_BANDS]
    ]
    strips = [(band, cut_strip(pyramid, top_level, band)) for band in bands]
    placed = []
    for words in lines:
        fits = [_fit(band, strip, words, alphabet, labels) for band, strip in strips]
        for fit in sorted(fits, key=lambda fit: -fit.merit)[:2]:
            others = map(fit.strip.with_slant, fit.strip.other_slants())
            fits += [_fit(fit.band, strip, words, alphabet, labels) for strip in others]
        best = _checked(max(fits, key=lambda fit: fit.merit, default=None), words)
        _require_same_count(best, words, forms)
        placed.append([within(one, grey) for one in _windows(best, "".join(words))])
        strips = [(band, strip) for band, strip in strips if not best.band.covers(band, 0.6)]
    return placed


def _checked(fit: _Fit | None, words: list[str]) -> _Fit:
    line = " ".join(words)
    if fit is None or fit.merit == -np.inf or fit.likenesses.mean() < _FITTING:
        raise UnusableSamplesError(
            f'No line of print in the picture looks like "{line}". Check the text, or give a '
            "region around the line, turned as it is."
        )
    if fit.surplus > 0.6:
        raise UnusableSamplesError(
            f'The line in the picture has more characters than "{line}". Type all of it, or give '
            "a region around the typed part."
        )
    return fit


def _require_same_count(fit: _Fit, words: list[str], forms: list[Specimen]) -> None:
    """Refuse a poor fit where a free reading is clear, and has more or fewer characters."""
    if fit.likenesses.min() > _POOR:
        return
    known = forms + dot_font()
    alphabet = build_alphabet(known, sorted({one.label for one in known}))
    candidates = list_candidates(fit.strip.ink, alphabet)
    free = spell(candidates, alphabet.shapes, usual_spreads(alphabet), _POOR)
    scores = line_cells(free, alphabet, _POOR).class_scores.max(axis=1)
    if len(scores) not in (0, len(fit.likenesses)) and scores.min() > _CLEAR:
        raise UnusableSamplesError(
            f'The line in the picture has {len(scores)} characters, but "{" ".join(words)}" has '
            f"{len(fit.likenesses)}. Check the text, or give a region around the typed part."
        )


def _fit(band: Band, strip: Strip, words: list[str], alphabet: Alphabet, labels: list[str]) -> _Fit:
    cuts, glyphs, scores = list_candidates(strip.ink, alphabet)
    typed = np.array([labels.index(character) for character in "".join(words)])
    starts_word = np.array([index == 0 for word in words for index in range(len(word))])
    # Ink in units of the line's own characters, so that lines of any weight compare.
    unit = max(1.0, float(strip.ink.sum()) / len(typed))
    piece_masses = np.array([strip.ink[:, start:end].sum() for start, end in cuts.pieces]) / unit
    best = _Fit(band, strip, glyphs[:0], np.empty(0), -np.inf, 0.0)
    for spread in usual_spreads(alphabet) if len(cuts.pieces) >= len(typed) else ():
        weighed = with_widths(scores, glyphs, alphabet.shapes, spread)
        by_label = np.full((len(labels), len(glyphs)), _UNLIKE)
        np.maximum.at(by_label, alphabet.classes, weighed.T)
        merits = by_label[typed] - cuts.costs / unit
        merit, row = _align(cuts, merits, piece_masses, starts_word)
        if merit > best.merit:
            surplus = _surplus(cuts, row, piece_masses) * unit / np.median(glyphs[row, MASS])
            best = _Fit(band, strip, glyphs[row], by_label[typed, row], merit, surplus)
    return best


def _surplus(cuts: Cuts, row: NDArray[np.int64], piece_masses: Table) -> float:
    """Return the skipped ink within the typed line, or so near its ends that it continues it."""
    skipped = np.ones(len(cuts.pieces), np.bool_)
    for first, after in cuts.runs[row]:
        skipped[first:after] = False
    start, end = cuts.spans[row[0], 0] - HEIGHT, cuts.spans[row[-1], 1] + HEIGHT
    near = (cuts.pieces[:, 1] > start) & (cuts.pieces[:, 0] < end)
    return float(piece_masses[skipped & near].sum())


@kernel
def _align(
    cuts: Cuts, merits: Table, piece_masses: Table, starts_word: NDArray[np.bool_]
) -> tuple[float, NDArray[np.int64]]:
    """Choose a candidate for each typed character, in order. A skipped piece costs its ink."""
    length, count = len(merits), len(cuts.pieces)
    totals = np.full((length + 1, count + 1), -np.inf)
    # The candidate that ends at each place, or -1 where a piece is skipped.
    choices = np.full((length + 1, count + 1), -1)
    totals[0, 0] = 0.0
    for done in range(length + 1):
        for piece in range(count):
            if totals[done, piece] - piece_masses[piece] > totals[done, piece + 1]:
                totals[done, piece + 1] = totals[done, piece] - piece_masses[piece]
                choices[done, piece + 1] = -1
        for index in range(len(cuts.runs) if done < length else 0):
            first, after = cuts.runs[index, 0], cuts.runs[index, 1]
            total = totals[done, first] + merits[done, index]
            if done > 0 and first > 0 and starts_word[done]:
                gap = cuts.pieces[first, 0] - cuts.pieces[first - 1, 1]
                total -= 0.3 * max(0.0, 1 - gap / _WORD_GAP)
            if total > totals[done + 1, after]:
                totals[done + 1, after], choices[done + 1, after] = total, index
    row, done, after = np.zeros(length, np.int64), length, count
    while done > 0 and totals[length, count] > -np.inf:
        if choices[done, after] < 0:
            after -= 1
        else:
            row[done - 1] = choices[done, after]
            done, after = done - 1, cuts.runs[row[done - 1], 0]
    return totals[length, count], row


def _windows(fit: _Fit, characters: str) -> list[Placed]:
    starts, ends = fit.glyphs[:, START], fit.glyphs[:, END]
    room = np.minimum((starts[1:] - ends[:-1]) / 2, _MARGIN * HEIGHT)
    starts = starts - np.concatenate([[_MARGIN * HEIGHT], room])
    ends = ends + np.concatenate([room, [_MARGIN * HEIGHT]])
    middles = (starts + ends - 1) / 2
    angle_deg = math.degrees(math.atan(fit.band.slope))
    placed = []
    for index, character in enumerate(characters):
        step = math.hypot(*fit.strip.course[int(middles[index]), 2:])
        own = slice(int(fit.glyphs[index, START]), int(fit.glyphs[index, END]))
        rows = np.flatnonzero(fit.strip.ink[:, own].any(axis=1))
        reach = max(HEIGHT * (0.5 + _MARGIN), np.abs(rows - MIDDLE).max(initial=0) + 1)
        width, height = (ends[index] - starts[index]) * step, 2 * reach * step
        window = Window.centered(max(3, round(width)), round(height))
        pose = Pose(*in_frame(fit.strip, middles[index], MIDDLE), angle_deg)
        placed.append(Placed(character, window, pose, float(fit.likenesses[index])))
    return placed


def within(placed: Placed, grey: Image) -> Placed:
    """Trim a window's sides, a pixel at a time, until it lies inside the picture."""
    window, (height, width) = placed.window, grey.shape
    while not window.fits(placed.pose, width, height) and min(window.width, window.height) > 2:
        xs, ys = zip(*window.corners(placed.pose), strict=True)
        left, top, right, bottom = min(xs) < -1, min(ys) < -1, max(xs) > width, max(ys) > height
        reference = Point(window.reference.x - left, window.reference.y - top)
        window = Window(window.width - left - right, window.height - top - bottom, reference)
    return replace(placed, window=window)
