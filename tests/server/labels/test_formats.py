"""Files that other tools have written."""

import base64
import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teachline.client import Reason, TeachlineError
from tests.failures import refused
from tests.label_sets import PNG, coco, labelme, marks, noise, save, voc
from tests.scenes import encoded

NUT = ("nut", 10, 5, 20, 12)
BOX = {"bbox": [10, 5, 20, 12]}
EDGES = "file,label,xmin,ymin,xmax,ymax\n"
TRIANGLE = [[10, 5], [30, 5], [10, 17]]


def label_file(kind, boxes):
    """Return the name and content of a file with boxes of (x, y, width, height)."""
    edges = [(x, y, x + width, y + height) for x, y, width, height in boxes]
    return {
        "coco": ("a.json", json.dumps(coco(*({"bbox": box} for box in boxes)))),
        "voc": ("a.xml", voc(*((x + 1, y + 1, *far) for x, y, *far in edges))),
        "labelme": ("a.json", json.dumps(labelme(*(("rectangle", [e[2:], e[:2]]) for e in edges)))),
        "csv": ("a.csv", EDGES + "".join("a.png,nut,{},{},{},{}\n".format(*e) for e in edges)),
    }[kind]


each_format = pytest.mark.parametrize("kind", ["coco", "voc", "labelme", "csv"])
any_box = st.tuples(st.integers(0, 40), st.integers(0, 30), st.integers(1, 20), st.integers(1, 10))


@each_format
@settings(max_examples=12)
@given(drawn=st.lists(any_box, min_size=1, max_size=5))
def test_any_boxes_land_on_their_pixels(client, imported, kind, drawn):
    file, content = label_file(kind, drawn * 2)
    name = imported({file: content, "a.png": PNG})
    assert marks(client, name) == [("nut", *box) for box in drawn * 2]
    assert len(client.list_models(name)) == len({box[2:] for box in drawn})


@each_format
@given(at=st.floats(0, 1), gone=st.integers(0, 4), put=st.text('0-9e.,;"<>/[]{}n\n\0', max_size=3))
def test_any_damage_is_read_or_refused(client, imported, kind, at, gone, put):
    file, content = label_file(kind, [NUT[1:]])
    start = int(at * len(content))
    damaged, outcome = content[:start] + put + content[start + gone :], None
    try:
        outcome = client.get_training_set(imported({file: damaged, "a.png": PNG}, file))
    except TeachlineError as error:
        outcome = error
    if isinstance(outcome, TeachlineError):
        assert outcome.reason == Reason.INVALID_FIELD
    else:
        assert outcome.instance_count == 1


@each_format
def test_fractions_are_rounded_and_overhangs_cut(client, new_set, tmp_path, kind):
    drawn = [(10.4, 4.6, 20.3, 11.8), (1.6, 1.4, 19.7, 12.2), (-2, 30, 20, 12)]
    name, (file, content) = new_set(), label_file(kind, drawn)
    added = client.import_labels(name, save(tmp_path, {file: content, "a.png": PNG}))
    assert marks(client, name) == [NUT, ("nut", 2, 1, 20, 12), ("nut", 0, 30, 18, 10)]
    assert (added.format, added.image_count, added.instance_count) == (kind, 1, 3)
    assert added.notes == ("Boxes cut at the picture's edge: 1",)


@pytest.mark.parametrize(
    "document",
    [
        labelme(("polygon", TRIANGLE)),
        coco({**BOX, "segmentation": [np.ravel(TRIANGLE).tolist()]}),
        coco({"segmentation": [np.ravel(TRIANGLE).tolist()]}),
    ],
)
def test_outside_of_a_polygon_is_masked(client, imported, document):
    name = imported({"a.json": document, "a.png": PNG})
    assert marks(client, name) == [NUT]
    mask = client.download_model_mask(name, client.list_models(name)[0].id)
    rows, columns = np.mgrid[:12, :20] + 0.5
    # Pixels that the slanted side passes through may go either way.
    assert not mask[columns / 20 + rows / 12 < 0.95].any()
    assert mask[columns / 20 + rows / 12 > 1.1].all()


