import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from benchmarks.processes import teachline_server
from teachline.client import Client, Frame, Reason, Region, TeachlineError
from teachline.client import Pose as ClientPose
from teachline.engines.geometry import Pose
from teachline.v1 import image_pb2, search_pb2, search_pb2_grpc
from teachline.v1.image_pb2 import Pixels
from tests.conftest import teach
from tests.failures import refused
from tests.scenes import FRAME, POSE, TEMPLATE, encoded, scene
from tests.waiting import until

LEFT, RIGHT = Pose(140, 330, 10), Pose(470, 150, -100)
TWO_PARTS = scene(LEFT, RIGHT)
# The right part loses a corner, so that it scores less.
TWO_PARTS[:110, 440:] = 50
NAN = float("nan")


@pytest.fixture(scope="module")
def stencil(client):
    return client.learn(teach(client, "stencil"), "stencil").classifier


def places(result):
    return [(round(match.position.x), round(match.position.y)) for match in result.matches]


def taking(seconds, request_id=""):
    return Frame(TEMPLATE, request_id, {"parameters": {"find_seconds": seconds}})


def test_result_says_what_was_found_by_whom_and_how_fast(client, bracket):
    earlier = client.find(bracket, FRAME)
    result = client.find(bracket, FRAME, request_id="part 7")
    (match,) = result.matches
    assert (match.label, match.scale) == ("bracket", 1)
    assert (*match.position, match.angle_deg) == pytest.approx(POSE[:3], abs=0.03)
    assert match.corners[2] == pytest.approx(POSE.apply(88.5, 68.5), abs=0.1)
    assert (result.request_id, result.classifier, result.version) == ("part 7", bracket, 1)
    assert result.frame_id > earlier.frame_id
    timing = result.timing
    assert timing.total_ms >= timing.queue_ms + timing.decode_ms + timing.compute_ms > 0


def test_modes_and_limits(client, bracket):
    left, right = LEFT[:2], RIGHT[:2]
    assert places(client.find(bracket, TWO_PARTS)) == [left, right]
    assert places(client.find(bracket, TWO_PARTS, mode="best")) == [left]
    assert places(client.find(bracket, TWO_PARTS, max_results=1)) == [left]
    assert places(client.find(bracket, TWO_PARTS, min_score=0.95)) == [left]
    assert places(client.find(bracket, TWO_PARTS, mode="first")) == [right]
    rightwards = Region((320, 240), 640, 480, scan_direction="right")
    assert places(client.find(bracket, TWO_PARTS, mode="first", region=rightwards)) == [left]
    upright = {"min_angle_deg": -20, "max_angle_deg": 20}
    assert places(client.find(bracket, TWO_PARTS, parameters=upright)) == [left]


def test_turned_region_follows_an_earlier_match(client, bracket):
    anchor = client.find(bracket, TWO_PARTS).matches[0].pose
    beside = LEFT.relative(*RIGHT[:2])
    assert places(client.find(bracket, TWO_PARTS, region=Region(beside, 6, 6, follow=anchor))) == [
        RIGHT[:2]
    ]
    assert not client.find(bracket, TWO_PARTS, region=Region(beside, 6, 6)).matches
    for angle, count in ((-28.6, 2), (28.6, 0)):
        strip = Region((305, 240), 400, 10, angle)
        assert len(client.find(bracket, TWO_PARTS, region=strip).matches) == count


@pytest.mark.parametrize("size", [(641, 479), (410, 400)])
def test_any_size_works_and_blank_frames_have_no_match(client, bracket, size):
    assert places(client.find(bracket, scene(Pose(200, 190, 5), size=size))) == [(200, 190)]
    for grey in (0, 255):
        assert client.find(bracket, np.full(size[::-1], grey, np.uint8)).matches == ()


def test_frame_of_150_megapixels_is_searched(client, bracket):
    huge = np.full((10_000, 15_000), 50, np.uint8)
    huge[-480:, -640:] = FRAME
    (match,) = client.find(bracket, huge).matches
    assert match.position == pytest.approx((14_360 + POSE.x, 9520 + POSE.y), abs=0.05)


MONO8 = image_pb2.PIXEL_FORMAT_MONO8
BAD_FRAMES = [
    (
        Frame(Pixels(width=4, height=4, format=MONO8, data=bytes(15))),
        Reason.INVALID_IMAGE,
        "take 16 bytes, but 15",
    ),
    (
        Frame(Pixels(width=4, height=4, format=99, data=bytes(16))),
        Reason.INVALID_IMAGE,
        "format 99",
    ),
    (Frame(Pixels(width=20_000, height=20_000, format=MONO8)), Reason.IMAGE_TOO_LARGE, "160000000"),
    (Frame(np.zeros((0, 5), np.uint8)), Reason.INVALID_IMAGE, "5x0"),
    (Frame(encoded(FRAME, ".jpg")[:9000]), Reason.INVALID_IMAGE, "truncated"),
    (Frame(b"GIF89a"), Reason.INVALID_IMAGE, "another format"),
    (Frame(FRAME, options={"version": 99}), Reason.NOT_FOUND, "no version 99"),
    (Frame(FRAME, options={"min_score": NAN}), Reason.INVALID_FIELD, "min_score"),
    (Frame(FRAME, options={"timeout_ms": -1}), Reason.INVALID_FIELD, "timeout_ms"),
    (Frame(FRAME, options={"timeout_ms": 1e-6}), Reason.DEADLINE, "not searched within"),
    (Frame(FRAME, options={"region": Region((0, 0), 0, 5)}), Reason.INVALID_FIELD, "region.width"),
    (
        Frame(FRAME, options={"region": Region((0, 0), 5, 5, follow=ClientPose((0, 0), NAN))}),
        Reason.INVALID_FIELD,
        "region.follow.angle_deg",
    ),
    (
        Frame(FRAME, options={"parameters": {"max_overlap": NAN}}),
        Reason.INVALID_PARAMETER,
        "finite",
    ),
    (Frame(FRAME, options={"parameters": {"speed": 1}}), Reason.INVALID_PARAMETER, '"speed"'),
]


