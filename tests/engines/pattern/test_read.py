from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks import printed_codes
from benchmarks.models import learn
from benchmarks.reading import texts, typed_samples
from teachline.engines import drawing
from teachline.engines.contract import ReadQuery
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.samples import SampleImage, Samples
from teachline.engines.text import fonts
from teachline.engines.text.fonts import Style
from teachline.engines.text.verification import verify
from tests.scenes import DIGITS, crops, line, printed

PITCH = 31.5
BOTH_WAYS = pytest.mark.parametrize("reading", ["lines", "advance"])


def with_advance(characters, advance):
    samples = Samples.of_templates(crops(characters))
    return Samples(samples.images, [replace(model, advance=advance) for model in samples.models])


def typeset(text, *, size=40, weight=500, at=(30, 110)):
    picture = np.full((200, 700), 215, np.uint8)
    cv2.putText(picture, text, at, (40,), cv2.FontFace("sans"), size, weight)
    return drawing.photograph(picture.astype(np.float32), noise=2)


def faults(model, frame, expected, **query):
    (check,) = verify(model.read(frame, ReadQuery(**query)).tokens, [expected])
    return [(fault.kind, fault.index) for fault in check.faults]


@pytest.fixture(scope="module")
def digits():
    return learn("pattern", Samples.of_templates(crops()))


@BOTH_WAYS
def test_lines_come_top_first_with_spaces_positions_and_runners_up(digits, reading):
    frame = printed(("38 56", Pose(200, 130)), ("2031 05 18", Pose(60, 60)))
    upper, lower = digits.read(frame, ReadQuery(overrides={"reading": reading})).tokens
    assert (upper.text, lower.text) == ("2031 05 18", "38 56")
    assert lower.characters[2].position == pytest.approx((200 + 3 * PITCH, 130), abs=0.6)
    for one in lower.characters:
        assert one.runner_up in DIGITS.replace(one.label, "")
        assert 0.3 < one.runner_up_score < one.score <= 1
        assert one.flaw is None


@pytest.mark.parametrize(
    ("angle", "style"),
    [
        (14, Style()),
        (-9, Style(slant=0.3)),
        (0, Style(slant=-0.25)),
        (3, Style(height=23)),
        (0, Style(height=40)),
        (0, Style(width=0.85, pitch=1.25)),
        (0, Style(width=0.55, pitch=0.85)),
        (0, Style(stroke=0.22)),
        (0, Style(stroke=0.1)),
    ],
)
def test_turn_height_width_slant_and_weight_are_normalised(digits, angle, style):
    frame = printed(("9081726354", Pose(60, 150, angle)), size=(520, 300), style=style)
    (token,) = digits.read(frame, ReadQuery()).tokens
    assert token.text == "9081726354"
    assert token.angle_deg == pytest.approx(angle, abs=1)


def test_other_polarity_is_read_unless_ruled_out(digits):
    assert texts(digits, 255 - line("40721")) == ["40721"]
    assert texts(digits, 255 - line("40721"), ReadQuery(overrides={"polarity": "taught"})) == []
    mixed = np.vstack([line("123"), 255 - line("456")])
    assert texts(digits, mixed, ReadQuery(overrides={"polarity": "both"})) == ["123", "456"]
    light = learn("pattern", Samples.of_templates([(c, 255 - crop) for c, crop in crops()]))
    assert texts(light, 255 - line("40721"), ReadQuery(overrides={"polarity": "taught"})) == [
        "40721"
    ]


def test_lines_that_touch_are_read_apart(digits):
    lines = [(text, Pose(60, 60 + 37 * n)) for n, text in enumerate(["20170825", "36217418"])]
    inked = sum(fonts.print_text((400, 160), *one, Style(stroke=0.2)) for one in lines)
    inked[76:82, 120:124] = 1
    frame = drawing.photograph(210 - 160 * inked, noise=2)
    assert texts(digits, frame) == ["20170825", "36217418"]


def test_edge_of_the_label_is_no_character(digits):
    for edge in range(200, 330, 7):
        frame = line("2031")
        frame[:, edge:] //= 4
        assert texts(digits, frame) == ["2031"]


def test_faint_uneven_and_tightly_cut_print(digits):
    frame = line("9081726354")
    assert texts(digits, 100 + frame // 6) == ["9081726354"]
    assert texts(digits, (frame * np.linspace(0.35, 1.1, 520)).astype(np.uint8)) == ["9081726354"]
    assert texts(digits, frame[82:119, 47:357]) == ["9081726354"]


@BOTH_WAYS
@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("K2345", "?2345"),
        ("12X45", "12?45"),
        ("1234H", "1234?"),
        ("123 K", "123 ?"),
        ("12:45", "12?45"),
        ("12B45", "12?45"),
    ],
)
def test_untaught_mark_never_yields_a_shorter_token(digits, reading, text, read):
    (seen,) = texts(digits, line(text), ReadQuery(overrides={"reading": reading}))
    assert seen.replace(" ", "") == read.replace(" ", "")


