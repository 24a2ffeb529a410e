"""Lays each character's letter on it, to measure its damage and its place in the frame."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.ranks import quantile
from teachline.engines.text import damage
from teachline.engines.text.alphabet import (
    OWN_LEAN,
    OWN_SPREAD_X,
    OWN_SPREAD_Y,
    REFERENCE_X,
    REFERENCE_Y,
    Alphabet,
)
from teachline.engines.text.bands import Table
from teachline.engines.text.cells import Cells
from teachline.engines.text.damage import PICTURE_COLUMNS, PICTURE_ROWS, PICTURE_SIZE
from teachline.engines.text.glyphs import (
    CENTRE_X,
    CENTRE_Y,
    END,
    LEAN,
    SPREAD_X,
    SPREAD_Y,
    START,
    Patch,
    resample,
)
from teachline.engines.text.rows import HEIGHT, MARGIN, MIDDLE, Ink
from teachline.engines.text.spelling import Scores
from teachline.engines.text.strips import Strip, in_frame

# A mark that scores less has no say in how its line is printed.
_LIKE_ITS_LETTER = 0.6
_LETTERS_TRIED = 4
_FEW_VOTERS, _DAMAGE_PER_SCORE = 5, 2.5
_CLEARLY_WHOLE = 0.2
# Added to spreads before they are compared, as that of a thin stroke says little.
_STROKE = 1.0

# How wide, tall and leaning a line is against its letters.
Fit = tuple[float, float, float]


@kernel
def inspect(
    strip: Strip, cells: Cells, classes: NDArray[np.int64], alphabet: Alphabet
) -> tuple[Table, Table]:
    """Return each cell's damage as its class, and its reference point and corners in the frame."""
    count = len(classes)
    letters, is_like = np.empty(count, np.int64), np.empty(count, np.bool_)
    for index in range(count):
        letters[index] = _best_letter(cells.letter_scores[index], alphabet, classes[index], np.inf)
        is_like[index] = cells.class_scores[index, classes[index]] > _LIKE_ITS_LETTER
        letters[index] = max(0, letters[index])
    voters = np.flatnonzero(is_like)
    damages, fit = np.ones(count), (1.0, 1.0, 0.0)
    if len(voters):
        fit = _line_fit(cells.glyphs, alphabet.shapes, letters, voters)
        _write_damages(strip.ink, cells, alphabet, letters, voters, fit, damages)
    points = np.empty((count, 10))
    for index in range(count):
        glyph, shape = cells.glyphs[index], alphabet.shapes[letters[index]]
        x, y = glyph[CENTRE_X], MIDDLE
        if is_like[index]:
            x, y = x + fit[0] * shape[REFERENCE_X], glyph[CENTRE_Y] + fit[1] * shape[REFERENCE_Y]
        left, right = glyph[START] - 0.5, glyph[END] - 0.5
        top, bottom = MARGIN - 0.5, MARGIN + HEIGHT - 0.5
        places = ((x, y), (left, top), (right, top), (right, bottom), (left, bottom))
        for number, (column, row) in enumerate(places):
            points[index, 2 * number], points[index, 2 * number + 1] = in_frame(strip, column, row)
    return damages, points


@kernel
def _line_fit(
    glyphs: Table, shapes: Table, letters: NDArray[np.int64], voters: NDArray[np.int64]
) -> Fit:
    widths, heights, leans = np.empty(len(voters)), np.empty(len(voters)), np.empty(len(voters))
    for index, voter in enumerate(voters):
        glyph, shape = glyphs[voter], shapes[letters[voter]]
        widths[index] = (glyph[SPREAD_X] + _STROKE) / (shape[OWN_SPREAD_X] + _STROKE)
        heights[index] = (glyph[SPREAD_Y] + _STROKE) / (shape[OWN_SPREAD_Y] + _STROKE)
        leans[index] = glyph[LEAN] - shape[OWN_LEAN]
    return quantile(widths, 0.5), quantile(heights, 0.5), quantile(leans, 0.5)


@kernel
def _write_damages(
    ink: Ink,
    cells: Cells,
    alphabet: Alphabet,
    letters: NDArray[np.int64],
    voters: NDArray[np.int64],
    fit: Fit,
    damages: Table,
) -> None:
    seen = np.empty((len(voters), PICTURE_SIZE), np.float32)
    for index, voter in enumerate(voters):
        picture = seen[index].reshape(PICTURE_ROWS, PICTURE_COLUMNS)
        resample(ink, cells.glyphs[voter], fit[0], fit[1], fit[2], picture)
    seen = damage.blurred(seen, 1)
    own = letters[voters]
    blend = damage.line_blend(seen, alphabet.pictures, alphabet.soft_pictures, own)
    differences, own_scores = np.empty(len(voters)), np.empty(len(voters))
    for index in range(len(voters)):
        differences[index] = _difference(seen[index], alphabet, own[index], blend)
        own_scores[index] = cells.letter_scores[voters[index], own[index]]
    usual = damage.usual_difference(differences)
    # A spoiled character can drag the fit along, above all a short line's. Its score still tells.
    usual_score = quantile(own_scores, 0.5) if len(voters) >= _FEW_VOTERS else 1.0
    for index, voter in enumerate(voters):
        scores, letter, least = cells.letter_scores[voter], own[index], differences[index]
        for _ in range(_LETTERS_TRIED - 1):
            letter = _best_letter(scores, alphabet, alphabet.classes[letter], scores[letter])
            if letter < 0 or damage.damage_from(least, usual) < _CLEARLY_WHOLE:
                break
            least = min(least, _difference(seen[index], alphabet, letter, blend))
        by_score = min(1.0, _DAMAGE_PER_SCORE * (usual_score - own_scores[index]))
        damages[voter] = max(damage.damage_from(least, usual), by_score)


@kernel
def _difference(seen: Patch, alphabet: Alphabet, letter: int, blend: tuple[float, float]) -> float:
    taught, soft = alphabet.pictures[letter], alphabet.soft_pictures[letter]
    return damage.worst_difference(seen, taught, soft, blend)


@kernel
def _best_letter(scores: Scores, alphabet: Alphabet, of_class: int, below: float) -> int:
    """Return the class's best letter among those that score below a bound, or -1."""
    best = -1
    for letter in range(len(scores)):
        is_open = alphabet.classes[letter] == of_class and scores[letter] < below
        if is_open and (best < 0 or scores[letter] > scores[best]):
            best = letter
    return best
