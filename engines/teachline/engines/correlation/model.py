"""A loaded correlation classifier."""

import math
from collections.abc import Sequence

import numpy as np

from teachline.engines.caching import remembering
from teachline.engines.contract import FindQuery, Found, Match
from teachline.engines.correlation.follow import (
    MATCH_MEASURE,
)
from teachline.engines.correlation.measures import MEASURES, SQUARED, flat_score
from teachline.engines.correlation.options import CorrelationOptions
from teachline.engines.correlation.scan import (
    CANDIDATE_SCORE,
    Views,
    plan_views,
)
from teachline.engines.correlation.search import Search
from teachline.engines.correlation.template import Template
from teachline.engines.geometry import Pose
from teachline.engines.matches import MatchMaker
from teachline.engines.options import Value
from teachline.engines.pyramid import build_pyramid, single_channel
from teachline.engines.ranges import angle_range, bounds_around, pixels_around
from teachline.engines.samples import Image
from teachline.engines.selection import select, without_overlaps

# A turned window may reach out of the frame by this share of its radius.
_OVERHANG = 0.15


class CorrelationModel:
    """Finds any of several templates. Safe to call from many threads."""

    def __init__(self, templates: Sequence[Template], options: CorrelationOptions) -> None:
        self._templates = templates
        self._options = options
        self._measure = MEASURES.index(options.measure)
        self._models = MatchMaker([(template.label, template.window) for template in templates])
        # A stream repeats its overrides with every frame, so their work is kept.
        self._views = remembering(self._plan, 4)
        self._for_request = remembering(self._override, 16)

    @property
    def memory_bytes(self) -> int:
        """The pictures, their points and the views of the learned range."""
        views = self._views(self._options.min_angle_deg, self._options.max_angle_deg)
        stages = (s for template in self._templates for s in (*template.stages, template.final))
        return (
            sum(6 * template.pixels.nbytes for template in self._templates)
            + sum(stage.points.nbytes + stage.slopes.nbytes for stage in stages)
            + sum(one.offsets.nbytes + one.greys.nbytes for one in views)
        )

    def warm_up(self) -> None:
        """Run every kernel once, so that the first real frame is as fast as the rest."""
        frame = self._templates[0].cutout.filled(2)
        for max_angle_deg in (0.0, 1.0):
            overrides = {"min_angle_deg": 0.0, "max_angle_deg": max_angle_deg, "subpixel": True}
            self.find(frame, FindQuery(overrides=overrides))

    def find(self, image: Image, query: FindQuery) -> Found:
        """Search an image; see `Finder`."""
        options = self._for_request(tuple(query.overrides.items()))
        height, width = image.shape[:2]
        windows = [template.window for template in self._templates]
        apart = max(math.dist(window.centre, window.reference) for window in windows)
        bounds = bounds_around(query.region, apart + 1, width, height)
        top_level = max(len(template.stages) for template in self._templates) - 1
        radius = max(template.radius for template in self._templates)
        rows, columns = pixels_around(bounds, radius, top_level)
        needed = image[rows, columns]
        if bounds[0] > bounds[2] or bounds[1] > bounds[3] or min(needed.shape[:2]) < 2:
            return Found([])
        pyramid = build_pyramid(single_channel(needed, options.channel), top_level)
        x, y = columns.start, rows.start
        bounds = (bounds[0] - x, bounds[1] - y, bounds[2] - x, bounds[3] - y)
        all_views = self._views(options.min_angle_deg, options.max_angle_deg)
        matches, complete = [], True
        for index, (template, views) in enumerate(zip(self._templates, all_views, strict=True)):
            search = Search(template, views, pyramid, options, query)
            table = search.run(bounds)
            scores, measures = table[:, CANDIDATE_SCORE], table[:, MATCH_MEASURE]
            found = self._models.matches(
                np.full(len(table), index), table, scores, Pose(x, y), measures
            )
            matches += [match for match in found if _is_within(match, template, width, height)]
            complete &= search.complete
        apart_matches = without_overlaps(matches, options.max_overlap)
        return Found(select(apart_matches, query), cut_short=not complete)

    def _override(self, overrides: tuple[tuple[str, Value], ...]) -> CorrelationOptions:
        return self._options.for_request(dict(overrides))

    def _plan(self, min_angle_deg: float, max_angle_deg: float) -> list[Views]:
        angles = angle_range(min_angle_deg, max_angle_deg)
        return [plan_views(template, *angles) for template in self._templates]


def default_min_score(measure: int, templates: Sequence[Template]) -> float:
    """Return a score well above that of a flat frame."""
    if measure >= SQUARED:
        return 0.5
    flat = max(flat_score(measure, template.taught) for template in templates)
    return round(flat + 0.7 * (1 - flat), 6)


def _is_within(match: Match, template: Template, width: int, height: int) -> bool:
    overhang = 1 + _OVERHANG * template.radius
    return all(
        -overhang <= x <= width + overhang and -overhang <= y <= height + overhang
        for x, y in match.corners
    )
