"""Files from which a label could be lost, or land on the wrong picture."""

import pytest

from teachline.client import TeachlineError
from tests.label_sets import PNG, everything, labelme, marks, save, voc

FLAT = {"a.png": PNG, "b.png": PNG}
LINES = "file,text\na.png,12\nb.png,34\n"


def test_lone_table_of_lines_tells_a_folders_format(client, tmp_path):
    save(tmp_path, {**FLAT, "truth.csv": LINES, "SOURCE.md": "a.png"})
    assert client.detect_format(tmp_path) == "lines"
    save(tmp_path, {"a.xml": voc()})
    assert client.detect_format(tmp_path) == "voc"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"l.csv": "file;category\na.png;größe".encode("cp1252")}, "l.csv: It is not UTF-8"),
        ({"l.csv": "file;class_name\na.png;nut".encode("utf-16")}, "l.csv: It is not UTF-8"),
        ({"l.csv": "Bild;Art\na.png;größe".encode("cp1252")}, "l.csv may hold"),
        ({"l.csv": "id,label\na,nut"}, "l.csv may hold"),
        ({"l.txt": "a.png nut\nb.png bolt"}, "l.txt may hold"),
        ({"l.json": {"a.png": "nut", "b.png": "bolt"}}, "l.json may hold"),
        ({"l.xlsx": b"PK"}, "l.xlsx may hold"),
        ({"a.txt": "0 .5 .5 .2 .2"}, "a.txt is named like a picture"),
        ({"l.csv": LINES, "m.csv": LINES}, "l.csv or m.csv"),
        ({"l.csv": "file,text\nx/a.png,1\ny/b.png,2"}, "may be class folders"),
    ],
)
def test_unread_labels_give_no_classes_named_after_files(imported, boxes, files, cause):
    with pytest.raises(TeachlineError, match=cause):
        imported(FLAT | files)
    assert [label for label, *_ in boxes(FLAT | files, format="folders")] == ["a", "b"]


def test_unread_labels_give_no_class_named_images(imported):
    with pytest.raises(TeachlineError, match=r"l\.csv may hold"):
        imported({"images/a.png": PNG, "l.csv": "file,litres\nimages/a.png,33"})


def test_notes_beside_flat_pictures_are_ignored(boxes):
    notes = dict.fromkeys(("README.txt", "SOURCE.md", "notes.txt"), "a.png and b.png are dark")
    assert [label for label, *_ in boxes(FLAT | notes)] == ["a", "b"]


@pytest.mark.parametrize(
    "rest",
    ["", "\nb.png,bolt,\n", '\nb.png,bolt,"dark"\n', "\nb.png,bolt," * 20_000],
    ids=["last", "open", "closed later", "long"],
)
def test_unclosed_quote_names_its_row(imported, rest):
    with pytest.raises(TeachlineError, match=r"row 2: .*quote"):
        imported({**FLAT, "l.csv": 'file,label,note\na.png,nut,"see Bob' + rest}, "l.csv")


def test_quoted_cell_may_hold_line_breaks(boxes):
    table = 'file,label,note\na.png,nut,"dark,\nblurred"\nb.png,bolt,5" long'
    assert [label for label, *_ in boxes({**FLAT, "l.csv": table})] == ["nut", "bolt"]


def test_picture_in_another_folder_is_noted_or_refused(client, new_set, tmp_path):
    table = save(tmp_path, {"1.png": PNG, "l.csv": "file,label\nbad/1.png,bad"}) / "l.csv"
    (note,) = client.import_labels(new_set(), table).notes
    assert note.endswith(f"1, such as {tmp_path / '1.png'} for bad/1.png")
    with pytest.raises(TeachlineError, match="may be another picture"):
        client.import_lines(new_set(), table)
    (tmp_path / "bad").mkdir()
    with pytest.raises(TeachlineError, match="missing from its folder"):
        client.import_labels(new_set(), table)


@pytest.mark.parametrize(("ending", "write"), [("xml", voc), ("json", labelme)])
def test_renumbered_files_do_not_swap_labels(imported, ending, write):
    swapped = {f"a.{ending}": write(path="b.png"), f"b.{ending}": write(path="a.png")}
    with pytest.raises(TeachlineError, match=r"names b\.png, but is itself named like .*a\.png"):
        imported(FLAT | swapped)


def test_percent_sign_that_is_no_code_stays(boxes):
    files = dict.fromkeys(("5%Cd/a.png", "5%Fe/a.png", "%C3%B6/a.png"), PNG)
    assert [label for label, *_ in boxes(files)] == ["ö", "5%Cd", "5%Fe"]


def test_picture_named_like_the_side_file_comes_back(client, imported, new_set, tmp_path):
    name, copy = imported({"teachline.png": PNG}), new_set()
    client.export_labels(name, tmp_path, format="labelme")
    client.import_labels(copy, tmp_path)
    assert marks(client, copy) == [("teachline", 0, 0, 60, 40)]
    assert everything(client, copy) == everything(client, name)