def test_circle_is_a_masked_square(client, imported):
    name = imported({"a.json": labelme(("circle", [[30, 20], [36, 28]])), "a.png": PNG})
    assert marks(client, name) == [("nut", 20, 10, 20, 20)]
    mask = client.download_model_mask(name, client.list_models(name)[0].id)
    radius = np.hypot(*np.mgrid[:20, :20] - 9.5)
    assert (mask[radius < 9.5].any(), mask[radius > 11].all()) == (False, True)


# Rows 5 and 6 of column 10, and rows 5 to 7 of column 11.
@pytest.mark.parametrize("counts", [[405, 2, 38, 3, 1952], "e<2V11jk1"])
def test_crowd_is_masked_by_its_runs(client, imported, counts):
    crowd = {**BOX, "iscrowd": 1, "segmentation": {"size": [40, 60], "counts": counts}}
    name = imported({"a.json": coco(crowd), "a.png": PNG})
    mask = client.download_image_mask(name, client.list_images(name)[0].id)
    assert np.argwhere(mask).tolist() == [[5, 10], [5, 11], [6, 10], [6, 11], [7, 11]]
    assert marks(client, name) == []


def test_difficult_object_is_masked_but_hides_no_sample(client, imported):
    hard = voc((1, 1, 15, 10), extra="<difficult>1</difficult>").removesuffix("</annotation>")
    both = hard + voc((11, 6, 30, 17)).partition("</filename>")[2]
    name = imported({"a.xml": both, "a.png": PNG})
    expected = np.zeros((40, 60), bool)
    expected[:10, :15], expected[5:17, 10:30] = True, False
    assert (client.download_image_mask(name, client.list_images(name)[0].id) == expected).all()
    assert marks(client, name) == [NUT]


@pytest.mark.parametrize(
    ("file", "content"),
    [("a.json", coco()), ("a.xml", voc()), ("a.json", labelme()), ("a.csv", EDGES + "a.png,,,,,")],
)
def test_picture_without_objects_is_a_counter_example(client, imported, file, content):
    filled = client.get_training_set(imported({file: content, "a.png": PNG}))
    assert (filled.image_count, filled.instance_count) == (1, 0)


def test_embedded_picture_needs_no_file(client, imported):
    document = labelme(("polygon", TRIANGLE), imageData=base64.b64encode(PNG).decode())
    name = imported({"a.json": document, "b.json": document})
    pixels = [client.download_image(name, one.id).tolist() for one in client.list_images(name)]
    assert pixels == [noise().tolist()] * 2


@pytest.mark.parametrize(
    "content",
    [
        EDGES + ",,px,px,px,px\na.png,nut,10,5,30,17\n" + EDGES,
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,60,40,nut,10,5,30,17",
        "Label\tX [px]\tY [px]\tWidth\tHeight\tImage\nnut\t10\t5\t20\t12\ta.png\n",
        "\ufeffLot, May\r\n\r\nFile;Class;X_Min;Y_Min;X_Max;Y_Max\r\n;;\r\na.png;nut;9,9;5;30;17",
        'sep=,\nfile, label, x, y, w, h\n"a.png", "nut", "10,0", 5.0, 2e1, 12,\n',
    ],
)
def test_table_as_users_save_it(boxes, content):
    assert boxes({"a.CSV": content, "a.png": PNG}, "a.CSV") == [NUT]


