import asyncio
import socket
import subprocess
import sys

import grpc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.processes import teachline_server
from teachline.client import AsyncClient, Client, Frame, Reason, Sample, TeachlineError
from teachline.client.folders import class_folder_files
from teachline.client.inputs import image_message
from teachline.client.search import FIND
from teachline.v1 import error_pb2, search_pb2
from tests.failures import refused
from tests.scenes import FRAME, TEMPLATE, encoded


def test_client_imports_nothing_heavy():
    heavy = "{'cv2', 'numba', 'PIL', 'pydantic', 'rich'}"
    code = f"import sys, teachline.client; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_both_clients_have_the_same_methods():
    blocking, asynchronous = ({n for n in dir(c) if n[0] != "_"} for c in (Client, AsyncClient))
    assert blocking == asynchronous


def test_reasons_mirror_the_proto():
    assert {f"ERROR_REASON_{r.name}": r.value for r in Reason} == dict(
        error_pb2.ErrorReason.items()
    )


@given(
    st.integers(0, 300), st.integers(0, 300), st.sampled_from([(), (3,), (4,)]), st.integers(1, 2)
)
def test_spliced_request_equals_the_plain_one(height, width, channels, step):
    array = np.random.default_rng(0).integers(0, 256, (height, width, *channels), np.uint8)[
        :, ::step
    ]
    parsed = search_pb2.FindStreamRequest.FromString(
        FIND.stream_request("c", array, {"request_id": "id"})
    )
    plain = search_pb2.FindRequest(
        classifier="c", image=image_message(array), request_id="id", mode="SEARCH_MODE_ALL"
    )
    assert parsed.request == plain


def test_every_kind_of_picture_gives_the_same_match(client, bracket, tmp_path):
    file = tmp_path / "Teil ä.PNG"
    file.write_bytes(encoded(FRAME))
    deep = [FRAME.astype(np.uint16) << shift for shift in (2, 4, 8)]
    pictures = [
        np.asfortranarray(FRAME),
        np.dstack([FRAME] * 3),
        FRAME[..., None],
        *deep,
        file,
        str(file),
        file.read_bytes(),
    ]
    expected = client.find(bracket, FRAME).matches
    assert all(client.find(bracket, picture).matches == expected for picture in pictures)


def test_mistakes_in_a_call_are_named(client, bracket):
    with refused(Reason.INVALID_IMAGE, "float64"):
        client.find(bracket, FRAME / 255)
    with pytest.raises(TypeError, match="max_overlap"):
        client.find(bracket, FRAME, max_overlap=0.5)


def broken_camera():
    yield FRAME
    raise OSError("cable")


def test_failing_source_raises_after_the_frames_before_it(client, bracket):
    answers = client.find_stream(bracket, broken_camera())
    assert next(answers).matches
    with pytest.raises(OSError, match="cable"):
        next(answers)


def test_frames_that_cannot_be_sent_fail_alone(client, bracket):
    frames = [Frame("nope.png", "7"), FRAME / 2, None, FRAME]
    missing, floats, nothing, good = client.find_stream(bracket, frames)
    assert (missing.request_id, str(missing.error)[:20]) == ("7", "Cannot read nope.png")
    assert "float64" in str(floats.error)
    assert "NoneType" in str(nothing.error)
    assert good.matches
    with pytest.raises(TypeError, match="not one picture"):
        next(client.find_stream(bracket, FRAME))


def test_frame_parameters_add_to_the_streams(client, bracket):
    frames = [
        Frame(FRAME, options={"parameters": {key: 1}}) for key in ("max_overlap", "min_angle_deg")
    ]
    results = client.find_stream(bracket, frames, parameters={"min_angle_deg": 90})
    assert [len(result.matches) for result in results] == [0, 1]


def test_open_find_stream_copies_frames_and_says_when_it_has_ended(client, bracket):
    buffer = FRAME.copy()
    with client.open_find_stream(bracket) as stream:
        stream.send(buffer)
        buffer[:] = 0
        stream.send(buffer)
        assert stream.receive().matches
        stream.finish()
        assert [result.matches for result in stream] == [()]
        for action in (stream.receive, lambda: stream.send(FRAME)):
            with pytest.raises(TeachlineError, match="has ended"):
                action()


def test_asyncio_client_keeps_the_reason_of_a_refusal_that_meets_its_writes(tmp_path):
    samples = [Sample(b"", "part", "empty.png"), *[Sample(FRAME, "part")] * 30]

    async def job(address):
        async with AsyncClient(address) as own, own.open_find_stream("nobody") as only_stream:
            await only_stream.send(FRAME)
            assert (await only_stream.receive()).error.reason == Reason.NOT_FOUND
            await own.create_training_set("set")
            for _ in range(15):
                with refused(Reason.BUSY):
                    _ = [result async for result in own.find_stream("nobody", [FRAME] * 5)]
                with refused(Reason.BUSY):
                    await own.open_find_stream("nobody").send(FRAME)
                with refused(Reason.INVALID_IMAGE, "empty.png"):
                    await own.import_images("set", samples)

    with teachline_server(tmp_path, max_streams=1) as server:
        asyncio.run(job(server.address))


def test_linked_folders_are_read_once(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "x.png").touch()
    (tmp_path / "set" / "a").mkdir(parents=True)
    (tmp_path / "set" / "a" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set" / "a" / "loop").symlink_to(tmp_path / "set" / "a")
    assert list(class_folder_files(tmp_path / "set")) == ["a/linked/x.png"]


def test_absent_server_is_named():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unserved.getsockname()[1]}"
        with Client(address) as client, pytest.raises(TeachlineError, match=address) as caught:
            client.list_engines()
    assert caught.value.code == grpc.StatusCode.UNAVAILABLE


def test_asyncio_client_does_the_main_job(server, client, name):
    async def camera():
        yield Frame(FRAME, "good")
        yield Frame(b"", "bad")

    async def job():
        async with AsyncClient(server.address) as own:
            await own.create_training_set(name)
            await own.import_images(name, [Sample(TEMPLATE, "bracket")])
            await own.learn(name, "shape")
            await own.import_version(await own.export_version(name))
            with refused(Reason.NOT_FOUND):
                await own.find("nobody", FRAME)
            with pytest.raises(OSError, match="cable"):
                _ = [result async for result in own.find_stream(name, broken_camera())]
            singles = await asyncio.gather(*(own.find(name, FRAME) for _ in range(8)))
            return singles, [result async for result in own.find_stream(name, camera())]

    singles, (good, bad) = asyncio.run(job())
    assert {result.matches for result in [*singles, good]} == {client.find(name, FRAME).matches}
    assert (good.version, bad.request_id, bad.error.reason) == (2, "bad", Reason.INVALID_IMAGE)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["a/x.png", "loose.png"], "in no class folder"),
        (["a/x.png", "b/notes.txt"], "b has no pictures"),
        (["notes.txt"], "no class folders"),
    ],
)
def test_ambiguous_class_folders_are_refused(client, taught, tmp_path, files, cause):
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    with refused(Reason.INVALID_FIELD, cause):
        client.import_images(taught, tmp_path)
