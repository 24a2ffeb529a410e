"""The pattern engine's speed: reading beside Tesseract, finding by classes, and growth."""

import csv
import statistics
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import tesseract
from benchmarks.correlation import exhaustive
from benchmarks.harness import heading, median_ms, milliseconds, parse_arguments, row
from benchmarks.models import learn
from benchmarks.pattern_search import read_grey
from benchmarks.printed_codes import CHARACTERS, STYLE, taught
from benchmarks.reading import (
    can_model,
    character_accuracy,
    digits,
    labelled_pictures,
    m12_samples,
    texts,
)
from teachline.engines import drawing
from teachline.engines.contract import FindQuery, ReadQuery
from teachline.engines.geometry import Pose
from teachline.engines.pattern.model import PatternModel
from teachline.engines.samples import Image, Samples
from teachline.engines.text import fonts


def _mean_ms(model: PatternModel, images: list[Image], rounds: int) -> float:
    return statistics.mean(median_ms(rounds, *(partial(texts, model, one) for one in images)))


def _around_the_text(model: PatternModel, image: Image) -> Image:
    tokens = model.read(image, ReadQuery()).tokens
    corners = np.array([one.corners for token in tokens for one in token.characters]).reshape(-1, 2)
    (left, top), (right, bottom) = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int)
    return image[top - 10 : bottom + 10, left - 10 : right + 10].copy()


def beside_tesseract(data: Path, rounds: int) -> None:
    """Give both the same pictures."""
    columns = ("ours right", "ms", "Tesseract right", "its ms", "x faster")
    heading("Reading beside Tesseract", "pictures", *columns)
    model, cans = can_model(data), labelled_pictures(data / "can-date-codes")
    frames = [image for image, _ in cans]

    def right_lines(results: list[list[str]]) -> str:
        found = sum(
            digits(line) in map(digits, read)
            for read, (_, lines) in zip(results, cans, strict=True)
            for line in lines
        )
        return f"{found} of 14 lines"

    for name, images, mode in (
        ("cans, whole frames", frames, tesseract.SPARSE),
        (
            "cans, cut to the text",
            [_around_the_text(model, one) for one in frames],
            tesseract.BLOCK,
        ),
    ):
        theirs, their_ms = tesseract.read_all(images, mode, rounds)
        ours, ms = [texts(model, one) for one in images], _mean_ms(model, images, 3 * rounds)
        their_lines = [text.splitlines() for text in theirs]
        row(name, right_lines(ours), ms, right_lines(their_lines), their_ms, their_ms / ms)

    with (data / "dot-matrix-codes/truth.csv").open(encoding="utf-8") as file:
        entries = list(csv.DictReader(file))
    images = [read_grey(data / "dot-matrix-codes" / entry["file"]) for entry in entries]

    def accuracy(results: list[str]) -> str:
        pairs = zip(results, entries, strict=True)
        shares = (character_accuracy("".join(text.split()), one["text"]) for text, one in pairs)
        return f"{100 * statistics.mean(shares):.0f} %"

    font = learn("pattern", Samples([], []), font="dot_matrix")
    theirs, their_ms = tesseract.read_all(images, tesseract.LINE, 1)
    ours, ms = ["".join(texts(font, one)) for one in images], _mean_ms(font, images, 3)
    row("dot print, both untaught", accuracy(ours), ms, accuracy(theirs), their_ms, their_ms / ms)


def by_classes(data: Path, rounds: int) -> None:
    """Find the wafer font's 36 classes at once, and each alone."""
    columns = ("matches", "36 classes ms", "one class ms", "ratio", "x faster than 36 yardsticks")
    heading("Finding characters", "sheet", *columns)
    samples = m12_samples(data)
    all_classes = learn("pattern", Samples.of_templates(samples))
    singles = [learn("pattern", Samples.of_templates([one])) for one in samples]
    for image, _ in labelled_pictures(data / "semi-m12-font"):
        searches = [partial(model.find, image, FindQuery()) for model in (all_classes, *singles)]
        together, *alone = median_ms(rounds, *searches)
        (yardstick,) = median_ms(3, partial(exhaustive, image, samples[0][1]))
        one, size = statistics.mean(alone), "x".join(map(str, image.shape[::-1]))
        row(
            size,
            len(searches[0]().matches),
            together,
            one,
            together / one,
            36 * yardstick / together,
        )


def growth(rounds: int) -> None:
    """Read larger frames, more text, and frames without any."""
    heading("Growth of reading", "MP", "background", "characters", "read", "ms")
    model, random = learn("pattern", taught()), np.random.default_rng(0)
    for width, height, line_count, grain in (
        (640, 480, 1, 0),
        (1280, 1024, 0, 0),
        (1280, 1024, 2, 0),
        (1280, 1024, 20, 0),
        (1280, 1024, 0, 30),
        (4096, 3200, 2, 0),
        (4096, 3200, 60, 0),
    ):
        inked = np.zeros((height, width), np.float32)
        for number in range(line_count):
            text = "".join(random.choice(list(CHARACTERS), 16))
            strip = fonts.print_text((520, 48), text, Pose(30, 24), STYLE)
            inked[20 + 48 * number : 68 + 48 * number, 60:580] = strip
        canvas = 200 - 150 * inked + 6 * grain * random.standard_normal(inked.shape, np.float32)
        frame = drawing.photograph(canvas, blur_px=2 if grain else 0.9, noise=2)
        read = sum(map(len, texts(model, frame)))
        (ms,) = median_ms(rounds, partial(texts, model, frame))
        row(round(frame.size / 1e6, 1), "texture" if grain else "plain", 16 * line_count, read, ms)
    print(f"\nLearning 33 crops: {milliseconds(lambda: learn('pattern', taught())):.0f} ms")


def main() -> None:
    """Run the benchmarks."""
    arguments = parse_arguments(__doc__, needs_data=True)
    rounds = 2 if arguments.short else 15
    beside_tesseract(arguments.data, rounds)
    by_classes(arguments.data, rounds)
    growth(min(rounds, 5))


if __name__ == "__main__":
    main()
