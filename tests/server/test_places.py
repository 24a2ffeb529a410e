"""Classifying and regressing through a real server."""

import asyncio
import math

import numpy as np
import pytest

from teachline.client import AsyncClient, Frame, Pose, Reason, Region, Sample, Step
from teachline.engines import geometry
from tests.failures import refused
from tests.gauges import character, characters, gauge, gauges
from tests.scenes import DIGITS, RING_CENTER, on_ring, printed

MARKS = {"7": geometry.Pose(60, 50), "2": geometry.Pose(150, 120, 40), "4": geometry.Pose(260, 70)}
PAGE = printed(*MARKS.items(), size=(320, 180))
POSES = [Pose.of(*pose) for pose in MARKS.values()]
REGIONS = [Region(one.position, 31, 45, one.angle_deg) for one in POSES]


def fill(client, name, labelled):
    client.create_training_set(name)
    client.import_images(name, [Sample(picture, label) for label, picture in labelled])
    return name


def accepted(result):
    return [None if one.rejected else one.label for one in result.results]


@pytest.fixture(scope="module")
def sorter(client):
    return client.learn(fill(client, "sorter", characters("247", 6)), "ridge").classifier


@pytest.fixture(scope="module")
def dial(client):
    client.create_training_set("dial")
    client.import_images("dial", [Sample(picture, values=values) for values, picture in gauges()])
    return client.learn("dial", "ridge").classifier


def test_whole_picture(client, sorter):
    result = client.classify(sorter, character("4", 50), request_id="part 1")
    assert (result.label, result.rejected, result.request_id) == ("4", False, "part 1")
    (only,) = result.results
    assert next(iter(only.confidences.items())) == ("4", result.confidence)
    assert sorted(only.confidences) == ["2", "4", "7"]
    assert client.classify(sorter, character("X")).rejected
    assert client.classify(sorter, character("4", 50), min_score=1).rejected
    assert len(client.classify(sorter, PAGE, max_results=2).results[0].confidences) == 2
    assert client.get_classifier(sorter).active.parameters["lambda"] > 0


def test_regions_poses_and_the_matches_of_a_search(client, sorter, digits):
    for places in (POSES, REGIONS, [Region((0, 0), 31, 45, follow=one) for one in POSES]):
        result = client.classify(sorter, PAGE, places=places)
        assert (accepted(result), result.label, result.rejected) == (list(MARKS), "7", False)
    assert accepted(client.classify(sorter, PAGE, region=REGIONS[2])) == ["4"]
    matches = client.find(digits, PAGE).matches
    assert accepted(client.classify(sorter, PAGE, places=matches)) == [m.label for m in matches]
    assert {match.label for match in matches} == {"7", "4"}
    with_a_blank = client.classify(sorter, PAGE, places=[POSES[0], Pose((60, 140))])
    assert (accepted(with_a_blank), with_a_blank.rejected) == (["7", None], True)


def test_no_places_are_not_the_whole_picture(client, sorter, dial):
    result = client.classify(sorter, character("4"), places=[])
    assert (result.results, result.label, result.rejected) == ((), "", True)
    assert client.regress(dial, gauge(0), places=[]).rejected


def test_most_places_fit_in_a_default_message(client, name):
    labelled = [(label * 128, picture) for label, picture in characters(DIGITS, 1)]
    client.learn(fill(client, name, labelled), "ridge")
    result = client.classify(name, PAGE, places=[POSES[0]] * 5000)
    assert (len(result.results), result.results[-1].label, result.cut_short) == (
        5000,
        "7" * 128,
        True,
    )
    with refused(Reason.INVALID_FIELD, "the limit is 5000"):
        client.classify(name, PAGE, places=[POSES[0]] * 5001)


def test_regress(client, dial):
    assert client.regress(dial, gauge(21, 99)).values == pytest.approx([21], abs=1)
    pair = np.hstack([gauge(-40, 98), gauge(10, 97)])
    result = client.regress(dial, pair, places=[Pose((20, 20)), Region.of_pixels(41, 0, 41, 41)])
    assert [one.values[0] for one in result.results] == pytest.approx([-40, 10], abs=1)
    assert not result.rejected
    assert client.regress(dial, PAGE).rejected


def test_bad_requests(client, sorter, dial, bracket):
    with refused(Reason.UNSUPPORTED_TASK, "cannot regress; it can classify"):
        client.regress(sorter, PAGE)
    for other in (dial, bracket):
        with refused(Reason.UNSUPPORTED_TASK, "cannot classify"):
            client.classify(other, PAGE)
    with refused(Reason.INVALID_FIELD, "not both"):
        client.classify(sorter, PAGE, places=POSES, region=REGIONS[0])
    for count in (1, 200):
        with refused(Reason.INVALID_FIELD, rf"places\[{count}\].region.width"):
            client.classify(sorter, PAGE, places=[*POSES[:1] * count, Region((5, 5), 0, 9)])
    with refused(Reason.INVALID_PARAMETER, "fixed when learning"):
        client.classify(sorter, PAGE, parameters={"lambda": 1})


