import csv
import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teachline.client import Pose, Reason, Sample, Suggestion
from tests.failures import refused
from tests.label_sets import PNG, everything, marks, noise
from tests.scenes import encoded

each_format = pytest.mark.parametrize("kind", ["folders", "coco", "voc", "labelme", "csv"])
LABELS = [
    *("a", "A", "=1+1", "'=1", "-", "<&>", '"x;y.png', "../up", "_background", "_scenes", "%41"),
    *("CON", "__ignore__", "\uffff", "ö", "o\u0308", "\N{NUT AND BOLT}" * 128, ".", "teachline"),
]
NAMES = ["", "", "a.png", "A.PNG", "a.jpg", "../x/..", "C:\\nul.png", "=Größe 1", "図" * 1024]
JPEG = encoded(np.dstack([noise(seed) for seed in range(3)]), ".jpg")


@pytest.fixture(scope="module")
def rich(client, new_set):
    """A set that has some of everything."""
    name = new_set()
    client.update_training_set(name, description="Line 2\nGröße")
    scene = client.create_image(name, JPEG, name="scene.jpeg", mask=noise(4) > 200).id
    nut = client.create_model(
        name, "nut", scene, window=(3, 4, 12, 8), reference_point=(-2.5, 1 / 3), mask=np.eye(8, 12)
    ).id
    client.update_model(name, nut, advance=(13.25, -1))
    for index, label in enumerate(LABELS):
        image = client.create_image(name, PNG, name=NAMES[index % len(NAMES)])
        client.create_model(name, label, image.id, window=(index, 2, 9, 7) if index % 2 else None)
    for pose in (Pose((30.1, 12.7), 33.3, 1.2), Pose((20.5, 20.5)), Pose((20.6, 20.5))):
        client.create_instance(name, nut, scene, pose, values=(pose.position[0] / 3, -1e-9))
    client.create_model(name, "nut", scene, window=(3, 4, 12, 8))
    client.import_images(name, [Sample(noise(9), values=range(64))])
    unused = client.create_model(name, "unused", scene, window=(1, 1, 5, 5)).id
    client.delete_instance(name, client.list_instances(name, model_id=unused)[0].id)
    client.create_class(name, "empty")
    client.create_image(name, encoded(noise().astype(np.uint16) * 16, ".tif"), name="belt")
    turned_down = Suggestion(model_id=nut, label="", image_id=scene, pose=Pose((7.5, 9)), score=0)
    client.resolve_suggestions(name, reject=[turned_down])
    return name


@pytest.fixture(scope="module")
def exported(client, tmp_path_factory):
    def export(name, kind):
        folder = tmp_path_factory.mktemp("export")
        client.export_labels(name, folder, format=kind)
        return folder

    return export


@pytest.fixture(scope="module")
def copy_of(client, new_set):
    def copy(path):
        name = new_set()
        client.import_labels(name, path)
        return name

    return copy


def files_in(folder):
    return {one.relative_to(folder): one.read_bytes() for one in folder.rglob("*") if one.is_file()}


@each_format
def test_nothing_is_lost(client, rich, exported, copy_of, kind):
    folder = exported(rich, kind)
    copy, files = copy_of(folder), files_in(folder)
    assert everything(client, copy) == everything(client, rich)
    assert {JPEG, PNG} <= set(files.values())
    assert len({str(name).casefold() for name in files}) == len(files)
    side = json.loads((folder / "teachline.json").read_bytes())
    assert side["pictures"][0]["rejections"] == [[0, 7.5, 9]]
    assert files_in(exported(copy, kind)) == files


@each_format
def test_empty_set_comes_back(client, new_set, exported, copy_of, kind):
    name = new_set()
    client.create_class(name, "later")
    assert everything(client, copy_of(exported(name, kind))) == everything(client, name)


any_label = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1).map(str.strip)
any_pose = st.tuples(
    st.floats(20, 40), st.floats(15, 25), st.floats(-180, 180), st.floats(0.01, 1.5)
)
any_model = st.tuples(any_label.filter(bool), st.integers(1, 12), st.lists(any_pose, max_size=3))


