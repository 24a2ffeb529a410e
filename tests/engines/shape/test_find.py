import cv2
import numpy as np
import pytest

from benchmarks.models import learn_shape
from teachline.engines import drawing
from teachline.engines.contract import FindQuery
from teachline.engines.drawing import BRACKET, circle, polygon
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.samples import Samples
from teachline.engines.shape import search
from tests.scenes import (
    BRIGHT,
    DARK,
    FRAME,
    POSE,
    TEMPLATE,
    canvas,
    errors,
    is_near,
    scene,
    template_of,
)


@pytest.fixture(scope="module")
def model():
    return learn_shape(TEMPLATE)


def find(model, image, **overrides):
    found = model.find(image, FindQuery(overrides=overrides))
    assert not found.cut_short
    return found.matches


def assert_poses(matches, poses, px=0.05, deg=0.03):
    """The default tolerances are the documented accuracy."""
    assert len(matches) == len(poses)
    for pose in poses:
        distance, turn = min(errors(match.pose, pose) for match in matches)
        assert distance <= px
        assert turn <= deg


def random_poses(count, seed=0):
    random = np.random.default_rng(seed)
    return [Pose(*random.uniform((280, 200, -180), (360, 280, 180))) for _ in range(count)]


@pytest.mark.parametrize("pose", [*random_poses(12), *(Pose(320, 240, a) for a in (0, 0.3, 180))])
def test_pose_is_exact_at_any_angle(model, pose):
    matches = find(model, scene(pose))
    assert_poses(matches, [pose])
    assert matches[0].score > 0.97
    assert -180 < matches[0].pose.angle_deg <= 180


def test_finds_every_one_of_many_parts_across_tiles(model):
    random = np.random.default_rng(1)
    poses = [
        Pose(x, y, random.uniform(-180, 180))
        for x in range(120, 5000, 215)
        for y in range(120, 1400, 215)
    ]
    assert_poses(find(model, scene(*poses, size=(5100, 1500))), poses)


@pytest.mark.parametrize(("low", "high"), [(-10, 25), (170, 190), (0, 0.5)])
def test_angle_range_includes_both_ends_and_no_more(model, low, high):
    limits = {"min_angle_deg": low, "max_angle_deg": high}
    for angle in (low, high):
        assert_poses(find(model, scene(Pose(320, 240, angle)), **limits), [Pose(320, 240, angle)])
    for angle in (low - 1, high + 1, high + 4):
        assert not find(model, scene(Pose(320, 240, angle)), **limits)


@pytest.mark.parametrize("scale", [0.4, 0.55, 0.71, 1.0, 1.41, 1.7, 2.0])
def test_measures_scale_within_a_range(model, scale):
    pose = Pose(320.3, 240.6, -63, scale)
    matches = find(model, scene(pose), min_scale=0.4, max_scale=2)
    assert_poses(matches, [pose], px=0.1, deg=0.1)
    assert matches[0].pose.scale == pytest.approx(scale, rel=0.003)


def test_part_of_another_size_is_not_the_part(model):
    assert not find(model, scene(POSE._replace(scale=1.2)))
    assert not find(model, scene(POSE._replace(scale=1.2)), min_scale=0.9, max_scale=1.1)


def test_absurd_ranges_are_refused(model):
    with pytest.raises(InvalidOptionsError, match="raise min_scale"):
        find(model, FRAME, min_scale=0.02)


def test_reversed_contrast_is_found_only_on_request(model):
    assert not find(model, 255 - FRAME)
    assert_poses(find(model, 255 - FRAME, contrast_reversal=True), [POSE])
    assert_poses(find(model, FRAME, contrast_reversal=True), [POSE])


def outline_share(pose, is_visible):
    points = [
        pose.apply(*point)
        for contour in BRACKET
        for start, stop in zip(contour, np.roll(contour, -1, axis=0), strict=True)
        for point in np.linspace(start, stop, round(10 * np.linalg.norm(stop - start)))
    ]
    return np.mean([is_visible(point) for point in points])


@pytest.mark.parametrize("hidden_from", [380, 350, 325, 300, 270])
def test_score_is_the_visible_share_of_the_outline(model, hidden_from):
    pixels = canvas(POSE)
    pixels[:, hidden_from:] = 120
    matches = find(model, drawing.photograph(pixels, noise=2), min_score=0.25)
    assert_poses(matches, [POSE], px=0.15, deg=0.15)
    visible = outline_share(POSE, lambda point: point.x < hidden_from)
    assert matches[0].score == pytest.approx(visible, abs=0.05)


@pytest.mark.parametrize("pose", [Pose(45, 200, 10), Pose(300, 445, -100), Pose(590, 45, 140)])
def test_finds_a_part_cut_by_the_border(model, pose):
    matches = find(model, scene(pose))
    assert_poses(matches, [pose], px=0.1, deg=0.1)
    inside = outline_share(pose, lambda point: 5 < point.x < 634 and 5 < point.y < 474)
    assert matches[0].score == pytest.approx(inside, abs=0.05)


def test_separates_touching_and_overlapping_parts(model):
    poses = [Pose(200, 150), Pose(360, 150), Pose(215, 255, 20)]
    assert_poses(find(model, scene(*poses)), poses, px=0.15, deg=0.1)


def test_overlap_limit_decides_on_nested_parts(model):
    poses = [Pose(300, 240), Pose(338, 285, 180)]
    assert len(find(model, scene(*poses), max_overlap=0.2)) == 1
    assert_poses(find(model, scene(*poses), max_overlap=0.9), poses, px=0.2, deg=0.2)


