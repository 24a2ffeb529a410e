"""Lays out plots, which the page's template draws as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["line", "area", "dots", "guide"]
Points = Iterable[tuple[float, float]]
# The size of the area between the axes.
WIDTH, HEIGHT = 300, 200
_MOST_STEPS = 6


class Axis(NamedTuple):
    """A title, and the values that get a tick. The first and the last are its ends."""

    title: str
    ticks: Sequence[float]
    is_logarithmic: bool = False

    @classmethod
    def around(cls, title: str, values: Sequence[float]) -> "Axis":
        """Return an axis with round ticks that holds some values."""
        low, high = min(values), max(values)
        rough = (high - low) / _MOST_STEPS or abs(low) or 1.0
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
        first = math.floor(low / step)
        last = max(first + 1, math.ceil(high / step))
        return cls(title, [number * step for number in range(first, last + 1)])

    def share(self, value: float) -> float:
        """Return how far along it a value lies."""
        scaled = math.log if self.is_logarithmic else float
        low, high = scaled(self.ticks[0]), scaled(self.ticks[-1])
        return (scaled(value) - low) / (high - low)


class Shape(NamedTuple):
    """An SVG path, and how to draw it."""

    kind: Kind
    color: str
    path: str
    name: str


@dataclass
class Plot:
    """Shapes between two axes."""

    title: str
    x: Axis
    y: Axis
    shapes: list[Shape] = field(default_factory=list)

    def add(self, kind: Kind, color: str, runs: Iterable[Points], name: str) -> None:
        """Add one shape, of runs of points that are joined."""
        paths = ("M" + "L".join(self._place(x, y) for x, y in run) + "h0" for run in runs)
        self.shapes.append(Shape(kind, color, "".join(paths), name))

    def _place(self, x: float, y: float) -> str:
        return f"{WIDTH * self.x.share(x):.1f} {HEIGHT * (1 - self.y.share(y)):.1f}"
