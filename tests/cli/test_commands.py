import json
import re
from argparse import ArgumentTypeError
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.cli import values
from teachline.cli.main import main
from teachline.client import Pose
from tests.scenes import FRAME, POSE, TEMPLATE, encoded, scene


def matches(run, line):
    return json.loads(run(f"find {line} --json"))["matches"]


def test_json_has_one_line_per_input_with_default_values(run, bracket):
    Path("empty.png").write_bytes(encoded(scene()))
    found, empty = map(json.loads, run(f"find {bracket} frame.png empty.png --json").splitlines())
    (match,) = found["matches"]
    assert match.keys() == {"label", "position", "angle_deg", "scale", "score", "corners"}
    assert match["position"] == pytest.approx({"x": POSE.x, "y": POSE.y}, abs=0.05)
    assert found["timing"]["compute_ms"] > 0
    assert (empty["request_id"], empty["matches"], empty["cut_short"]) == ("empty.png", [], False)


def test_bad_input_gets_its_line_and_the_rest_go_on(server, bracket, capsys):
    Path("cut.png").write_bytes(encoded(FRAME)[:999])
    inputs = ["cut.png", "missing.png", "frame.png"]
    assert main(["find", bracket, *inputs, "--json", "--server", server.address]) == 1
    printed = capsys.readouterr()
    cut, missing, good = map(json.loads, printed.out.splitlines())
    assert cut["error"]["reason"] == "ERROR_REASON_INVALID_IMAGE"
    assert "No such file" in missing["error"]["message"]
    assert len(good["matches"]) == 1
    assert "cut.png: The PNG file is damaged or truncated" in printed.err


def test_find_options(run, bracket):
    Path("two.png").write_bytes(encoded(scene(POSE._replace(x=140), POSE._replace(x=480, y=300))))
    two = f"{bracket} two.png"

    def columns(options):
        return sorted(round(match["position"]["x"]) for match in matches(run, f"{two} {options}"))

    assert columns("") == [140, 480]
    assert len(columns("--max-results 1")) == len(columns("--mode best")) == 1
    assert columns("--mode first --scan left") == columns("--region 400,250,100,100") == [480]
    assert columns("--region 290,330,21,21 --follow 820,0,90") == [480]
    assert columns("--region 110,251,400,10 --region-angle 14.6") == [140, 480]
    assert columns("--set min_angle_deg=-10 --set max_angle_deg=10") == []
    assert "min_score must be from 0 to 1" in run(f"find {two} --min-score nan", status=1)
    assert "not searched within" in run(f"find {two} --timeout-ms 0.0001", status=1)


def test_table_and_overlays(run, bracket):
    assert re.search(
        r"bracket +300\.2\d\d +211\.\d{3}", run(f"find {bracket} frame.png --overlay o.png")
    )
    drawn = cv2.imread("o.png").astype(int)
    x, y = map(round, POSE.apply(0, -68.5))
    assert (drawn[y - 1 : y + 2, x - 1 : x + 2] @ (0, 1, -1)).max() > 100
    run(f"find {bracket} frame.png part.png --overlay out")
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "frame.overlay.png",
        "part.overlay.png",
    ]
    assert "would replace its input" in run(
        f"find {bracket} frame.png --overlay frame.png", status=1
    )


def test_learn_from_a_window_then_from_class_folders(run, client, name):
    Path("mask.png").write_bytes(encoded(np.zeros((240, 240), np.uint8)))
    marks = "--window 180,90,240,240 --reference 5,6 --mask mask.png --label [red]x"
    run(f"learn {name} --engine shape --from frame.png {marks} --set max_overlap=0.2")
    (match,) = matches(run, f"{name} frame.png")
    assert match["position"] == pytest.approx({"x": 5, "y": 6}, abs=0.05)
    assert "[red]x" in run(f"find {name} frame.png")

    for folder, picture in (
        ("left", TEMPLATE),
        ("right", TEMPLATE[:, ::-1]),
        ("_background", scene()),
    ):
        Path("set", folder).mkdir(parents=True)
        Path("set", folder, "1.png").write_bytes(encoded(picture))
    assert f'training set "{name}-2"' in run(f"learn {name} --engine shape --from set")
    assert [match["label"] for match in matches(run, f"{name} frame.png")] == ["left"]
    assert client.get_training_set(name).image_count == 1


