import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from teachline.cli.find3d import angles_deg
from teachline.client import CloudGeometry, HeightGrid
from tests.cloud_files import pcd
from tests.piles import DEPTH, POINTS, parts_found
from tests.scenes import encoded

INTRINSICS = "--intrinsics 800,800,319.5,239.5"
CAMERA = f"{INTRINSICS} --depth-scale 0.1"


@pytest.fixture(autouse=True)
def _clouds(_pictures):
    Path("bins").mkdir()
    Path("bins/depth.png").write_bytes(encoded(DEPTH))
    Path("bins/Höhe.PCD").write_bytes(pcd(POINTS / 1000))


def found(line):
    poses = json.loads(line)["poses"]
    for pose in poses:
        pose["camera_from_object"] = np.reshape(pose["camera_from_object"], (4, 4))
    return parts_found([SimpleNamespace(**pose) for pose in poses])


def test_json_has_one_line_for_each_cloud(run, parts):
    lines = run(f"find3d {parts} bins {CAMERA} --unit m --json --order topmost").splitlines()
    assert list(map(found, lines)) == [[2, 0, 1]] * 2
    response = json.loads(lines[1])
    assert response["request_id"] == "bins/depth.png"
    assert response["timing"]["compute_ms"] > 0
    assert 0 < response["poses"][0]["score"] <= 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--region -20,-20,250,250", [0]),
        ("--box -40,0,389,100,10,20,0,0,45", [0]),
        ("--label lever --min-score 0.5", [1]),
        ("--order topmost --max-results 1 --set raw_results=false", [2]),
    ],
)
def test_options_choose_among_the_parts(run, parts, options, expected):
    assert found(run(f"find3d {parts} bins/depth.png {CAMERA} --json {options}")) == expected


def test_a_table_and_an_overlay_show_the_poses(run, parts):
    printed = run(f"find3d {parts} bins/depth.png {CAMERA} --label lever --overlay poses.png")
    label, *numbers = printed.splitlines()[-1].split()
    assert label == "lever"
    assert list(map(float, numbers[3:6])) == pytest.approx([0, 0, -50], abs=1)
    assert PIL.Image.open("poses.png").size == DEPTH.shape[::-1]


def test_each_bad_input_is_named_with_its_cause(run, parts):
    Path("empty.ply").touch()
    lines = run(f"find3d {parts} bins empty.ply frame.png", status=1).splitlines()
    causes = ["metres", "intrinsics", "is empty", "8-bit picture"]
    assert [cause in line for cause, line in zip(causes, lines, strict=True)] == [True] * 4


def test_range_data_is_pushed_recorded_and_replayed(run, client, parts, source, replay):
    run(f"sources add {source} --driver push {CAMERA}")
    frame_id = run(f"sources push {source} bins/depth.png --range").strip()
    assert set(found(run(f"find3d {parts} frame:{frame_id} --json"))) == {0, 1, 2}
    run(f"sources grab {source} {replay}/1.npy --choice newest --part range")
    run(f"sources add {source}b --driver folder --set path={source} {INTRINSICS}")
    assert set(found(run(f"find3d {parts} --watch {source}b --count 1 --json"))) == {0, 1, 2}


def test_editing_a_source_keeps_the_rest_of_its_geometry(run, client, source):
    run(f"sources add {source} --driver push {CAMERA}")
    run(f"sources edit {source} --height-grid -0.5,2")
    expected = CloudGeometry(height_grid=HeightGrid(-0.5, 2), depth_scale_mm=0.1)
    assert client.get_source(source).geometry == expected
    assert "depth_scale_mm" in run(f"sources show {source}")
    run(f"sources edit {source} --clear-geometry")
    assert client.get_source(source).geometry is None


@given(st.tuples(*[st.floats(-180, 180) | st.sampled_from([90, -90, 180])] * 3))
def test_the_printed_angles_make_up_the_rotation(angles):
    def matrix(turns):
        return Rotation.from_euler("xyz", turns, degrees=True).as_matrix()

    np.testing.assert_allclose(matrix(angles_deg(matrix(angles))), matrix(angles), atol=1e-9)