@BOTH_WAYS
@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("20310518", []),
        ("20310618", [("different", 5)]),
        ("2031 518", [("missing", 4)]),
        ("2031051", [("missing", 7)]),
        ("203105187", [("extra", 8)]),
        ("720310518", [("extra", 0)]),
    ],
)
def test_verification_names_the_fault(digits, reading, text, wrong):
    assert faults(digits, line(text), "20310518", overrides={"reading": reading}) == wrong


@BOTH_WAYS
@pytest.mark.parametrize("place", range(10))
@pytest.mark.parametrize("half", ["top", "bottom", "left", "right", "faded", "blotted"])
def test_half_printed_character_fails(digits, reading, place, half):
    inked = fonts.print_text((520, 200), DIGITS, Pose(60, 100), Style())
    x = round(60 + place * PITCH)
    rows = {"top": slice(0, 100), "bottom": slice(100, 200)}.get(half, slice(0, 200))
    columns = {"left": slice(x - 15, x), "right": slice(x, x + 15)}.get(half, slice(x - 15, x + 15))
    if half == "blotted":
        inked[92:108, x - 9 : x + 9] = 1
    else:
        inked[rows, columns] *= 0.2 * (half == "faded")
    frame = drawing.photograph(210 - 160 * inked, blur_px=0.9, noise=2)
    wrong = faults(digits, frame, DIGITS, overrides={"reading": reading})
    assert place in [index for _, index in wrong]


@pytest.mark.parametrize("place", [0, 3, 6])
@pytest.mark.parametrize("mark", ["solid", "faint"])
def test_mark_without_strokes_is_no_blank(digits, place, mark):
    text = "865340"[:place] + " " + "865340"[place:]
    inked, x = fonts.print_text((520, 200), text, Pose(90, 100), Style()), round(90 + place * PITCH)
    if mark == "solid":
        inked[83:118, x - 12 : x + 13] = 1
    else:
        inked += 0.25 * fonts.print_text((520, 200), "8", Pose(x, 100), Style())
    frame = drawing.photograph(210 - 160 * inked, noise=2)
    assert faults(digits, frame, "865340") == [("extra", place)]


def test_several_faint_characters_are_not_hidden_by_a_second_look(digits):
    inked = fonts.print_text((520, 200), "498553", Pose(60, 100), Style())
    inked += 0.28 * fonts.print_text((520, 200), "      888", Pose(60, 100), Style())
    assert faults(digits, drawing.photograph(210 - 160 * inked, noise=2), "498553")


@pytest.mark.parametrize("text", ["27/07/27", "727", "AVA", "77"])
def test_diagonal_strokes_are_not_taken_for_slant(text):
    glyphs = [(one, typeset(one)[72:120, 26:62]) for one in "0247/AVTD"]
    model = learn("pattern", Samples.of_templates(glyphs))
    assert faults(model, typeset(text), text) == []


def test_neighbours_do_not_overrule_a_clear_character():
    glyphs = [(one, typeset(one)[72:120, 26:62]) for one in "0OLT"]
    assert faults(learn("pattern", Samples.of_templates(glyphs)), typeset("L0T"), "L0T") == []


@pytest.mark.parametrize("kept", [slice(0, 92), slice(91, 520)])
@pytest.mark.parametrize("second", "137")
def test_half_printed_character_fails_in_a_short_code(digits, second, kept):
    inked = fonts.print_text((520, 200), "4", Pose(60, 100), Style())
    inked[:, kept] += fonts.print_text((520, 200), second, Pose(91.5, 100), Style())[:, kept]
    assert faults(digits, drawing.photograph(210 - 160 * inked, noise=2), f"4{second}")


def test_generated_codes_pass_only_when_sound():
    model = learn("pattern", printed_codes.taught())
    for fault in ("none", *printed_codes.FAULTS):
        codes = [printed_codes.code(seed, fault) for seed in range(200_000, 200_060)]
        assert sum(not faults(model, *code) for code in codes) == (60 if fault == "none" else 0)


def test_twins_are_ambiguous_unless_a_format_settles_them():
    twins = [*crops("0L7"), ("O", printed(("O", Pose(15, 22)), size=(31, 45), seed=5))]
    model = learn("pattern", Samples.of_templates(twins))
    frame = line("LOL 707")
    assert texts(model, frame) == ["LOL 707"]
    assert faults(model, frame, "LOL 707") == [("ambiguous", 1), ("ambiguous", 5)]
    assert faults(model, frame, "LOL 707", format=r"[A-Z]{3} \d+") == []


