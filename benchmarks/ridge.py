"""The ridge engine beside HOG and an SVM: errors, rejects, speed, and the leave-out test."""

import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import finish, heading, median_ms, parse_arguments, row
from benchmarks.labelled import HogSvm, Labelled, class_folders, five_folds, mnist
from benchmarks.models import learn
from teachline.engines import tikhonov
from teachline.engines.contract import Classification, PlacesQuery
from teachline.engines.geometry import Pose
from teachline.engines.options import Value
from teachline.engines.samples import Samples

# The multi-resolution filter and a linear fit, without anything that the defaults add.
PLAIN: dict[str, Value] = {
    "kernel": "linear",
    "edges": "none",
    "code": "aaa",
    "resolution": 4,
    "align": False,
    "focus": False,
    "augmentation": "none",
}


def main() -> None:
    """Print the tables, and fail if a target is missed. The short form has wider limits."""
    arguments = parse_arguments(__doc__, needs_data=True)
    parts = digits, plain_filter, folds, unknown_class, leave_one_out
    finish([fault for part in parts for fault in part(arguments.data, arguments.short)])


def digits(data: Path, short: bool) -> list[str]:
    """Learn mnist with the defaults."""
    taught, tested = _mnist(data, 1000 if short else 60_000, short)
    model, seconds = _timed(lambda: learn("ridge", Samples.of_templates(taught)))
    # Nothing larger has run in this process so far.
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    peer, peer_seconds = _timed(lambda: HogSvm("mnist", taught))
    results, pictures = _classified(model, tested), [picture for _, picture in tested]
    error = _percent_wrong([one.label for one in results], tested)
    sheet, places, few = *_sheet(tested[:1000]), pictures[:100]
    times = median_ms(
        3 if short else 7,
        lambda: model.classify(sheet, places),
        lambda: peer.labels(pictures[:1000]),
        lambda: [model.classify(picture, PlacesQuery()) for picture in few],
        lambda: [peer.labels([picture]) for picture in few],
    )
    batch, peer_batch, single, peer_single = np.divide(times, [1000, 1000, 100, 100]).tolist()
    columns = "error %", "learning, CPU s", "ms a sample in batches", "ms singly"
    heading(f"mnist, learned from {len(taught)} in {peak_gb:.1f} GB", "", *columns)
    row("`ridge`", error, seconds, batch, single)
    peer_error = _percent_wrong(peer.labels(pictures), tested)
    row("HOG and SVM", peer_error, peer_seconds, peer_batch, peer_single)
    print("\nChosen:", model.extractor.options.values())
    _print_calibration(results, tested)
    if short:
        return _missed(
            {"mnist error": error < min(2.5, peer_error), "speed": 2 * batch < peer_batch}
        )
    return _missed(
        {
            "mnist error": error <= 0.45,
            "learning time": seconds <= 300,
            "learning memory": peak_gb <= 4,
            "speed in batches": 4 * batch <= peer_batch,
            "speed singly": 2 * single <= peer_single,
        }
    )


def plain_filter(data: Path, short: bool) -> list[str]:
    """Learn mnist with the filter and a linear fit alone, in each scheme."""
    taught, tested = _mnist(data, 1000 if short else 60_000, short)
    heading("mnist, with the code aaa and a linear fit", "scheme", "error %", "learning, CPU s")
    met, samples = {}, Samples.of_templates(taught)
    for scheme in ("joint", "one_versus_one", "one_versus_all"):
        model, seconds = _timed(lambda: learn("ridge", samples, **PLAIN, scheme=scheme))  # noqa: B023
        error = _percent_wrong([one.label for one in _classified(model, tested)], tested)
        row(f"`{scheme}`", error, seconds)
        met[f"error of {scheme}"] = error <= (6 if short else 2)
    return _missed(met)


def folds(data: Path, short: bool) -> list[str]:
    """Learn the two small sets with the defaults. The short form has one fold of a part of each."""
    heading("Five folds", "set", "error %", "HOG and SVM, error %", "learning a fold, CPU s")
    met = {}
    for name, limit, step in (("neu-steel", 1.0, 6), ("meter-digits", 2.5, 3)):
        labels, peer_labels, all_tested, times = [], [], [], []
        for taught, tested in list(five_folds(class_folders(data / name)))[: 1 if short else 5]:
            taught = taught[:: step if short else 1]
            model, seconds = _timed(lambda: learn("ridge", Samples.of_templates(taught)))  # noqa: B023
            pictures = [picture for _, picture in tested]
            labels += [model.classify(one, PlacesQuery()).results[0].label for one in pictures]
            peer_labels += HogSvm(name, taught).labels(pictures)
            all_tested += tested
            times.append(seconds)
        error, peer_error = (_percent_wrong(one, all_tested) for one in (labels, peer_labels))
        row(name, error, peer_error, float(np.mean(times)))
        met[f"{name} error"] = error <= (peer_error if short else limit)
    return _missed(met)


