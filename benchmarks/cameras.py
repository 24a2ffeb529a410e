"""Eight replayed cameras, each watched by its own classifier: alone, and beside other load."""

import asyncio
import multiprocessing
import os
import string
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import finish, heading, parse_arguments, row
from benchmarks.processes import Server, teachline_server
from benchmarks.service import CLASSIFIER, teach
from teachline.cli import demo_cell
from teachline.client import AsyncClient, Client, Sample
from teachline.engines import drawing
from teachline.engines.geometry import Pose
from teachline.engines.text import fonts
from teachline.server.images import encode_png

CAMERAS, RATE_HZ, VIEWS, PICTURES = 8, 10, 20, 8
# By then the recent frames have filled their budget.
WARM_UP_S = 4
MOST_GROWTH_MB = 30
FONT, CHARACTERS = "font", string.digits + string.ascii_uppercase.replace("O", "")
SOURCES = [f"camera {number}" for number in range(CAMERAS)]


@dataclass
class Tally:
    """What the watchers saw."""

    latencies_ms: list[float] = field(default_factory=list)
    faults: int = 0
    memory_mb: list[float] = field(default_factory=list)


async def watch(client: AsyncClient, source: str, seconds: float, tally: Tally) -> None:
    """Time each result from its frame's capture, and count those that are wrong or missing."""
    parts = {f"{number}.png": len(demo_cell.frame(number)[1]) for number in range(PICTURES)}
    await asyncio.sleep(1)
    start, expected = time.monotonic() + WARM_UP_S, None
    async with client.watch_find(source, source) as results:
        async for result in results:
            received_ns, frame = time.time_ns(), result.message.frame
            if time.monotonic() > start + seconds:
                return
            if time.monotonic() > start:
                is_right = not result.error and len(result.message.matches) == parts[frame.name]
                tally.faults += not is_right or frame.sequence != expected
                tally.latencies_ms.append((received_ns - frame.capture_time.ToNanoseconds()) / 1e6)
            expected = frame.sequence + 1


async def measure(server: Server, sources: list[str], seconds: float) -> Tally:
    """Watch sources for a time, and sample the memory of the server and its drivers."""
    tally, process = Tally(), psutil.Process(server.process.pid)
    drivers = [child for child in process.children() if child.nice() == process.nice()]
    async with AsyncClient(server.address) as client:
        watching = asyncio.gather(*(watch(client, source, seconds, tally) for source in sources))
        await asyncio.sleep(WARM_UP_S + 1)
        while not watching.done():
            tally.memory_mb.append(
                sum(one.memory_info().rss for one in [process, *drivers]) / 2**20
            )
            await asyncio.wait([watching], timeout=1)
        await watching
    return tally


def view_and_learn(
    address: str, stop: Event, counts: "multiprocessing.Queue[tuple[int, int]]"
) -> None:
    """Keep live views open, one of which never reads, and a learn job running."""
    # Real viewers run on other machines.
    os.nice(10)
    seen = jobs = 0

    async def view(client: AsyncClient, source: str) -> None:
        nonlocal seen
        async for _ in client.watch_frames(source, jpeg_quality=75, max_side_px=640):
            seen += 1

    async def learn(client: AsyncClient) -> None:
        nonlocal jobs
        while True:
            turns = {"min_angle_deg": -180, "max_angle_deg": 180, "max_scale": 1.3}
            learned = await client.learn(FONT, "pattern", parameters=turns, activate=False)
            await client.delete_version(FONT, learned.version)
            jobs += 1

    async def run() -> None:
        async with AsyncClient(address) as client:
            views = (view(client, SOURCES[number % CAMERAS]) for number in range(VIEWS - 1))
            tasks = [asyncio.create_task(work) for work in (learn(client), *views)]
            await asyncio.to_thread(stop.wait)
            counts.put((0, 0) if any(task.done() for task in tasks) else (seen, jobs))

    # Whole frames soon fill the buffers of a reader that has stalled.
    with Client(address) as client, client.watch_frames(SOURCES[0]):
        asyncio.run(run())


@contextmanager
def other_load(address: str, faults: list[str]) -> Iterator[None]:
    """Run `view_and_learn` in a process of its own."""
    spawning = multiprocessing.get_context("spawn")
    stop, counts = spawning.Event(), spawning.Queue()
    process = spawning.Process(target=view_and_learn, args=(address, stop, counts), daemon=True)
    process.start()
    yield
    stop.set()
    seen, jobs = counts.get(timeout=60)
    process.join()
    print(f"\nThe views got {seen} pictures, and {jobs} learn jobs ran.")
    if not (seen and jobs):
        faults.append("the other load did not run")


def letter(character: str) -> Sample:
    """Return a sample for the learn job."""
    ink = fonts.print_text((31, 45), character, Pose(15, 22), fonts.Style())
    return Sample(drawing.photograph(210 - 160 * ink, noise=1), character)


def report(title: str, tally: Tally, sources: int, seconds: float) -> list[str]:
    """Print a row, and return its faults."""
    half = len(tally.memory_mb) // 2
    early, late = max(tally.memory_mb[:half]), max(tally.memory_mb[half:])
    median, p99 = np.percentile(tally.latencies_ms, [50, 99]).tolist()
    frames = len(tally.latencies_ms)
    row(title, seconds, frames, tally.faults, median, p99, p99 / median, round(early), round(late))
    checks = {
        "frames went wrong": tally.faults,
        "the cameras fell behind": frames < 0.97 * sources * RATE_HZ * seconds,
        "memory grew": late - early > MOST_GROWTH_MB,
    }
    return [f"{title}: {fault}" for fault, happened in checks.items() if happened]


def main() -> None:
    """Print the table."""
    seconds = 10 if parse_arguments(__doc__).short else 600
    with tempfile.TemporaryDirectory() as data:
        Path(data, "replay").mkdir()
        for number in range(PICTURES):
            Path(data, "replay", f"{number}.png").write_bytes(
                encode_png(demo_cell.frame(number)[0])
            )
        with teachline_server(Path(data)) as server, Client(server.address) as client:
            teach(client)
            client.create_training_set(FONT)
            client.import_images(FONT, list(map(letter, CHARACTERS)))
            for number, source in enumerate(SOURCES):
                # With rates a little apart, the cameras' frames meet in every way over time.
                replay = {"path": ".", "rate_hz": RATE_HZ + 0.03 * number, "preload": True}
                client.import_version(client.export_version(CLASSIFIER), classifier=source)
                client.create_source(source, "folder", replay, stopped=source != SOURCES[0])
            columns = ("s", "frames", "wrong or lost", "p50 ms", "p99 ms", "p99 / p50")
            heading(
                "From capture to result", "load", *columns, "peak MB, first half", "second half"
            )
            idle_s = max(10, seconds // 10)
            report("one camera", asyncio.run(measure(server, SOURCES[:1], idle_s)), 1, idle_s)
            for source in SOURCES[1:]:
                client.start_source(source)
            tally = asyncio.run(measure(server, SOURCES, seconds))
            faults = report("eight cameras", tally, CAMERAS, seconds)
            with other_load(server.address, faults):
                tally = asyncio.run(measure(server, SOURCES, seconds))
                faults += report("with views and learning", tally, CAMERAS, seconds)
    finish(faults)


if __name__ == "__main__":
    main()
