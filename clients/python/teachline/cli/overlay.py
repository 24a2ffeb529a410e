"""Draws results over their picture, and saves pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import PIL.Image

from teachline.cli.failure import CommandError
from teachline.client import FindResult, Match, ReadResult, Region, Token
from teachline.client import Pose as Place
from teachline.engines.geometry import Pose
from teachline.engines.samples import Image
from teachline.server.images import decode_file

_WINDOW, _X_AXIS, _Y_AXIS, _TEXT = (0, 220, 90), (255, 70, 60), (70, 160, 255), (255, 220, 0)
_FLAW, _SHADOW = _X_AXIS, (0, 0, 0)
Points = Sequence[tuple[float, float]]
# OpenCV draws between pixels when coordinates carry this many bits of fraction.
_FRACTION_BITS = 4


def write_overlay(picture: Path | Image, result: FindResult | ReadResult, target: Path) -> None:
    """Save a picture with each match's window and axes, or each character's cell, drawn in."""
    save_picture(drawn(picture, result), target)


def drawn(picture: Path | Image, result: FindResult | ReadResult) -> Image:
    """Return the RGB picture that `write_overlay` saves."""
    canvas, thickness = _canvas(picture)
    if isinstance(result, FindResult):
        for match in result.matches:
            _draw_match(canvas, match, thickness)
    else:
        for token in result.tokens:
            _draw_token(canvas, token, thickness)
    return canvas


def write_verdicts(
    picture: Path | Image,
    places: Sequence[Region | Place],
    verdicts: Sequence[tuple[str, bool]],
    target: Path,
) -> None:
    """Save a picture with a text at each place, or at the whole. A rejected one is drawn red."""
    canvas, thickness = _canvas(picture)
    whole = Region.of_pixels(1, 1, canvas.shape[1] - 2, canvas.shape[0] - 2)
    for place, (text, rejected) in zip(places or [whole], verdicts, strict=True):
        corners = _outline(place, 8 * thickness)
        _draw_path(canvas, [*corners, corners[0]], _FLAW if rejected else _WINDOW, thickness)
        _write_above(canvas, corners, text, thickness)
    save_picture(canvas, target)


def save_picture(pixels: Image, target: Path) -> None:
    """Save grey or RGB pixels in the format that the file's ending names."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        PIL.Image.fromarray(pixels).save(target, compress_level=1)
    except ValueError:
        raise CommandError(f"{target} must end in a picture format, such as .png.") from None


def _canvas(picture: Path | Image) -> tuple[Image, int]:
    """Return pixels to draw on in colour, and the thickness of a line."""
    pixels = decode_file(picture.read_bytes()) if isinstance(picture, Path) else picture
    canvas = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels.copy()
    return cast(Image, canvas), max(1, round(max(canvas.shape) / 800))


def _outline(place: Region | Place, marker_side: int) -> Points:
    """Return the corners of a region, or of a marker at a pose."""
    if isinstance(place, Place):
        place = Region(place.position, marker_side, marker_side, place.angle_deg)
    own, follow = Pose(*place.center, place.angle_deg), place.follow
    pose = Pose(*follow.position, follow.angle_deg, follow.scale).carrying(own) if follow else own
    signs = (-1, -1), (1, -1), (1, 1), (-1, 1)
    return [pose.apply(x * place.width / 2, y * place.height / 2) for x, y in signs]


def _draw_match(canvas: Image, match: Match, thickness: int) -> None:
    corners = np.array(match.corners)
    size = min(np.linalg.norm(corners[1] - corners[0]), np.linalg.norm(corners[3] - corners[0]))
    axes, length = Pose(*match.position, match.angle_deg), float(size) / 3
    _draw_path(canvas, [*match.corners, match.corners[0]], _WINDOW, thickness)
    _draw_path(canvas, [match.position, axes.apply(length, 0)], _X_AXIS, thickness)
    _draw_path(canvas, [match.position, axes.apply(0, length)], _Y_AXIS, thickness)
    _write_above(canvas, match.corners, f"{match.label} {match.score:.2f}", thickness)


def _draw_token(canvas: Image, token: Token, thickness: int) -> None:
    for one in token.characters:
        _draw_path(
            canvas, [*one.corners, one.corners[0]], _FLAW if one.flaw else _WINDOW, thickness
        )
        _write_above(canvas, one.corners, one.text, thickness)


def _draw_path(canvas: Image, points: Points, colour: tuple[int, int, int], thickness: int) -> None:
    fixed = np.rint(np.array(points) * 2**_FRACTION_BITS).astype(np.int32)
    cv2.polylines(canvas, [fixed], False, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def _write_above(canvas: Image, corners: Points, text: str, thickness: int) -> None:
    left, top = np.min(corners, axis=0).tolist()
    where = (max(0, round(left)), max(12 * thickness, round(top) - 3 * thickness))
    # A shadow keeps it legible on bright metal.
    for shift, colour in ((1, _SHADOW), (0, _TEXT)):
        at = (where[0] + shift, where[1] + shift)
        cv2.putText(canvas, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.35 * thickness, colour, 1)
