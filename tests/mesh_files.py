"""One small part in every mesh format, written as other programs write it."""

import struct

import numpy as np

# An L, 30 x 20 x 5, whose two caps are concave and cannot be cut as fans from their first corners.
_OUTLINE = [(30, 0), (30, 8), (10, 8), (10, 20), (0, 20), (0, 0)]
VERTICES = np.array([(x, y, z) for z in (0, 5) for x, y in _OUTLINE], np.float32)
_SIDES = [(i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6) for i in range(6)]
POLYGONS = [(0, 5, 4, 3, 2, 1), (6, 7, 8, 9, 10, 11), *_SIDES]
_CAP = np.array([(2, 3, 4), (2, 4, 5), (2, 5, 0), (2, 0, 1)])
_WALLS = np.array(_SIDES)
TRIANGLES = np.vstack([_CAP[:, ::-1], _CAP + 6, _WALLS[:, :3], _WALLS[:, [0, 2, 3]]])
SIZE, AREA = (30, 20, 5), 2 * 360 + 100 * 5


def area_of(vertices, triangles):
    a, b, c = vertices[triangles.T].astype(float)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def binary_stl(vertices=VERTICES, triangles=TRIANGLES, header=b"part"):
    rows = np.zeros(len(triangles), [("normal", "<f4", 3), ("at", "<f4", (3, 3)), ("rest", "<u2")])
    rows["at"] = vertices[triangles]
    return header.ljust(80) + struct.pack("<I", len(rows)) + rows.tobytes()


def ascii_stl(name=b"part"):
    corners = [[b"vertex %e %e %e" % tuple(at) for at in one] for one in VERTICES[TRIANGLES]]
    rows = [b"solid " + name]
    for three in corners:
        rows += [b" facet normal 0 0 0", b"  outer loop", *three, b"  endloop", b" endfacet"]
    return b"\n".join([*rows, b"endsolid " + name, b""])


def _ply_header(form, face_count):
    return (
        f"ply\nformat {form} 1.0\ncomment TextureFile Gehäuse.png\nelement vertex 12\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {face_count}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode("latin-1")


def ascii_ply(faces=TRIANGLES):
    rows = [*VERTICES.tolist(), *([len(face), *face] for face in faces)]
    body = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    return _ply_header("ascii", len(faces)) + body.encode()


def binary_ply(order="<"):
    form = "binary_little_endian" if order == "<" else "binary_big_endian"
    faces = b"".join(struct.pack(f"{order}B3i", 3, *face) for face in TRIANGLES)
    return _ply_header(form, len(TRIANGLES)) + VERTICES.astype(f"{order}f4").tobytes() + faces


def obj(faces=TRIANGLES, corner="{}", first=1):
    rows = [
        "mtllib part.mtl",
        "o part",
        *(f"v {x} {y} {z}" for x, y, z in VERTICES),
        "usemtl steel",
    ]
    rows += ["f " + " ".join(corner.format(index + first) for index in face) for face in faces]
    return "\n".join([*rows, ""]).encode()


def step_ball(radius, unit="mm"):
    """Return a ball around (3 radius, 2 radius, radius)."""
    length = {
        "mm": "(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))",
        "m": "(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT($,.METRE.))",
        "inch": "(CONVERSION_BASED_UNIT('INCH',#31)LENGTH_UNIT()NAMED_UNIT(#32))",
    }[unit]
    x, y, z = 3.0 * radius, 2.0 * radius, 1.0 * radius
    return f"""ISO-10303-21;
HEADER;
FILE_DESCRIPTION(('a ball'),'2;1');
FILE_NAME('ball','',(''),(''),'','','');
FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));
ENDSEC;
DATA;
#1=APPLICATION_CONTEXT('design');
#2=PRODUCT_CONTEXT('',#1,'mechanical');
#3=PRODUCT('ball','ball','',(#2));
#4=PRODUCT_DEFINITION_FORMATION('','',#3);
#5=PRODUCT_DEFINITION_CONTEXT('part definition',#1,'design');
#6=PRODUCT_DEFINITION('design','',#4,#5);
#7=PRODUCT_DEFINITION_SHAPE('','',#6);
#8=SHAPE_DEFINITION_REPRESENTATION(#7,#9);
#9=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#10),#22);
#10=MANIFOLD_SOLID_BREP('',#11);
#11=CLOSED_SHELL('',(#12));
#12=ADVANCED_FACE('',(#13),#17,.T.);
#13=FACE_BOUND('',#14,.T.);
#14=VERTEX_LOOP('',#15);
#15=VERTEX_POINT('',#16);
#16=CARTESIAN_POINT('',({x},{y},0.));
#17=SPHERICAL_SURFACE('',#18,{z});
#18=AXIS2_PLACEMENT_3D('',#19,#20,#21);
#19=CARTESIAN_POINT('',({x},{y},{z}));
#20=DIRECTION('',(0.,0.,1.));
#21=DIRECTION('',(1.,0.,0.));
#22=(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT((#23,#24,#25))
REPRESENTATION_CONTEXT('',''));
#23={length};
#24=(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.));
#25=(NAMED_UNIT(*)SI_UNIT($,.STERADIAN.)SOLID_ANGLE_UNIT());
#30=(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.));
#31=LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),#30);
#32=DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.);
ENDSEC;
END-ISO-10303-21;
""".encode()


def wavy_sheet(side, ripple_mm=0.0):
    """Return an open surface of 60 x 40 mm with about twice `side` squared triangles."""
    x, y = np.meshgrid(np.linspace(0, 60, side), np.linspace(0, 40, side))
    ripple = np.random.default_rng(0).uniform(0, ripple_mm, x.shape)
    vertices = np.dstack([x, y, wave_height(x, y) + ripple]).reshape(-1, 3).astype(np.float32)
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return vertices, np.vstack(
        [corner + np.array(one) for one in ((0, 1, side), (1, side + 1, side))]
    )


def wave_height(x, y):
    return 4 * np.sin(x / 7) * np.cos(y / 9)
