"""Turns a line's scores into characters: the class of each, its rival, and any flaw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.contract import UNREADABLE, Character, Flaw
from teachline.engines.geometry import Point
from teachline.engines.text.formats import Format

# Of a digit and a letter that score this alike, the one of its neighbours' kind is read.
_CONTEXT_SAY = 0.04


@dataclass(frozen=True, kw_only=True)
class Demands:
    """What a character must meet; see the options of the same names."""

    min_score: float
    min_margin: float
    max_damage: float
    unreadable_damage: float
    format: Format | None = None


class Choice(NamedTuple):
    """A character's class and its best rival, as indexes among the labels. -1 is none."""

    best: int
    rival: int
    after_space: bool


def choose_classes(
    scores: NDArray[np.float32], spaces: Sequence[bool], labels: Sequence[str], demands: Demands
) -> list[Choice] | None:
    """Return a choice for each row of class scores, or None if no reading matches the format."""
    rows = scores.tolist()
    rankings = np.argsort(-scores, axis=1).tolist()
    if demands.format is not None:
        return _within_format(rows, rankings, spaces, labels, demands.format)
    choices = [
        Choice(ranking[0], ranking[1] if len(ranking) > 1 else -1, space)
        for ranking, space in zip(rankings, spaces, strict=True)
    ]
    # Within one font, where damage can be judged, only a true tie is open.
    close = demands.min_margin if demands.unreadable_damage < 1 else _CONTEXT_SAY
    return _in_context(choices, rows, labels, close)


def judge(
    choice: Choice,
    scores: Sequence[float],
    damage: float,
    place: tuple[Point, tuple[Point, ...]],
    labels: Sequence[str],
    demands: Demands,
) -> Character:
    """Return a character. `place` is its position and its corners."""
    label, score = labels[choice.best], min(1.0, max(0.0, scores[choice.best]))
    rival, rival_score = "", 0.0
    if choice.rival >= 0:
        rival, rival_score = labels[choice.rival], min(1.0, max(0.0, scores[choice.rival]))
    flaw: Flaw | None = None
    if score < demands.min_score or score < rival_score - _CONTEXT_SAY:
        flaw = "unreadable"
    elif damage > demands.max_damage or damage > demands.unreadable_damage:
        flaw = "damaged"
    elif score - rival_score <= demands.min_margin:
        flaw = "ambiguous"
    text = UNREADABLE if flaw == "unreadable" or damage > demands.unreadable_damage else label
    position, corners = place
    return Character(
        text, label, position, score, rival, rival_score, damage, flaw, choice.after_space, corners
    )


def _within_format(
    rows: list[list[float]],
    rankings: list[list[int]],
    spaces: Sequence[bool],
    labels: Sequence[str],
    form: Format,
) -> list[Choice] | None:
    """A format may settle between a digit and a letter that look alike, and nothing else.

    Otherwise a format for this year's dates would turn last year's into one of them.
    """
    chosen = form.choose(labels, rows, spaces)
    if chosen is None:
        return None
    classes, spaced = chosen
    parts = [" " * space + labels[number] for number, space in zip(classes, spaced, strict=True)]
    choices = []
    for index, (best, space) in enumerate(zip(classes, spaced, strict=True)):
        before, after = "".join(parts[:index]) + " " * space, "".join(parts[index + 1 :])
        rivals = (
            other
            for other in rankings[index]
            if other != best
            and (
                _kind(labels[other]) == _kind(labels[best])
                or rows[index][other] > rows[index][best] + _CONTEXT_SAY
                or form.allows(before + labels[other] + after)
            )
        )
        choices.append(Choice(best, next(rivals, -1), space))
    return choices


def _kind(label: str) -> int:
    """Return 1 for a digit, -1 for a letter and 0 for anything else."""
    return label.isdigit() - label.isalpha()


def _in_context(
    choices: list[Choice], rows: list[list[float]], labels: Sequence[str], close: float
) -> list[Choice]:
    """Settle close calls such as O and 0 by the nearest clear characters of the same word."""

    def kind(number: int) -> int:
        return _kind(labels[number])

    is_close = [
        rival >= 0 and row[best] - row[rival] <= close and kind(best) * kind(rival) < 0
        for (best, rival, _), row in zip(choices, rows, strict=True)
    ]
    if not any(is_close):
        return choices
    words = np.cumsum([choice.after_space for choice in choices]).tolist()
    settled = list(choices)
    for index in np.flatnonzero(is_close).tolist():
        best, rival, space = choices[index]
        votes = sum(
            kind(other.best) / abs(at - index)
            for at, other in enumerate(choices)
            if words[at] == words[index] and not is_close[at]
        )
        # Codes hold more digits than letters.
        if (votes or 1) * kind(rival) > 0:
            settled[index] = Choice(rival, best, space)
    return settled
