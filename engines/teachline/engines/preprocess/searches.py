"""Searches a pipeline's output, with the query and the results in the pixels of its input."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from teachline.engines.contract import (
    Classified,
    FindQuery,
    Found,
    Match,
    Model,
    PlacesQuery,
    Reading,
    ReadQuery,
    Regressed,
    Token,
)
from teachline.engines.errors import InvalidPipelineError
from teachline.engines.geometry import IDENTITY, ORIGIN, Point, Pose, Region, Window
from teachline.engines.options import Options, Values, option
from teachline.engines.preprocess.imprints import Imprint, Quad
from teachline.engines.preprocess.operator import RICH_COLOR, Shape
from teachline.engines.preprocess.pipeline import Pipeline, Processed
from teachline.engines.preprocess.places import query_forward
from teachline.engines.preprocess.warps import Points, Warp
from teachline.engines.samples import Image
from teachline.engines.selection import select, without_overlaps

# A region is traced through a curved warp at this many points a side.
_TRACE_POINTS = 65


def searchable(processed: Processed) -> Processed:
    """Return a pipeline's output, if an engine can take it."""
    if Shape.of(processed.pixels).planes == RICH_COLOR:
        raise InvalidPipelineError(
            "The pipeline ends in rich colour, but engines take grey or colour; add a plane step."
        )
    return processed


class _Overlap(Options):
    max_overlap: float = option(1.0, "As the engines have it.", minimum=0, maximum=1)


class Piped:
    """A model behind the pipeline that it was learned with."""

    def __init__(
        self, model: Model, pipeline: Pipeline, imprints: Sequence[Imprint], options: Values
    ) -> None:
        """`options` are those that the model was learned with."""
        # The upright window around a turned one overlaps its neighbours' where the parts do not.
        is_enlarged = not all(Quad(np.array(one.outline), ORIGIN).is_upright for one in imprints)
        self._max_overlap = options.get("max_overlap") if is_enlarged else None
        self._model = model
        # Places cross by a turn and a scale, which are the same for all models.
        self._any_imprint = imprints[0] if imprints else None
        self._pipeline = pipeline
        self._imprints = defaultdict[str, list[Imprint]](list)
        for imprint in imprints:
            self._imprints[imprint.label].append(imprint)

    @property
    def memory_bytes(self) -> int:
        """See `Model`."""
        return self._model.memory_bytes + self._pipeline.memory_bytes

    def can(self, task: str) -> bool:
        """Tell whether the model behind it does a task."""
        return hasattr(self._model, task)

    def find(self, image: Image, query: FindQuery) -> Found:
        """See `Finder`."""
        seen = self._pipeline.run(image)
        if self._max_overlap is None:
            return find(self._model, seen, query, self._imprints)
        most = _Overlap.parse(
            {"max_overlap": query.overrides.get("max_overlap", self._max_overlap)}
        )
        overrides = {**query.overrides, "max_overlap": 1.0}
        everything = replace(query, mode="all", max_results=None, overrides=overrides)
        found = find(self._model, seen, everything, self._imprints)
        return Found(
            select(without_overlaps(found.matches, most.max_overlap), query), found.cut_short
        )

    def read(self, image: Image, query: ReadQuery) -> Reading:
        """See `Reader`."""
        return read(self._model, self._pipeline.run(image), query, self._imprints)

    def classify(self, image: Image, query: PlacesQuery) -> Classified:
        """See `Classifier`."""
        return classify(self._model, self._pipeline.run(image), query, self._any_imprint)

    def regress(self, image: Image, query: PlacesQuery) -> Regressed:
        """See `Regressor`."""
        return regress(self._model, self._pipeline.run(image), query, self._any_imprint)


Imprints = dict[str, list[Imprint]]


def find(model: Any, seen: Processed, query: FindQuery, imprints: Imprints | None = None) -> Found:
    """Find parts. Without imprints, the model was taught on pictures like the output."""
    pixels, warp = searchable(seen)
    if not warp:
        return cast(Found, model.find(pixels, query))
    inner = query
    if query.region is not None or query.mode == "first":
        # The region and the order of the scan apply afterwards, in the caller's pixels.
        around = None
        if query.region is not None and not warp.is_curved:
            around = _box(warp.forward(_grid(query.region, 2)))
            around = replace(around, followed=_followed(query.region, warp, imprints))
        inner = replace(query, mode="all", max_results=None, region=around)
    found: Found = model.find(pixels, inner)
    return Found(select(_matches_back(found.matches, warp, imprints), query), found.cut_short)


def read(
    model: Any, seen: Processed, query: ReadQuery, imprints: Imprints | None = None
) -> Reading:
    """Read text. Its lines keep the order that they have in the output."""
    pixels, warp = searchable(seen)
    if not warp:
        return cast(Reading, model.read(pixels, query))
    inner = query
    if query.region is not None:
        region = region_forward(query.region, warp, Shape.of(pixels))
        if region is None:
            return Reading([])
        followed = _followed(query.region, warp, imprints)
        inner = replace(query, region=replace(region, followed=followed), max_results=None)
    reading: Reading = model.read(pixels, inner)
    # The region in the output may cover more than the caller's does.
    begun = (_begun_in(query.region, token, warp) for token in reading.tokens)
    tokens = [_token_back(token, warp) for token in begun if token.characters]
    return Reading(tokens[: query.max_results], reading.cut_short)


