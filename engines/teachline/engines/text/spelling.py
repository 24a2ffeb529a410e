"""Scores the candidates of a strip against an alphabet, and picks the best row of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.text.alphabet import LIFT, OWN_SPREAD_Y, PLACED, WIDTH, Alphabet
from teachline.engines.text.bands import Table
from teachline.engines.text.cuts import Cuts, list_cuts
from teachline.engines.text.glyphs import CENTRE_Y, MASS, SPREAD_X, SPREAD_Y, describe, measure
from teachline.engines.text.rows import HEIGHT, MIDDLE, Ink

Scores = NDArray[np.float32]
# A line may be this much narrower or wider than any that was taught.
_WIDTH_RANGE, _WIDTH_STEP = 1.3, 1.15
# Relative differences from a letter that cost nothing.
_FREE_WIDTH, _FREE_HEIGHT, _FREE_LIFT = 0.1, 0.1, 0.1
# Added to spreads before they are compared, as that of a thin stroke says little.
_STROKE = 1.5
_CHARACTER_COST = 3.0


class Candidates(NamedTuple):
    """What a strip's characters may be."""

    cuts: Cuts
    glyphs: Table
    # Candidates x letters: the correlation of features, less what height and place take away.
    scores: Scores


class Spelling(NamedTuple):
    """The characters of a strip, from the left."""

    glyphs: Table
    # Characters x letters, with width taken into account.
    scores: Scores
    usual_spread: float


def list_candidates(ink: Ink, alphabet: Alphabet) -> Candidates:
    """Cut a strip in every likely way, and compare each cut with each letter."""
    widest = 4.0 * _WIDTH_RANGE * alphabet.most_spread * max(1.0, alphabet.shapes[:, WIDTH].max())
    cuts = list_cuts(ink, min(widest, 2.5 * HEIGHT))
    glyphs = measure(ink, cuts.spans)
    scores = describe(ink, glyphs) @ alphabet.features.T
    _weigh_heights(scores, glyphs, alphabet.shapes)
    return Candidates(cuts, glyphs, scores)


def usual_spreads(alphabet: Alphabet) -> Table:
    """Return the widths of line that are tried."""
    least, most = alphabet.least_spread / _WIDTH_RANGE, alphabet.most_spread * _WIDTH_RANGE
    count = math.ceil(math.log(most / least, _WIDTH_STEP)) + 1
    return np.geomspace(least, most, count)


@kernel
def spell(candidates: Candidates, shapes: Table, spreads: Table, unreadable: float) -> Spelling:
    """Return the row of candidates that explains the ink best, at the best width of line.

    A candidate that is like no letter counts with the score `unreadable`.
    """
    best_total, best_row, best_spread = -np.inf, np.empty(0, np.int64), spreads[0]
    for spread in spreads:
        scores = with_widths(candidates.scores, candidates.glyphs, shapes, spread)
        merits = np.empty(len(scores))
        for index in range(len(scores)):
            score = unreadable
            for letter in range(scores.shape[1]):
                score = max(score, scores[index, letter])
            merits[index] = candidates.glyphs[index, MASS] * score - _CHARACTER_COST
        total, row = _best_row(candidates.cuts, merits - candidates.cuts.costs)
        if total > best_total:
            best_total, best_row, best_spread = total, row, spread
    glyphs = candidates.glyphs[best_row]
    scores = with_widths(candidates.scores[best_row], glyphs, shapes, best_spread)
    return Spelling(glyphs, scores, best_spread)


@kernel
def with_widths(scores: Scores, glyphs: Table, shapes: Table, usual_spread: float) -> Scores:
    """Return scores less what unlike widths take away, in a line of this usual spread."""
    expected = np.log(shapes[:, WIDTH] * usual_spread + _STROKE).astype(np.float32)
    weighed = np.empty_like(scores)
    for index in range(len(scores)):
        seen = np.float32(math.log(glyphs[index, SPREAD_X] + _STROKE))
        for letter in range(len(expected)):
            excess = _excess(seen - expected[letter], _FREE_WIDTH)
            weighed[index, letter] = scores[index, letter] - np.float32(0.6) * excess
    return weighed


@kernel
def _weigh_heights(scores: Scores, glyphs: Table, shapes: Table) -> None:
    heights = np.log(shapes[:, OWN_SPREAD_Y] + _STROKE).astype(np.float32)
    lifts = (shapes[:, LIFT] / HEIGHT).astype(np.float32)
    placed = shapes[:, PLACED].astype(np.float32)
    for index in range(len(scores)):
        height = np.float32(math.log(glyphs[index, SPREAD_Y] + _STROKE))
        lift = np.float32((MIDDLE - glyphs[index, CENTRE_Y]) / HEIGHT)
        for letter in range(len(heights)):
            by_height = _excess(height - heights[letter], _FREE_HEIGHT)
            by_lift = placed[letter] * _excess(lift - lifts[letter], _FREE_LIFT)
            scores[index, letter] -= np.float32(0.6) * by_height + by_lift


@inner_kernel
def _excess(difference: np.float32, free: float) -> np.float32:
    return max(np.float32(0), abs(difference) - np.float32(free))


@kernel
def _best_row(cuts: Cuts, merits: Table) -> tuple[float, NDArray[np.int64]]:
    """Return the largest sum of merits over candidates that cover each piece once, and those."""
    count = len(cuts.pieces)
    totals, last = np.full(count + 1, -np.inf), np.zeros(count + 1, np.int64)
    totals[0] = 0.0
    for index in range(len(merits)):
        first, after = cuts.runs[index, 0], cuts.runs[index, 1]
        if totals[first] + merits[index] > totals[after]:
            totals[after], last[after] = totals[first] + merits[index], index
    row, length, after = np.empty(count, np.int64), 0, count
    while after > 0:
        length += 1
        row[count - length] = last[after]
        after = cuts.runs[last[after], 0]
    return totals[count], row[count - length :]
