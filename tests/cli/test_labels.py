import json
from pathlib import Path

import pytest

from tests.label_sets import PNG, coco, everything, save
from tests.scenes import POSE


def test_learn_from_labels_then_export_and_import(run, client, name):
    labels = coco({"bbox": [180, 90, 241, 244]}, path="frame.png", width=640, height=480)
    save(Path(), {"labels.json": labels})
    run(f"learn {name} --engine shape --from labels.json")
    (match,) = json.loads(run(f"find {name} frame.png --json"))["matches"]
    assert match["label"] == "nut"
    assert match["position"] == pytest.approx({"x": 300, "y": POSE.y}, abs=0.05)

    assert "Give --format" in run(f"sets export {name} out", status=1)
    run(f"sets export {name} out --format csv")
    assert "not empty" in run(f"sets export {name} out --format voc", status=1)
    run(f"sets create {name}-copy")
    run(f"sets import {name}-copy out/labels.csv")
    assert everything(client, f"{name}-copy") == everything(client, name)


def test_format_settles_a_table_without_telling_headings(run, client, name):
    save(Path(), {"list.csv": "part.png,bracket\n"})
    run(f"sets create {name}")
    assert "classes or lines of text" in run(f"sets import {name} list.csv", status=1)
    run(f"sets import {name} list.csv --format csv")
    assert [one.label for one in client.list_classes(name)] == ["bracket"]


def test_folder_with_a_table_gives_no_classes_named_after_files(run, client, name):
    save(Path(), {"set/a.png": PNG, "set/list.csv": "file,kind\na.png,nut\n"})
    run(f"sets create {name}")
    assert "list.csv may hold" in run(f"sets import {name} set", status=1)
    # Only an import of lines asks for a text.
    save(Path(), {"set/list.csv": "file,text\na.png,\n"})
    assert "its text" in run(f"sets import {name} set", status=1)
    assert not client.list_classes(name)
