"""Chooses a class for each character so that the line matches a regular expression."""

import math
from collections.abc import Sequence
from functools import lru_cache

import regex

from teachline.engines.errors import InvalidOptionsError

LONGEST_FORMAT = 256
# Counted repeats are unrolled, and nested ones multiply.
_MOST_REPEATS = 100_000
_TIMEOUT_S = 0.05
_BEAM = 12


class Format:
    """A regular expression over labels. A space in it may stand for any gap, or be left out."""

    def __init__(self, expression: str) -> None:
        if len(expression) > LONGEST_FORMAT:
            raise InvalidOptionsError(f"A format may have at most {LONGEST_FORMAT} characters.")
        if _repeats(expression) > _MOST_REPEATS:
            raise InvalidOptionsError("The format has too many nested repeats; simplify it.")
        try:
            self._pattern = regex.compile(expression)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise InvalidOptionsError(f"The format is no regular expression: {error}.") from None

    def choose(
        self, labels: Sequence[str], scores: Sequence[Sequence[float]], spaces: Sequence[bool]
    ) -> tuple[list[int], list[bool]] | None:
        """Return each character's class, and whether a space precedes it; None if nothing fits."""
        beam: list[tuple[float, str, list[int], list[bool]]] = [(0.0, "", [], [])]
        for position, (row, seen_space) in enumerate(zip(scores, spaces, strict=True)):
            is_last = position == len(spaces) - 1
            ranked = sorted(range(len(labels)), key=lambda number: -row[number])
            grown = []
            for total, text, classes, spaced in beam:
                fitting = []
                for number in ranked:
                    for space in (seen_space, not seen_space) if position else (False,):
                        longer = text + " " * space + labels[number]
                        if self._allows(longer, partial=not is_last):
                            entry = (longer, [*classes, number], [*spaced, space])
                            fitting.append((total + row[number], *entry))
                            break
                    if len(fitting) == _BEAM // 3:
                        break
                grown += fitting
            beam = sorted(grown, key=lambda entry: -entry[0])[:_BEAM]
        return beam[0][2:] if beam else None

    def allows(self, text: str) -> bool:
        """Tell whether a whole line matches."""
        return self._allows(text, partial=False)

    def _allows(self, text: str, *, partial: bool) -> bool:
        try:
            return bool(self._pattern.fullmatch(text, partial=partial, timeout=_TIMEOUT_S))
        except TimeoutError:
            raise InvalidOptionsError("The format takes too long to match; simplify it.") from None


@lru_cache(maxsize=64)
def parse_format(expression: str) -> Format:
    """Return a format, or raise InvalidOptionsError."""
    return Format(expression)


def _repeats(expression: str) -> int:
    """Return a bound on what counted repeats unroll to. Only those of groups can nest."""
    counts = regex.findall(r"(.?)\{\s*(\d+)", expression, regex.DOTALL)
    nesting = math.prod(max(1, int(count)) for before, count in counts if before in ")} ")
    return nesting * max((int(count) for before, count in counts if before not in ")} "), default=1)
