import codecs
import contextlib
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.client import Pose as ClientPose
from teachline.client import Reason, Region, Step
from teachline.engines.errors import InvalidPipelineError
from teachline.engines.geometry import Pose, wrap_degrees
from teachline.server.pipelines.file import PipelineFile
from tests.failures import refused
from tests.scenes import (
    DIGITS,
    FRAME,
    POSE,
    RING_CENTER,
    TEMPLATE,
    encoded,
    is_near,
    line,
    on_ring,
    scene,
    template_of,
)

HALF = Step("resize", {"percent": 50})
RING = Step(
    "polar_unwrap",
    {
        "center_x": RING_CENTER[0],
        "center_y": RING_CENTER[1],
        "inner_radius": 175,
        "outer_radius": 265,
    },
)
WHITE = np.tile(np.linspace(120, 240, 640).astype(np.uint8), (480, 1))


def pose_of(match):
    return Pose(*match.position, match.angle_deg, match.scale)


def test_pipeline_is_stored_edited_and_deleted(client, name):
    steps = [Step("flat_field", {"level": "200"}, {"white": WHITE}), HALF]
    created = client.create_pipeline(name, steps, description="Größe")
    assert created == client.get_pipeline(name)
    assert created in client.list_pipelines()
    assert created.steps[0].parameters == {"level": 200.0}
    assert client.check_pipeline(name, 640, 480) == [(640, 480, 1), (320, 240, 1)]
    assert np.array_equal(client.apply_pipeline(name, WHITE), np.full((240, 320), 200))

    edited = client.update_pipeline(name, steps=[created.steps[0], Step("invert")])
    assert (edited.description, edited.create_time) == ("Größe", created.create_time)
    assert np.array_equal(client.apply_pipeline(name, WHITE), np.full((480, 640), 55))
    with refused(Reason.ALREADY_EXISTS):
        client.create_pipeline(name, [])
    client.delete_pipeline(name)
    with refused(Reason.NOT_FOUND, "no pipeline"):
        client.apply_pipeline(name, WHITE)


def test_export_and_import_lose_nothing(client, name):
    noise = np.random.default_rng(0).integers(1, 256, (2100, 2100), np.uint8)
    original = client.create_pipeline(name, [Step("flat_field", {}, {"white": noise}), HALF])
    file = client.export_pipeline(name)
    assert len(file) > 4 * 2**20
    copy = client.import_pipeline(codecs.BOM_UTF8 + file, name=f"{name} copy")
    assert copy.steps == original.steps
    assert np.array_equal(
        client.apply_pipeline(copy.name, noise), client.apply_pipeline(name, noise)
    )
    with refused(Reason.ALREADY_EXISTS):
        client.import_pipeline(file)
    by_hand = json.dumps({"name": name, "steps": [{"operator": "invert"}]}).encode()
    assert client.import_pipeline(by_hand, replace=True).steps == (Step("invert"),)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no pipeline in JSON"),
        (b"[" * 100_000, "no pipeline in JSON"),
        (b'{"name": "x", "steps": [{"operator": "crop", "x": 1}]}', "steps / 1 / x"),
        (b'{"format": 2, "name": "x"}', "newer"),
        (
            b'{"name": "x", "steps": [{"operator": "flat_field", "pictures": {"white": "AA=="}}]}',
            "step 1",
        ),
    ],
)
def test_bad_file_is_refused_with_its_cause(client, content, cause):
    with refused(Reason.INVALID_PIPELINE, cause):
        client.import_pipeline(content)


@given(st.dictionaries(st.integers(0, 104), st.integers(0, 255), min_size=1, max_size=3))
def test_damaged_file_gives_a_pipeline_or_a_clear_error(changes):
    text = {
        "name": "x",
        "steps": [{"operator": "resize", "parameters": {"percent": 50.0}, "pictures": {}}],
    }
    file = bytearray(json.dumps(text).encode().ljust(105))
    for place, value in changes.items():
        file[place] = value
    with contextlib.suppress(InvalidPipelineError):
        assert len(PipelineFile.from_bytes(bytes(file)).load(10**6).steps) == 1


def test_pipeline_that_cannot_run_is_refused_naming_the_step(client, name):
    with refused(Reason.INVALID_PIPELINE, r"Step 14 \(pyramid_up\)"):
        client.create_pipeline(name, [Step("pyramid_up")] * 15)
    with refused(Reason.INVALID_PIPELINE, r"Step 5 \(pyramid_up\) cannot take 10240x7680"):
        client.apply_pipeline([Step("pyramid_up")] * 8, FRAME)
    with refused(Reason.INVALID_PIPELINE, r"Step 2 \(plane\) cannot take 9x9 grey"):
        client.check_pipeline([Step("invert"), Step("plane")], 9, 9)
    assert client.apply_pipeline([Step("rich_color")], np.dstack([FRAME] * 3)).shape == (
        480,
        640,
        9,
    )


