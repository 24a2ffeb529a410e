"""Vector labels in tables."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teachline.client import Reason, Sample
from tests.failures import refused
from tests.label_sets import PNG, marks, noise
from tests.scenes import encoded

PICTURES = {"a.png": PNG, "b.png": encoded(noise(1))}


def values_in(client, name):
    return [one.values for one in client.list_instances(name)]


@pytest.mark.parametrize("path", ["", "t.csv"])
@pytest.mark.parametrize(
    "table",
    [
        "file,value1,value2\na.png,1.5,-2\nb.png,0,3e2\n",
        "\ufeffMessung\r\n\r\nFile;Value 2 (mm);VALUE_1 [°];note\r\n"
        "a.png;-2;1,5;ok\r\n;;;\r\nb.png;300;0\r\n",
        "value0\tvalue1\tpath\n 1.50\t-2\ta.png\n+0\t300.\tb.png",
    ],
)
def test_tables_as_people_save_them(client, imported, table, path):
    name = imported({"t.csv": table, **PICTURES}, path)
    assert values_in(client, name) == [(1.5, -2), (0, 300)]
    assert marks(client, name) == [("part", 0, 0, 60, 40)] * 2


def test_values_beside_classes_and_boxes(client, imported):
    table = (
        "file,label,x,y,width,height,value1\na.png,NaN,1,2,9,8,4\na.png,,20,2,9,8,5\nb.png,,,,,,\n"
    )
    name = imported({"t.csv": table, **PICTURES})
    assert values_in(client, name) == [(4,), (5,)]
    assert marks(client, name) == [("NaN", 1, 2, 9, 8), ("part", 20, 2, 9, 8)]


def test_a_lone_value_counts_only_where_it_can_mean_nothing_else(client, imported):
    files = {"t.csv": "file,value\na.png,7\n", **PICTURES}
    assert (
        values_in(client, imported(files)) == values_in(client, imported(files, "t.csv")) == [(7,)]
    )
    assert marks(client, imported(files, "t.csv", format="csv"))[0][0] == "7"
    assert values_in(client, imported(files | {"t.csv": "file,label,value\na.png,nut,x\n"})) == [()]
    folders = {"t.csv": "file,value\nx/a.png,7\ny/a.png,8\n", "x/a.png": PNG, "y/a.png": PNG}
    assert values_in(client, imported(folders)) == [(), ()]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,value1\na.png,NaN\n", 'row 2: value1 must be a finite number .* "NaN"'),
        ("file,value1\na.png,1e999\n", "finite number"),
        ("file,value1\na.png,1\nb.png,\n", "row 3: It has no values"),
        ("file,value1,value2\na.png,,2\n", "value1 must be"),
        ("file,value1\na.png,1,5\n", "more cells than headings"),
        ("file;value1\na.png;1.024\n", "thousands or a fraction"),
        ("file;value1\na.png;-1.024\n", "thousands or a fraction"),
        ('file,value1\na.png,"+1,024"\n', "thousands or a fraction"),
        ("file;value1\na.png;1.000,5\n", 'written like -1234.5, but is "1.000,5"'),
        ("file,value1,value3\na.png,1,2\n", "value1, value2 and so on, each once"),
        ("file,angle,height\na.png,1,2\n", '"value1", "value2"'),
        ("file" + "".join(f",value{n}" for n in range(65)) + "\na.png,1\n", "limit is 64"),
    ],
)
def test_bad_values_are_refused(imported, table, cause):
    with refused(Reason.INVALID_FIELD, cause):
        imported({"t.csv": table, **PICTURES}, "t.csv")


@settings(max_examples=8)
@given(st.lists(st.lists(st.floats(-1e14, 1e14), max_size=5).map(tuple), min_size=1, max_size=3))
def test_a_table_alone_carries_values_exactly(client, new_set, tmp_path_factory, vectors):
    name, copy, folder = new_set(), new_set(), tmp_path_factory.mktemp("export")
    client.import_images(name, [Sample(noise(n), "nut", values=v) for n, v in enumerate(vectors)])
    client.export_labels(name, folder, format="csv")
    (folder / "teachline.json").unlink()
    client.import_labels(copy, folder)
    assert values_in(client, copy) == vectors


def test_values_that_were_edited_in_an_export_win(client, new_set, tmp_path):
    name, copy = new_set(), new_set()
    client.import_images(name, [Sample(PNG, values=[1.25])])
    client.export_labels(name, tmp_path, format="csv")
    table = tmp_path / "labels.csv"
    table.write_bytes(table.read_bytes().replace(b"1.25", b"7.5"))
    client.import_labels(copy, tmp_path)
    assert values_in(client, copy) == [(7.5,)]
