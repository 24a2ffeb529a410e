"""Reading on the public data sets, and verification on generated codes."""

import csv
import json
import statistics
from collections import Counter
from pathlib import Path

from benchmarks import printed_codes
from benchmarks.harness import finish, heading, parse_arguments, row
from benchmarks.models import learn
from benchmarks.pattern_search import read_grey
from teachline.engines.contract import ReadQuery
from teachline.engines.pattern.model import PatternModel
from teachline.engines.samples import Image, SampleImage, SampleInstance, SampleModel, Samples
from teachline.engines.text.typed import place_text
from teachline.engines.text.verification import verify

FOLDS = 5
# The folds whose mistakes were looked at while the reader was developed.
DEVELOPMENT_FOLDS = 2


def can_model(data: Path) -> PatternModel:
    """Learn the can font from its crops."""
    files = sorted((data / "can-date-codes/chars").glob("*/*.png"))
    return learn("pattern", Samples.of_templates([(f.parent.name, read_grey(f)) for f in files]))


def m12_samples(data: Path) -> list[tuple[str, Image]]:
    """Return the wafer font's crops."""
    return [(file.stem, read_grey(file)) for file in sorted(data.glob("semi-m12-font/chars/*"))]


def labelled_pictures(folder: Path) -> list[tuple[Image, list[str]]]:
    """Return each picture of a set with its lines."""
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    return [(read_grey(folder / entry["file"]), entry["lines"]) for entry in truth]


def texts(model: PatternModel, image: Image, query: ReadQuery | None = None) -> list[str]:
    """Return the lines that a model reads."""
    return [token.text for token in model.read(image, query or ReadQuery()).tokens]


def digits(text: str) -> str:
    """Return a text's digits."""
    return "".join(filter(str.isdigit, text))


def character_accuracy(read: str, true: str) -> float:
    """Return 1 - edit distance / length, without spaces, and at least 0."""
    read, true = read.replace(" ", ""), true.replace(" ", "")
    costs = list(range(len(true) + 1))
    for count, letter in enumerate(read, 1):
        diagonal, costs[0] = costs[0], count
        for at, wanted in enumerate(true, 1):
            replaced = diagonal + (letter != wanted)
            diagonal, costs[at] = costs[at], min(costs[at] + 1, costs[at - 1] + 1, replaced)
    return max(0.0, 1 - costs[-1] / len(true))


def taught_fonts(data: Path) -> list[str]:
    """Read the two sets that come with crops of their characters."""
    heading("Taught from crops, default parameters", "set", "lines", "right", "other tokens")
    wafer = learn("pattern", Samples.of_templates(m12_samples(data)))
    faults = []
    for name, model, key in (
        ("can-date-codes", can_model(data), digits),
        ("semi-m12-font", wafer, str),
    ):
        total = right = others = 0
        for image, lines in labelled_pictures(data / name):
            read = texts(model, image)
            total, others = total + len(lines), others + max(0, len(read) - len(lines))
            right += sum(key(a) == key(b) for a, b in zip(read, lines, strict=False))
        row(name, total, right, others)
        faults += [f"{name} was misread"] * (right < total or others > 0)
    return faults


def typed_samples(lines: list[tuple[Image, str]]) -> Samples:
    """Teach each picture by its text."""
    models = [
        SampleModel(placed.label, placed.window, [SampleInstance(index, placed.pose)])
        for index, (image, text) in enumerate(lines)
        for placed in place_text(image, text)[0]
    ]
    return Samples([SampleImage(image) for image, _ in lines], models)


def dot_matrix(data: Path) -> list[str]:
    """Cross-validate teaching by typed text, and try the built-in font."""
    folder = data / "dot-matrix-codes"
    with (folder / "truth.csv").open(encoding="utf-8") as file:
        lines = [
            (read_grey(folder / entry["file"]), entry["text"]) for entry in csv.DictReader(file)
        ]

    def accuracies(model: PatternModel, tested: list[tuple[Image, str]]) -> list[float]:
        return [character_accuracy("".join(texts(model, image)), text) for image, text in tested]

    by_fold = []
    for fold in range(FOLDS):
        taught = [line for index, line in enumerate(lines) if index % FOLDS != fold]
        by_fold.append(accuracies(learn("pattern", typed_samples(taught)), lines[fold::FOLDS]))
    results = {
        "typed text, all five folds": [one for fold in by_fold for one in fold],
        "the three folds not looked at": [a for fold in by_fold[DEVELOPMENT_FOLDS:] for a in fold],
        "built-in font, untaught": accuracies(
            learn("pattern", Samples([], []), font="dot_matrix"), lines
        ),
    }
    heading("dot-matrix-codes", "taught by", "lines", "exact", "character accuracy %")
    for name, values in results.items():
        row(name, len(values), values.count(1), 100 * statistics.mean(values))
    return ["dot print is under 90 %"] * (
        statistics.mean(results["typed text, all five folds"]) < 0.9
    )


def pumps(data: Path, stride: int) -> None:
    """Read whole photos with the built-in seven-segment font."""
    folder = data / "pump-seven-segment"
    with (folder / "truth.csv").open(encoding="utf-8") as file:
        entries = list(csv.DictReader(file))[::stride]
    model = learn("pattern", Samples([], []), font="seven_segment")
    outcomes = Counter[str]()
    for entry in entries:
        image = read_grey(folder / "images" / Path(entry["file"]).name)
        # The display has two decimals, and the log only a whole number within 1 of it.
        logged = round(float(entry["litres"]))
        wholes = tuple(str(logged + step) for step in (-1, 0, 1))
        lines = [line.replace(" ", "").replace(".", "") for line in texts(model, image)]
        right = [line for line in lines if line.lstrip("?").startswith(wholes)]
        outcomes["litres"] += bool(right)
        outcomes["clean"] += any(line.isdigit() and line[:-2] in wholes for line in right)
        outcomes["false"] += any(line.isdigit() and line[:-2] not in wholes for line in lines)
    columns = ("photos", "whole litres right", "whole display right", "a false all-digit token")
    heading("pump-seven-segment, untaught", *columns)
    row(len(entries), outcomes["litres"], outcomes["clean"], outcomes["false"])


def verification(count: int) -> list[str]:
    """Verify generated codes, half of them spoiled."""
    model, accepted, totals = (
        learn("pattern", printed_codes.taught()),
        Counter[str](),
        Counter[str](),
    )
    for seed in range(count):
        fault = "none" if seed % 2 else printed_codes.FAULTS[seed // 2 % 3]
        image, text = printed_codes.code(seed, fault)
        (check,) = verify(model.read(image, ReadQuery()).tokens, [text])
        totals[fault] += 1
        accepted[fault] += not check.faults
    heading("Generated codes", "fault", "codes", "accepted")
    for fault, total in totals.items():
        row(fault, total, accepted[fault])
    false_accepts = accepted.total() - accepted["none"]
    too_strict = accepted["none"] < 0.995 * totals["none"]
    return ["a spoiled code passed"] * (false_accepts > 0) + ["too many rejects"] * too_strict


def main() -> None:
    """Run the checks."""
    arguments = parse_arguments(__doc__, needs_data=True)
    faults = taught_fonts(arguments.data) + dot_matrix(arguments.data)
    pumps(arguments.data, 8 if arguments.short else 1)
    finish(faults + verification(2000 if arguments.short else 10_000))


if __name__ == "__main__":
    main()
