"""One source, and many who watch it."""

import time
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.client import Reason
from teachline.engines.geometry import Pose
from teachline.server.errors import ServiceError
from teachline.server.images import decode_file
from teachline.server.pixels import Raw
from teachline.server.sources.frames import SourceFrame
from teachline.server.sources.subscription import Notice, Subscription
from teachline.v1.frame_pb2 import FrameInfo
from tests.cameras import numbered, write_pictures
from tests.failures import refused
from tests.scenes import FRAME, line, scene
from tests.waiting import until


def test_each_watcher_gets_each_frame_or_why_not(client, source, replay, bracket):
    write_pictures(replay, [scene(Pose(200 + 10 * number, 200)) for number in range(6)])
    (replay / "3.png").write_bytes(b"")
    client.create_source(
        source, "folder", {"path": source, "rate_hz": 200, "loop": False}, stopped=True
    )
    watches = [client.watch_find(bracket, source, queue_size=8, request_id="a") for _ in range(2)]
    client.start_source(source)
    for watch in watches:
        results = list(watch)
        assert [result.frame.sequence for result in results] == [1, 2, 3, 4, 5, 6]
        assert results.pop(3).error.reason == Reason.FRAME_INCOMPLETE
        assert [round(one.matches[0].position.x) for one in results] == [200, 210, 220, 240, 250]
        assert {result.request_id for result in results} == {"a"}
    assert client.get_source(source).state == "ended"
    with refused(Reason.SOURCE_STOPPED, "played to its end"):
        client.watch_find(bracket, source)
    assert client.start_source(source).counts.frames >= 5


def test_watch_verifies_text(client, source, digits):
    client.create_source(source, "push")
    with client.watch_read(digits, source, expect="2031") as watch:
        for text in ("2031", "2081"):
            client.push_frame(source, line(text))
        assert [result.verified for result in islice(watch, 2)] == [True, False]


def test_watch_that_cannot_work_is_refused_at_once(client, source, bracket):
    client.create_source(source, "push")
    with refused(Reason.NOT_FOUND, "no classifier"):
        client.watch_find("none", source)
    with refused(Reason.UNSUPPORTED_TASK):
        client.watch_read(bracket, source)
    with refused(Reason.INVALID_FIELD, "max_rate_hz"):
        client.watch_frames(source, policy="every_frame", max_rate_hz=5)
    with refused(Reason.INVALID_FIELD, "NATIVE"):
        client.watch_frames(source, part="native", jpeg_quality=80)


def test_stalled_reader_costs_another_no_frame(client, source):
    client.create_source(source, "push")
    large = np.zeros((1500, 1500), np.uint8)
    with (
        client.watch_frames(source, policy="every_frame", queue_size=2) as stalled,
        client.watch_frames(source, policy="every_frame", max_side_px=10) as quick,
    ):
        for _ in range(40):
            assert client.push_frame(source, large) == quick.receive().frame
        late = list(islice(stalled, 40))
    assert [picture.frame.sequence for picture in late] == list(range(1, 41))
    dropped = [picture.error.reason for picture in late if picture.error]
    assert set(dropped) == {Reason.FRAME_DROPPED}
    assert client.get_source(source).counts.skipped == len(dropped)
    assert late[-1].pixels.shape == large.shape


def test_live_view_is_reduced_and_capped(client, source, replay):
    write_pictures(replay, [np.dstack([FRAME, FRAME // 2, FRAME // 4])])
    client.create_source(source, "folder", {"path": source, "rate_hz": 100, "preload": True})
    with client.watch_frames(source, jpeg_quality=80, max_side_px=200, max_rate_hz=10) as view:
        began = time.monotonic()
        pictures = list(islice(view, 4))
        # However slow the machine, the cap can only make this longer.
        assert time.monotonic() - began > 0.25
    assert all(b.frame.sequence > a.frame.sequence + 1 for a, b in pairwise(pictures))
    pixels = decode_file(pictures[0].data)
    assert pixels.shape == (150, 200, 3)
    assert pixels.mean(axis=(0, 1)) == pytest.approx(FRAME.mean() / np.array([4, 2, 1]), abs=2)
    assert client.get_source(source).counts.skipped == 0


def test_watch_outlasts_a_stop_but_not_a_deletion(client, source):
    client.create_source(source, "push")
    with client.watch_frames(source, policy="every_frame") as watch:
        client.stop_source(source)
        client.start_source(source)
        frame = client.push_frame(source, numbered(1))
        client.delete_source(source)
        assert watch.receive().error.reason == Reason.SOURCE_STOPPED
        assert watch.receive().frame == frame
        with refused(Reason.SOURCE_STOPPED, "deleted"):
            watch.receive()
    until(lambda: source not in [one.name for one in client.list_sources()])


@given(
    size=st.integers(1, 5),
    runs=st.lists(
        st.tuples(st.sampled_from(["frame", "notice", "read"]), st.integers(1, 300)), max_size=6
    ),
)
def test_subscription_accounts_for_every_frame_in_order_within_bounds(size, runs):
    subscription, sequence, received = Subscription(size, tells_of_skips=True), 0, []
    raw, error = Raw.of_array(numbered(0)), ServiceError(Reason.FRAME_INCOMPLETE, "")

    def read():
        try:
            anext(subscription).send(None)
        except StopIteration as item:
            received.append(item.value)

    def accounted():
        return sum(item.count if isinstance(item, Notice) else 1 for item in received)

    for action, count in runs:
        if action == "read" and accounted() < sequence:
            read()
        for _ in range(count if action != "read" else 0):
            info = FrameInfo(sequence=(sequence := sequence + 1))
            is_frame = action == "frame"
            subscription.add(
                SourceFrame(info, raw, None, 0, None) if is_frame else Notice(error, info)
            )
    read_in_time = len(received)
    while accounted() < sequence:
        read()
        last = received[-1]
        assert (last.frame if isinstance(last, Notice) else last.info).sequence == accounted()
    late = received[read_in_time:]
    assert sum(isinstance(item, SourceFrame) for item in late) <= size
    assert len(late) <= 256 + size
