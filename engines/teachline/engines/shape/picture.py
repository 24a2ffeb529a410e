"""The edges that a part's upright picture shows at each resolution."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cutouts import Cutout
from teachline.engines.edges import (
    CONTRAST,
    NORMAL_X,
    NORMAL_Y,
    Edges,
    X,
    Y,
    extent,
    find_edges,
    gradient_points,
    gradients,
    run_lengths,
)
from teachline.engines.placement import Placement
from teachline.engines.pyramid import build_pyramid, half_level, half_level_grid
from teachline.engines.shape.probe import project, rises, visibilities
from teachline.engines.shape.template import TOP_LEVEL

# No fainter edge is learned, in grey levels.
FAINTEST_EDGE = 4.0
_SHORTEST_RUN, _SHORTEST_FAINT_RUN, _LONG_RUN = 4, 12, 100
_SHADE_POINTS = 300


class Levels:
    """A picture at every resolution, with a margin so that edges at its border can be probed."""

    def __init__(self, picture: Cutout) -> None:
        self.picture = picture
        longest = max(picture.grey.shape)
        self.top = int(np.clip(np.log2(longest / 8), 1, TOP_LEVEL))
        self.margin = 4 << self.top
        self.pyramid = build_pyramid(picture.filled(self.margin), self.top)

    def placed(self, x: float = 0.0, y: float = 0.0) -> Placement:
        """Return where, in the pyramid, a template centred on the picture's (x, y) lies."""
        return Placement(self.margin + x, self.margin + y, 0.0, 1.0, 1.0)

    def edges(self, half_steps: int) -> Edges:
        """Return every edge point of a resolution, in the picture's own pixels."""
        shrink, origin = half_level_grid(half_steps)
        edges = find_edges(half_level(self.pyramid, half_steps), FAINTEST_EDGE)
        edges[:, [X, Y]] = edges[:, [X, Y]] * shrink + origin - self.margin
        return np.asarray(edges[self.picture.knows(edges[:, X], edges[:, Y])])

    def gradients(self, level: int) -> Edges:
        """Return the pixels of a level whose gradient is known, and stands out from the grain."""
        points = gradient_points(self.pyramid[level], FAINTEST_EDGE)
        points[:, [X, Y]] = points[:, [X, Y]] * 2**level - self.margin
        lowest = min(self.grain(2 * level), 0.3 * strong_contrast(points))
        points = points[points[:, CONTRAST] >= lowest]
        position, step = points[:, [X, Y]], points[:, [NORMAL_X, NORMAL_Y]] * 2**level
        known = self.picture.knows(*(position - step).T) & self.picture.knows(*(position + step).T)
        return np.asarray(points[known])

    def shades(self, level: int) -> NDArray[np.float32]:
        """Return (x, y, grey) of a level, on a grid over the known pixels."""
        image = self.pyramid[level]
        step = max(1, round(math.sqrt(self.picture.grey.size / _SHADE_POINTS) / 2**level))
        rows, columns = np.mgrid[: image.shape[0] : step, : image.shape[1] : step]
        x, y = (2.0**level * values - self.margin for values in (columns, rows))
        points = np.stack([x, y, image[rows, columns]], axis=-1)[self.picture.knows(x, y)]
        return np.asarray(points, dtype=np.float32)

    def grain(self, half_steps: int) -> float:
        """Return the contrast that noise and surface texture reach at a resolution."""
        shrink, _ = half_level_grid(half_steps)
        inside = slice(round(self.margin / shrink), -round(self.margin / shrink))
        contrast = np.hypot(*gradients(half_level(self.pyramid, half_steps)))[inside, inside]
        return 3 * float(np.median(contrast)) if contrast.size else 0.0

    def rises(self, points: Edges, level: int) -> NDArray[np.float64]:
        """Return a level's rise in grey along the normals of points in the picture's own pixels."""
        return rises(self.pyramid[level], points, project(self.placed(), level, level))

    def shows(self, edges: Edges, level: int) -> NDArray[np.bool_]:
        """Tell which edge points, in the picture's own pixels, are visible at a level."""
        view = project(self.placed(), level, level)
        return visibilities(self.pyramid[level], edges, view, FAINTEST_EDGE / 2) > 0.5


def strong_contrast(edges: Edges) -> float:
    """Return the contrast of the edges that carry the picture, however many faint ones it has."""
    if len(edges) == 0:
        return 0.0
    contrast = edges[:, CONTRAST].astype(np.float64)
    return float(np.quantile(contrast, 0.5, weights=contrast**2, method="inverted_cdf"))


def steady_edges(instances: Sequence[Levels], half_steps: int, threshold: float) -> Edges:
    """Return the first instance's edges that stand out from its grain and that most others share.

    `threshold` is a share of the strong edges' contrast.
    """
    first = instances[0]
    edges = first.edges(half_steps)
    grain, (shrink, _) = first.grain(half_steps), half_level_grid(half_steps)
    if half_steps == 0 and strong_contrast(edges) < grain:
        edges = _without_noise(edges, first)
    strong = strong_contrast(_without_glints(edges, grain, shrink, threshold))
    edges = edges[edges[:, CONTRAST] >= threshold * strong]
    # Grain makes short runs, so a faint edge must be long to be believed.
    is_clear = edges[:, CONTRAST] >= min(grain, 2 * threshold * strong)
    shortest = np.where(is_clear, _SHORTEST_RUN, _SHORTEST_FAINT_RUN)
    edges = edges[run_lengths(edges, shrink) >= shortest]

    level = half_steps // 2
    if half_steps % 2 == 0:
        # A point that the probe cannot find in its own picture would cap the score below 1.
        edges = edges[first.shows(edges, level)]
    return _shared(edges, instances[1:], lambda other: other.shows(edges, level))


def _without_noise(edges: Edges, levels: Levels) -> Edges:
    """Keep the finest edges that the next level shows too, if they make an outline."""
    lasting = edges[levels.rises(edges, 1) > 0.6 * edges[:, CONTRAST]]
    return lasting if len(lasting) >= _LONG_RUN else edges


def _without_glints(edges: Edges, grain: float, shrink: float, threshold: float) -> Edges:
    """Return the fainter edges alone if the strong ones are a mere spot within a clean outline."""
    is_strong = edges[:, CONTRAST] >= threshold * strong_contrast(edges)
    strong, faint = edges[is_strong], edges[~is_strong & (edges[:, CONTRAST] > 3 * grain)]
    faint = faint[run_lengths(faint, shrink) * shrink >= _LONG_RUN]
    if len(faint) < max(1, 2 * len(strong)) or extent(faint) < 3 * extent(strong):
        return edges
    return faint


def steady_gradients(instances: Sequence[Levels], level: int) -> Edges:
    """Return the first instance's gradients that most others share."""
    points = instances[0].gradients(level)
    return _shared(
        points, instances[1:], lambda other: other.rises(points, level) > points[:, CONTRAST] / 4
    )


def _shared(
    points: Edges, others: Sequence[Levels], seen_in: Callable[[Levels], NDArray[np.bool_]]
) -> Edges:
    votes = np.ones(len(points), int)
    for other in others:
        votes += other.picture.knows(points[:, X], points[:, Y]) * np.where(seen_in(other), 1, -1)
    return np.asarray(points[votes > 0])