@pytest.mark.parametrize(
    "steps",
    [
        [Step("invert"), Step("median")],
        [Step("crop", {"x": 61, "y": 30, "width": 500, "height": 440}), Step("pyramid_down")],
        [Step("rotate", {"angle_deg": 90}), Step("resize", {"percent": 75})],
        [Step("rotate", {"angle_deg": 25})],
        [Step("affine", {"scale_x": -1})],
        [Step("dilate", {"width": 2, "height": 2}), Step("erode", {"anchor_x": 0, "anchor_y": 0})],
    ],
)
def test_classifier_gives_the_same_pose_with_its_pipeline_as_without(client, name, steps):
    client.create_training_set(name)
    image = client.create_image(name, scene(Pose(320, 240)))
    window = (320 - 92, 240 - 70, 185, 141)
    client.create_model(name, "bracket", image.id, window=window, reference_point=(320, 240))
    (plain,) = client.find(client.learn(name, "shape").classifier, FRAME).matches
    client.create_pipeline(name, steps)
    version = client.learn(name, "shape", pipeline=name)
    assert version.pipeline.steps == client.get_pipeline(name).steps
    client.delete_pipeline(name)
    copy = client.import_version(client.export_version(name), classifier=f"{name} copy").classifier

    (match,) = client.find(copy, FRAME).matches
    assert is_near(pose_of(match), POSE, px=0.1, deg=0.1)
    assert match.scale == pytest.approx(1, abs=1e-6)
    assert np.abs(np.subtract(match.corners, plain.corners)).max() < 0.3
    assert np.array_equal(client.download_image(name, image.id), scene(Pose(320, 240)))


def test_region_and_scan_order_are_in_the_callers_pixels(client, taught):
    client.create_pipeline(taught, [Step("rotate", {"angle_deg": 180}), HALF])
    client.learn(taught, "shape", pipeline=taught)
    upper, lower = Pose(480, 120, 10), Pose(150, 340, -60)
    frame = scene(upper, lower)

    def found(**options):
        return [round(match.position.x) for match in client.find(taught, frame, **options).matches]

    assert found(mode="first") == [480]
    assert found(region=Region((150, 340), 30, 8, angle_deg=40)) == [150]
    assert found(region=Region((320, 240), 640, 480, scan_direction="right"), mode="first") == [150]
    assert found(region=Region((0, 0), 9, 9, follow=ClientPose((480, 120), 10))) == [480]
    assert found(region=Region((320, 240), 99, 99)) == []


def test_masks_and_several_models_of_a_class_pass_the_pipeline(client, name):
    spoiled = scene(Pose(320, 240))
    spoiled[170:215, 330:410] = (
        np.random.default_rng(0).integers(0, 2, (9, 16)).repeat(5, 0).repeat(5, 1) * 255
    )
    mask = np.zeros((141, 185), bool)
    mask[:48, 100:] = True
    client.create_training_set(name)
    client.create_model(
        name, "part", client.create_image(name, line("7")).id, window=(40, 75, 41, 51)
    )
    image = client.create_image(name, spoiled)
    client.create_model(name, "part", image.id, window=(228, 170, 185, 141), mask=mask)
    client.create_pipeline(name, [Step("rotate", {"angle_deg": -90})])
    client.learn(name, "correlation", pipeline=name)
    (match,) = client.find(name, scene(Pose(300, 200)), min_score=0.95).matches
    assert match.position == pytest.approx((300, 200), abs=0.1)
    assert match.corners[0] == pytest.approx((207.5, 129.5), abs=0.1)


def test_marks_that_the_pipeline_cuts_off_are_refused(client, taught):
    client.create_pipeline(taught, [Step("crop", {"x": 50})])
    with refused(Reason.UNUSABLE_SAMPLES, "partly outside what pipeline"):
        client.learn(taught, "shape", pipeline=taught)
    client.update_pipeline(taught, steps=[Step("crop", {"x": 100, "width": 500})])
    with refused(Reason.INVALID_PIPELINE, "Training picture.*Step 1"):
        client.learn(taught, "shape", pipeline=taught)

    client.learn(taught, "shape", pipeline=taught, pictures_processed=True)
    (match,) = client.find(taught, FRAME).matches
    assert is_near(pose_of(match), POSE)
    with refused(Reason.INVALID_PIPELINE, r"Step 1 \(crop\).*at least 600x1"):
        client.find(taught, TEMPLATE)
    with refused(Reason.UNSUPPORTED_TASK):
        client.read(taught, FRAME)


