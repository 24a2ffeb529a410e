"""A loaded shape classifier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teachline.engines.caching import remembering
from teachline.engines.contract import FindQuery, Found, Match
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Point, Pose, Region, Window, wrap_degrees
from teachline.engines.options import Value
from teachline.engines.pyramid import single_channel
from teachline.engines.ranges import Bounds, angle_range, pixels_around
from teachline.engines.samples import Image
from teachline.engines.selection import select
from teachline.engines.shape.options import ShapeOptions
from teachline.engines.shape.plan import Pass, Ranges, plan_passes
from teachline.engines.shape.search import Search
from teachline.engines.shape.suppress import Sighted
from teachline.engines.shape.template import Limits, Template

_SMALLEST_RADIUS_PX = 3.0
_SMALLEST_FRAME_PX = 8


@dataclass(frozen=True)
class Part:
    """A template with what results say of it. `centre` is the template's, in window pixels."""

    label: str
    window: Window
    centre: Point
    template: Template


class ShapeModel:
    """Finds any of several parts. Safe to call from many threads."""

    def __init__(self, parts: Sequence[Part], options: ShapeOptions) -> None:
        self._parts = parts
        self._templates = [part.template for part in parts]
        self._options = options
        # A stream repeats its overrides with every frame, so their work is kept.
        self._passes = remembering(self._plan, 4)
        self._overridden = remembering(self._prepare, 4)
        self._default = self._prepare(())
        self._default.warm_up()

    @property
    def memory_bytes(self) -> int:
        """The templates and the views of the learned ranges."""
        fields = (field for template in self._templates for field in template)
        tables = sum(field.nbytes for field in fields if isinstance(field, np.ndarray))
        return tables + sum(one.views.points.nbytes for one in self._default.passes)

    def find(self, image: Image, query: FindQuery) -> Found:
        """Search an image; see `Finder`."""
        overrides = tuple(query.overrides.items())
        search = self._overridden(overrides) if overrides else self._default
        bounds = self._centre_bounds(image, query.region, search)
        # Twice the radius, because a look-alike inside the bounds may lead to a part outside.
        rows, columns = pixels_around(bounds, 2 * search.radius, search.top_level)
        needed = image[rows, columns]
        if min(needed.shape[:2]) < _SMALLEST_FRAME_PX:
            return Found([])
        x, y = columns.start, rows.start
        bounds = (bounds[0] - x, bounds[1] - y, bounds[2] - x, bounds[3] - y)
        grey = single_channel(needed, self._options.channel)
        sighted, complete = search.run(grey, bounds, query.overdue)
        matches = (self._match(one, Point(x, y)) for one in sighted)
        return Found(select(matches, query), cut_short=not complete)

    def _plan(self, ranges: Ranges) -> list[Pass]:
        return plan_passes([template.sketch for template in self._templates], ranges)

    def _prepare(self, overrides: tuple[tuple[str, Value], ...]) -> Search:
        options = self._options.for_request(dict(overrides))
        smallest = min(self._parts, key=lambda part: part.template.radius)
        if smallest.template.radius * options.min_scale < _SMALLEST_RADIUS_PX:
            raise InvalidOptionsError(
                f'At min_scale {options.min_scale:g}, "{smallest.label}" would be under '
                f"{2 * _SMALLEST_RADIUS_PX:g} pixels across; raise min_scale."
            )
        angles = angle_range(options.min_angle_deg, options.max_angle_deg)
        scales = (options.min_scale, options.max_scale)
        min_contrast = options.min_contrast or default_min_contrast(self._templates)
        return Search(
            templates=self._templates,
            passes=self._passes(Ranges(*angles, *scales)),
            limits=Limits(
                min_score=default_min_score(self._templates)
                if options.min_score is None
                else options.min_score,
                min_contrast=min_contrast,
                mid_angle=(angles[0] + angles[1]) / 2,
                angle_reach=(angles[1] - angles[0]) / 2,
                min_scale=options.min_scale,
                max_scale=options.max_scale,
                max_overlap=options.max_overlap,
            ),
            reversal=options.contrast_reversal,
        )

    def _centre_bounds(self, image: Image, region: Region | None, search: Search) -> Bounds:
        """Return where in the image the centre of a part worth reporting can lie."""
        # The less of a part must be seen, the farther outside the image its centre may be.
        outside = search.radius * min(1.0, max(0.15, 2 * (0.6 - search.limits.min_score)))
        height, width = image.shape[:2]
        if region is None:
            return -outside, -outside, width + outside, height + outside
        apart = max(math.dist(part.centre, part.window.reference) for part in self._parts)
        apart *= search.limits.max_scale
        left, top, right, bottom = region.bounds()
        return (
            max(-outside, left - apart),
            max(-outside, top - apart),
            min(width + outside, right + apart),
            min(height + outside, bottom + apart),
        )

    def _match(self, sighted: Sighted, origin: Point) -> Match:
        part, at = self._parts[sighted.index], sighted.at
        angle_deg = wrap_degrees(math.degrees(at.angle))
        centre = Pose(origin.x + at.x, origin.y + at.y, angle_deg, at.scale)
        reference = part.window.reference
        position = centre.apply(reference.x - part.centre.x, reference.y - part.centre.y)
        pose = Pose(*position, angle_deg, at.scale)
        return Match(part.label, pose, min(1.0, sighted.score), part.window.corners(pose))


def default_min_score(templates: Sequence[Template]) -> float:
    """Return a score that clutter rarely reaches: it matches a quarter of all points by chance."""
    points = min(template.length / 2**template.score_level for template in templates)
    return min(0.7, max(0.5, round(0.25 + 3.6 / math.sqrt(points), 2)))


def default_min_contrast(templates: Sequence[Template]) -> float:
    """Return the contrast below which a frame's edges are taken for noise."""
    return max(3.0, round(0.1 * min(template.contrast for template in templates), 1))
