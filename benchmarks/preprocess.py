"""Times each operator, and whole pipelines, beside the same OpenCV calls made directly."""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import finish, heading, median_ms, parse_arguments, row
from benchmarks.processes import teachline_server
from teachline import client as wire
from teachline.cli import demo_cell
from teachline.engines.preprocess.operator import Picture
from teachline.engines.preprocess.pipeline import OPERATORS, Pipeline, Step
from teachline.server.pixels import Raw, format_named, row_bytes

MOST_RATIO = 1.1
Direct = Callable[[Picture], Picture]
Case = tuple[list[Step], Picture, Direct]


def cases(grey: Picture) -> list[Case]:
    """Return steps, their input, and what one would write by hand for the same output."""
    colour = cv2.merge([grey, grey[::-1], 255 - grey])
    height, width = grey.shape
    centre, radius = ((width - 1) / 2, (height - 1) / 2), height // 2
    white = cv2.add(cv2.blur(grey, (99, 99)), 20)
    level, square = cv2.mean(white)[0], np.ones((5, 5), np.uint8)
    prewitt = np.array([[-1, 0, 1]] * 3, np.float32)
    sharpen = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)

    def edges(filtered: Direct, response: float) -> Direct:
        return lambda p: cv2.convertScaleAbs(filtered(p), alpha=1 / response)

    def filter_16(kernel: object) -> Direct:
        return partial(cv2.filter2D, ddepth=cv2.CV_16S, kernel=np.array(kernel, np.float32))

    def standardise(p: Picture) -> Picture:
        mean, deviation = (one.item() for one in cv2.meanStdDev(p))
        return cv2.addWeighted(p, 40 / deviation, p, 0, 128 - 40 / deviation * mean)

    def rich(p: Picture) -> Picture:
        planes = cv2.split(p)
        pairs = combinations_with_replacement(planes, 2)
        return cv2.merge([*planes, *(cv2.multiply(a, b, scale=1 / 255) for a, b in pairs)])

    def warp(step: Step) -> Case:
        output, (move,) = (run := Pipeline([step], 10**9).run(grey)).pixels, run.warp.moves
        matrix, size = np.column_stack([move.linear, move.shift]), output.shape[::-1]
        return (
            [step],
            grey,
            lambda p: cv2.warpAffine(p, matrix, size, borderMode=cv2.BORDER_REPLICATE),
        )

    def unwrap(p: Picture) -> Picture:
        strip = cv2.warpPolar(p, (radius, round(np.pi * radius)), centre, radius, cv2.INTER_LINEAR)
        return cv2.rotate(strip, cv2.ROTATE_90_COUNTERCLOCKWISE)

    def five_steps(p: Picture) -> Picture:
        small = cv2.pyrDown(cv2.cvtColor(p[40:, 40:], cv2.COLOR_RGB2GRAY))
        return cv2.threshold(cv2.medianBlur(small, 3), 0, 255, cv2.THRESH_OTSU)[1]

    upright, five = {"direction": "vertical"}, {"width": 5, "height": 5}
    sobel, scharr = (partial(f, ddepth=cv2.CV_16S, dx=1, dy=0) for f in (cv2.Sobel, cv2.Scharr))
    of_grey: list[tuple[Step, Direct]] = [
        (Step("laplace"), edges(lambda p: cv2.Laplacian(p, cv2.CV_16S, ksize=3), 4)),
        (Step("prewitt", upright), edges(filter_16(prewitt), 3)),
        (Step("roberts", {"direction": "up"}), edges(filter_16([[-1, 0], [0, 1]]), 1)),
        (Step("scharr", upright), edges(scharr, 16)),
        (Step("sobel", upright), edges(sobel, 4)),
        (Step("low_pass"), lambda p: cv2.blur(p, (3, 3))),
        (Step("sharpen"), lambda p: cv2.filter2D(p, -1, sharpen)),
        (Step("median"), lambda p: cv2.medianBlur(p, 3)),
        (Step("erode", five), lambda p: cv2.erode(p, square)),
        (Step("dilate", five), lambda p: cv2.dilate(p, square)),
        (Step("open", five), lambda p: cv2.morphologyEx(p, cv2.MORPH_OPEN, square)),
        (Step("close", five), lambda p: cv2.morphologyEx(p, cv2.MORPH_CLOSE, square)),
        (Step("normalize_min_max"), lambda p: cv2.normalize(p, None, 0, 255, cv2.NORM_MINMAX)),
        (Step("normalize_mean_variance"), standardise),
        (Step("invert"), cv2.bitwise_not),
        (Step("threshold"), lambda p: cv2.threshold(p, 127, 255, cv2.THRESH_BINARY)[1]),
        (Step("otsu"), lambda p: cv2.threshold(p, 0, 255, cv2.THRESH_OTSU)[1]),
        (Step("adaptive_threshold"), lambda p: cv2.adaptiveThreshold(p, 255, 0, 0, 31, 10)),
        (
            Step("flat_field", pictures={"white": white}),
            lambda p: cv2.divide(p, white, scale=level),
        ),
        (
            Step("resize", {"percent": 50}),
            lambda p: cv2.resize(p, (width // 2, height // 2), interpolation=cv2.INTER_AREA),
        ),
        (Step("pyramid_down"), cv2.pyrDown),
        (Step("pyramid_up"), cv2.pyrUp),
        (Step("polar_unwrap", {"start_deg": 0}), unwrap),
    ]
    of_colour: list[tuple[Step, Direct]] = [
        (Step("color_space"), lambda p: cv2.cvtColor(p, cv2.COLOR_RGB2HSV_FULL)),
        (Step("plane"), lambda p: cv2.extractChannel(p, 0)),
        (Step("mono"), lambda p: cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)),
        (Step("rich_color"), rich),
    ]
    names = ("mono", "pyramid_down", "median", "otsu")
    return [
        *(([step], grey, direct) for step, direct in of_grey),
        *(([step], colour, direct) for step, direct in of_colour),
        warp(Step("rotate", {"angle_deg": 20})),
        warp(Step("affine", {"a12": 0.2})),
        ([Step("crop", {"x": 40, "y": 40}), *map(Step, names)], colour, five_steps),
    ]


def operator_table(grey: Picture, rounds: int) -> list[str]:
    """Print a row for each case, and return the faults."""
    heading(f"Pipelines on {grey.size / 1e6:.1f} MP", "steps", "ms", "direct ms", "ratio")
    faults, untimed, ratios = [], set(OPERATORS), []
    for steps, picture, direct in cases(grey):
        name, pipeline = ", ".join(step.operator for step in steps), Pipeline(steps, 10**9)
        untimed -= {step.operator for step in steps}
        # OpenCV's own strip is sampled half a pixel apart from ours.
        difference = cv2.absdiff(pipeline.run(picture).pixels, direct(picture)).mean()
        if difference > (3 if name == "polar_unwrap" else 0.01):
            faults.append(f"{name} differs from the direct calls")
        own_ms, direct_ms = median_ms(
            rounds, partial(pipeline.run, picture), partial(direct, picture)
        )
        ratios.append(own_ms / direct_ms)
        row(name, own_ms, direct_ms, ratios[-1])
    over = sum(ratio > MOST_RATIO for ratio in ratios)
    print(f"\nMedian {np.median(ratios):.2f}, worst {max(ratios):.2f}, {over} over {MOST_RATIO}.")
    return faults + [f"{name} is not timed" for name in untimed]


def format_table(grey: Picture, rounds: int) -> None:
    """Time the conversion of cameras' formats."""
    heading(f"Formats to 8 bits, {grey.size / 1e6:.1f} MP", "format", "ms")
    for name in (
        "Mono12",
        "Mono10p",
        "Mono12p",
        "Mono12Packed",
        "BayerRG8",
        "BayerRG12p",
        "YUV422_8",
    ):
        pixel_format = format_named(name)
        assert pixel_format is not None
        raw = Raw(*grey.shape[::-1], pixel_format, bytes(row_bytes(pixel_format, grey.size)))
        row(name, median_ms(rounds, raw.picture)[0])


def service_table(frames: list[Picture], rounds: int) -> None:
    """Time the calls that move a frame."""
    columns = ("MP", "apply ms", "push ms", "download ms", "640 px JPEG ms")
    heading("Through the Python client", *columns)
    with (
        tempfile.TemporaryDirectory() as data,
        teachline_server(Path(data)) as server,
        wire.Client(server.address) as client,
    ):
        client.create_pipeline("smooth", [wire.Step("low_pass")])
        client.create_source("pushed", "push")
        for grey in frames:
            latest = []
            times = median_ms(
                rounds,
                partial(client.apply_pipeline, "smooth", grey),
                lambda: latest.append(client.push_frame("pushed", grey)),  # noqa: B023
                lambda: client.download_frame(latest[-1]),  # noqa: B023
                lambda: client.download_frame(latest[-1], jpeg_quality=80, max_side_px=640),  # noqa: B023
            )
            row(f"{grey.size / 1e6:.1f}", *times)


def main() -> None:
    """Print the tables."""
    short = parse_arguments(__doc__).short
    frame = demo_cell.frame(0)[0]
    small, large = frame[:1000, :1000].copy(), np.tile(frame, (3, 3))
    faults = operator_table(small, 5 if short else 301)
    if not short:
        faults += operator_table(large, 21)
    format_table(frame, 3 if short else 101)
    service_table([frame[:480, :640].copy(), frame, large], 2 if short else 31)
    finish(faults)


if __name__ == "__main__":
    main()
