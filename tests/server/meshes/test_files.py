"""Mesh files as users save them. These call the reader itself, as there are many cases."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.server.errors import ServiceError
from teachline.server.meshes.polygons import triangulate
from teachline.server.meshes.reading import read_file
from teachline.v1 import error_pb2
from tests.mesh_files import (
    AREA,
    POLYGONS,
    SIZE,
    TRIANGLES,
    VERTICES,
    area_of,
    ascii_ply,
    ascii_stl,
    binary_ply,
    binary_stl,
    obj,
    step_ball,
)

BOM = b"\xef\xbb\xbf"
PLAIN = {
    "binary STL": binary_stl(),
    "ASCII STL": ascii_stl(),
    "binary PLY": binary_ply(),
    "ASCII PLY": ascii_ply(),
    "OBJ": obj(),
}
SAVED_OTHERWISE = {
    "STL whose header starts with solid": binary_stl(header=b"solid part"),
    "STL whose header starts with ply": binary_stl(header=b"ply wood"),
    "STL with padding": binary_stl() + b"\0\0",
    "STL in capitals with CRLF and a BOM": BOM + ascii_stl().upper().replace(b"\n", b"\r\n"),
    "STL with keywords in its name": ascii_stl(b"vertex 1 endsolid Geh\xe4use"),
    "STL without a last line break": ascii_stl().strip(),
    "big-endian PLY": binary_ply(">"),
    "PLY with CRLF, a BOM and empty rows": BOM + ascii_ply().replace(b"\n", b"\r\n\r\n"),
    "PLY with CR": ascii_ply().replace(b"\n", b"\r"),
    "PLY of polygons": ascii_ply(POLYGONS),
    "PLY without a last line break": ascii_ply().strip(),
    "OBJ of polygons": obj(POLYGONS),
    "OBJ with texture and normals": obj(corner="{}/1/1"),
    "OBJ that counts backwards": obj(first=-12),
    "OBJ with tabs and indents": obj().replace(b" ", b"\t").replace(b"\n", b" # note\r\n  "),
    "OBJ with continued lines": obj().replace(b"f 3 ", b"f 3 \\\n"),
    "OBJ with a stray vertex": obj() + b"v 900 900 900\n",
    "OBJ without a last line break": obj().strip(),
}


def read(content, unit=None, most=100_000):
    return read_file(content, "", unit, most)


@pytest.mark.parametrize("kind", PLAIN | SAVED_OTHERWISE)
def test_every_form_gives_the_same_surface(kind):
    mesh = read((PLAIN | SAVED_OTHERWISE)[kind])
    assert tuple(mesh.size) == SIZE
    assert (len(mesh.vertices), len(mesh.triangles)) == (12, 20)
    assert area_of(mesh.vertices, mesh.triangles) == pytest.approx(AREA)


@pytest.mark.parametrize("kind", ["binary STL", "ASCII STL", "binary PLY", "ASCII PLY"])
def test_a_file_cut_anywhere_is_refused(kind):
    whole = PLAIN[kind].removesuffix(b" part\n").removesuffix(b"\n")
    for length in range(1, len(whole)):
        with pytest.raises(ServiceError, match="truncated"):
            read(whole[:length])


def test_a_cut_obj_is_refused_within_a_line_or_where_vertices_are_left_over():
    whole = obj()
    for length in range(1, len(whole) - 1):
        if not whole[:length][-1:].isspace() or whole[:length].count(b"\nf ") < 8:
            with pytest.raises(ServiceError, match="truncated"):
                read(whole[:length])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (binary_stl(triangles=TRIANGLES[:0]), "no triangles"),
        (b"solid a\nendsolid a\n", "no triangles"),
        (binary_stl(VERTICES * [1, 0, 0]), "has an area"),
        (ascii_ply([]), "no faces"),
        (obj([]), "no faces"),
        (binary_stl(np.where(VERTICES == 30, np.nan, VERTICES)), "not finite"),
        (obj().replace(b"30.0", b"inf"), "not finite"),
        (obj().replace(b"30.0", b"1e300"), "from the origin"),
        (obj().replace(b"30.0", b"30,0"), "damaged or truncated at 'v 30,0"),
        (obj(first=0), "index"),
        (obj(first=-13), "index"),
        (ascii_ply(TRIANGLES + 1), "index"),
        (b"name;width\nflange;30\n", "not an STL, PLY, OBJ or STEP"),
        (step_ball(5).replace(b"#20=", b"#99="), "damaged: it lacks #20"),
        (step_ball(5)[:-300], "STEP file is truncated"),
        (step_ball(5).replace(b"SHAPE_DEFINITION_R", b"NO_R"), "no surfaces|no triangles"),
        (step_ball(5).replace(b"#30=", b"#29 = DOCUMENT_FILE('a.stp');#30="), "other files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(ServiceError, match=cause) as caught:
        read(content)
    assert caught.value.reason == error_pb2.ERROR_REASON_INVALID_MESH


@pytest.mark.parametrize("content", [*PLAIN.values(), obj(POLYGONS), step_ball(5)], ids=len)
def test_the_limit_on_triangles_holds_for_every_format(content):
    with pytest.raises(ServiceError, match="max_mesh_triangles is 19"):
        read(content, most=19)


@pytest.mark.parametrize(("radius", "unit"), [(25.4, "mm"), (1, "inch"), (0.0254, "m")])
def test_step_is_read_in_its_own_unit_and_cut_finely(radius, unit):
    mesh = read(step_ball(radius, unit))
    middles = mesh.vertices[mesh.triangles].mean(axis=1)
    radii = np.linalg.norm(middles - np.array([3, 2, 1]) * 25.4, axis=1)
    assert np.abs(radii - 25.4).max() < 0.025
    assert read(step_ball(radius, unit), unit).size == pytest.approx(mesh.size)
    for other in {"mm", "m", "inch"} - {unit}:
        with pytest.raises(ServiceError, match=rf"own unit \({unit}\)"):
            read(step_ball(radius, unit), other)


@given(st.sampled_from(list(PLAIN.values())), st.data())
def test_a_damaged_file_gives_a_sound_mesh_or_a_refusal(content, data):
    damaged = bytearray(content)
    for _ in range(3):
        at = data.draw(st.integers(0, len(damaged) - 1))
        damaged[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    with suppress(ServiceError):
        mesh = read(bytes(damaged))
        assert np.isfinite(mesh.vertices).all()
        assert 0 <= mesh.triangles.min() <= mesh.triangles.max() < len(mesh.vertices)


@given(st.lists(st.floats(1, 10), min_size=4, max_size=24), st.booleans())
def test_a_star_shaped_face_keeps_its_area(radii, backwards):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    corners = np.column_stack([radii * np.cos(angles), np.ones(len(radii)), radii * np.sin(angles)])
    face = list(range(len(radii)))[:: -1 if backwards else 1]
    area = np.dot(radii, np.roll(radii, 1)) * np.sin(angles[1]) / 2
    assert area_of(corners, triangulate(corners, [face])) == pytest.approx(area)
