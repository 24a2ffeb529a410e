"""Finds silhouettes laid on photographs, partly hidden by other photographs, in uneven light."""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import finish, heading, parse_arguments, row
from benchmarks.models import learn_shape
from benchmarks.pattern_search import read_grey
from teachline.engines import drawing
from teachline.engines.contract import FindQuery
from teachline.engines.geometry import Pose
from teachline.engines.samples import Image

Canvas = NDArray[np.float32]
WIDTH, HEIGHT = 640, 480
# The least share of parts that must be found, for each hidden share of the outline.
LEAST_RECALL = {0.0: 0.97, 0.2: 0.95, 0.35: 0.9}


def silhouette(path: Path, size: int) -> Canvas:
    """Return how much of each pixel a shape covers, at a size of its longer side."""
    shape = (read_grey(path) > 127).astype(np.float32)
    zoom = size / max(shape.shape)
    return np.pad(cv2.resize(shape, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), 6)


def compose(
    shape: Canvas, pose: Pose, photographs: list[Canvas], hidden: float, random: np.random.Generator
) -> Image:
    """Lay a shape on one photograph, and cover a share of its outline with another."""
    centre = ((shape.shape[1] - 1) / 2, (shape.shape[0] - 1) / 2)
    matrix = cv2.getRotationMatrix2D(centre, -pose.angle_deg, 1)
    matrix[:, 2] += np.subtract(pose[:2], centre)
    covered = cv2.warpAffine(shape, matrix, (WIDTH, HEIGHT))
    below, above = (photographs[index] for index in random.integers(len(photographs), size=2))
    canvas = 0.7 * below * (1 - covered) + 230 * covered
    if hidden:
        rows, columns = np.indices(canvas.shape)
        direction = random.uniform(0, math.tau)
        along = columns * math.cos(direction) + rows * math.sin(direction)
        outline = cv2.Canny((255 * covered).astype(np.uint8), 100, 200) > 0
        canvas = np.where(along > np.quantile(along[outline], 1 - hidden), above, canvas)
    light = np.linspace(*random.permutation([0.45, 1.05]), WIDTH, dtype=np.float32)
    return drawing.photograph(canvas * light, noise=3, seed=int(random.integers(10**6)))


def main() -> None:
    """Print the table."""
    arguments = parse_arguments(__doc__, needs_data=True)
    random = np.random.default_rng(2027)
    photographs = [
        cv2.resize(read_grey(path), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(
            np.float32
        )
        for path in sorted((arguments.data / "oxford-affine").glob("*/img1.*"))
    ]
    files = sorted((arguments.data / "mpeg7-shapes/images").iterdir())
    outcomes: dict[float, list[tuple[bool, bool, float]]] = {hidden: [] for hidden in LEAST_RECALL}
    for index in random.permutation(len(files))[: 100 if arguments.short else 400]:
        shape = silhouette(files[index], int(random.integers(80, 220)))
        model = learn_shape(drawing.photograph(60 + 170 * shape, noise=1))
        for hidden, results in outcomes.items():
            pose = Pose(*random.uniform((200, 170, -180), (440, 310, 180)))
            matches = model.find(
                compose(shape, pose, photographs, hidden, random), FindQuery()
            ).matches
            # Many of the shapes are symmetric, so only the place is judged.
            scores = [m.score for m in matches if math.dist(m.pose[:2], pose[:2]) < 5]
            results.append((bool(scores), len(matches) > len(scores), max(scores, default=np.nan)))

    columns = ("hidden %", "frames", "found %", "frames with a false match %", "mean score")
    heading("Silhouettes in clutter, default parameters", *columns)
    faults = []
    for hidden, results in outcomes.items():
        recall, false, score = np.nanmean(results, axis=0).tolist()
        row(round(100 * hidden), len(results), 100 * recall, 100 * false, score)
        if recall < LEAST_RECALL[hidden]:
            faults.append(f"only {recall:.1%} found with {hidden:.0%} hidden")
    finish(faults)


if __name__ == "__main__":
    main()
