"""Reads mesh files, by their content. Only a child process imports this."""

import codecs
import io
import re

import numpy as np
from trimesh.exchange import ply, stl

from teachline.engines.space.meshes import Mesh
from teachline.server.meshes.checks import (
    MM_PER_UNIT,
    Arrays,
    Unit,
    checked_mesh,
    invalid_mesh,
    require_few,
    require_whole_text,
)
from teachline.server.meshes.obj import read_obj
from teachline.server.meshes.polygons import triangulate
from teachline.server.meshes.step import read_step

_STL_HEADER_BYTES, _STL_TRIANGLE_BYTES = 84, 50
# What trimesh and NumPy raise over a damaged file.
_DAMAGE = (ValueError, LookupError, TypeError, OverflowError, SyntaxError, UnboundLocalError)


def read_file(content: bytes, name: str, unit: Unit | None, most_triangles: int) -> Mesh:
    """Return the mesh in an STL, PLY, OBJ or STEP file. `name` only improves a refusal."""
    text, mm_per_unit = content.removeprefix(codecs.BOM_UTF8).lstrip(), MM_PER_UNIT[unit or "mm"]
    if not text:
        raise invalid_mesh("The file is empty.")
    try:
        if 0 <= len(content) - _binary_stl_bytes(content) < _STL_TRIANGLE_BYTES:
            arrays = _binary_stl(content, most_triangles)
        elif re.match(rb"ply\s", text, re.IGNORECASE):
            arrays = _ply(text, most_triangles)
        elif text.startswith(b"ISO-10303-21"):
            arrays, mm_per_unit = read_step(text, unit), MM_PER_UNIT["m"]
        elif b"\0" in text.rstrip(b"\0"):
            raise invalid_mesh(_why_not_binary_stl(content, name))
        elif text[:5].lower() == b"solid":
            arrays = _ascii_stl(text, most_triangles)
        elif re.search(rb"(?:^|[\r\n])[ \t]*v[ \t]", text):
            arrays = read_obj(text, most_triangles)
        else:
            raise invalid_mesh("It is not an STL, PLY, OBJ or STEP file, or it is truncated.")
    except _DAMAGE as error:
        raise invalid_mesh(f"The file is damaged or truncated ({error}).") from None
    require_few(len(arrays[1]), most_triangles)
    return checked_mesh(*arrays, mm_per_unit)


def read_arrays(vertices: bytes, triangles: bytes, unit: Unit | None, most_triangles: int) -> Mesh:
    """Return the mesh of two arrays as they travel."""
    for name, content in (("vertices", vertices), ("triangles", triangles)):
        if len(content) % 12:
            raise invalid_mesh(f"{name} has {len(content)} bytes, which is no multiple of 12.")
    require_few(len(triangles) // 12, most_triangles)
    return checked_mesh(
        np.frombuffer(vertices, "<f4").reshape(-1, 3),
        np.frombuffer(triangles, "<i4").reshape(-1, 3),
        MM_PER_UNIT[unit or "mm"],
    )


def _stl_count(content: bytes) -> int:
    return int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")


def _binary_stl_bytes(content: bytes) -> int:
    """Only its length tells a binary STL file, whose header may say anything."""
    return _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * _stl_count(content)


def _why_not_binary_stl(content: bytes, name: str) -> str:
    if name and not name.lower().endswith(".stl"):
        return "It is not an STL, PLY, OBJ or STEP file, or it is damaged."
    return (
        f"The STL file is truncated or damaged: it has {len(content)} bytes, but its header "
        f"promises {_binary_stl_bytes(content)}."
    )


def _binary_stl(content: bytes, most_triangles: int) -> Arrays:
    require_few(_stl_count(content), most_triangles)
    loaded = stl.load_stl_binary(io.BytesIO(content[: _binary_stl_bytes(content)]))
    return _loose_triangles(loaded.get("vertices", ()))


def _ascii_stl(text: bytes, most_triangles: int) -> Arrays:
    # The names of the bodies may hold any word.
    bare = re.sub(rb"solid[^\r\n]*", b"solid", text.lower()).rstrip(b"\0\x1a \t\r\n")
    count = bare.count(b"endloop")
    require_few(count, most_triangles)
    if not re.search(rb"end ?solid$", bare[-9:]):
        raise invalid_mesh('The STL file is truncated: it does not end with "endsolid".')
    corners = np.fromstring(b" ".join(re.findall(rb"vertex([^\r\n]*)", bare)), sep=" ")
    if len(corners) != 9 * count:
        raise invalid_mesh("The STL file is damaged: a facet does not have three vertices.")
    return _loose_triangles(corners)


def _loose_triangles(corners: object) -> Arrays:
    vertices = np.asarray(corners).reshape(-1, 3)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def _ply(content: bytes, most_triangles: int) -> Arrays:
    end = re.search(rb"[\r\n]end_header[ \t]*(\r?\n|\r)", content)
    if end is None:
        raise invalid_mesh("The PLY file is truncated within its header.")
    lines = [line.strip() for line in content[: end.end()].splitlines()]
    # Comments may be in any encoding, and may name a texture file.
    header = b"".join(x + b"\n" for x in lines if x and not x.startswith((b"comment", b"obj_info")))
    counts = {name: int(n) for name, n in re.findall(rb"element\s+(\S+)\s+(\d+)", header)}
    if not counts.get(b"face"):
        raise invalid_mesh("The PLY file has points but no faces. Add it as a scan instead.")
    require_few(counts[b"face"], most_triangles)
    body, is_text = content[end.end() :], b"ascii" in header.splitlines()[1]
    rows = [row for row in body.splitlines() if row.strip()] if is_text else []
    if is_text and len(rows) < sum(counts.values()):
        raise invalid_mesh(
            f"The PLY file is truncated: it has {len(rows)} of {sum(counts.values())} rows."
        )
    file = io.BytesIO(header + (b"\n".join(rows) if is_text else body))
    try:
        loaded = ply.load_ply(file, fix_texture=False, skip_materials=True)
    except _DAMAGE:
        mixed = "" if is_text else ", or mixes triangles with other faces, which needs ASCII"
        raise invalid_mesh(f"The PLY file is damaged or truncated{mixed}.") from None
    vertices, faces = np.asarray(loaded["vertices"], np.float64), loaded["faces"]
    if is_text:
        # trimesh has cut mixed faces as if all were convex.
        listed = loaded["metadata"]["_ply_raw"]["face"]["data"]
        faces = listed.get("vertex_indices", listed.get("vertex_index"))
    arrays = vertices, triangulate(vertices, faces)
    if is_text:
        require_whole_text(body, arrays, "PLY")
    return arrays
