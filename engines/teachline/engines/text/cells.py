"""Decides which glyphs of a strip belong to its line, and where the spaces are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.ranks import quantile
from teachline.engines.text.alphabet import Alphabet
from teachline.engines.text.bands import Table
from teachline.engines.text.glyphs import END, MASS, START
from teachline.engines.text.rows import HEIGHT
from teachline.engines.text.spelling import Scores, Spelling

# Less ink than this, in pixels of a strip, is dust.
_DUST, _FAINT_SPECK = 2.5, 0.4
# An unreadable mark belongs to a line up to this many usual pitches beyond its end; a speck, less.
_MARK_REACH, _SPECK_REACH, _SPECK_SHARE = 2.0, 0.8, 0.15
# A space is a gap this share of a character's width wider than the usual gap.
_SPACE = 0.56


class Cells(NamedTuple):
    """The marks of one line, from the left."""

    glyphs: Table
    letter_scores: Scores
    # Marks x labels: each class's best letter's score, or 0 where a counter-example beats all.
    class_scores: Scores
    after_space: NDArray[np.bool_]
    usual_spread: float

    def starting_at(self, first: int) -> "Cells":
        """Return the marks from one on."""
        scores = self.letter_scores[first:], self.class_scores[first:]
        return Cells(self.glyphs[first:], *scores, self.after_space[first:], self.usual_spread)


@kernel
def line_cells(spelling: Spelling, alphabet: Alphabet, min_score: float) -> Cells:
    """Drop dust and far-off clutter from a spelling. Nothing is left if nothing is readable."""
    class_scores = _class_scores(spelling.scores, alphabet)
    readable = np.empty(len(class_scores), np.bool_)
    for index in range(len(readable)):
        readable[index] = class_scores[index].max() >= min_score
    kept = _members(spelling.glyphs, readable, 3.5 * spelling.usual_spread)
    glyphs = spelling.glyphs[kept]
    spaces = _spaces(glyphs, 3.5 * spelling.usual_spread)
    return Cells(glyphs, spelling.scores[kept], class_scores[kept], spaces, spelling.usual_spread)


@kernel
def _class_scores(scores: Scores, alphabet: Alphabet) -> Scores:
    best = np.zeros((len(scores), alphabet.label_count + 1), np.float32)
    for index in range(len(scores)):
        row = best[index]
        for letter, of_class in enumerate(alphabet.classes):
            row[of_class] = max(row[of_class], scores[index, letter])
        if row[-1] > row[:-1].max():
            row[:] = 0
    return best[:, :-1].copy()


@kernel
def _members(glyphs: Table, readable: NDArray[np.bool_], width: float) -> NDArray[np.int64]:
    """Return the readable glyphs, the marks between them, and the marks that continue them."""
    anchors = np.flatnonzero(readable & (glyphs[:, MASS] >= _DUST))
    if len(anchors) == 0:
        return anchors
    pitch, usual_mass = max(1.4 * width, 0.6 * HEIGHT), glyphs[anchors, MASS].max()
    kept = glyphs[:, MASS] >= _DUST
    for index in range(anchors[0] + 1, anchors[-1]):
        # A faint speck may be a colon or a point, if the line leaves room for one there.
        before, after = anchors[anchors < index][-1], anchors[anchors > index][0]
        has_room = glyphs[after, START] - glyphs[before, END] > 1.1 * width
        kept[index] |= has_room and glyphs[index, MASS] >= _FAINT_SPECK
    for anchor, step in ((anchors[0], -1), (anchors[-1], 1)):
        outermost, index = anchor, anchor + step
        while 0 <= index < len(glyphs):
            left, right = min(index, outermost), max(index, outermost)
            is_speck = glyphs[index, MASS] < _SPECK_SHARE * usual_mass
            reach = (_SPECK_REACH if is_speck else _MARK_REACH) * pitch
            kept[index] &= glyphs[right, START] - glyphs[left, END] < reach
            outermost = index if kept[index] else outermost
            index += step
    return np.flatnonzero(kept)


@kernel
def _spaces(glyphs: Table, width: float) -> NDArray[np.bool_]:
    """A narrow character may stand in a cell as wide as the others."""
    spaces = np.zeros(len(glyphs), np.bool_)
    if len(glyphs) < 2:
        return spaces
    padding = np.maximum(0.0, width - (glyphs[:, END] - glyphs[:, START])) / 2
    gaps = glyphs[1:, START] - glyphs[:-1, END]
    cell_gaps = gaps - padding[1:] - padding[:-1]
    usual = min(max(0.0, quantile(cell_gaps, 0.4)), 0.8 * width)
    # In a proportional font a narrow character has no such cell, and some cells would overlap.
    is_proportional = cell_gaps.min() < usual - 0.3 * width
    if is_proportional:
        cell_gaps = gaps - (padding[1:] + padding[:-1]) / 3
    spaces[1:] = cell_gaps > usual + _SPACE * width
    return spaces
