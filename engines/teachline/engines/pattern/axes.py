"""The part of a frame that a search needs, seen in a turned or scaled coordinate system."""

import math
from dataclasses import dataclass, replace

from teachline.engines.contract import Token
from teachline.engines.cutouts import view_from
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import IDENTITY, Point, Pose, Region, wrap_degrees
from teachline.engines.pyramid import Channel, build_pyramid, single_channel
from teachline.engines.ranges import Bounds
from teachline.engines.samples import Image

# A small scale or a turn enlarges the view. It may have this many times the frame's pixels,
# or so many.
_MOST_GROWTH, _ALWAYS_ALLOWED = 5, 20_000_000


@dataclass(frozen=True)
class View:
    """A picture in which patterns lie as they were taught."""

    grey: Image
    # Where its pixel (0, 0) and its axes lie in the frame.
    pose: Pose
    # The region in its own pixels, and the box around that or else around all of it.
    region: Region | None
    bounds: Bounds

    def token_in_frame(self, token: Token) -> Token:
        """Return a token that was read in this view with its places in the frame."""
        if self.pose == IDENTITY:
            return token
        characters = [
            one._replace(
                position=self.pose.apply(*one.position),
                corners=tuple(self.pose.apply(*corner) for corner in one.corners),
            )
            for one in token.characters
        ]
        return Token(characters, wrap_degrees(token.angle_deg + self.pose.angle_deg))


def make_view(
    image: Image,
    channel: Channel,
    axes: Pose,
    region: Region | None,
    reach: tuple[float, float],
    grid: int,
) -> View | None:
    """Return what lies within reach (along, across) of a region, or None if nothing does.

    An unturned view starts on a grid, so that its pyramid is the whole frame's.
    """
    height, width = image.shape[:2]
    corners = [axes.relative(x, y) for x in (0, width - 1) for y in (0, height - 1)]
    xs, ys = zip(*corners, strict=True)
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    own = None if region is None else _relative(region, axes)
    if own is not None:
        own_left, own_top, own_right, own_bottom = own.bounds()
        left, right = max(left, own_left - reach[0]), min(right, own_right + reach[0])
        top, bottom = max(top, own_top - reach[1]), min(bottom, own_bottom + reach[1])
    left, top = (math.floor(edge / grid + 1e-9) * grid for edge in (left, top))
    columns, rows = math.ceil(right - 1e-9) - left + 1, math.ceil(bottom - 1e-9) - top + 1
    if min(columns, rows) < 2:
        return None
    if columns * rows > max(_MOST_GROWTH * width * height, _ALWAYS_ALLOWED):
        raise InvalidOptionsError(
            "Seen at this turn and scale the frame would be too large; cut it, or give a region."
        )
    pose = axes.carrying(Pose(left, top))
    if axes == IDENTITY:
        grey = single_channel(image[top : top + rows, left : left + columns], channel)
    else:
        # Shrinking by interpolation alone would keep the noise and lose thin strokes.
        level = max(0, math.floor(math.log2(axes.scale)))
        source = build_pyramid(single_channel(image, channel), level)[level]
        in_level = Pose(pose.x / 2**level, pose.y / 2**level, pose.angle_deg, pose.scale / 2**level)
        grey = view_from(source, in_level, (columns, rows))
    if own is None:
        return View(grey, pose, None, (0.0, 0.0, columns - 1.0, rows - 1.0))
    own = replace(own, center=Point(own.center.x - left, own.center.y - top))
    return View(grey, pose, own, own.bounds())


def _relative(region: Region, axes: Pose) -> Region:
    return replace(
        region,
        center=axes.relative(*region.center),
        width=region.width / axes.scale,
        height=region.height / axes.scale,
        angle_deg=region.angle_deg - axes.angle_deg,
    )
