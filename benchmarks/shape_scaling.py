"""How the shape engine's time grows with threads, pixels, parts and classes, on drawn scenes."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from benchmarks.harness import heading, median_ms, milliseconds, parse_arguments, row
from benchmarks.models import learn_shape
from teachline.cli import demo_cell
from teachline.engines import drawing
from teachline.engines.contract import FindQuery
from teachline.engines.geometry import Pose
from teachline.engines.kernels import kernel
from teachline.engines.samples import Image, Samples


@kernel
def spin(steps: int) -> float:
    """Compute without touching memory or the GIL."""
    value = 0.5
    for _ in range(steps):
        value = 3.9 * value * (1 - value)
    return value


def throughput(action: Callable[[], object], threads: int, seconds: float) -> float:
    """Return calls per second."""

    def work(_: int) -> float:
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            action()
            calls += 1
        return calls / (time.perf_counter() - start)

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads)))


def threads_table(rounds: int) -> None:
    """Two threads against one, beside a bare kernel."""
    x, y, width, height = demo_cell.WINDOW
    model = learn_shape(demo_cell.teaching_picture()[y : y + height, x : x + width])
    frame, query = demo_cell.frame(0)[0], FindQuery()
    spin(1)
    heading("Two threads against one, 1.3 MP", "bare kernel", "shape", "ratio")
    actions = (lambda: spin(10**6), lambda: model.find(frame, query))
    gains = [
        [throughput(a, 2, 0.4) / throughput(a, 1, 0.4) for a in actions] for _ in range(rounds)
    ]
    bare, ours = (statistics.median(column) for column in zip(*gains, strict=True))
    row(bare, ours, ours / bare)


def random_outline(seed: int) -> drawing.Outline:
    """Return an irregular plate with a hole, about 130 pixels across."""
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False) + random.uniform(-0.25, 0.25, 9)
    radii = random.uniform(35, 70, 9)
    plate = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    return plate, drawing.circle(*random.uniform(-12, 12, 2), 10)


def picture(size: tuple[int, int], count: int, classes: int, *, cluttered: bool = False) -> Image:
    """Return a frame with parts on a grid."""
    random = np.random.default_rng(0)
    canvas = np.full(size[::-1], 60, np.float32)
    if cluttered:
        texture = cv2.GaussianBlur(random.standard_normal(canvas.shape, np.float32), (0, 0), 4)
        canvas += 30 * texture / texture.std()
    cells = [(x, y) for y in range(80, size[1] - 79, 160) for x in range(80, size[0] - 79, 160)]
    for index, cell in enumerate(random.permutation(cells)[:count].tolist()):
        drawing.draw(
            canvas, random_outline(index % classes), Pose(*cell, random.uniform(-180, 180)), 210
        )
    return drawing.photograph(canvas, noise=2)


def template(seed: int) -> Image:
    """Return the teaching picture of a random plate."""
    canvas = np.full((155, 155), 60, np.float32)
    drawing.draw(canvas, random_outline(seed), Pose(77, 77), 210)
    return drawing.photograph(canvas, noise=2)


def size_row(size: tuple[int, int], count: int, classes: int, cluttered: bool, rounds: int) -> None:
    """Time one kind of scene."""
    samples = Samples.of_templates([(str(seed), template(seed)) for seed in range(classes)])
    models = []
    learn_ms = milliseconds(lambda: models.append(learn_shape(samples)))
    frame = picture(size, count, classes, cluttered=cluttered)
    (find_ms,) = median_ms(rounds, lambda: models[0].find(frame, FindQuery()))
    tracemalloc.start()
    found = len(models[0].find(frame, FindQuery()).matches)
    peak_mb = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    background = "texture" if cluttered else "plain"
    row(
        f"{frame.size / 1e6:.1f}",
        background,
        classes,
        count,
        found,
        find_ms,
        peak_mb,
        round(learn_ms),
    )


def main() -> None:
    """Print the tables."""
    short = parse_arguments(__doc__).short
    threads_table(2 if short else 11)
    columns = ("MP", "background", "classes", "parts", "found", "ms", "peak MB", "learn ms")
    heading("Growth with the job, full circle", *columns)
    small, usual, large = (640, 480), (1280, 1024), (4096, 3200)
    cases = [(small, 1, 1, False), (usual, 0, 1, False), (usual, 4, 1, False), (usual, 4, 1, True)]
    if not short:
        cases += [
            (usual, 40, 1, False),
            (large, 4, 1, False),
            (large, 4, 1, True),
            (large, 500, 1, False),
        ]
        cases += [(usual, 10, 10, False), (usual, 10, 100, False)]
    for case in cases:
        size_row(*case, rounds=2 if short else 9)


if __name__ == "__main__":
    main()