@settings(max_examples=15)
@given(st.text('a0ß ,;|"', min_size=1).map(str.strip).filter(bool), st.sampled_from(",;\t"))
def test_table_of_whole_pictures(boxes, label, separator):
    rows, text = [("file", "class"), ("a.png", label), ("b.png", "_background")], io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert boxes({"a.csv": text.getvalue(), "a.png": PNG, "b.png": PNG}) == [(label, 0, 0, 60, 40)]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("a.json", coco(BOX, width=40, height=60), "EXIF rotation"),
        ("a.json", coco(BOX, width=120, height=80), "60x40 pixels, but .* 120x80. .* resized"),
        ("a.json", coco({"bbox": [55, 5, 20, 12]}), "mostly outside"),
        ("a.json", coco({"bbox": [0.1, 0.1, 0.5, 0.5]}), "under a pixel"),
        ("a.json", coco({"bbox": [1, 1, float("nan"), 5]}), r"annotations\[0\].bbox\[2\]"),
        ("a.json", coco({**BOX, "image_id": 8}), "No image has the id 8"),
        ("a.json", coco({**BOX, "category_id": 8}), "No category has the id 8"),
        ("a.json", coco({**BOX, "segmentation": {"counts": [10**15]}}), "not the picture's size"),
        ("a.json", coco({"keypoints": [1, 2, 2]}), "needs a bbox"),
        ("a.json", json.dumps(coco(BOX))[:-9], "not valid JSON"),
        ("a.json", json.dumps(coco(BOX)).encode("utf-16"), "not UTF-8"),
        ("a.json", '{"images":' + "[" * 100_000, "recursion limit"),
        ("a.json", labelme(("point", [[1, 2]])), r"shapes\[0\].*marks no area"),
        ("a.json", labelme(flags={"nut": True}), 'flag "nut"'),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "entities"),
        ("a.xml", "<annotation>" * 100_000, "nested more than 200"),
        ("a.xml", voc((1, 2, "", 4)), "object 1: xmax must be a number"),
        ("a.xml", "<annotation><object><polygon/></object></annotation>", "no bndbox"),
        ("a.csv", EDGES + "a.png,nut,10,5,5,30,17", "row 2: It has more cells"),
        ("a.csv", EDGES + "a.png,nut,,,,", "has no box"),
        ("a.csv", EDGES + "a.png,,10,5,30,17", "row 2: It has a box but no class"),
        ("a.csv", EDGES + "b,nut,1,1,5,5\na.png,nut,1,1,5,5", 'row 2: "b" is not'),
        ("a.csv", EDGES + 'a.png,nut,1,1,"1,024",5', "thousands or a fraction"),
        ("a.csv", "file,label,cx,cy,w,h\na.png,nut,20,11,20,12", "seems to hold boxes"),
        ("a.csv", "file,label,a,b,c,d\na.png,nut,10,5,30,17", "seems to hold boxes"),
        ("a.csv", "file,label\na.png,nut\na.png,bolt", "listed twice"),
        ("a.csv", "file,label\na.png,", "_background"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unusable_labels_name_the_cause(imported, file, content, cause):
    with refused(Reason.INVALID_FIELD, f"{file}: .*{cause}"):
        imported({file: content, "a.png": PNG})


def test_accents_make_no_second_class_and_letter_case_is_pointed_out(client, new_set, tmp_path):
    labels, name = ("Öse", "O\u0308se", "ÖSE", "a", "A"), new_set()
    table = EDGES + "".join(f"a.png,{label},1,1,9,9\n" for label in labels)
    (note,) = client.import_labels(name, save(tmp_path, {"a.csv": table, "a.png": PNG})).notes
    assert [one.label for one in client.list_classes(name)] == ["A", "a", "ÖSE", "Öse"]
    assert note.endswith('letter case differs: "ÖSE" and "Öse"')


def test_class_folders_skip_notes_of_every_kind(boxes):
    notes = {
        "notes.csv": "file,remark\nnut/a.png,blurred",
        "notes.json": "to do",
        "nut/camera.xml": "<camera/>",
        "nut/camera.json": {"gain": 2},
        "nut/Thumbs.db": b"x",
        ".DS_Store": b"x",
    }
    assert boxes({"nut/a.png": PNG, **notes}) == [("nut", 0, 0, 60, 40)]


def test_pictures_without_class_folders_are_named_after_their_classes(boxes):
    files = dict.fromkeys(("7.png", "%2F.PNG", "notes.txt", "_background/belt.png"), PNG)
    assert [label for label, *_ in boxes(files)] == ["/", "7"]


def test_boxes_join_a_model_that_the_set_has(client, new_set, tmp_path):
    name = new_set()
    image = client.create_image(name, encoded(noise(1)))
    client.create_model(name, "nut", image.id, window=(1, 2, 20, 12), reference_point=(0, 0))
    client.import_labels(name, save(tmp_path, {"a.json": coco(BOX), "a.png": PNG}))
    assert marks(client, name) == [("nut", 1, 2, 20, 12), NUT]
    assert len(client.list_models(name)) == 1