@BOTH_WAYS
def test_format_leaves_out_other_lines_and_forces_no_character(digits, reading):
    frame = printed(
        ("1234", Pose(60, 40)), ("20310518", Pose(60, 100)), ("2031X518", Pose(60, 160))
    )
    query = ReadQuery(format=r"\d{8}", overrides={"reading": reading})
    assert texts(digits, frame, query) == ["20310518", "2031?518"]
    assert texts(digits, line("1734"), replace(query, format="1234")) == ["1?34"]


def test_format_does_not_make_a_stale_date_pass():
    model, frame = learn("pattern", Samples([], []), font="dot_matrix"), line("05/20")
    lenient = {"format": r"\d\d/2[6-9]", "overrides": {"max_damage": 1}}
    assert texts(model, frame, ReadQuery(**lenient)) == ["05/2?"]
    for year in "6789":
        assert faults(model, frame, f"05/2{year}", **lenient)


def test_view_that_would_dwarf_its_frame_is_refused(digits):
    with pytest.raises(InvalidOptionsError, match="too large"):
        digits.read(np.zeros((60, 22_000), np.uint8), ReadQuery(overrides={"axes_angle_deg": 45}))


def test_region_starts_lines_and_turns_them(digits):
    frame = printed(("12345", Pose(60, 60)), ("67890", Pose(60, 130)))
    assert texts(digits, frame, ReadQuery(region=Region(Point(123, 130), 12, 12))) == ["890"]
    assert texts(digits, frame, ReadQuery(region=Region(Point(150, 95), 260, 150))) == [
        "12345",
        "67890",
    ]
    assert texts(digits, frame, ReadQuery(region=Region(Point(400, 60), 40, 40))) == []
    upside_down = printed(("12345", Pose(400, 110, 170)))
    (token,) = digits.read(
        upside_down, ReadQuery(region=Region(Point(400, 110), 20, 20, 180))
    ).tokens
    assert (token.text, token.angle_deg) == ("12345", pytest.approx(170, abs=1.5))
    assert token.characters[0].position == pytest.approx((400, 110), abs=0.6)


@pytest.mark.parametrize("angle", [-150, 48, 95])
def test_learned_range_of_angles_lets_a_line_lie_any_way(angle):
    model = learn("pattern", Samples.of_templates(crops()), min_angle_deg=-180, max_angle_deg=180)
    assert texts(model, printed(("24573", Pose(250, 250, angle)), size=(500, 500))) == ["24573"]


def test_advance_vectors_lead_from_the_start_region():
    column = [(one, Pose(100 + 4 * n, 40 + 50 * n)) for n, one in enumerate("4071")]
    frame = printed(*column, ("99", Pose(140, 40)), size=(300, 260))
    start = ReadQuery(region=Region(Point(100, 40), 10, 10))
    model = learn("pattern", with_advance(DIGITS, Point(0, 50)))
    assert texts(model, frame, start) == ["4071"]
    (strict,) = texts(model, frame, replace(start, overrides={"expectation_radius": 2}))
    assert strict == "4???"


@pytest.mark.parametrize(
    ("font", "text", "style"),
    [
        ("dot_matrix", "EXP 2031/05 K7-W", Style(height=18)),
        ("dot_matrix", "BATCH 58A", Style(height=44, stroke=0.1, slant=0.15)),
        ("seven_segment", "1234567890", Style("seven_segment", 40, 0.5, 0.85, 0.1, 0.12)),
    ],
)
def test_built_in_fonts_read_untaught_in_both_polarities(font, text, style):
    model = learn("pattern", Samples([], []), font=font)
    assert texts(model, line(text, style=style)) == [text]
    assert texts(model, 255 - line(text, style=style)) == [text]


def test_proportional_type_taught_by_typed_text():
    taught = ["Lot No. 0123456789", "Best before: July, gap"]
    model = learn("pattern", typed_samples([(typeset(text), text) for text in taught]))
    for text in ("Lot 4711 before July", "No. 90 gap: 385"):
        assert texts(model, typeset(text.replace(" ", "  "), size=44)) == [text]


@pytest.mark.parametrize("seed", range(6))
def test_texture_and_noise_hold_no_text(digits, seed):
    noise = np.random.default_rng(seed).standard_normal((400, 500))
    smooth = cv2.GaussianBlur(noise, (0, 0), 0.6 + seed)
    assert texts(digits, np.clip(140 + 35 * smooth / smooth.std(), 0, 255).astype(np.uint8)) == []


def test_picture_with_false_text_removes_it():
    samples = Samples.of_templates(crops("0158"))
    lenient, frame = {"unreadable_damage": 1}, line("BSB", seed=1)
    assert texts(learn("pattern", samples, **lenient), frame) == ["858"]
    taught = Samples([*samples.images, SampleImage(line("SBBS"))], samples.models)
    model = learn("pattern", taught, **lenient)
    assert (texts(model, frame), texts(model, line("858"))) == ([], ["858"])
