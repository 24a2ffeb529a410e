"""Checks lines that were read against the text that they should show, and names each fault."""

import heapq
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from teachline.engines.contract import Character, Flaw, Token
from teachline.engines.geometry import Point

FaultKind = Literal["missing", "extra", "different"] | Flaw
Marks = list[tuple[str, Character]]
_LINES_TRIED = 4


@dataclass(frozen=True)
class Fault:
    """What is wrong at one place. `index` counts the expected text's characters from 0."""

    kind: FaultKind
    index: int
    expected: str
    seen: str
    position: Point | None

    def __str__(self) -> str:
        place = f"character {self.index + 1}"
        match self.kind:
            case "extra":
                return f'An extra "{self.seen}" stands at {place}.'
            case "different":
                return f'{place.capitalize()} is "{self.seen}", not "{self.expected}".'
        return f'{place.capitalize()}, "{self.expected}", is {self.kind}.'


@dataclass(frozen=True)
class Check:
    """One expected line, the index of the token that was held against it, and its faults."""

    expected: str
    token: int | None
    faults: Sequence[Fault]


def verify(tokens: Sequence[Token], expected: Sequence[str]) -> list[Check]:
    """Give each expected line the token most like it, and none to two. Spaces are not compared."""
    texts = [unicodedata.normalize("NFC", text) for text in expected]
    marks = [_marks(token) for token in tokens]
    checks: dict[int, Check] = {}
    free = dict(enumerate(marks))
    # Exact lines first, which spares a frame that passes all the comparisons.
    for line, text in enumerate(texts):
        wanted = "".join(text.split())
        for token, own in free.items():
            if "".join(c for c, _ in own) == wanted and not any(one.flaw for _, one in own):
                checks[line] = Check(expected[line], token, [])
                del free[token]
                break
    pairs = [
        (line, token, _faults(text, own))
        for line, text in enumerate(texts)
        if line not in checks
        for token, own in _nearest(text, free)
    ]
    for line, token, faults in sorted(pairs, key=lambda pair: len(pair[2])):
        if line not in checks and token in free:
            checks[line] = Check(expected[line], token, faults)
            del free[token]
    return [
        checks.get(line) or Check(expected[line], None, _faults(text, []))
        for line, text in enumerate(texts)
    ]


def _nearest(text: str, marks: dict[int, Marks]) -> list[tuple[int, Marks]]:
    """Return the few lines that have most characters in common with a text.

    Aligning every pair would take too long on a full page.
    """
    wanted = Counter("".join(text.split()))

    def distance(entry: tuple[int, Marks]) -> int:
        own = Counter(letter for letter, _ in entry[1])
        return (own - wanted).total() + (wanted - own).total()

    return heapq.nsmallest(_LINES_TRIED, marks.items(), key=distance)


def _marks(token: Token) -> Marks:
    """Return a token's characters one by one, also where a label has several."""
    return [
        (letter, one)
        for one in token.characters
        for letter in ("".join(one.label.split()) if one.flaw != "unreadable" else one.text)
    ]


def _faults(text: str, marks: Marks) -> list[Fault]:
    """Return the fewest faults that explain the difference."""
    wanted = [(index, letter) for index, letter in enumerate(text) if not letter.isspace()]
    # costs[i][j] is the number of faults between wanted[i:] and marks[j:].
    costs = [
        [len(wanted) - i + len(marks) - j for j in range(len(marks) + 1)]
        for i in range(len(wanted) + 1)
    ]
    for i in reversed(range(len(wanted))):
        for j in reversed(range(len(marks))):
            paired = costs[i + 1][j + 1] + (wanted[i][1] != marks[j][0])
            costs[i][j] = min(paired, costs[i + 1][j] + 1, costs[i][j + 1] + 1)

    faults, i, j = [], 0, 0
    while i < len(wanted) or j < len(marks):
        index, letter = wanted[i] if i < len(wanted) else (len(text), "")
        seen, mark = marks[j] if j < len(marks) else ("", None)
        if letter and mark and costs[i][j] == costs[i + 1][j + 1] + (letter != seen):
            if kind := _kind(letter, seen, mark.flaw):
                faults.append(Fault(kind, index, letter, mark.text, mark.position))
            i, j = i + 1, j + 1
        elif mark and costs[i][j] == costs[i][j + 1] + 1:
            faults.append(Fault("extra", index, "", mark.text, mark.position))
            j += 1
        else:
            faults.append(Fault("missing", index, letter, "", None))
            i += 1
    return faults


def _kind(expected: str, seen: str, flaw: Flaw | None) -> FaultKind | None:
    return flaw or ("different" if expected != seen else None)
