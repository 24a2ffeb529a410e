"""Every kind of file gives the cloud that was written, or a message that names the cause."""

import contextlib
import io
import re

import cv2
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pypcd4 import Encoding
from pypcd4 import PointCloud as OutsideCloud

from teachline.client import Reason
from teachline.client.clouds import cloud_message
from teachline.server.clouds.files import read_file
from teachline.server.clouds.scans import decode_scan
from teachline.server.errors import ServiceError
from tests.cloud_files import PCD_ENCODINGS, PLY_FORMATS, npy, pcd, ply, tiff
from tests.scenes import encoded

LIMIT = 10**6
GRID = np.random.default_rng(0).uniform(-90, 90, (12, 17, 3)).astype(np.float32)
GRID[2, 3], GRID[4, 5], GRID[6, 7, 2] = np.nan, 0, np.inf
PLANES = np.moveaxis(GRID, 2, 0)
DEPTH = np.random.default_rng(1).integers(0, 60_000, (12, 17)).astype(np.uint16)
FLOAT_DEPTH = DEPTH / np.float32(7)
TRIANGLES = [(0, 1, 2)] * 20
POINT_FILES = {
    **{f"pcd {one}": pcd(GRID, one, extras=True) for one in PCD_ENCODINGS},
    **{f"ply {one}": ply(GRID, one, extras=True, faces=TRIANGLES) for one in PLY_FORMATS},
    "tiff": tiff(GRID, photometric="rgb"),
    "tiff of grey samples": tiff(GRID, photometric="minisblack", planarconfig="contig"),
    "tiff in planes": tiff(PLANES, photometric="rgb", planarconfig="separate", metadata=None),
    "tiff in pages": tiff(PLANES, photometric="minisblack", metadata=None),
    "tiff in lzw": tiff(GRID, photometric="rgb", compression="lzw", predictor=True),
    "tiff in tiles": tiff(GRID, photometric="rgb", tile=(16, 16), compression="zlib"),
    "tiff of doubles": tiff(GRID.astype(float), photometric="rgb", byteorder=">", bigtiff=True),
    "tiff with confidence": tiff(np.dstack([GRID, DEPTH]), photometric="rgb"),
    "npy": npy(GRID),
    "npy by columns": npy(np.asfortranarray(GRID, ">f8")),
}
DEPTH_FILES = {
    "png": (encoded(DEPTH), DEPTH),
    "pgm": (cv2.imencode(".pgm", DEPTH)[1].tobytes(), DEPTH),
    "tiff by OpenCV": (cv2.imencode(".tif", DEPTH)[1].tobytes(), DEPTH),
    "float tiff by OpenCV": (cv2.imencode(".tif", FLOAT_DEPTH)[1].tobytes(), FLOAT_DEPTH),
    "big-endian tiff": (tiff(DEPTH, byteorder=">"), DEPTH),
    "signed tiff": (tiff(DEPTH.view(np.int16)), DEPTH.view(np.int16)),
    "depth npy": (npy(DEPTH), DEPTH),
}
ALL_FILES = POINT_FILES | {name: file for name, (file, _) in DEPTH_FILES.items()}
grids = arrays(
    np.float32,
    st.tuples(st.integers(1, 6), st.integers(1, 6), st.just(3)),
    elements=st.floats(width=32),
)


def values_of(file):
    return read_file(file, LIMIT).values.readings()


@contextlib.contextmanager
def refused(cause, reason=Reason.INVALID_CLOUD):
    with pytest.raises(ServiceError, match=cause) as caught:
        yield
    assert caught.value.reason == reason


@pytest.mark.parametrize("name", POINT_FILES)
def test_points_keep_their_grid(name):
    np.testing.assert_array_equal(values_of(POINT_FILES[name]), GRID, strict=True)


@pytest.mark.parametrize("name", DEPTH_FILES)
def test_depths_keep_their_values(name):
    file, expected = DEPTH_FILES[name]
    np.testing.assert_array_equal(values_of(file), expected)
    assert values_of(file).dtype in (np.uint16, np.float32)


@given(grids, st.sampled_from(PCD_ENCODINGS), st.sampled_from(["f4", "f8"]), st.booleans())
def test_any_pcd_comes_back(grid, encoding, kind, extras):
    np.testing.assert_array_equal(values_of(pcd(grid, encoding, kind=kind, extras=extras)), grid)


@given(grids, st.sampled_from(PLY_FORMATS), st.sampled_from(["f4", "f8"]), st.booleans())
def test_any_ply_comes_back(grid, form, kind, extras):
    file = ply(grid, form, kind=kind, extras=extras, faces=[(0, 1, 2, 3), (0, 1, 2)])
    np.testing.assert_array_equal(values_of(file), grid)


