"""Parses the values of options."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Literal

_MILLIMETRES = {"um": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0, "inch": 25.4, "foot": 304.8}
_OTHER_SPELLINGS = {"in": "inch", "inches": "inch", "ft": "foot", "feet": "foot"}


def numbers(
    form: str, *, optional: int = 0, whole: bool = False
) -> Callable[[str], tuple[float, ...]]:
    """Return a parser for a list such as X,Y,W,H, whose last `optional` items may be left out."""
    most = form.count(",") + 1

    def parse(text: str) -> tuple[float, ...]:
        try:
            values = tuple((int if whole else float)(item) for item in text.split(","))
        except ValueError:
            values = ()
        in_range = all(math.isfinite(value) and abs(value) < 2**31 for value in values)
        if not (most - optional <= len(values) <= most and in_range):
            kind = "whole numbers" if whole else "numbers with decimal points"
            raise ArgumentTypeError(f"{text!r} is not {form} in {kind}")
        return values

    return parse


def block(text: str) -> tuple[float, ...]:
    """Parse a block of whole pixels."""
    x, y, width, height = numbers("X,Y,W,H", whole=True)(text)
    if width <= 0 or height <= 0:
        raise ArgumentTypeError(f"{text!r} must have a width and a height above 0")
    return x, y, width, height


def vector_label(text: str) -> tuple[float, ...]:
    """Parse a list of numbers, or "none". The server checks them."""
    try:
        return () if text.lower() == "none" else tuple(map(float, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of numbers with decimal points") from None


def positive_number(text: str) -> float:
    """Parse a number above 0."""
    (value,) = numbers("one number")(text)
    if value <= 0:
        raise ArgumentTypeError(f"{text!r} must be above 0")
    return value


def length_unit(text: str) -> float:
    """Parse the name of a unit, and return its millimetres."""
    unit = _OTHER_SPELLINGS.get(text.lower(), text.lower())
    if unit not in _MILLIMETRES:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(_MILLIMETRES)}")
    return _MILLIMETRES[unit]


def unit_name(millimetres: float) -> str:
    """Undo `length_unit`."""
    return next(name for name, length in _MILLIMETRES.items() if length == millimetres)


def counting_number(text: str) -> int:
    """Parse an id, a version or a count."""
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 on")
    return int(text)


def choice_of_rows(text: str) -> tuple[int, ...] | Literal["all"]:
    """Parse the numbers of rows of a table, or "all"."""
    return "all" if text == "all" else tuple(map(counting_number, text.split(",")))


def assignment(text: str) -> tuple[str, str]:
    """Parse KEY=VALUE. The engine reads the value."""
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value.strip()
