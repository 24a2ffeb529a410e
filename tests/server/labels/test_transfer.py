"""How files are found, sent and written."""

import asyncio

import grpc
import pytest

from teachline.client import AsyncClient, Reason
from teachline.client.export_folder import export_folder
from teachline.v1 import labels_pb2 as pb
from tests.failures import refused
from tests.label_sets import PNG, coco, labelme, marks, noise, save, voc
from tests.scenes import encoded

NUT = ("nut", 10, 5, 20, 12)
BOX, CORNERS = {"bbox": [10, 5, 20, 12]}, (11, 6, 30, 17)
# Of another size, so that taking it for the right picture fails.
DECOY = encoded(noise(width=5, height=5))


@pytest.mark.parametrize(
    ("file", "content", "picture", "decoy"),
    [
        ("annotations/a.json", coco(BOX), "images/a.png", "other/a.png"),
        ("annotations/instances_val2017.json", coco(BOX), "val2017/a.png", "train2017/a.png"),
        ("annotations/val.json", coco(BOX), "images/val/a.png", "images/train/a.png"),
        ("a.json", coco(BOX, path="D:\\Anna\\day 2\\a.png"), "day 2/a.png", "a.png"),
        ("a.json", coco(BOX, path="/home/anna/Größe.PNG"), "images/Gro\u0308ße.png", "a.png"),
        ("Annotations/a.xml", voc(CORNERS, path="a"), "JPEGImages/a.PNG", "Masks/a.png"),
        ("Annotations/val/a.xml", voc(CORNERS), "JPEGImages/val/a.png", "JPEGImages/b/a.png"),
        ("b.xml", voc(CORNERS, path="old name.png"), "b.png", "a.png"),
        (
            "x/a.json",
            labelme(("rectangle", [[10, 5], [30, 17]]), path="..\\a.png"),
            "a.png",
            "x/a.png",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_usual_layouts(boxes, file, content, picture, decoy):
    files = {file: content, picture: PNG, decoy: DECOY}
    assert boxes(files) == boxes(files, file) == [NUT]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": coco(BOX)}, "Cannot find the picture 'a.png'"),
        ({"a.json": coco(BOX), "images/a.png": PNG, "img/a.png": PNG}, "may be .* or "),
        ({"a.xml": voc(), "b.xml": voc(CORNERS), "a.png": PNG}, "a.xml and .*b.xml are both"),
        ({"a.xml": voc(), "b.xml": "", "a.png": PNG}, "b.xml: It is not valid XML"),
        ({"a.json": {"images": [], "annotations": []}, "x/a.png": PNG}, "categories: Field req"),
        ({"a.xml": voc(), "a.json": coco(), "a.png": PNG}, "differ in format"),
        ({"a.json": coco(path="x" * 300), "a.png": PNG}, "Cannot find"),
    ],
)
def test_unclear_folder_names_the_cause(imported, files, cause):
    with refused(Reason.INVALID_FIELD, cause):
        imported(files)


def test_format_chooses_and_notes_tell_what_was_left(client, new_set, tmp_path):
    name, files = new_set(), {"a.xml": voc(CORNERS), "a.json": coco(), "a.png": PNG, "b.png": PNG}
    added = client.import_labels(name, save(tmp_path, files), format="voc")
    assert marks(client, name) == [NUT]
    assert added.notes == (
        "Files skipped, as they hold no labels to import: a.json",
        "Pictures left out, as no label file names them: 1, such as b.png",
    )


def test_failed_import_adds_nothing_and_leaves_no_file(client, new_set, tmp_path, server_data):
    name, before = new_set(), set((server_data / "files").iterdir())
    files = {"a.xml": voc(CORNERS), "a.png": encoded(noise(77)), "b.xml": voc(path="b.png")}
    with refused(Reason.INVALID_IMAGE, "b.png: .*truncated.* Nothing was added"):
        client.import_labels(name, save(tmp_path, {**files, "b.png": PNG[:-99]}))
    assert (client.list_images(name), client.list_classes(name)) == ([], [])
    assert set((server_data / "files").iterdir()) <= before


def requests(name, *chunks, last=True):
    yield pb.ImportLabelsRequest(training_set=name, options=pb.LabelOptions(whole_folder=True))
    for file, data in chunks:
        yield pb.ImportLabelsRequest(chunk=pb.FileChunk(name=file, data=data))
    yield pb.ImportLabelsRequest(last=last)


def test_bare_grpc_client_parses_nothing(client, stub, new_set):
    name, content = new_set(), voc(CORNERS, path="..\\a.png").encode()
    chunk = pb.FileChunk(name="../../a.xml", data=content)
    (response,) = stub.ReadLabels(iter([pb.ReadLabelsRequest(chunk=chunk, last=True)]))
    (named,) = response.pictures
    assert (response.format, named.path) == (pb.LABEL_FORMAT_VOC, "../a.png")
    labels, start, end = (chunk.name, content), (named.key, PNG[:9]), (named.key, PNG[9:])
    for stream, cause in (
        (requests(name, labels), "was not sent"),
        (requests(name, start, labels, end), "another file in between"),
        (requests(name, labels, start, end, last=False), "marked `last`"),
        (requests(name, ("a.json", b" " * (2**28 + 1))), "larger than 256 MiB"),
    ):
        with pytest.raises(grpc.RpcError, match=cause):
            stub.ImportLabels(stream)
    stub.ImportLabels(requests(name, labels, start, end))
    stub.ImportLabels(requests(name, ("bolt/1.png", PNG), ("bolt/Thumbs.db", b""), (".a.png", b"")))
    assert marks(client, name) == [NUT, ("bolt", 0, 0, 60, 40)]


def test_asyncio_client_moves_a_picture_of_many_chunks(server, client, new_set, tmp_path):
    large, first, second = encoded(noise(width=2400, height=2000), ".bmp"), new_set(), new_set()
    save(tmp_path, {"in/a.xml": voc(CORNERS, path="a.bmp"), "in/a.bmp": large, "bad.json": large})

    async def job():
        async with AsyncClient(server.address) as own:
            await own.import_labels(first, tmp_path / "in")
            await own.export_labels(first, tmp_path / "out", format="coco")
            await own.import_labels(second, tmp_path / "out")
            with refused(Reason.INVALID_FIELD, "bad.json"):
                await own.import_labels(second, tmp_path / "bad.json")

    asyncio.run(job())
    assert (tmp_path / "out/images/a.bmp").read_bytes() == large
    assert marks(client, second) == [NUT]


def test_export_overwrites_nothing_and_a_failed_one_leaves_nothing(client, taught, tmp_path):
    with refused(Reason.ALREADY_EXISTS, "not empty"):
        client.export_labels(taught, save(tmp_path, {"labels.csv": "mine"}), format="csv")
    with refused(Reason.NOT_FOUND):
        client.export_labels("nobody", tmp_path / "new/deeper", format="csv")
    with refused(Reason.INVALID_FIELD, "format must be"):
        client.export_labels(taught, tmp_path / "new", format="lines")
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("labels.csv", "mine")]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "{}/x", "..\\x", "C:x", "", "a/1"])
def test_export_stays_in_its_folder_whatever_the_server_sends(tmp_path, name):
    def receive():
        with export_folder(tmp_path / "out") as write:
            for one in ("a/1", "a/2", name.format(tmp_path)):
                write(pb.FileChunk(name=one, data=b"x"))

    with refused(Reason.INVALID_FIELD, "no path in the folder|File exists"):
        receive()
    assert list(tmp_path.iterdir()) == []