def classify(
    model: Any, seen: Processed, query: PlacesQuery, imprint: Imprint | None = None
) -> Classified:
    """Classify places that are given in the input."""
    pixels, warp = searchable(seen)
    return cast(Classified, model.classify(pixels, query_forward(query, warp, imprint)))


def regress(
    model: Any, seen: Processed, query: PlacesQuery, imprint: Imprint | None = None
) -> Regressed:
    """Regress places that are given in the input."""
    pixels, warp = searchable(seen)
    return cast(Regressed, model.regress(pixels, query_forward(query, warp, imprint)))


def region_forward(region: Region, warp: Warp, output: Shape) -> Region | None:
    """Return a region for text in the output, unless none of it is there.

    Text runs along a turned region's x axis, and else along the output's rows.
    """
    if warp.is_curved:
        # Each point is a group of its own, so that the cut of a ring may part them.
        points = warp.forward(_grid(region, _TRACE_POINTS)[:, np.newaxis])[:, 0]
        inside = points[((points > -1) & (points < output[:2])).all(axis=1)]
        return _box(inside) if len(inside) else None
    points = warp.forward(_grid(region, 2))
    if region.angle_deg == 0:
        return _box(points)
    quad = Quad(points[[0, 1, 3, 2]], Point(*points.mean(axis=0).tolist()))
    across, down = quad.axes
    return Region(quad.reference, abs(across), abs(down), quad.angle_deg)


def _grid(region: Region, count: int) -> Points:
    """Return points that cover a region, row by row."""
    steps = np.linspace(-0.5, 0.5, count)
    own = (steps * region.width + 1j * steps[:, np.newaxis] * region.height).ravel()
    turned = own * np.exp(1j * math.radians(region.angle_deg))
    return np.stack([turned.real + region.center.x, turned.imag + region.center.y], axis=-1)


def _box(points: Points) -> Region:
    low, high = points.min(axis=0), points.max(axis=0)
    return Region(Point(*((low + high) / 2).tolist()), *np.maximum(high - low, 1e-3).tolist())


def _followed(region: Region, warp: Warp, imprints: Imprints | None) -> Pose:
    """Return how a followed part is turned and scaled against what the engine has learned."""
    if region.followed is IDENTITY or warp.is_curved:
        return IDENTITY
    unit = Window.centered(1, 1)
    seen = Quad.forward(unit, region.followed, warp)
    if not imprints:
        return seen.pose_of(unit)
    at_rest = Quad.forward(unit, IDENTITY, warp)
    return seen.pose_against(at_rest.angle_deg, at_rest.area)


def _matches_back(matches: Sequence[Match], warp: Warp, imprints: Imprints | None) -> list[Match]:
    if not matches:
        return []
    own = [_imprint_of(match, (imprints or {}).get(match.label, [])) for match in matches]
    points = [imprint.points_at(match.pose) for match, imprint in zip(matches, own, strict=True)]
    quads = map(Quad.of, warp.back(np.array(points)))
    return [
        match._replace(pose=quad.pose_of(imprint.marked), corners=_points(quad.corners))
        for match, imprint, quad in zip(matches, own, quads, strict=True)
    ]


def _imprint_of(match: Match, of_class: Sequence[Imprint]) -> Imprint:
    """A match names only its class. Its corners tell which of the class's models it is."""
    if len(of_class) == 1:
        return of_class[0]
    left, top = match.pose.relative(*match.corners[0])
    right, bottom = match.pose.relative(*match.corners[2])
    width, height = max(1, round(right - left)), max(1, round(bottom - top))
    window = Window(width, height, Point(-0.5 - left, -0.5 - top))

    def difference(imprint: Imprint) -> float:
        learned = imprint.learned
        sizes = abs(learned.width - width) + abs(learned.height - height)
        return sizes + math.dist(learned.reference, window.reference)

    return min(of_class, key=difference, default=Imprint.unmarked(match.label, window))


def _begun_in(region: Region | None, token: Token, warp: Warp) -> Token:
    """Return a line from its first character that lies in a region of the input."""
    if region is None:
        return token
    places = _points(warp.back(np.array([one.position for one in token.characters])))
    first = next((n for n, place in enumerate(places) if region.contains(place)), len(places))
    head = [one._replace(after_space=False) for one in token.characters[first : first + 1]]
    return Token([*head, *token.characters[first + 1 :]], token.angle_deg)


def _token_back(token: Token, warp: Warp) -> Token:
    points = warp.back(np.array([[*one.corners, one.position] for one in token.characters]))
    characters = [
        one._replace(corners=_points(own[:4]), position=Point(*own[4].tolist()))
        for one, own in zip(token.characters, points, strict=True)
    ]
    # On a ring, a line's direction is the one at its first character.
    start = Pose(*token.characters[0].position, token.angle_deg)
    (x, y), (next_x, next_y) = warp.back(np.array([start.apply(-0.5, 0), start.apply(0.5, 0)]))
    return Token(characters, math.degrees(math.atan2(next_y - y, next_x - x)))


def _points(points: Points) -> tuple[Point, ...]:
    return tuple(Point(x, y) for x, y in points.tolist())
