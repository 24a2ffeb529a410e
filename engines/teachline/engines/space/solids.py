"""Generated parts, for the demo and for checks."""

import math
from collections.abc import Sequence

import numpy as np

from teachline.engines.space.meshes import Mesh
from teachline.engines.space.rotations import X, Y, rigid, turn

Outline = Sequence[tuple[float, float]]


def prism(outline: Outline, low: float, high: float) -> Mesh:
    """Return the solid between two heights of an anticlockwise outline.

    All of the outline must be in sight of its first corner.
    """
    count = len(outline)
    vertices = [(x, y, z) for z in (low, high) for x, y in outline]
    triangles = []
    for here in range(count):
        after = (here + 1) % count
        triangles += [(here, after, count + after), (here, count + after, count + here)]
        if here and after:
            triangles += [(0, after, here), (count, count + here, count + after)]
    return Mesh(np.array(vertices, np.float32), np.array(triangles, np.int32))


def block(width: float, length: float, height: float) -> Mesh:
    """Return a cuboid around the origin."""
    x, y = width / 2, length / 2
    return prism([(-x, -y), (x, -y), (x, y), (-x, y)], -height / 2, height / 2)


def lathed(profile: Outline, sides: int = 48) -> Mesh:
    """Return the solid that an anticlockwise outline of radii and heights sweeps about z."""
    angles = np.linspace(0, 2 * math.pi, sides, endpoint=False)
    vertices = [(r * math.cos(a), r * math.sin(a), z) for r, z in profile for a in angles]
    triangles = []
    for ring in range(len(profile)):
        here, above = ring * sides, (ring + 1) % len(profile) * sides
        for side in range(sides):
            after = (side + 1) % sides
            triangles.append((here + side, here + after, above + after))
            triangles.append((here + side, above + after, above + side))
    return Mesh(np.array(vertices, np.float32), np.array(triangles, np.int32))


def joined(*meshes: Mesh) -> Mesh:
    """Return several meshes as one."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    triangles = [mesh.triangles + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(triangles))


def bracket() -> Mesh:
    """Return an angle with a boss and a rib, some 50 mm across, that has no symmetry."""
    angle = prism([(5, 5), (5, 22), (0, 22), (0, 0), (38, 0), (38, 5)], 0, 24)
    rib = prism([(5, 5), (19, 5), (5, 17)], 0, 4)
    boss = lathed([(2.5, 0), (6, 0), (5, 8), (2.5, 8)], 32)
    upright = turn(X, -90)
    return joined(angle, rib, boss.moved(rigid(upright, (28, 5, 15))))


def bushing() -> Mesh:
    """Return a flanged sleeve, some 40 mm across, that is round."""
    return lathed([(6, 0), (16, 0), (16, 5), (10, 5), (10, 28), (6, 28)])


def lever() -> Mesh:
    """Return a flat, bent plate, 3 mm thick and some 50 mm across, that has no symmetry."""
    return prism([(12, 10), (9, 27), (0, 27), (0, 0), (43, 0), (40, 10)], 0, 3)


def bolt() -> Mesh:
    """Return a bolt with a hexagonal head, 50 mm long, that lies along x."""
    head = lathed([(0, 0), (7.5, 0), (7.5, 6), (0, 6)], 6)
    shank = lathed([(0, 6), (4, 6), (4, 50), (0, 50)], 36)
    return joined(head, shank).moved(rigid(turn(Y, 90)))
