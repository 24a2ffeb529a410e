import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.cli.main import main
from teachline.cli.pipelines import parse_step, step_text
from teachline.client import Step, StoredPicture
from teachline.engines.geometry import Pose
from teachline.server.images import decode_file
from tests.cameras import write_pictures
from tests.scenes import FRAME, POSE, scene


def picture(path):
    return decode_file(Path(path).read_bytes())


def test_pipelines(run, name):
    assert "polar_unwrap: Lays a ring" in run("operators")
    flat = "flat_field:white=frame.png,level=90"
    run(f"pipelines create {name} {flat} --description flat resize:percent=50")
    steps = run(f"pipelines show {name}").split()
    run(f"pipelines edit {name} {steps[0]} crop:x=40,width=100 invert")
    assert "flat_field, crop, invert" in run("pipelines list")
    assert run(f"pipelines check {name} 640,480").split()[-4:] == ["invert", "100", "480", "grey"]
    assert "Step 1 (flat_field)" in run(f"pipelines check {name} 64,48", status=1)
    run(f"pipelines export {name} saved.json")
    run(f"pipelines delete {name}")
    run("pipelines import saved.json")
    run(f"pipelines apply {name} frame.png out.png")
    assert np.array_equal(picture("out.png"), np.full((480, 100), 165))
    assert "KEY=VALUE" in run("pipelines create bad crop:5", status=1)


def test_learn_with_a_pipeline(run, name):
    run(f"pipelines create {name} pyramid_down")
    run(f"learn {name} --engine shape --from part.png --pipeline {name}")
    (match,) = json.loads(run(f"find {name} --json frame.png"))["matches"]
    assert (match["position"]["x"], match["position"]["y"]) == pytest.approx(POSE[:2], abs=0.1)
    assert "pyramid_down" in run(f"classifiers show {name}")


def test_teach_and_find_from_a_source(run, source, replay):
    write_pictures(replay, [scene(Pose(320, 240)), FRAME, FRAME])
    assert "rtsp: A network camera" in run("drivers")
    assert "running" in run(
        f"sources add {source} --driver folder --set path={source} --set trigger=software"
    )
    run(f"learn {source} --engine shape --from trigger:{source} --window 228,170,185,141")
    trigger_id = run(f"sources trigger {source}").strip()
    grabbed = run(f"sources grab {source} seen.png --trigger-id {trigger_id} --max-side 320")
    frame_id = grabbed.splitlines()[-1].split()[0]
    assert picture("seen.png").shape == (240, 320)
    lines = run(
        f"find {source} frame:{frame_id} trigger:{source} --json --overlay drawn"
    ).splitlines()
    results = list(map(json.loads, lines))
    assert [result["frame"]["name"] for result in results] == ["1.png", "2.png"]
    assert results[0]["matches"][0]["position"]["x"] == pytest.approx(POSE.x, abs=0.05)
    assert len(list(Path("drawn").iterdir())) == 2

    assert "frame_count" in run(f"sources features {source}")
    run(f"sources features {source} position=0 playing=true")
    assert run(f"find {source} --watch {source} --count 3").count("1 found") == 3
    run(f"sources record {source} shots --count 2 --jpeg-quality 80 --max-rate 50")
    assert [picture(path).shape for path in Path("shots").iterdir()] == [(480, 640)] * 2
    run(f"sources edit {source} --set rate_hz=5 --description belt")
    assert "rate_hz" in run(f"sources show {source}")
    assert "stopped" in run(f"sources stop {source}")
    assert "stopped" in run(f"find {source} source:{source}", status=1)
    assert "running" in run(f"sources start {source}")
    run(f"sources delete {source}")
    assert source not in run("sources list").split()


def test_push_and_refusals(run, source, bracket):
    run(f"sources add {source} --driver push")
    frame_id = run(f"sources push {source} frame.png").strip()
    assert "1 found" in run(f"find {bracket} frame:{frame_id}")
    assert "expired" in run(f"find {bracket} frame:1", status=1)
    assert "replay_folders" in run("sources add x --driver folder --set path=/usr", status=1)
    assert "gentl_producers" in run("sources discover genicam", status=1)
    for words in ([], ["frame.png", "--watch", source], ["frame.png", "--jsn"]):
        with pytest.raises(SystemExit, match="2"):
            main(["find", bracket, *words])


def test_command_opens_a_stored_source_without_a_running_server(tmp_path):
    write_pictures(tmp_path / "data" / "replay", [FRAME])
    for line in ("sources add belt --driver folder --set path=.", "sources grab belt seen.png"):
        assert main([*line.split(), "--data", "data"]) == 0
    assert np.array_equal(picture("seen.png"), FRAME)


@given(
    st.dictionaries(
        st.from_regex("[a-v_]+", fullmatch=True), st.from_regex(r"[a-z0-9.,:-]+", fullmatch=True)
    )
)
def test_printed_step_is_read_as_the_same(parameters):
    step = Step("flat_field", parameters, {"white": StoredPicture("0a1")})
    assert parse_step(step_text(step), {"white"}) == step
