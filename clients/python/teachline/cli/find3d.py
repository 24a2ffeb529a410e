"""The `find3d` command."""

import io
import math
from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from teachline.cli.clouds import clouds_in, geometry_of
from teachline.cli.connection import with_client
from teachline.cli.output import print_table
from teachline.cli.pictures import save
from teachline.cli.search import Kind, print_summary, region_of, search_each
from teachline.client import Box, Client, Find3DResult
from teachline.engines.space.rotations import X, Y, Z, turn
from teachline.v1.find3d_pb2 import Find3DResponse

_HEADINGS = ("label", "x mm", "y mm", "z mm", "rx deg", "ry deg", "rz deg", "score")


@with_client
def find3d(client: Client, arguments: Namespace) -> int:
    """Find parts in each cloud."""
    own = {
        "region": region_of(arguments),
        "geometry": geometry_of(arguments),
        "box": _box(*arguments.box) if arguments.box else None,
        "order": arguments.order,
        "labels": arguments.label,
        "draw": bool(arguments.overlay),
    }
    kind = Kind(
        client,
        client.find3d,
        client.watch_find3d,
        Find3DResponse,
        Find3DResult,
        _print_poses,
        files=clouds_in,
        files_word="clouds",
        write_overlay=_write_overlay,
    )
    return search_each(arguments, kind, own)


def _box(*values: float) -> Box:
    x, y, z, width, depth, height, about_x, about_y, about_z, *_ = *values, 0, 0, 0
    rotation = turn(Z, about_z) @ turn(Y, about_y) @ turn(X, about_x)
    return Box((x, y, z), (width, depth, height), rotation)


def _write_overlay(client: Client, path: Path, result: Find3DResult, target: Path) -> None:
    # Pillow is slow to import, and a plain search does without it.
    import PIL.Image

    save(np.asarray(PIL.Image.open(io.BytesIO(result.message.picture))), target)


def _print_poses(name: str, result: Find3DResult) -> None:
    print_summary(name, f"{len(result.poses)} found", result)
    rows = []
    for pose in result.poses:
        matrix = pose.camera_from_object
        values = (*matrix[:3, 3], *angles_deg(matrix[:3, :3]), pose.score)
        rows.append((pose.label, *(f"{value:.3f}" for value in values)))
    if rows:
        print_table(_HEADINGS, rows)


def angles_deg(rotation: NDArray[np.float64]) -> tuple[float, float, float]:
    """Return the turns about the fixed axes x, then y, then z that make up a rotation."""
    about_z = math.degrees(math.atan2(rotation[1, 0], rotation[0, 0]))
    # Taking that turn out first keeps the others right where x comes to lie along z.
    rest = turn(Z, -about_z) @ rotation
    about_x, about_y = math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0])
    return math.degrees(about_x), math.degrees(about_y), about_z