def test_failed_learn_names_the_cause_and_leaves_no_set(run, client, name):
    Path("flat.png").write_bytes(encoded(scene()))
    assert "featureless" in run(f"learn {name} --engine shape --from flat.png", status=1)
    assert "no engine" in run(f"learn {name} --engine nope --from part.png", status=1)
    assert name not in [training_set.name for training_set in client.list_training_sets()]


def test_classifier_commands(run, client, taught):
    name = taught
    run(f"learn {name} --engine stencil --training-set {name} --description first")
    run(f"classifiers export {name} saved.teachline")
    assert "Version 2" in run("classifiers import saved.teachline --keep-inactive")
    assert "is active and in memory" in run(f"classifiers activate {name} 2")
    assert "Version 1" in run(f"classifiers rollback {name}")
    assert "not in memory" in run(f"classifiers unload {name}")
    assert "and in memory" in run(f"classifiers load {name} --version 2")
    run(f"classifiers describe {name} \x1b[2Jline")
    assert re.search(rf"{name} +2 +1 +stencil.*\\x1b\[2Jline", run("classifiers list"))
    assert re.search(r"(?s)first.*ballast_kb", run(f"classifiers show {name}"))
    run(f"classifiers delete {name} --version 2")
    assert client.get_classifier(name).version_count == 1
    run(f"classifiers delete {name}")
    assert "no classifier" in run(f"classifiers show {name}", status=1)
    assert re.search(r"min_angle_deg +-180 +-360 to 360 deg", run("engines"))


def test_job_commands(run, client, taught):
    slow = client.create_job(taught, "stencil", parameters={"learn_seconds": 600})
    quick = client.create_job(taught, "stencil")
    assert re.search(rf"{quick.id} +{taught} +stencil +queued", run("jobs list"))
    assert "cancelled" in run(f"jobs cancel {slow.id}")
    assert "Learned version 1" in run(f"jobs watch {quick.id}")


def test_training_set_commands(run, client, name):
    Path("mask.png").write_bytes(encoded(np.uint8(FRAME > 128) * 255))
    run(f"sets create {name}-draft")
    run(f"sets edit {name}-draft --name {name} --description caps")
    run(f"images add {name} frame.png")
    (image,) = client.list_images(name)
    run(f"images edit {name} {image.id} --name belt --mask mask.png")
    run(f"images save {name} {image.id} saved.png --its-mask")
    assert np.array_equal(cv2.imread("saved.png"), cv2.imread("mask.png"))
    run(f"models add {name} plate --image {image.id} --mask mask.png")
    (model,) = client.list_models(name)
    run(f"models edit {name} {model.id} --window 200,100,50,40 --reference 210,110 --label nut")
    run(f"models save-mask {name} {model.id} saved.png")
    assert np.array_equal(cv2.imread("saved.png"), cv2.imread("mask.png")[100:140, 200:250])
    run(f"instances add {name} --model {model.id} --image {image.id} --at 100,100")
    instance = client.list_instances(name)[1]
    run(f"instances edit {name} {instance.id} --at 120.5,130,45")
    assert client.get_instance(name, instance.id).pose == Pose((120.5, 130), 45)
    run(f"classes add {name} spare")
    run(f"classes rename {name} nut bolt")
    run(f"sets import {name} part.png")
    shown = run(f"sets show {name}")
    assert re.search(
        r"(?s)caps.*belt.*part\.png.*spare.*bolt +200, 100, 50, 40.*120\.5, 130", shown
    )
    for deletion in (
        f"instances {instance.id}",
        f"models {model.id}",
        "classes plate",
        f"images {image.id}",
    ):
        kind, which = deletion.split()
        run(f"{kind} delete {name} {which}")
    assert re.search(rf"{name} +1 +3 +1 +1 +0 +caps", run("sets list"))
    run(f"sets delete {name}")
    assert "no training set" in run(f"sets show {name}", status=1)


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=4), st.sampled_from([",", ", "]))
def test_numbers_are_parsed_exactly(numbers, separator):
    parse = values.numbers("X,Y,ANGLE,SCALE", optional=2)
    assert parse(separator.join(map(repr, numbers))) == tuple(numbers)


@given(st.text("0123456789,.-=enaif ²", max_size=14))
def test_any_text_is_parsed_or_refused_by_name(text):
    for parse in (values.numbers("X,Y"), values.block, values.counting_number, values.assignment):
        try:
            assert "nan" not in repr(parse(text)) or parse is values.assignment
        except ArgumentTypeError as error:
            refusal = str(error)
            assert refusal.startswith(repr(text))
