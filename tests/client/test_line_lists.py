import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.client import TeachlineError
from teachline.client.folders import read_class_folders
from teachline.client.line_lists import read_line_list

ENTRIES = [("a.png", "007"), ("Größe 2.JPG", "LOT 1,5; =A1")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "lines.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(sample.name, sample.label) for sample in read_line_list(path)]

    return read


@pytest.mark.parametrize(
    "content",
    [
        'file,text\na.png,007\nGröße 2.JPG,"LOT 1,5; =A1"\n',
        '\ufeffFile;TEXT\r\n\r\na.png;007\r\n;\r\nGröße 2.JPG;"LOT 1,5; =A1"',
        "Line 2, May\n\ntext\tnote\tpicture\n007\tok\ta.png\nLOT 1,5; =A1\t\tGröße 2.JPG\n",
        'a.png, 007\nGröße 2.JPG, "LOT 1,5; =A1"',
        'sep=;\nBild;Inhalt;\na.png;007;\nGröße 2.JPG;"LOT 1,5; =A1";\n',
    ],
)
def test_table_as_users_save_it(read, content):
    assert read(content) == ENTRIES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row names a picture"),
        ("file,text\na.png,1\nb.png,\n", "row 3 needs both"),
        ("file,text\na.png,1\nb,2\n", "row 3 needs both"),
        ("file,text\na.png,1,5\n", "row 2 has more cells"),
        ("a.png,1,ok\n", "which column"),
        ("ä.png,1".encode("cp1252"), "UTF-8"),
        ("a.png,1".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_unclear_table_names_the_cause(read, content, cause):
    with pytest.raises(TeachlineError, match=cause):
        read(content)


@given(
    st.lists(st.text('A0ß ,;|"/', min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_texts_come_back(read, texts, separator):
    entries, content = [(f"{n}.png", text) for n, text in enumerate(texts)], io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("file", "text"), *entries])
    assert read(content.getvalue()) == entries


@given(st.text('a.png,;"\n\r\0text'))
def test_any_content_is_read_or_refused(read, content):
    with contextlib.suppress(TeachlineError):
        assert all(name and text for name, text in read(content))


def test_pictures_without_class_folders_are_named_after_their_classes(tmp_path):
    (tmp_path / "_background").mkdir()
    for name in ("7.png", "%2F.PNG", "notes.txt", "_background/belt.png"):
        (tmp_path / name).touch()
    assert [sample.label for sample in read_class_folders(tmp_path)] == ["/", "7", ""]
