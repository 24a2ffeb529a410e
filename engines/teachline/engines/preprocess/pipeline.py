"""A series of operators, checked as a whole before any of them runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from teachline.engines.errors import EngineError, InvalidPipelineError
from teachline.engines.options import Values
from teachline.engines.preprocess import colors, filters, tones, transforms
from teachline.engines.preprocess.operator import (
    COLOR,
    GREY,
    LONGEST_SIDE,
    Operator,
    Picture,
    Pictures,
    Shape,
    Stage,
)
from teachline.engines.preprocess.polar import PolarUnwrap
from teachline.engines.preprocess.warps import NO_WARP, Warp

MOST_STEPS = 64
# Stages are kept for this many shapes of input.
_MOST_PLANS = 4
OPERATORS: Mapping[str, type[Operator]] = {
    "laplace": filters.Laplace,
    "prewitt": filters.Prewitt,
    "roberts": filters.Roberts,
    "scharr": filters.Scharr,
    "sobel": filters.Sobel,
    "low_pass": filters.LowPass,
    "sharpen": filters.Sharpen,
    "median": filters.Median,
    "erode": filters.Erode,
    "dilate": filters.Dilate,
    "open": filters.Open,
    "close": filters.Close,
    "color_space": colors.ColorSpace,
    "plane": colors.Plane,
    "mono": colors.Mono,
    "rich_color": colors.RichColor,
    "normalize_min_max": tones.NormalizeMinMax,
    "normalize_mean_variance": tones.NormalizeMeanVariance,
    "invert": tones.Invert,
    "threshold": tones.Threshold,
    "otsu": tones.Otsu,
    "adaptive_threshold": tones.AdaptiveThreshold,
    "flat_field": tones.FlatField,
    "crop": transforms.Crop,
    "resize": transforms.Resize,
    "rotate": transforms.Rotate,
    "affine": transforms.AffineTransform,
    "polar_unwrap": PolarUnwrap,
    "pyramid_down": transforms.PyramidDown,
    "pyramid_up": transforms.PyramidUp,
}


@dataclass(frozen=True)
class Step:
    """An operator's name, with its parameters and its pictures."""

    operator: str
    parameters: Values = field(default_factory=dict)
    pictures: Pictures = field(default_factory=dict)


class Processed(NamedTuple):
    """A pipeline's output, and how its pixels were moved."""

    pixels: Picture
    warp: Warp = NO_WARP


def check_step_count(count: int) -> None:
    """Refuse too many steps."""
    if count > MOST_STEPS:
        raise InvalidPipelineError(f"There are {count} steps; the limit is {MOST_STEPS}.")


class Pipeline:
    """Immutable and thread-safe. Whatever it refuses raises InvalidPipelineError."""

    def __init__(self, steps: Sequence[Step], max_pixels: int, name: str = "") -> None:
        """Check all that does not depend on the input."""
        self.name = name
        self.steps = tuple(steps)
        self._max_pixels = max_pixels
        self._plans: dict[tuple[int, ...], list[Stage]] = {}
        self._last_shapes: tuple[Shape, Shape] | None = None
        check_step_count(len(steps))
        self.operators = [self._operator(index) for index in range(len(steps))]
        self._check_for_any_input()

    @property
    def memory_bytes(self) -> int:
        """The memory of its steps' pictures."""
        return sum(picture.nbytes for step in self.steps for picture in step.pictures.values())

    def shapes(self, given: Shape) -> list[Shape]:
        """Return the shape of the input, and that after each step."""
        shapes = [given]
        for index, operator in enumerate(self.operators):
            with self._naming(index, f"cannot take {shapes[-1]} pixels"):
                size = operator.size_after(*shapes[-1][:2], self.steps[index].pictures)
                shapes.append(Shape(*size, operator.planes_after(shapes[-1].planes)))
                self._require_room(shapes[-1])
        return shapes

    def output_shape(self, given: Shape) -> Shape:
        """Like the last of `shapes`, but quick for one shape after the same."""
        known = self._last_shapes
        if known is None or known[0] != given:
            known = self._last_shapes = given, self.shapes(given)[-1]
        return known[1]

    def run(self, picture: Picture) -> Processed:
        """Return the output. It may share its memory with the input, which is never changed."""
        warp = NO_WARP
        for stage in self._plans.get(picture.shape) or self._plan(picture):
            picture, move = stage(picture)
            if move is not None:
                warp = Warp((*warp.moves, move))
        return Processed(picture, warp)

    def _plan(self, picture: Picture) -> list[Stage]:
        inputs = zip(self.operators, self.steps, self.shapes(Shape.of(picture)), strict=False)
        plan = [operator.stage(shape, step.pictures) for operator, step, shape in inputs]
        self._plans = dict([*self._plans.items(), (picture.shape, plan)][-_MOST_PLANS:])
        return plan

    def _operator(self, index: int) -> Operator:
        step = self.steps[index]
        with self._naming(index, "is not valid"):
            if step.operator not in OPERATORS:
                raise InvalidPipelineError(f"The operators are: {', '.join(OPERATORS)}.")
            kind = OPERATORS[step.operator]
            for name in step.pictures.keys() - kind.takes_pictures.keys():
                taken = ", ".join(kind.takes_pictures) or "none"
                raise InvalidPipelineError(f'Unknown picture "{name}"; it takes: {taken}.')
            return kind.parse(step.parameters)

    def _check_for_any_input(self) -> None:
        """Refuse steps that fit no input: by their planes, or as even one pixel grows too large."""
        possible, smallest = {GREY, COLOR}, (1, 1)
        for index, operator in enumerate(self.operators):
            following = set()
            for planes in possible:
                with suppress(InvalidPipelineError):
                    following.add(operator.planes_after(planes))
            smallest = operator.least_size_after(*smallest)
            with self._naming(index, "fits no input"):
                possible = following or {operator.planes_after(max(possible))}
                self._require_room(Shape(*smallest, min(possible)))

    def _require_room(self, shape: Shape) -> None:
        # Nine planes take the room of three colour pictures.
        pixels = shape.width * shape.height * max(1, shape.planes // COLOR)
        if pixels > self._max_pixels or max(shape[:2]) > LONGEST_SIDE:
            raise InvalidPipelineError(
                f"It would give {shape} pixels; the limit is {self._max_pixels} in all and "
                f"{LONGEST_SIDE} a side."
            )

    @contextmanager
    def _naming(self, index: int, trouble: str) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            owner = f' of pipeline "{self.name}"' if self.name else ""
            step = f"Step {index + 1} ({self.steps[index].operator}){owner}"
            raise InvalidPipelineError(f"{step} {trouble}. {error}") from None