@pytest.mark.parametrize(("frame", "reason", "cause"), BAD_FRAMES)
def test_bad_frame_fails_its_call_but_only_its_item_in_a_stream(
    client, bracket, frame, reason, cause
):
    with refused(reason, cause):
        client.find(bracket, frame.image, **frame.options)
    before, bad, after = client.find_stream(bracket, [FRAME, frame, FRAME])
    assert before.matches == after.matches != ()
    with refused(reason, cause):
        _ = bad.matches


def test_late_result_is_an_error_not_an_answer(client, server, stencil):
    with refused(Reason.DEADLINE):
        client.find(stencil, TEMPLATE, timeout_ms=50, parameters={"find_seconds": 0.2})
    with Client(server.address, timeout=0.05) as hasty, refused(Reason.DEADLINE):
        hasty.find(stencil, TEMPLATE, parameters={"find_seconds": 0.2})


def test_timeout_bounds_the_wait_for_a_thread(tmp_path, client, stencil):
    with teachline_server(tmp_path, search_threads=1) as server, Client(server.address) as own:
        own.import_version(client.export_version(stencil))
        for options in ({"parameters": {"find_seconds": 600}}, {}):
            with refused(Reason.DEADLINE, "within 200.0 ms"):
                own.find(stencil, TEMPLATE, timeout_ms=200, **options)
        server.process.kill()


def test_message_over_the_limit_names_the_setting(tmp_path):
    with (
        teachline_server(tmp_path, max_image_pixels=100) as server,
        Client(server.address) as own,
        refused(Reason.IMAGE_TOO_LARGE, "max_image_pixels"),
    ):
        own.find("nobody", np.zeros((9000, 9000), np.uint8))


def test_every_frame_policy_answers_all_in_order(client, stencil):
    frames = [taking(0.2, "0"), *(taking(0, str(number)) for number in range(1, 100))]
    results = list(client.find_stream(stencil, frames, queue_size=2))
    assert [result.request_id for result in results] == [str(number) for number in range(100)]
    assert all(result.matches for result in results)


def test_full_queue_holds_the_sender_back(client, stencil):
    sent, large = [], np.zeros((2000, 2000), np.uint8)

    def frames():
        yield taking(1)
        for number in range(200):
            sent.append(number)
            yield large

    answers = client.find_stream(stencil, frames())
    next(answers)
    # The queue holds 4, and the connection's buffers a few more.
    assert len(sent) < 50
    answers.close()


def test_newest_only_policy_drops_waiting_frames_and_says_so(client, stencil):
    frames = [taking(0.5, str(number)) for number in range(40)]
    results = list(client.find_stream(stencil, frames, policy="newest_only"))
    assert [result.request_id for result in results] == [str(number) for number in range(40)]
    assert results[-1].matches
    reasons = [result.error.reason for result in results if result.error]
    assert set(reasons) == {Reason.FRAME_DROPPED}
    assert len(reasons) >= 35


def test_generated_stub_works_without_the_client(server, bracket):
    image = image_pb2.ImageInput(encoded=encoded(FRAME))
    good = search_pb2.FindStreamRequest(
        request=search_pb2.FindRequest(classifier=bracket, image=image)
    )
    with grpc.insecure_channel(server.address) as channel:
        stub = search_pb2_grpc.SearchServiceStub(channel)
        found, empty = stub.FindStream(iter([good, search_pb2.FindStreamRequest()]))
        assert (len(found.matches), empty.HasField("error")) == (1, True)
        with pytest.raises(grpc.RpcError) as caught:
            stub.Find(search_pb2.FindRequest(classifier="nobody", image=image))
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND
    assert ("teachline-reason", "6") in caught.value.trailing_metadata()


def test_overload_is_refused_while_idle_streams_cost_no_thread(tmp_path, client, stencil):
    limits = {"search_threads": 1, "max_waiting_searches": 1, "max_streams": 5}
    with teachline_server(tmp_path, **limits) as server, Client(server.address) as own:
        own.import_version(client.export_version(stencil))

        def failure(action):
            try:
                action()
            except TeachlineError as error:
                return error.reason

        cameras = [queue.SimpleQueue() for _ in range(5)]
        streams = [own.find_stream(stencil, iter(camera.get, None)) for camera in cameras]
        for camera, stream in zip(cameras, streams, strict=True):
            camera.put(taking(0))
            assert next(stream).matches
        assert failure(lambda: list(own.find_stream(stencil, [TEMPLATE]))) == Reason.BUSY
        streams[0].close()
        until(lambda: failure(lambda: list(own.find_stream(stencil, [TEMPLATE]))) is None)

        def slow_call(_):
            return failure(lambda: own.find(stencil, TEMPLATE, parameters={"find_seconds": 1}))

        with ThreadPoolExecutor(6) as threads:
            outcomes = list(threads.map(slow_call, range(6)))
        assert (outcomes.count(None), outcomes.count(Reason.BUSY)) == (2, 4)
        for camera in cameras:
            camera.put(None)
