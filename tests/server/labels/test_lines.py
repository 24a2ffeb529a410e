import contextlib
import csv
import io

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.v1 import labels_pb2 as pb

ENTRIES = [("a.png", "007"), ("Größe 2.JPG", "LOT 1,5; =A1")]


@pytest.fixture(scope="module")
def read(stub):
    def read(content, format=pb.LABEL_FORMAT_LINES):
        data = content if isinstance(content, bytes) else content.encode()
        chunk, options = pb.FileChunk(name="lines.csv", data=data), pb.LabelOptions(format=format)
        request = pb.ReadLabelsRequest(options=options, chunk=chunk, last=True)
        responses = stub.ReadLabels(iter([request]))
        return [(one.path, one.text) for response in responses for one in response.pictures]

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
        ("", "No row names a picture"),
        ("file,text\na.png,1\nb.png,\n", "row 3: It needs both"),
        ("file,text\na.png,1\nb,2\n", "row 3: It needs both"),
        ("file,text\na.png,1,5\n", "row 2: It has more cells"),
        ("a.png,1,ok\n", "which column"),
        ("ä.png,1".encode("cp1252"), "UTF-8"),
        ("a.png,1".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_unclear_table_names_the_cause(read, content, cause):
    with pytest.raises(grpc.RpcError, match=cause):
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
    with contextlib.suppress(grpc.RpcError):
        assert all(name and text for name, text in read(content))


def test_headings_tell_lines_from_labels(read):
    detect = pb.LABEL_FORMAT_UNSPECIFIED
    assert read("file,Text\na.png,7", detect) == read("file,label\na.png,7") == [("a.png", "7")]
    assert read("file,Label\na.png,7", detect) == [("a.png", "")]
    for unclear in ("a.png,7", "file,kind\na.png,7", "file,label,text\na.png,7,7"):
        with pytest.raises(grpc.RpcError, match="classes or lines of text"):
            read(unclear, detect)
