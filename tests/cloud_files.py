"""Writes clouds as other programs do."""

import io
import struct

import lzf
import numpy as np
import tifffile

PCD_ENCODINGS = ("ascii", "binary", "binary_compressed")
PLY_FORMATS = ("ascii", "binary_little_endian", "binary_big_endian")


def _rows(points, fields):
    """Fields other than x, y and z are filled with 7."""
    flat = np.reshape(points, (-1, 3))
    rows = np.full(len(flat), 7, np.dtype(fields))
    rows["x"], rows["y"], rows["z"] = flat.T
    return rows


def _text(rows):
    columns = [rows[name].reshape(len(rows), -1) for name in rows.dtype.names]
    text = io.BytesIO()
    np.savetxt(text, np.hstack(columns), "%.9g")
    return text.getvalue()


def pcd(points, encoding="binary", *, kind="f4", extras=False, viewpoint=(0, 0, 0, 1, 0, 0, 0)):
    fields = [(axis, kind) for axis in "xyz"]
    if extras:
        fields = [("label", "u2"), fields[0], ("_", "u1", (3,)), *fields[1:], ("rgb", "f4")]
    rows = _rows(points, fields)
    height, width = points.shape[:2] if points.ndim == 3 else (1, len(points))
    types = [rows.dtype[name] for name in rows.dtype.names]
    header = {
        "VERSION": ["0.7"],
        "FIELDS": rows.dtype.names,
        "SIZE": [one.base.itemsize for one in types],
        "TYPE": [one.base.kind.upper() for one in types],
        "COUNT": [one.itemsize // one.base.itemsize for one in types],
        "WIDTH": [width],
        "HEIGHT": [height],
        "VIEWPOINT": viewpoint,
        "POINTS": [len(rows)],
        "DATA": [encoding],
    }
    lines = [" ".join(map(str, [key, *values])) for key, values in header.items()]
    start = "\n".join(["# .PCD v0.7 - Point Cloud Data file format", *lines, ""]).encode()
    if encoding != "binary_compressed":
        return start + (_text(rows) if encoding == "ascii" else rows.tobytes())
    plain = b"".join(rows[name].tobytes() for name in rows.dtype.names)
    packed = lzf.compress(plain, 2 * len(plain) + 16)
    return start + struct.pack("<II", len(packed), len(plain)) + packed


def ply(points, form="binary_little_endian", *, kind="f4", extras=False, faces=()):
    order = ">" if "big" in form else "<"
    fields = [(axis, order + kind) for axis in "xyz"]
    rows = _rows(points, [("red", "u1"), *fields, ("nx", order + "f4")] if extras else fields)
    names = {1: "uchar", 4: "float", 8: "double"}
    lines = ["ply", f"format {form} 1.0", "comment Maße in mm"]
    if points.ndim == 3:
        lines.append(f"obj_info num_cols {points.shape[1]}")
    lines.append(f"element vertex {len(rows)}")
    lines += [f"property {names[rows.dtype[one].itemsize]} {one}" for one in rows.dtype.names]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
    start = "\n".join([*lines, ""]).encode()
    if form == "ascii":
        text = "".join(" ".join(map(str, [len(face), *face])) + "\n" for face in faces)
        return start + _text(rows) + text.encode()
    packed = [struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces]
    return start + rows.tobytes() + b"".join(packed)


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()