@pytest.fixture(scope="module")
def ring_reader(client):
    client.create_pipeline("ring", [RING])
    client.create_training_set("ring")
    picture, poses = on_ring(DIGITS, 20)
    marked = client.teach_line(
        "ring", client.create_image("ring", picture).id, DIGITS, pipeline="ring"
    )
    for instance, pose in zip(marked, poses, strict=True):
        assert abs(wrap_degrees(instance.pose.angle_deg - pose.angle_deg)) < 1.5
    return client.learn("ring", "pattern", pipeline="ring").classifier


@pytest.mark.parametrize("first_deg", [-100, -20, 95, 170])
def test_print_on_a_ring_is_reported_where_it_lies(client, ring_reader, first_deg):
    picture, poses = on_ring("20310518", first_deg, seed=1)
    result = client.read(ring_reader, picture, expect="20310518")
    assert result.verified
    (token,) = result.tokens
    assert abs(wrap_degrees(token.angle_deg - poses[0].angle_deg)) < 2
    for character, pose in zip(token.characters, poses, strict=True):
        assert math.dist(character.position, pose[:2]) < 2
        assert math.dist(np.mean(character.corners, axis=0), pose[:2]) < 2
    assert not client.read(
        ring_reader, on_ring("20310618", first_deg)[0], expect="20310518"
    ).verified
    assert (
        client.read(ring_reader, picture, region=Region(poses[4][:2], 12, 12)).tokens[0].text
        == "0518"
    )
    for angle_deg in range(first_deg + 90, first_deg + 330, 30):
        blank = Region(Pose(*RING_CENTER, angle_deg).apply(220, 0), 120, 120)
        assert client.read(ring_reader, picture, region=blank).tokens == ()
    assert client.read(ring_reader, picture, region=Region(RING_CENTER, 20, 20)).tokens == ()

    (five,) = [match for match in client.find(ring_reader, picture).matches if match.label == "5"]
    assert math.dist(five.position, poses[5][:2]) < 2
    assert abs(wrap_degrees(five.angle_deg - poses[5].angle_deg)) < 2


def test_turned_print_is_taught_and_read_behind_a_quarter_turn(client, name):
    client.create_pipeline(name, [Step("rotate", {"angle_deg": 90})])
    client.create_training_set(name)
    for seed in range(2):
        image = client.create_image(name, np.rot90(line(DIGITS, seed=seed)))
        client.teach_line(name, image.id, DIGITS, pipeline=name)
    assert len(client.list_models(name)) == 10
    client.learn(name, "pattern", pipeline=name)
    result = client.read(name, np.rot90(line("4711", seed=3)), expect="4711")
    assert result.verified
    assert result.tokens[0].angle_deg == pytest.approx(-90, abs=1)
    assert result.tokens[0].characters[0].position == pytest.approx((100, 519 - 60), abs=1.5)


@pytest.mark.parametrize("steps", [[Step("roberts")], [Step("pyramid_up")] * 2])
def test_cut_out_is_learned_behind_steps_that_shift_it(client, taught, steps):
    client.create_pipeline(taught, steps)
    client.learn(
        taught,
        "correlation",
        pipeline=taught,
        parameters={"min_angle_deg": 180, "max_angle_deg": 180},
    )
    (match,) = client.find(taught, scene(Pose(300, 200, 180))).matches
    assert match.position == pytest.approx((300, 200), abs=0.1)


@pytest.mark.parametrize("engine", ["shape", "correlation"])
def test_neighbours_are_all_found_behind_a_slanted_turn(client, name, engine):
    bar = [np.array([(-60, -7), (60, -7), (60, 7), (-45, 7), (-60, 0)], float)]
    client.create_training_set(name)
    client.create_model(name, "bar", client.create_image(name, template_of(bar)).id)
    client.create_pipeline(name, [Step("rotate", {"angle_deg": 30})])
    client.learn(name, engine, pipeline=name)
    rows = [100 + 34 * number for number in range(6)]
    frame = scene(*(Pose(300, y) for y in rows), outline=bar)
    assert sorted(round(match.position.y) for match in client.find(name, frame).matches) == rows


def test_dark_frame_has_the_depth_of_the_white_one(client):
    white, dark = np.full((9, 9), 3520, np.uint16), np.full((9, 9), 320, np.uint16)
    for form in (np.copy, encoded):
        step = Step("flat_field", {"level": 200}, {"white": form(white), "dark": form(dark)})
        assert (client.apply_pipeline([step], np.full((9, 9), 120, np.uint8)) == 100).all()
    with refused(Reason.INVALID_PIPELINE, "must have them too"):
        client.apply_pipeline([Step("flat_field", {}, {"dark": dark})], white)


def test_corrected_frame_cannot_become_its_own_correction(client, source):
    client.create_pipeline(source, [Step("flat_field", {}, {"white": WHITE})])
    client.create_source(source, "push", pipeline=source)
    step = Step("flat_field", {}, {"white": client.push_frame(source, WHITE)})
    with refused(Reason.INVALID_FIELD, "already passed"):
        client.update_pipeline(source, steps=[step])
