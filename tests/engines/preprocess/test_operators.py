"""Each operator against its definition in plain NumPy."""

import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.preprocess.operator import Shape
from teachline.engines.preprocess.pipeline import OPERATORS, Pipeline, Step

RGB = np.random.default_rng(0).integers(0, 256, (23, 30, 3), np.uint8)
GREY = RGB[..., 0].copy()
LIMIT = 10**6


def run(picture, operator, pictures=None, **parameters):
    return Pipeline([Step(operator, parameters, pictures or {})], LIMIT).run(picture).pixels


def windows(picture, height, width):
    """Return each pixel's neighbourhood, mirrored at the border, about OpenCV's anchor."""
    padding = [(side // 2, (side - 1) // 2) for side in (height, width)]
    return sliding_window_view(np.pad(picture.astype(float), padding, "reflect"), (height, width))


def filtered(kernel):
    return (windows(GREY, *np.shape(kernel)) * kernel).sum(axis=(2, 3))


def assert_close(actual, expected, tolerance=0.51):
    assert actual.dtype == np.uint8
    assert actual.shape == expected.shape
    assert np.abs(actual - np.clip(expected, 0, 255).astype(float)).max() <= tolerance


@pytest.mark.parametrize(
    ("operator", "parameters", "across", "along"),
    [
        ("prewitt", {}, [-1, 0, 1], [1, 1, 1]),
        ("scharr", {}, [-1, 0, 1], [3, 10, 3]),
        ("sobel", {}, [-1, 0, 1], [1, 2, 1]),
        ("sobel", {"size": 5}, [-1, -2, 0, 2, 1], [1, 4, 6, 4, 1]),
    ],
)
def test_gradients(operator, parameters, across, along):
    kernel = np.outer(along, across) / np.outer(along, across).clip(0).sum()
    upright, level = filtered(kernel), filtered(kernel.T)
    assert_close(run(GREY, operator, direction="vertical", **parameters), np.abs(upright))
    assert_close(run(GREY, operator, gain=2, **parameters), 2 * np.fmax(abs(upright), abs(level)))
    signed = run(GREY, operator, direction="horizontal", signed=True, **parameters)
    assert_close(signed, 128 + level / 2)


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("operator", ["laplace", "sobel"])
def test_sharp_edge_gets_its_contrast(operator, size):
    edge = np.repeat([[40] * 10 + [140] * 10], 9, axis=0).astype(np.uint8)
    assert run(edge, operator, size=size).max() == 100


def test_laplace_roberts_and_sharpen():
    assert_close(run(GREY, "laplace"), abs(filtered([[2, 0, 2], [0, -8, 0], [2, 0, 2]]) / 4))
    assert_close(run(GREY, "roberts", direction="up"), abs(filtered([[1, 0], [0, -1]])))
    assert_close(run(GREY, "roberts", direction="down"), abs(filtered([[0, 1], [-1, 0]])))
    assert_close(run(GREY, "sharpen"), filtered([[0, -1, 0], [-1, 5, -1], [0, -1, 0]]))


def test_smoothing():
    assert_close(run(GREY, "low_pass", size=5), filtered(np.ones((5, 5)) / 25))
    assert_close(
        run(GREY, "low_pass", weights="gaussian"), filtered(np.outer(*[[1, 2, 1]] * 2) / 16)
    )
    assert_close(
        run(GREY, "median")[1:-1, 1:-1], np.median(windows(GREY, 3, 3), (2, 3))[1:-1, 1:-1]
    )


def test_erode_and_dilate_with_an_anchor():
    rectangle = {"width": 4, "height": 2, "anchor_x": 0, "anchor_y": 0}
    blocks = sliding_window_view(GREY, (2, 4))
    assert np.array_equal(run(GREY, "erode", **rectangle)[:-1, :-3], blocks.min(axis=(2, 3)))
    assert np.array_equal(run(GREY, "dilate", **rectangle)[:-1, :-3], blocks.max(axis=(2, 3)))


@pytest.mark.parametrize("rectangle", [{}, {"width": 4, "height": 2}, {"anchor_x": 0}])
def test_open_and_close_remove_specks_and_shift_nothing(rectangle):
    block = np.zeros((20, 20), np.uint8)
    block[6:14, 5:12] = 200
    speckled = block.copy()
    speckled[2, 16] = 255
    assert np.array_equal(run(speckled, "open", **rectangle), block)
    assert np.array_equal(run(255 - speckled, "close", **rectangle), 255 - block)


def test_colour_spaces_of_a_known_colour():
    orange = np.full((2, 2, 3), (200, 120, 40), np.uint8)
    hue, lightness, saturation = colorsys.rgb_to_hls(200 / 255, 120 / 255, 40 / 255)
    luma = 0.299 * 200 + 0.587 * 120 + 0.114 * 40
    expected = {
        "hls": 255 * np.array([hue, lightness, saturation]),
        "hsv": 255 * np.array(colorsys.rgb_to_hsv(200 / 255, 120 / 255, 40 / 255)),
        "ycbcr": [luma, 128 + 0.564 * (40 - luma), 128 + 0.713 * (200 - luma)],
        "yuv": [luma, 128 + 0.492 * (40 - luma), 128 + 0.877 * (200 - luma)],
        "ycc": [luma / 1.402, 156 + 0.437 * (40 - luma), 137 + 0.532 * (200 - luma)],
        "xyz": [132.6, 131.2, 56.2],
        # L* 57.9, a* 25.3, b* 54.1 and u* 65.1, v* 50.3, in OpenCV's bytes.
        "lab": [147.7, 153.3, 182.1],
        "luv": [147.7, 143.4, 185.2],
    }
    for space, values in expected.items():
        converted = run(orange, "color_space", to=space)
        assert converted[0, 0] == pytest.approx(values, abs=1.2), space
        assert_close(run(converted, "color_space", given=space, to="rgb"), orange, 4)


def test_planes_and_grey():
    red, green, blue = np.moveaxis(RGB.astype(float), 2, 0)
    assert np.array_equal(run(RGB, "plane", index=2), blue)
    assert_close(run(RGB, "mono"), 0.299 * red + 0.587 * green + 0.114 * blue)
    assert_close(run(RGB, "mono", weights="equal"), (red + green + blue) / 3)
    assert_close(run(RGB, "mono", red=1, blue=-0.5), red - blue / 2)
    products = [red * red, red * green, red * blue, green * green, green * blue, blue * blue]
    rich = run(RGB, "rich_color")
    assert_close(rich, np.dstack([RGB, np.dstack(products) / 255]))
    last = Pipeline([Step("rich_color"), Step("plane", {"index": 8})], LIMIT).run(RGB).pixels
    assert np.array_equal(last, rich[..., 8])


@pytest.mark.parametrize("picture", [GREY // 4 + 90, RGB // 4 + 90, RGB[2:, 3:] // 2])
def test_normalising(picture):
    low, high, values = picture.min(), picture.max(), picture.astype(float)
    stretched = run(picture, "normalize_min_max", minimum=20, maximum=220)
    assert_close(stretched, 20 + 200 * (values - low) / (high - low))
    # This mean clips at 0, which must not fold back.
    standard = run(picture, "normalize_mean_variance", mean=30, variance=900)
    assert_close(standard, 30 + 30 * (values - values.mean()) / values.std())


def test_flat_picture_is_normalised_without_a_fault():
    flat = np.full((5, 5), 77, np.uint8)
    assert (run(flat, "normalize_mean_variance") == 128).all()
    assert np.ptp(run(flat, "normalize_min_max")) == 0


def test_thresholds_and_invert():
    assert np.array_equal(run(GREY, "invert"), 255 - GREY)
    assert np.array_equal(run(GREY, "threshold", level=99), 255 * (GREY > 99))
    two_groups = np.where(GREY > 200, 60 + GREY % 9, 20 + GREY % 9).astype(np.uint8)
    assert np.array_equal(run(two_groups, "otsu"), 255 * (GREY > 200))
    ramp = np.tile(np.linspace(40, 220, 90), (40, 1))
    ramp[20, ::9] -= 30
    marks = run(ramp.astype(np.uint8), "adaptive_threshold", size=9) == 0
    assert np.array_equal(np.argwhere(marks), [(20, x) for x in range(0, 90, 9)])


def test_flat_field():
    light = np.tile(np.linspace(0.5, 1, 120), (60, 1))
    scene = np.where(np.indices(light.shape).sum(axis=0) % 2, 200.0, 100.0)
    white, frame = (np.rint(10 + light * shown).astype(np.uint8) for shown in (240, scene))
    pictures = {"white": white, "dark": np.full_like(white, 10)}
    assert_close(run(frame, "flat_field", pictures, level=240), scene, 2)
    assert_close(run(np.dstack([frame] * 3), "flat_field", pictures, level=240)[..., 1], scene, 2)
    own = run(frame - 10, "flat_field", size=21, level=150)
    assert_close(own[:, 10:-10], scene[:, 10:-10], 3)


def test_exact_moves():
    assert np.array_equal(run(RGB, "crop", x=3, y=2, width=9), RGB[2:, 3:12])
    for quarters in range(4):
        assert np.array_equal(run(RGB, "rotate", angle_deg=90 * quarters), np.rot90(RGB, -quarters))
    assert np.array_equal(run(RGB, "affine", scale_x=-1), RGB[:, ::-1])
    assert np.array_equal(run(GREY, "affine", a11=0, a12=1, a21=1, a22=0), GREY.T)
    doubled = run(GREY, "resize", percent=200, interpolation="nearest")
    assert np.array_equal(doubled, GREY.repeat(2, 0).repeat(2, 1))
    assert np.array_equal(run(doubled, "resize", width=30), GREY)


MOVES = [
    Step("crop", {"x": 7, "y": 11}),
    Step("resize", {"percent": 70}),
    Step("resize", {"width": 290, "height": 130, "interpolation": "cubic"}),
    Step("resize", {"percent": 200, "interpolation": "nearest"}),
    Step("resize", {"height": 200, "interpolation": "lanczos"}),
    Step("rotate", {"angle_deg": -90}),
    Step("rotate", {"angle_deg": 31, "interpolation": "cubic", "border": "black"}),
    Step("affine", {"a12": 0.3, "scale_y": -1.2, "angle_deg": 10}),
    Step("pyramid_down"),
    Step("pyramid_up"),
]
RINGS = [
    Step("polar_unwrap", {"inner_radius": 20}),
    Step("polar_unwrap", {"direction": "counterclockwise", "start_deg": 20, "sweep_deg": 200}),
]


@given(
    st.lists(st.sampled_from(MOVES), min_size=1, max_size=3)
    | st.sampled_from(RINGS).map(lambda s: [s])
)
def test_spot_is_traced_back_to_where_it_was(steps):
    x, y = np.meshgrid(np.arange(201), np.arange(160))
    spot = (250 * np.exp(-((x - 140.3) ** 2 + (y - 60.6) ** 2) / 50)).astype(np.uint8)
    pixels, warp = Pipeline(steps, 10**7).run(spot)
    rows, columns = np.indices(pixels.shape)
    seen = np.array([[np.average(axis, weights=pixels) for axis in (columns, rows)]])
    # A ring stretches the inner side of the spot, which moves its centre of mass.
    tolerance = 0.4 if warp.is_curved else 0.06
    assert warp.back(seen)[0] == pytest.approx((140.3, 60.6), abs=tolerance)
    assert warp.forward(warp.back(seen)) == pytest.approx(seen)


def values_of(spec):
    if spec.choices or spec.type == "boolean":
        return st.sampled_from(spec.choices or [False, True])
    numbers = st.integers if spec.type == "integer" else st.floats
    return numbers(max(spec.minimum, -60), min(spec.maximum, 60)) | st.just(spec.maximum)


@pytest.mark.parametrize("operator", OPERATORS)
@given(data=st.data(), width=st.integers(1, 30), height=st.integers(1, 23), colour=st.booleans())
def test_any_step_gives_the_promised_shape_or_is_refused(operator, data, width, height, colour):
    optional = {spec.name: values_of(spec) for spec in OPERATORS[operator].describe()}
    parameters = data.draw(st.fixed_dictionaries({}, optional=optional))
    picture = (RGB if colour else GREY).copy()[:height, :width]
    picture.flags.writeable = False
    try:
        pipeline = Pipeline([Step(operator, parameters)], LIMIT)
        promised = pipeline.shapes(Shape.of(picture))[-1]
    except InvalidPipelineError as error:
        assert f"Step 1 ({operator})" in str(error)  # noqa: PT017
        return
    output = pipeline.run(picture).pixels
    assert (Shape.of(output), output.dtype) == (promised, np.uint8)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([Step("pyramid_up")] * 15, r"Step 10 \(pyramid_up\) fits no input.*limit is 1000000"),
        ([Step("mono"), Step("color_space")], r"Step 2 \(color_space\) fits no input"),
        ([Step("rich_color"), Step("sobel")], "not rich colour"),
        ([Step("plane", {"index": 5})], "planes 0 to 2"),
        ([Step("blur")], r"Step 1 \(blur\).*operators are: laplace"),
        ([Step("median", {"size": 4})], "must be odd"),
        ([Step("erode", {"anchor_x": 3})], "anchor"),
        ([Step("affine", {"a21": 1, "a22": 0})], "flatten"),
        ([Step("sobel", {"signed": True})], "one direction"),
        ([Step("invert", pictures={"white": GREY})], 'Unknown picture "white"'),
        ([Step("invert")] * 65, "limit is 64"),
    ],
)
def test_steps_that_can_never_run_are_refused_at_once(steps, cause):
    with pytest.raises(InvalidPipelineError, match=cause):
        Pipeline(steps, LIMIT)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([Step("pyramid_up")] * 6, r"Step 6 \(pyramid_up\) cannot take 960x736 grey"),
        ([Step("invert"), Step("mono")], r"Step 2 \(mono\) cannot take 30x23 grey"),
        ([Step("crop", {"x": 20, "width": 11})], "at least 31x1"),
        ([Step("flat_field", pictures={"white": GREY[1:]})], '"white" is 30x22'),
    ],
)
def test_steps_that_do_not_fit_a_picture_are_refused_by_name(steps, cause):
    pipeline = Pipeline(steps, LIMIT)
    with pytest.raises(InvalidPipelineError, match=cause):
        pipeline.run(GREY)
