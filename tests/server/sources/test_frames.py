"""Grabbing, triggering, pushing and keeping frames."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from benchmarks.processes import teachline_server
from teachline.client import AsyncClient, Client, FromSource, Reason, Step
from teachline.engines.geometry import Pose
from teachline.server.images import decode_file
from teachline.v1.image_pb2 import Pixels
from tests.cameras import number_of, numbered, write_pictures
from tests.failures import refused
from tests.scenes import FRAME, POSE, is_near, line, scene


@pytest.fixture
def stepped(client, source, replay):
    write_pictures(replay, map(numbered, range(12)))
    (replay / "Thumbs.db").write_bytes(b"x")
    (replay / "._0.png").write_bytes(b"x")
    created = client.create_source(source, "folder", {"path": source, "trigger": "software"})
    assert (created.state, created.trigger) == ("running", "software")
    return source


@pytest.fixture
def pushed(client, source):
    return client.create_source(source, "push").name


def shown(client, frame):
    return number_of(client.download_frame(frame).pixels)


def test_grab_after_a_trigger_is_that_triggers_frame(client, stepped):
    for number in range(14):
        before = datetime.now(UTC)
        trigger_id = client.trigger(stepped)
        frame = client.grab(stepped, ["next", "newest"][number % 2])
        assert (frame.trigger_id, frame.sequence) == (trigger_id, number + 1)
        assert (shown(client, frame), frame.name) == (number % 12, f"{number % 12}.png")
        assert frame.capture_time > before - timedelta(milliseconds=1)


def test_frame_of_a_trigger_is_given_once(client, stepped):
    first, second = client.trigger(stepped), client.trigger(stepped)
    assert shown(client, client.grab(stepped)) == 1
    with refused(Reason.NO_FRAME, "waits for a trigger"):
        client.grab(stepped, timeout_ms=50)
    assert [shown(client, client.grab(stepped, trigger_id=one)) for one in (first, second)] == [
        0,
        1,
    ]
    with refused(Reason.NOT_FOUND, "Trigger 7"):
        client.grab(stepped, trigger_id=7)

    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(client.grab, stepped)
        time.sleep(0.2)
        client.trigger(stepped)
        assert shown(client, waiting.result()) == 2
    with refused(Reason.NO_FRAME):
        client.grab(stepped, timeout_ms=50)


def test_clients_that_trigger_at_once_each_get_their_own_frame(client, stepped):
    with ThreadPoolExecutor(6) as threads:
        frames = list(threads.map(lambda _: client.grab(stepped, "trigger"), range(60)))
    assert sorted(frame.sequence for frame in frames) == list(range(1, 61))


def test_damaged_frame_fails_its_grab_and_is_counted(client, stepped, replay):
    (replay / "1.png").write_bytes((replay / "1.png").read_bytes()[:40])
    client.grab(stepped, "trigger")
    with refused(Reason.FRAME_INCOMPLETE, r"1\.png.*truncated"):
        client.grab(stepped, "trigger")
    with refused(Reason.FRAME_INCOMPLETE):
        client.grab(stepped, "newest")
    frame = client.grab(stepped, "trigger")
    assert (shown(client, frame), frame.sequence) == (2, 3)
    counts = client.get_source(stepped).counts
    assert (counts.frames, counts.incomplete) == (2, 1)


def test_grab_from_a_running_source_is_never_older_than_the_call(client, source, replay):
    write_pictures(replay, map(numbered, range(3)))
    client.create_source(source, "folder", {"path": source, "rate_hz": 50, "preload": True})
    for choice in ("next", "trigger", "next"):
        client.trigger(source)
        time.sleep(0.05)
        before = datetime.now(UTC)
        assert client.grab(source, choice).capture_time > before - timedelta(milliseconds=1)


def test_frame_captured_before_a_trigger_does_not_answer_it(client, pushed):
    client.push_frame(pushed, numbered(1))
    client.trigger(pushed)
    client.push_frame(pushed, numbered(2), capture_time=datetime.now(UTC) - timedelta(seconds=9))
    with refused(Reason.NO_FRAME):
        client.grab(pushed, "newest", timeout_ms=50)
    client.push_frame(pushed, numbered(3))
    client.push_frame(pushed, numbered(4))
    assert shown(client, client.grab(pushed)) == 3
    assert shown(client, client.grab(pushed, "newest")) == 4
    client.push_frame(pushed, numbered(5), capture_time=datetime.now(UTC) - timedelta(seconds=9))
    assert shown(client, client.grab(pushed, "newest")) == 3


def test_every_part_and_form_of_a_frame(client, pushed):
    client.create_pipeline(pushed, [Step("crop", {"width": 100, "height": 50})])
    client.update_source(pushed, pipeline=pushed)
    deep = np.pad(np.tile(FRAME, (4, 3)).astype("<u2") << 4, ((0, 0), (0, 3))).tobytes()
    pixels = Pixels(
        width=1920, height=1920, format="PIXEL_FORMAT_MONO12", stride_bytes=3846, data=deep
    )
    points = np.random.default_rng(0).uniform(100, 900, (6, 8, 3)).astype(np.float32)
    points[0, 0] = np.nan
    frame = client.push_frame(pushed, pixels, ranges=points)
    assert (frame.format, frame.range_format, frame.width) == ("mono12", "coord3d_abc32f", 1920)

    assert np.array_equal(client.download_frame(frame).pixels, FRAME[:50, :100])
    assert np.array_equal(
        client.download_frame(frame, part="unprocessed").pixels[:480, :640], FRAME
    )
    assert client.download_frame(frame, part="native").data == deep
    assert np.array_equal(client.download_frame(frame, part="range").pixels, points, equal_nan=True)
    small = client.download_frame(frame, part="unprocessed", jpeg_quality=90, max_side_px=300)
    assert decode_file(small.data).shape == (300, 300)
    assert decode_file(small.data).mean() == pytest.approx(FRAME.mean(), abs=1)
    assert decode_file(client.download_frame(frame, part="range", jpeg_quality=100).data)[0, 0] < 5

    depth = Pixels(
        width=2, height=1, format="PIXEL_FORMAT_COORD3D_C16", unit_mm=0.1, data=b"\0\0\xe8\3"
    )
    frame = client.push_frame(pushed, ranges=depth)
    assert np.array_equal(client.download_frame(frame, part="range").pixels, [[np.nan, 100]], True)
    with refused(Reason.INVALID_IMAGE, "no picture"):
        client.download_frame(frame)


def test_bad_push_is_refused_and_counted(client, pushed):
    with refused(Reason.INVALID_IMAGE, "take 4 bytes"):
        client.push_frame(
            pushed, Pixels(width=2, height=2, format="PIXEL_FORMAT_MONO8", data=b"abc")
        )
    assert client.get_source(pushed).counts.incomplete == 1
    client.stop_source(pushed)
    with refused(Reason.SOURCE_STOPPED):
        client.push_frame(pushed, FRAME)


def test_frames_serve_for_teaching_and_searching(client, pushed, digits):
    frame = client.push_frame(pushed, scene(Pose(320, 240)))
    client.create_training_set(pushed)
    image = client.create_image(pushed, frame)
    client.create_model(pushed, "bracket", image.id, window=(228, 170, 185, 141))
    client.learn(pushed, "shape")
    frame = client.push_frame(pushed, FRAME)
    for picture in (frame, frame.id, FromSource(pushed, "newest")):
        result = client.find(pushed, picture)
        assert (result.frame, result.frame_id) == (frame, frame.id)
        assert result.matches[0].position == pytest.approx(POSE[:2], abs=0.05)
    assert client.read(digits, client.push_frame(pushed, line("4711")), expect="4711").verified


def test_results_are_in_the_cameras_pixels_behind_both_pipelines(client, pushed, taught):
    client.create_pipeline(f"{pushed} own", [Step("pyramid_down"), Step("invert")])
    client.learn(taught, "shape", pipeline=f"{pushed} own")
    client.create_pipeline(
        pushed, [Step("crop", {"x": 90, "y": 33}), Step("rotate", {"angle_deg": 90})]
    )
    client.update_source(pushed, pipeline=pushed)
    (match,) = client.find(taught, client.push_frame(pushed, FRAME)).matches
    assert is_near(Pose(*match.position, match.angle_deg), POSE, px=0.1, deg=0.1)

    client.update_pipeline(pushed, steps=[Step("crop", {"x": 500})])
    assert client.find(taught, client.push_frame(pushed, FRAME)).matches == ()
    with refused(Reason.INVALID_PIPELINE, r"Step 1 \(mono\).*640x480 grey"):
        client.update_pipeline(pushed, steps=[Step("mono")])
    with refused(Reason.IN_USE, "detach"):
        client.delete_pipeline(pushed)


def test_old_frames_expire_and_a_busy_source_ousts_only_its_own(tmp_path):
    megabyte = np.zeros((1000, 1000), np.uint8)
    with teachline_server(tmp_path, frame_memory_mb=6) as server, Client(server.address) as client:
        for name in ("slow", "fast"):
            client.create_source(name, "push")
        slow = [client.push_frame("slow", megabyte) for _ in range(2)]
        fast = [client.push_frame("fast", megabyte) for _ in range(20)]
        for frame in (*slow, *fast[-4:]):
            assert client.download_frame(frame).frame == frame
        with refused(Reason.FRAME_EXPIRED, "frame_memory_mb"):
            client.download_frame(fast[-5])
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        assert client.push_frame("fast", megabyte).id > fast[-1].id
        with refused(Reason.FRAME_EXPIRED):
            client.download_frame(fast[-1])


def test_asyncio_client(server, pushed, bracket):
    async def watch():
        async with (
            AsyncClient(server.address) as client,
            client.watch_find(bracket, pushed) as results,
            client.watch_frames(pushed) as pictures,
        ):
            frame = await client.push_frame(pushed, FRAME)
            with refused(Reason.NOT_FOUND, "no source"):
                async with client.watch_frames("none"):
                    pass
            return frame, await results.receive(), await pictures.receive()

    frame, result, picture = asyncio.run(watch())
    assert result.frame == picture.frame == frame
    assert len(result.matches) == 1
    assert np.array_equal(picture.pixels, FRAME)


def test_stream_takes_each_frame_as_its_request_arrives_and_none_twice(client, stepped, bracket):
    other = client.create_source(f"{stepped} pushed", "push").name
    with client.open_find_stream(bracket, queue_size=8) as stream:
        # These two hold the stream up until their frames are pushed.
        stream.send(FromSource(other))
        stream.send(FromSource(other))
        trigger_ids = []
        for _ in range(2):
            trigger_ids.append(client.trigger(stepped))
            stream.send(FromSource(stepped))
            time.sleep(0.3)
        for _ in range(2):
            assert client.push_frame(other, FRAME) == stream.receive().frame
            time.sleep(0.1)
        assert [stream.receive().frame.trigger_id for _ in range(2)] == trigger_ids


def test_no_frame_of_an_earlier_time_or_device_is_given(client, stepped, replay):
    client.set_features(stepped, {"playing": True})
    client.trigger(stepped)
    client.grab(stepped)
    client.set_features(stepped, {"playing": False})
    with refused(Reason.NO_FRAME):
        client.grab(stepped, timeout_ms=50)
    write_pictures(replay / "other", [numbered(20)])
    client.update_source(stepped, parameters={"path": f"{stepped}/other"})
    with refused(Reason.NO_FRAME):
        client.grab(stepped, "newest", timeout_ms=50)
    with refused(Reason.INVALID_PARAMETER, "from 0 to 0"):
        client.set_features(stepped, {"position": "9" * 400})