def test_streams_and_watches(client, sorter, dial, source):
    frames = [character("2", 60), b"junk", Frame(PAGE, options={"places": POSES})]
    good, bad, many = client.classify_stream(sorter, frames)
    assert (accepted(good), accepted(many)) == (["2"], list(MARKS))
    assert (bad.error.reason, bad.rejected) == (Reason.INVALID_IMAGE, True)
    with client.open_regress_stream(dial) as stream:
        stream.send(gauge(30))
        assert stream.receive().values == pytest.approx([30], abs=1)
    client.create_source(source, "push")
    with (
        client.watch_classify(sorter, source) as classes,
        client.watch_regress(dial, source) as dials,
    ):
        client.push_frame(source, gauge(-20))
        assert classes.receive().rejected
        assert dials.receive().values == pytest.approx([-20], abs=1)


def test_asyncio(server, sorter, dial, source):
    async def job():
        async with AsyncClient(server.address) as own:
            assert (await own.classify(sorter, character("7"))).label == "7"
            (result,) = [one async for one in own.regress_stream(dial, [gauge(5)])]
            assert result.values == pytest.approx([5], abs=1)
            await own.create_source(source, "push")
            async with own.watch_classify(sorter, source, places=POSES) as results:
                await own.push_frame(source, PAGE)
                assert accepted(await results.receive()) == list(MARKS)

    asyncio.run(job())


@pytest.mark.parametrize(
    "step",
    [
        Step("invert"),
        Step("resize", {"percent": 150}),
        Step("rotate", {"angle_deg": 90}),
        Step("rotate", {"angle_deg": 30}),
    ],
    ids=str,
)
def test_places_are_in_the_callers_pixels_behind_a_pipeline(client, sorter, name, step):
    client.create_pipeline(name, [step])
    client.learn(sorter, "ridge", classifier=name, pipeline=name)
    assert accepted(client.classify(name, character("2", 60))) == ["2"]
    if step.parameters.get("angle_deg") != 30:
        for places in (POSES, REGIONS):
            assert accepted(client.classify(name, PAGE, places=places)) == list(MARKS)


def test_whole_pictures_may_be_cropped_by_a_pipeline(client, name):
    def framed(label, seed):
        return np.hstack([character(DIGITS[seed % 10], seed), character(label, seed)])

    client.create_pipeline(name, [Step("crop", {"x": 31})])
    fill(client, name, [(label, framed(label, seed)) for label in "17" for seed in range(5)])
    client.learn(name, "ridge", pipeline=name)
    assert accepted(client.classify(name, framed("7", 8))) == ["7"]


def test_places_pass_a_sources_pipeline(client, sorter, source):
    client.create_pipeline(source, [Step("crop", {"x": 25, "y": 10}), Step("pyramid_up")])
    client.create_source(source, "push", pipeline=source)
    frame = client.push_frame(source, PAGE)
    for places in (POSES, REGIONS, [Region((0, 0), 31, 45, follow=one) for one in POSES]):
        assert accepted(client.classify(sorter, frame, places=places)) == list(MARKS)


def test_places_on_a_ring(client, sorter, name):
    ring = {"center_x": RING_CENTER[0], "center_y": RING_CENTER[1]}
    client.create_pipeline(
        name, [Step("polar_unwrap", {**ring, "inner_radius": 175, "outer_radius": 265})]
    )
    client.learn(sorter, "ridge", classifier=name, pipeline=name, pictures_processed=True)
    picture, poses = on_ring("7   2   4", 100)
    regions = [Region(one[:2], 31, 45, one.angle_deg) for one in poses[::4]]
    for places in ([Pose.of(*one) for one in poses[::4]], regions):
        assert accepted(client.classify(name, picture, places=places)) == list("724")


def test_bad_input_is_refused_before_a_job_exists(client, name):
    def assert_refused(reason, cause, **parameters):
        with refused(reason, cause):
            client.create_job(name, "ridge", parameters=parameters)

    fill(client, name, characters("1", 2))
    assert_refused(Reason.UNUSABLE_SAMPLES, "only one class")
    client.create_class(name, "2")
    assert_refused(Reason.UNUSABLE_SAMPLES, 'Class "2" has no sample')
    client.import_images(name, [Sample(character("2"), "2")])
    assert_refused(Reason.INVALID_PARAMETER, 'letter "x" is unknown', code="ax")
    assert_refused(Reason.INVALID_PARAMETER, "too long for the window", code="aaaaa")
    client.import_images(name, [Sample(character("3"), values=[3])])
    assert_refused(Reason.UNUSABLE_SAMPLES, "Give values to all or none")
    for values, cause in (([math.nan], "finite"), ([-math.inf], "finite"), (range(65), "is 64")):
        with refused(Reason.INVALID_FIELD, cause):
            client.import_images(name, [Sample(character("3"), values=values)])
    assert all(job.classifier != name for job in client.list_jobs())


def test_instances_keep_their_values(client, name):
    client.create_training_set(name)
    image = client.create_image(name, np.hstack([character("7")] * 3)).id
    model = client.create_model(name, "7", image, window=(0, 0, 31, 45), values=[0.1, -2]).id
    second = client.create_instance(name, model, image, Pose((46, 22)), values=np.array([3.0, 4]))
    client.snap_instance(name, model, image, Pose((76, 22)), values=[5, 6])
    client.update_instance(name, second.id, pose=Pose((46.5, 22)))
    assert [one.values for one in client.list_instances(name)] == [(0.1, -2), (3, 4), (5, 6)]
    assert client.update_instance(name, second.id, values=[1e-300]).values == (1e-300,)
    assert client.update_instance(name, second.id, values=[]).values == ()
    with refused(Reason.INVALID_FIELD, "finite"):
        client.update_instance(name, second.id, values=[math.inf])