def unknown_class(data: Path, short: bool) -> list[str]:
    """Leave each digit out of teaching in turn, and count rejects at the default threshold."""
    taught, tested = _mnist(data, 500 if short else 6000, short)
    heading("An untaught digit", "digit", "rejected of it, %", "rejected of the rest, %")
    shares = []
    for digit in "3" if short else "0123456789":
        model = learn("ridge", Samples.of_templates([one for one in taught if one[0] != digit]))
        rejected = np.array([one.rejected for one in _classified(model, tested)])
        is_untaught = np.array([label == digit for label, _ in tested])
        shares.append([100 * rejected[own].mean() for own in (is_untaught, ~is_untaught)])
        row(digit, *shares[-1])
    of_it, of_rest = np.mean(shares, axis=0).tolist()
    row("mean", of_it, of_rest)
    least, most = (50, 8) if short else (80, 5)
    return _missed({"unknown rejected": of_it >= least, "known accepted": of_rest <= most})


def leave_one_out(data: Path, short: bool) -> list[str]:
    """Compare the closed form for 1,000 samples with refits, of which only some are timed."""
    taught = mnist(data, "train")[:1000]
    pixels = np.array([picture.ravel() / 255 for _, picture in taught])
    targets = np.eye(10)[[int(label) for label, _ in taught]]
    everything = np.arange(len(taught))
    refitted = everything[:: 200 if short else 20]
    heading("Leave one out of 1,000", "form", "closed, ms", "refitting, ms", "largest difference")
    met = {}
    for form, design in (("primal", pixels), ("dual", np.hstack([pixels, pixels**2]))):

        def solved(rows: tikhonov.Indexes, design: Any = design) -> tikhonov.Solution:
            return tikhonov.solve(lambda some: design[rows[some]], targets[rows], 1.0)

        closed, seconds = _timed(lambda: solved(everything).left_out(everything, everything))
        real, real_seconds = _timed(
            lambda: [design[n] @ solved(np.delete(everything, n)).weights for n in refitted]  # noqa: B023
        )
        real_seconds *= len(everything) / len(refitted)
        difference = float(np.abs(closed[refitted] - real).max())
        row(form, 1000 * seconds, 1000 * real_seconds, difference)
        met[f"{form} leave-out"] = difference < 1e-8 and 100 * seconds <= real_seconds
    return _missed(met)


def _print_calibration(results: list[Classification], tested: Labelled) -> None:
    confidences = np.array([one.confidence for one in results])
    are_right = np.array(
        [one.label == true for one, (true, _) in zip(results, tested, strict=True)]
    )
    heading("Confidence on mnist", "from", "samples", "mean confidence", "share right")
    for low, high in ((0.0, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1.1)):
        if (own := (low <= confidences) & (confidences < high)).any():
            row(low, own.sum(), f"{confidences[own].mean():.4f}", f"{are_right[own].mean():.4f}")


def _mnist(data: Path, count: int, short: bool) -> tuple[Labelled, Labelled]:
    """Return training samples that are spread over all writers, and test samples."""
    return mnist(data, "train")[:: 60_000 // count], mnist(data, "test")[:: 5 if short else 1]


def _sheet(labelled: Labelled) -> tuple[np.ndarray, PlacesQuery]:
    """Return one picture of digits, and their places."""
    places = [Pose(13.5, 13.5 + 28 * index) for index in range(len(labelled))]
    return np.vstack([picture for _, picture in labelled]), PlacesQuery(places=places)


def _classified(model: Any, labelled: Labelled) -> list[Classification]:
    return model.classify(*_sheet(labelled)).results


def _percent_wrong(labels: list[str], labelled: Labelled) -> float:
    wrong = sum(label != true for label, (true, _) in zip(labels, labelled, strict=True))
    return 100 * wrong / len(labelled)


def _timed(action: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return action(), time.process_time() - start


def _missed(met: dict[str, bool]) -> list[str]:
    return [target for target, is_met in met.items() if not is_met]


if __name__ == "__main__":
    main()