@pytest.mark.parametrize("encoding", PCD_ENCODINGS)
def test_reads_what_another_library_writes_as_pcd(encoding):
    points, file = np.tile(np.float32([[1.5, -2, 3], [4, 5, 6.25]]), (50, 1)), io.BytesIO()
    OutsideCloud.from_xyz_points(points).save(file, Encoding(encoding))
    np.testing.assert_array_equal(values_of(file.getvalue())[0], points)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_a_mesh_gives_its_vertices(encoding):
    mesh = trimesh.creation.icosphere(1, radius=20)
    cloud = decode_scan(cloud_message(mesh.export(file_type="ply", encoding=encoding)), LIMIT).cloud
    np.testing.assert_allclose(cloud.points, mesh.vertices, atol=1e-5)


@pytest.mark.parametrize("name", ["pcd ascii", "ply ascii"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda file: file.replace(b"\n", b"\r\n"),
        lambda file: file.replace(b"\n", b" \n\n"),
        lambda file: file.replace(b" ", b"\t"),
        lambda file: b"\xef\xbb\xbf" + file,
        lambda file: file.rstrip(),
        lambda file: file.upper(),
        lambda file: file.lower(),
    ],
)
def test_text_as_editors_save_it(name, resave):
    np.testing.assert_array_equal(values_of(resave(POINT_FILES[name])), GRID)


def test_an_old_pcd_header_leaves_things_out():
    file = re.sub(rb"(COUNT|WIDTH|HEIGHT|VIEWPOINT).*\n", b"", pcd(GRID).replace(b"0.7", b".5"))
    np.testing.assert_array_equal(values_of(file), GRID.reshape(1, -1, 3))


@pytest.mark.parametrize("name", ALL_FILES)
def test_a_truncated_file_never_gives_another_cloud(name):
    file, refusals = ALL_FILES[name], 0
    lengths = range(12, len(file) - 12, len(file) // 40)
    for length in lengths:
        try:
            values = values_of(file[:length])
        except ServiceError as error:
            assert "truncated" in str(error)  # noqa: PT017
            refusals += 1
        else:
            # A TIFF file may end in notes.
            np.testing.assert_array_equal(values, values_of(file))
    assert refusals > 0.9 * len(lengths)


@settings(max_examples=600)
@given(st.sampled_from(sorted(ALL_FILES)), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_cloud_or_a_message(name, place, noise):
    file = ALL_FILES[name]
    with contextlib.suppress(ServiceError):
        read_file(file[:place] + noise + file[place + len(noise) :], LIMIT).values.checked(LIMIT)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "file is empty"),
        (b"solid part\nendsolid part\n", "do not start like a PCD"),
        (pcd(np.zeros((0, 3))), "no points"),
        (ply(np.zeros((0, 3))), "no points"),
        (npy(np.zeros((0, 3))), "no points"),
        (encoded(DEPTH.astype(np.uint8)), "8-bit picture"),
        (encoded(np.dstack([DEPTH] * 3)), "colour picture"),
        (tiff(DEPTH.astype(np.uint8)), "picture of uint8"),
        (tiff(np.dstack([DEPTH] * 3), photometric="rgb"), "x, y and z as floats"),
        (npy(np.array([[None] * 3])), "of object"),
        (pcd(GRID).replace(b"x y z", b"a b c"), "need x, y and z, but have: a, b, c"),
        (pcd(GRID).replace(b"HEIGHT 12", b"HEIGHT 11"), "is not POINTS"),
        (pcd(GRID).replace(b"COUNT 1 1 1", b"COUNT 1 1 999999999"), "at most 4096 values"),
        (pcd(GRID, "ascii") + b"1 2 3\n", "over 204 POINTS"),
        (re.sub(rb"(?<=\d\d)\.", b",", pcd(GRID, "ascii")), "decimal points"),
        (pcd(GRID, "ascii").replace(b"\n0 0 0\n", b"\n0 0 0 0\n"), "3 numbers"),
        (ply(GRID).replace(b"float y", b"real y"), 'damaged at "property real y"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(file, cause):
    with refused(cause):
        read_file(file, LIMIT)


@pytest.mark.parametrize("name", ALL_FILES)
def test_the_limit_is_checked_before_the_data(name):
    read_file(ALL_FILES[name], DEPTH.size + 60)
    # OpenCV puts a TIFF file's header last.
    file = ALL_FILES[name] if "tiff" in name else ALL_FILES[name][:400]
    with refused("the limit is 203", Reason.IMAGE_TOO_LARGE):
        read_file(file, DEPTH.size - 1)
