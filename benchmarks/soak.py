"""Streams from several cameras while versions are learned and swapped. No frame may go wrong."""

import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.harness import finish, heading, parse_arguments, row
from benchmarks.processes import teachline_server
from benchmarks.service import CLASSIFIER, teach
from teachline.cli import demo_cell
from teachline.client import Client, Frame

CAMERAS = 4
MOST_GROWTH_MB = 50


def camera(address: str, until: float) -> tuple[int, int]:
    """Stream at full speed; return the number of frames, and of those answered wrongly or not."""
    frames = [demo_cell.frame(number) for number in range(4)]
    numbers = itertools.count()
    in_time = itertools.takewhile(lambda _: time.monotonic() < until, numbers)
    requests = (Frame(frames[number % 4][0], str(number)) for number in in_time)
    right = 0
    with Client(address) as client:
        for number, result in enumerate(client.find_stream(CLASSIFIER, requests)):
            whole = not result.error and len(result.matches) == len(frames[number % 4][1])
            right += whole and result.request_id == str(number)
    # One more number was drawn than sent.
    sent = next(numbers) - 1
    return sent, sent - right


def main() -> None:
    """Run the soak."""
    seconds = 20 if parse_arguments(__doc__).short else 300
    with (
        tempfile.TemporaryDirectory() as data,
        teachline_server(Path(data)) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(CAMERAS) as threads,
    ):
        teach(client)
        until = time.monotonic() + seconds
        cameras = [threads.submit(camera, server.address, until) for _ in range(CAMERAS)]
        file, memory_mb, swaps = client.export_version(CLASSIFIER), [], 0
        job = client.create_job(CLASSIFIER, "shape", activate=False)
        while time.monotonic() < until:
            if (job := client.get_job(job.id)).end_time:
                client.delete_version(CLASSIFIER, job.version)
                job = client.create_job(CLASSIFIER, "shape", activate=False)
            added = client.import_version(file)
            client.roll_back(CLASSIFIER)
            client.delete_version(CLASSIFIER, added.version)
            swaps += 2
            memory_mb.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
            time.sleep(0.2)
        sent, wrong = map(sum, zip(*(camera.result() for camera in cameras), strict=True))
    half = len(memory_mb) // 2
    early, late = max(memory_mb[:half]), max(memory_mb[half:])
    heading(
        f"{CAMERAS} streams for {seconds} s",
        "frames",
        "wrong or lost",
        "swaps",
        "peak MB, first half",
        "second half",
    )
    row(sent, wrong, swaps, round(early), round(late))
    checks = {"frames went wrong": wrong or not sent, "memory grew": late - early > MOST_GROWTH_MB}
    finish([fault for fault, happened in checks.items() if happened])


if __name__ == "__main__":
    main()
