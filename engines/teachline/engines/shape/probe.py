"""Looks for one taught edge point in a frame, along the point's normal."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import CONTRAST, NORMAL_X, NORMAL_Y, Edges, X, Y
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.placement import Placement
from teachline.engines.samples import Image
from teachline.engines.subpixel import Ray, grey_on, is_inside, peak_offset, ray_at

# An edge counts in full up to the first value, and not at all from the second.
_FULL_OFFSET, _NO_OFFSET = 1.0, 1.5  # pixels of the level
_FULL_FLANK, _NO_FLANK = 0.65, 0.4  # contrast on the spot, as a share of the edge's peak
_FULL_SLANT, _NO_SLANT = math.tan(math.radians(20)), math.tan(math.radians(35))
# An edge this much fainter than the rest of the part leads one to expect is something else.
_FAINT_SHARE = 0.2


class Projection(NamedTuple):
    """Maps a template's points into one level of a frame's pyramid."""

    x: float
    y: float
    # The turn, times level pixels per taught pixel.
    cos: float
    sin: float
    # Taught pixels per pixel of the template's level: the length of one step along a normal.
    step: float
    polarity: float


class Sighting(NamedTuple):
    """An edge in the frame. All is 0 when none was seen."""

    # Steps from the expected place, along the taught normal.
    offset: float
    contrast: float
    # 1 when it runs as taught, falling to 0 as it slants.
    alignment: float
    # The alignment, falling to 0 as the edge lies farther off than its own width explains.
    visibility: float


@kernel
def project(at: Placement, template_level: int, frame_level: int) -> Projection:
    """Return how a level of the template lies on a level of the frame."""
    zoom = 1.0 / (1 << frame_level)
    cos, sin = zoom * at.scale * math.cos(at.angle), zoom * at.scale * math.sin(at.angle)
    return Projection(at.x * zoom, at.y * zoom, cos, sin, float(1 << template_level), at.polarity)


@inner_kernel
def locate(edges: Edges, index: int, view: Projection) -> tuple[float, float, float, float]:
    """Return where a point falls, and one step along its normal."""
    x, y = edges[index, X], edges[index, Y]
    normal_x, normal_y = edges[index, NORMAL_X] * view.step, edges[index, NORMAL_Y] * view.step
    return (
        view.x + view.cos * x - view.sin * y,
        view.y + view.sin * x + view.cos * y,
        view.cos * normal_x - view.sin * normal_y,
        view.sin * normal_x + view.cos * normal_y,
    )


@inner_kernel
def sight(image: Image, edges: Edges, index: int, view: Projection, faintest: float) -> Sighting:
    """Return the strongest edge of the right polarity within 1.5 steps of a point."""
    x, y, step_x, step_y = locate(edges, index, view)
    if not is_inside(image, x, y, 0.0, 0.0):
        return Sighting(0.0, 0.0, 0.0, 0.0)

    ray = ray_at(x, y, step_x, step_y)
    back_2, back_1 = grey_on(image, ray, -2), grey_on(image, ray, -1)
    middle = grey_on(image, ray, 0)
    ahead_1, ahead_2 = grey_on(image, ray, 1), grey_on(image, ray, 2)
    before = view.polarity * (middle - back_2)
    contrast = view.polarity * (ahead_1 - back_1)
    after = view.polarity * (ahead_2 - middle)
    offset, on_the_spot = 0.0, contrast
    if before > contrast and before > after:
        farther = view.polarity * (back_1 - grey_on(image, ray, -3))
        before, contrast, after = farther, before, contrast
        offset = -1.0
    elif after > contrast:
        farther = view.polarity * (grey_on(image, ray, 3) - ahead_1)
        before, contrast, after = contrast, after, farther
        offset = 1.0
    peak = max(before, contrast, after)
    if contrast < faintest or (contrast < peak and on_the_spot <= _NO_FLANK * peak):
        return Sighting(0.0, 0.0, 0.0, 0.0)

    offset += peak_offset(before, contrast, after)
    sideways = _rise_over(image, ray_at(x + offset * step_x, y + offset * step_y, -step_y, step_x))
    alignment = _fade(abs(sideways) / contrast, _FULL_SLANT, _NO_SLANT)
    on_soft_edge = _fade(on_the_spot / peak, _FULL_FLANK, _NO_FLANK)
    nearness = max(on_soft_edge, _fade(abs(offset), _FULL_OFFSET, _NO_OFFSET))
    return Sighting(offset, contrast, alignment, alignment * nearness)


@inner_kernel
def rise(image: Image, edges: Edges, index: int, view: Projection) -> float:
    """Return the rise in grey along a point's normal, less half of any rise sideways."""
    x, y, step_x, step_y = locate(edges, index, view)
    if not is_inside(image, x, y, 0.0, 0.0):
        return 0.0
    along = _rise_over(image, ray_at(x, y, step_x, step_y))
    sideways = _rise_over(image, ray_at(x, y, -step_y, step_x))
    return view.polarity * along - 0.5 * abs(sideways)


@kernel
def visibilities(
    image: Image, edges: Edges, view: Projection, faintest: float
) -> NDArray[np.float64]:
    """Return from 0 to 1 how well each point is seen, judging contrast against the other points."""
    visible = np.empty(len(edges))
    gains = np.empty(len(edges))
    seen_sum, taught_sum = 0.0, 1e-9
    for index in range(len(edges)):
        seen = sight(image, edges, index, view, faintest)
        visible[index] = seen.visibility
        gains[index] = seen.contrast / edges[index, CONTRAST]
        seen_sum += seen.visibility * seen.contrast
        taught_sum += seen.visibility * edges[index, CONTRAST]
    faintest_gain = _FAINT_SHARE * seen_sum / taught_sum
    for index in range(len(edges)):
        if gains[index] < faintest_gain:
            visible[index] = 0.0
    return visible


@kernel
def rises(image: Image, edges: Edges, view: Projection) -> NDArray[np.float64]:
    """Return `rise` for each point."""
    values = np.empty(len(edges))
    for index in range(len(edges)):
        values[index] = rise(image, edges, index, view)
    return values


@inner_kernel
def _rise_over(image: Image, ray: Ray) -> float:
    return grey_on(image, ray, 1) - grey_on(image, ray, -1)


@inner_kernel
def _fade(value: float, full: float, none: float) -> float:
    return min(1.0, max(0.0, (none - value) / (none - full)))
