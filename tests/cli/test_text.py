import json
import re
from pathlib import Path

import cv2
import pytest

from tests.scenes import crops, encoded, line


@pytest.fixture(autouse=True)
def _lines(_pictures):
    for text in ("0123456789", "20310518", "47474"):
        Path(f"{text}.png").write_bytes(encoded(line(text)))


def texts(run, arguments):
    return [token["text"] for token in json.loads(run(f"read {arguments} --json"))["tokens"]]


def test_read_prints_tokens_verdicts_and_an_overlay(run, digits):
    lines = run(f"read {digits} 20310518.png 47474.png frame.png --json --expect 20310518")
    good, other, empty = map(json.loads, lines.splitlines())
    assert [one["verified"] for one in (good, other, empty)] == [True, False, False]
    assert (good["tokens"][0]["text"], empty["tokens"]) == ("20310518", [])
    assert good["timing"]["compute_ms"] > 0
    printed = run(f"read {digits} 20310518.png --expect 20310618 --expect 7 --overlay read.png")
    assert '"20310618" FAILS. Character 6 is "5", not "6".' in printed
    assert '"7" FAILS. No line was found' in printed
    assert cv2.imread("read.png").std(axis=2).max() > 50
    assert texts(run, f"{digits} 20310518.png --region 118,95,10,10") == ["310518"]
    assert texts(run, f"{digits} 47474.png --format \\d{{8}}") == []


def test_each_way_to_learn_a_font(run, name):
    Path("font").mkdir()
    for label, picture in crops():
        Path(f"font/{label}.png").write_bytes(encoded(picture))
    Path("lines.CSV").write_text("File;Text\n0123456789.png;0123456789\n47474.png;47474\n")
    for source in (
        "--from font",
        "--from lines.CSV",
        "--from 0123456789.png --text 0123456789",
        "--set font=dot_matrix",
    ):
        run(f"learn {name} --engine pattern {source}")
        assert texts(run, f"{name} 20310518.png") == ["20310518"]
    assert "Give --from" in run(f"learn {name} --engine pattern", status=1)
    assert "--text need" in run(f"learn {name} --engine pattern --from font --text 1", status=1)


def test_teaching_aids(run, client, name):
    client.create_training_set(name)
    image = f"--image {client.create_image(name, '47474.png').id}"
    run(f"instances type {name} {image} 47 --region 40,70,68,60")
    four, _ = client.list_models(name)
    assert len(re.findall(r"^ *\d ", run(f"instances suggest {name} {image}"), re.M)) == 3
    poor = run(f"instances add {name} {image} --model {four.id} --at 155,100 --snap", status=1)
    assert "correlates only" in poor
    assert "fit" in run(f"instances add {name} {image} --model {four.id} --at 126,97 --snap")
    assert "only 2" in run(f"instances suggest {name} {image} --accept 3", status=1)
    resolved = run(f"instances suggest {name} {image} --accept 1 --reject all")
    assert "Accepted 1 and rejected 1" in resolved
    assert client.get_training_set(name).instance_count == 4
    run(f"sets advance {name} --advance 31.5,0")
    run(f"models edit {name} {four.id} --clear-advance")
    assert [model.advance for model in client.list_models(name)] == [None, (31.5, 0)]
