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
    scores: NDArray[np.float32], spaces: Sequence[bool], labels: Sequence[str], form: Format | None
) -> list[Choice] | None:
    """Return a choice for each row of class scores, or None if no reading matches the format."""
    rows = scores.tolist()
    rankings = np.argsort(-scores, axis=1).tolist()
    if form is not None:
        return _within_format(rows, rankings, spaces, labels, form)
    choices = [
        Choice(ranking[0], ranking[1] if len(ranking) > 1 else -1, space)
        for ranking, space in zip(rankings, spaces, strict=True)
    ]
    return _in_context(choices, rows, labels)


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
    if score < demands.min_score:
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
    """A rival counts only if the format allows it in that place."""
    chosen = form.choose(labels, rows, spaces)
    if chosen is None:
        return None
    classes, spaced = chosen
    parts = [" " * space + labels[number] for number, space in zip(classes, spaced, strict=True)]
    choices = []
    for index, (best, space) in enumerate(zip(classes, spaced, strict=True)):
        before, after = "".join(parts[:index]) + " " * space, "".join(parts[index + 1 :])
        others = (number for number in rankings[index] if number != best)
        rival = next((n for n in others if form.allows(before + labels[n] + after)), -1)
        choices.append(Choice(best, rival, space))
    return choices


def _in_context(
    choices: list[Choice], rows: list[list[float]], labels: Sequence[str]
) -> list[Choice]:
    """Settle close calls such as O and 0 by the nearest clear characters of the same word."""

    def kind(number: int) -> int:
        return labels[number].isdigit() - labels[number].isalpha()

    is_close = [
        rival >= 0 and row[best] - row[rival] < _CONTEXT_SAY and kind(best) * kind(rival) < 0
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