@pytest.mark.parametrize("light", [(0.2, 0.2), (1.25, 1.25), (-0.9, 2.2)])
def test_light_does_not_move_the_pose(model, light):
    gain = np.clip(np.linspace(*light, 640, dtype=np.float32), 0.2, 1.25)
    matches = find(model, drawing.photograph(canvas(POSE) * gain, noise=1))
    assert_poses(matches, [POSE])
    assert matches[0].score > 0.95


def test_finds_a_part_out_of_focus(model):
    matches = find(model, drawing.photograph(canvas(POSE), blur_px=3, noise=2))
    assert_poses(matches, [POSE], px=0.25, deg=0.15)


@pytest.mark.parametrize("blur", [0.5, 2, 6])
def test_texture_and_other_parts_are_no_match(model, blur):
    grain = np.random.default_rng(2).standard_normal((480, 640), dtype=np.float32)
    texture = cv2.GaussianBlur(grain, (0, 0), blur)
    clutter = 128 + 45 * texture / texture.std()
    drawing.draw(clutter, [circle(0, 0, 70), circle(0, 0, 15)], Pose(200, 200), 255)
    assert not find(model, drawing.photograph(clutter), contrast_reversal=True)


def test_tells_a_part_from_its_twin_without_a_hole():
    twins = {"drilled": BRACKET, "undrilled": BRACKET[:2] + BRACKET[3:]}
    both = learn_shape(
        Samples.of_templates([(k, template_of(outline)) for k, outline in twins.items()])
    )
    for label, outline in twins.items():
        for pose in random_poses(5):
            assert [match.label for match in find(both, scene(pose, outline=outline))] == [label]


def gear(teeth, radius):
    angles = np.linspace(0, 2 * np.pi, 4 * teeth, endpoint=False)
    radii = radius + 5 * np.tile([1, 1, -1, -1], teeth)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def box(x, y, width, height):
    return polygon((x, y), (x + width, y), (x + width, y + height), (x, y + height))


NEARLY_SYMMETRIC = {
    "plate with a small hole": [box(-90, -55, 180, 110), circle(62, 30, 4)],
    "square with a chamfer": [polygon((-70, -70), (62, -70), (70, -62), (70, 70), (-70, 70))],
    "gear with a pin hole": [gear(24, 90), circle(0, 0, 25), circle(48, 0, 4)],
    "washer with a pin hole": [circle(0, 0, 100), circle(0, 0, 40), circle(75, 0, 4)],
}


@pytest.mark.parametrize("part", NEARLY_SYMMETRIC)
def test_nearly_symmetric_part_gets_the_right_angle(part):
    outline = NEARLY_SYMMETRIC[part]
    model = learn_shape(template_of(outline))
    for seed, pose in enumerate(random_poses(25)):
        assert_poses(find(model, scene(pose, outline=outline, seed=seed)), [pose], deg=0.15)


def test_truly_symmetric_part_gets_its_smallest_turn():
    plate = [box(-70, -70, 140, 140)]
    matches = find(learn_shape(template_of(plate)), scene(Pose(320, 240, 110), outline=plate))
    assert_poses(matches, [Pose(320, 240, 20)])


def test_disc_is_found_once_in_any_angle_range():
    disc = [circle(0, 0, 60)]
    model = learn_shape(template_of(disc))
    for limits in ({}, {"min_angle_deg": 30, "max_angle_deg": 40}):
        assert_poses(find(model, scene(POSE, outline=disc), **limits), [POSE], deg=180)


# The mark rules out the turn by 180 degrees.
PINS = [*(box(-140 + 14 * pin, -20, 7, 40) for pin in range(21)), circle(-133, 30, 4)]


def test_row_of_pins_gets_the_right_period():
    model = learn_shape(template_of(PINS))
    for seed, pose in enumerate(random_poses(25)):
        assert_poses(find(model, scene(pose, outline=PINS, seed=seed)), [pose])


def test_no_ghost_spans_two_rows_of_pins_or_hides_in_a_region():
    model = learn_shape(template_of(PINS))
    poses = [Pose(170, 240), Pose(170 + 22 * 14, 240)]
    frame = scene(*poses, outline=PINS)
    assert_poses(find(model, frame), poses)
    one_period_off = Region(Point(184, 240), 6, 6)
    assert not model.find(frame, FindQuery(region=one_period_off)).matches


def test_region_gives_the_same_pose_as_the_whole_frame(model):
    pose = Pose(1500.4, 900.7, 77)
    frame = scene(pose, Pose(300, 300), size=(2000, 1300))
    (near,) = model.find(frame, FindQuery(region=Region(Point(1502, 899), 20, 8, 15))).matches
    assert any(is_near(near.pose, match.pose, 0.005, 0.005) for match in find(model, frame))


def test_colour_channel_shows_what_grey_does_not():
    def coloured(grey):
        # These two colours are equally bright.
        share = np.clip((grey[..., None] - np.float32(DARK)) / (BRIGHT - DARK), 0, 1)
        return np.uint8(np.array([60, 150, 100]) * (1 - share) + np.array([200, 79, 100]) * share)

    assert_poses(find(learn_shape(coloured(TEMPLATE), channel="red"), coloured(FRAME)), [POSE])


def test_too_many_candidates_are_reported(model, monkeypatch):
    monkeypatch.setattr(search, "MAX_CANDIDATES", 1)
    assert model.find(scene(Pose(150, 200), Pose(450, 250)), FindQuery()).cut_short
