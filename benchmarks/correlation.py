"""The correlation engine against OpenCV's exhaustive matchTemplate: same peaks, and speed."""

import math
import statistics
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import finish, heading, median_ms, parse_arguments, row
from benchmarks.models import learn
from benchmarks.pattern_search import read_grey, scenes
from teachline.engines.contract import FindQuery, Match
from teachline.engines.correlation.measures import MEASURES
from teachline.engines.geometry import Pose, Window
from teachline.engines.samples import Image
from teachline.engines.selection import without_overlaps

_LARGE = ("fipm/Src3.png", "fipm/Src6.jpg", "tape/100-1.jpg", "tape/100-3.jpg")
_MIN_SCORE = 0.8


def exhaustive(image: Image, template: Image) -> np.ndarray:
    """The yardstick."""
    return cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)


def exhaustive_peaks(image: Image, template: Image, min_score: float) -> list[Match]:
    """Return the yardstick's peaks, thinned by the engine's rule of overlap."""
    scores = exhaustive(image, template)
    window = Window.centered(*template.shape[::-1])
    rows, columns = np.nonzero((scores >= min_score) & (scores == cv2.dilate(scores, None)))
    poses = [
        Pose(x + window.centre.x, y + window.centre.y) for x, y in zip(columns, rows, strict=True)
    ]
    peaks = zip(poses, scores[rows, columns].tolist(), strict=True)
    return without_overlaps([Match("", at, s, window.corners(at)) for at, s in peaks], 0.5)


def large_jobs(data: Path, cuts: int) -> Iterator[tuple[str, Image, Image]]:
    """Yield the scenes of 1 MP or more with their templates, and with windows cut from them."""
    for scene in scenes(data):
        if scene.image.size >= 1e6:
            yield scene.name, scene.image, scene.template
    random = np.random.default_rng(7)
    for name in _LARGE:
        image = read_grey(data / "pattern-search" / name)
        for _ in range(cuts):
            width, height = random.integers(48, 260, 2)
            corners = random.integers(0, np.subtract(image.shape, (height, width)), (12, 2))
            windows = [image[y : y + height, x : x + width] for y, x in corners]
            # The window with the best corner in it; a mere edge has a ridge, not a peak.
            best = max(windows, key=lambda w: cv2.cornerMinEigenVal(cv2.pyrDown(w), 15).max())
            yield f"{Path(name).stem}, {width}x{height} cut", image, best


def unturned(data: Path, rounds: int, cuts: int) -> list[str]:
    """Compare peaks and times without rotation."""
    heading("Without rotation", "scene", "peaks", "same", "others", "ms", "x faster")
    totals: dict[str, list[tuple[int, int, float]]] = {"given templates": [], "cuts": []}
    for name, image, template in large_jobs(data, cuts):
        model = learn("correlation", template, min_score=_MIN_SCORE)
        peaks, found = exhaustive_peaks(image, template, _MIN_SCORE), model.find(image, FindQuery())
        same = sum(any(_is_same(peak, match) for match in found.matches) for peak in peaks)
        ours, theirs = median_ms(
            rounds,
            lambda: model.find(image, FindQuery()),  # noqa: B023
            lambda: exhaustive(image, template),  # noqa: B023
        )
        row(name, len(peaks), same, len(found.matches) - same, ours, theirs / ours)
        totals["cuts" if "cut" in name else "given templates"].append(
            (len(peaks), same, theirs / ours)
        )
    faults = []
    for (kind, results), needed in zip(totals.items(), (1.0, 0.8), strict=True):
        peak_counts, same_counts, ratios = zip(*results, strict=True)
        row(kind, sum(peak_counts), sum(same_counts), "", "", statistics.geometric_mean(ratios))
        faults += [f"peaks of {kind} were missed"] * (sum(same_counts) < needed * sum(peak_counts))
    return faults


def _is_same(peak: Match, match: Match) -> bool:
    return math.dist(peak.pose[:2], match.pose[:2]) < 0.75 and abs(peak.score - match.score) < 1e-3


def turned(data: Path, rounds: int) -> list[str]:
    """Search the full circle."""
    heading("Full rotation", "scene", "parts", "found", "false", "ms", "x yardstick")
    ratios, found_count, part_count = [], 0, 0
    for scene in scenes(data):
        # As for the shape engine, one scene's parts lie across each other's windows.
        overlap = 0.8 if scene.name == "Src9" else 0.5
        circle = {"min_angle_deg": -180, "max_angle_deg": 180, "max_overlap": overlap}
        model = learn("correlation", scene.template, **circle)
        matches = model.find(scene.image, FindQuery()).matches
        hits = scene.hits([match.pose for match in matches])
        ours, theirs = median_ms(
            rounds,
            lambda: model.find(scene.image, FindQuery()),  # noqa: B023
            lambda: exhaustive(scene.image, scene.template),  # noqa: B023
        )
        row(scene.name, len(scene.poses), hits, scene.false_matches(matches), ours, ours / theirs)
        ratios.append(ours / theirs)
        found_count, part_count = found_count + hits, part_count + len(scene.poses)
    row("all", part_count, found_count, "", "", statistics.geometric_mean(ratios))
    return ["turned parts were missed"] * (found_count < 0.95 * part_count)


def each_measure(data: Path, rounds: int) -> list[str]:
    """Find a window of a scene again by each measure."""
    heading("Each measure, 1.3 MP with noise", "measure", "error px", "ms", "x faster")
    clean = read_grey(data / "pattern-search" / "tape/100-1.jpg")
    template = clean[420:620, 540:780]
    noise = np.random.default_rng(0).normal(0, 2, clean.shape)
    image, faults = np.clip(clean + noise, 0, 255).astype(np.uint8), []
    for measure in MEASURES:
        model = learn("correlation", template, measure=measure)
        (best,) = model.find(image, FindQuery(mode="best")).matches
        error = math.dist(best.pose[:2], (659.5, 519.5))
        ours, theirs = median_ms(
            rounds,
            lambda: model.find(image, FindQuery()),  # noqa: B023
            lambda: exhaustive(image, template),
        )
        row(measure, error, ours, theirs / ours)
        faults += [f"{measure} is {error:.2f} px off"] * (error > 0.25)
    return faults


def main() -> None:
    """Run the comparison."""
    arguments = parse_arguments(__doc__, needs_data=True)
    data, rounds = arguments.data, 1 if arguments.short else 7
    finish(unturned(data, rounds, 4) + turned(data, rounds) + each_measure(data, rounds))


if __name__ == "__main__":
    main()