@each_format
@settings(max_examples=12)
@given(pictures=st.lists(st.tuples(st.text(), st.lists(any_model, max_size=2)), max_size=3))
def test_any_set_comes_back(client, new_set, exported, copy_of, kind, pictures):
    name = new_set()
    for image_name, models in pictures:
        image = client.create_image(name, PNG, name=image_name).id
        for label, width, poses in models:
            model = client.create_model(name, label, image, window=(0, 33, width, 7)).id
            for pose in poses:
                client.create_instance(name, model, image, Pose.of(*pose))
    assert everything(client, copy_of(exported(name, kind))) == everything(client, name)


@pytest.fixture(scope="module")
def plain(client, new_set):
    """A set of four instances of one model, whose reference point is its first pixel."""
    name = new_set()
    image = client.create_image(name, PNG, name="a.png").id
    model = client.create_model(name, "=nut", image, window=(1, 2, 10, 6), reference_point=(1, 2))
    for x in (15.25, 30.25, 45.25):
        client.create_instance(name, model.id, image, Pose((x, 20)))
    return name


@pytest.mark.parametrize("kind", ["coco", "voc", "labelme", "csv"])
def test_format_alone_holds_the_boxes(client, plain, exported, copy_of, kind):
    folder = exported(plain, kind)
    (folder / "teachline.json").unlink()
    corners = [(1, 2), (15, 20), (30, 20), (45, 20)]
    assert marks(client, copy_of(folder)) == [("=nut", *corner, 10, 6) for corner in corners]


def test_other_tools_see_the_usual_forms(plain, exported):
    document = json.loads((exported(plain, "coco") / "annotations/instances.json").read_bytes())
    first = document["annotations"][0]
    assert (first["bbox"], first["area"], first["iscrowd"]) == ([1, 2, 10, 6], 60, 0)
    box = ElementTree.parse(exported(plain, "voc") / "Annotations/a.xml").find("object/bndbox")
    assert [edge.text for edge in box] == ["2", "3", "11", "8"]
    table = (exported(plain, "csv") / "labels.csv").read_text(encoding="utf-8-sig").splitlines()
    assert list(csv.reader(table))[1] == ["images/a.png", "60", "40", "'=nut", "1", "2", "11", "8"]
    crop = cv2.imread(exported(plain, "folders") / "=nut/a-2.png", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(crop, noise()[2:8, 1:11])


def test_edits_win_over_the_side_file(client, plain, exported, copy_of):
    file = exported(plain, "coco") / "annotations/instances.json"
    document = json.loads(file.read_bytes())
    moved, kept, relabelled, _removed = document["annotations"]
    moved["bbox"][0] += 1
    relabelled["category_id"] = 9
    document["categories"].append({"id": 9, "name": "bolt"})
    document["annotations"] = [moved, kept, relabelled, {**kept, "bbox": [0, 30, 5, 5]}]
    file.write_text(json.dumps(document))
    copy = copy_of(file)
    assert marks(client, copy) == [
        ("=nut", 15.25, 20, 10, 6),
        ("bolt", 30.25, 20, 10, 6),
        ("=nut", 2, 2, 10, 6),
        ("=nut", 0, 30, 5, 5),
    ]
    models = [(one.reference_point, one.instance_count) for one in client.list_models(copy)]
    assert models == [((1, 2), 2), ((1, 2), 1), ((2, 32), 1)]


def test_moving_and_deleting_cut_outs_edits_their_scene(client, plain, exported, copy_of):
    folder = exported(plain, "folders")
    first, second, *_ = sorted((folder / "=nut").iterdir())
    first.unlink()
    (folder / "bolt").mkdir()
    second.rename(folder / "bolt" / second.name)
    found = [mark[:2] for mark in marks(client, copy_of(folder))]
    assert found == [("bolt", 15.25), ("=nut", 30.25), ("=nut", 45.25)]
    (folder / "teachline.json").unlink()
    with refused(Reason.INVALID_FIELD, "_scenes/a.png .*teachline.json"):
        copy_of(folder)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":2', "version"),
        ('"model":0', '"model":5', "no model 5"),
        ("[15.25,20.0,0.0,1.0]", "[15.25,20.0,0.0,0]", "pose"),
        ("[15.25,20.0,0.0,1.0]", "[1e9,20.0,0.0,1.0]", "outside"),
    ],
)
def test_damaged_side_file_is_refused(plain, exported, copy_of, old, new, cause):
    side = exported(plain, "voc") / "teachline.json"
    side.write_text(side.read_text().replace(old, new))
    with refused(Reason.INVALID_FIELD, cause):
        copy_of(side.parent)
