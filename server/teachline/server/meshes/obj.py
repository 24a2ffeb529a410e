"""Reads the surface from an OBJ file. Materials, and the files that hold them, play no part."""

import re

import numpy as np

from teachline.server.meshes.checks import (
    Arrays,
    invalid_mesh,
    is_closed,
    require_few,
    require_whole_text,
)
from teachline.server.meshes.polygons import triangulate

# Editors leave a few stray vertices behind.
_MOST_UNUSED_SHARE = 0.02


def read_obj(text: bytes, most_triangles: int) -> Arrays:
    """Return vertices and triangles."""
    require_few(text.count(b"\nf "), most_triangles)
    points: list[tuple[float, float, float]] = []
    faces: list[list[int]] = []
    for line in re.sub(rb"\\\r?\n", b" ", text).splitlines():
        keyword, *values = line.partition(b"#")[0].split() or [b""]
        try:
            if keyword == b"v":
                x, y, z = map(float, values[:3])
                points.append((x, y, z))
            elif keyword == b"f":
                faces.append([_index(corner, len(points)) for corner in values])
        except ValueError:
            shown = line[:80].decode(errors="replace")
            raise invalid_mesh(f"The OBJ file is damaged or truncated at {shown!r}.") from None
    if not faces:
        raise invalid_mesh("The OBJ file has no faces; it is truncated, or holds no mesh.")
    vertices = np.array(points).reshape(-1, 3)
    arrays = vertices, triangulate(vertices, faces)
    require_whole_text(text, arrays, "OBJ")
    # The format states no counts, so this is the only trace that lost faces leave.
    unused = len(vertices) - len(np.unique(arrays[1]))
    if unused > _MOST_UNUSED_SHARE * len(vertices) and not is_closed(*arrays):
        raise invalid_mesh(
            f"The OBJ file seems truncated: its surface is open, and {unused} of its vertices "
            "belong to no face. If it is whole, save it as STL or PLY."
        )
    return arrays


def _index(corner: bytes, vertices_so_far: int) -> int:
    """The format counts from 1, or backwards from the latest vertex."""
    number = int(corner.partition(b"/")[0])
    return vertices_so_far + number if number < 0 else number - 1
