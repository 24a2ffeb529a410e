"""Times what users call: streams, single calls, imports, the command line and start-up."""

import queue
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import grpc
import numpy as np

from benchmarks import echo_server
from benchmarks.harness import heading, median_ms, milliseconds, parse_arguments, row
from benchmarks.processes import TEACHLINE, listening, teachline_server
from teachline.cli import demo_cell
from teachline.client import Client, FindResult, Sample
from teachline.engines.samples import Image
from teachline.server.images import encode_png

CLASSIFIER = "bracket"


def teach(client: Client) -> None:
    """Learn the demo's bracket."""
    client.create_training_set(CLASSIFIER)
    image = client.create_image(CLASSIFIER, demo_cell.teaching_picture())
    client.create_model(CLASSIFIER, "bracket", image.id, window=demo_cell.WINDOW)
    client.learn(CLASSIFIER, "shape")


def overhead_row(client: Client, echo_address: str, frame: Image, rounds: int) -> None:
    """Compare what a frame costs beyond its search with a bare echo of its bytes."""
    payloads: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    payload = frame.tobytes()
    with (
        grpc.insecure_channel(echo_address, [("grpc.max_receive_message_length", -1)]) as channel,
        client.open_find_stream(CLASSIFIER) as searches,
    ):
        echoes: Iterator[bytes] = channel.stream_stream(echo_server.METHOD)(
            payloads.get() for _ in range(rounds)
        )

        def echo() -> None:
            payloads.put(payload)
            next(echoes)

        def stream() -> FindResult:
            searches.send(frame)
            return searches.receive()

        def beyond_search(search: Callable[[], FindResult]) -> tuple[float, float]:
            results = []
            whole_ms = milliseconds(lambda: results.append(search()))
            return whole_ms - results[0].timing.compute_ms, results[0].timing.compute_ms

        times = [
            (
                milliseconds(echo),
                *beyond_search(stream),
                beyond_search(lambda: client.find(CLASSIFIER, frame))[0],
            )
            for _ in range(rounds)
        ]
    echo_ms, stream_ms, search_ms, single_ms = np.median(times, axis=0).tolist()
    row(f"{frame.size / 1e6:.1f}", search_ms, echo_ms, stream_ms, stream_ms / echo_ms, single_ms)


def import_row(client: Client, count: int) -> None:
    """Time importing and listing small samples."""
    random = np.random.default_rng(count)
    samples = [
        Sample(random.integers(0, 256, (28, 28), np.uint8), str(n % 10)) for n in range(count)
    ]
    name = client.create_training_set(f"import-{count}").name
    steps = (
        lambda: client.import_images(name, samples),
        lambda: client.list_images(name),
        lambda: client.delete_training_set(name),
    )
    row(count, *(milliseconds(step) / 1000 for step in steps))


def command_seconds(rounds: int, *arguments: object) -> float:
    """Time a whole command."""
    command = [*TEACHLINE, *map(str, arguments)]
    return (
        median_ms(rounds, lambda: subprocess.run(command, check=True, capture_output=True))[0]
        / 1000
    )


def first_answer_seconds(data: Path, frame: Image) -> float:
    """Time from starting a server to its first result."""
    answered = []
    with ExitStack() as stack:

        def start_and_ask() -> None:
            server = stack.enter_context(teachline_server(data))
            answered.append(stack.enter_context(Client(server.address)).find(CLASSIFIER, frame))

        return milliseconds(start_and_ask) / 1000


def main() -> None:
    """Print the tables."""
    short = parse_arguments(__doc__).short
    frame, rounds = demo_cell.frame(0)[0], 1 if short else 5
    with tempfile.TemporaryDirectory() as scratch:
        data, file = Path(scratch, "data"), Path(scratch, "frame.png")
        file.write_bytes(encode_png(frame))
        with (
            teachline_server(data) as server,
            listening([sys.executable, "-m", echo_server.__name__]) as echo,
            Client(server.address) as client,
        ):
            teach(client)
            columns = (
                "MP",
                "search ms",
                "bare echo ms",
                "stream adds ms",
                "x echo",
                "single call adds ms",
            )
            heading("What gRPC adds to a frame, medians", *columns)
            large = cv2.copyMakeBorder(frame, 0, 2176, 0, 2816, cv2.BORDER_REPLICATE)
            for sized, count in ((frame[:480, :640].copy(), 500), (frame, 500), (large, 60)):
                overhead_row(client, echo.address, sized, 10 if short else count)
            heading("Training sets of 28x28 samples", "samples", "import s", "list s", "delete s")
            for count in (100,) if short else (1000, 10_000):
                import_row(client, count)
            heading("Commands", "what", "s")
            row("`teachline --help`", command_seconds(rounds, "--help"))
            remote = ("--server", server.address)
            row(
                "`find`, 1.3 MP PNG, server running",
                command_seconds(rounds, "find", CLASSIFIER, file, *remote),
            )
            row(
                "a learn job for one part",
                median_ms(rounds, lambda: client.learn(CLASSIFIER, "shape"))[0] / 1000,
            )
        row(
            "`find`, starting its own server",
            command_seconds(rounds, "find", CLASSIFIER, file, "--data", data),
        )
        starts = [first_answer_seconds(data, frame) for _ in range(rounds)]
        row("`serve`, warm, until the first result", statistics.median(starts))


if __name__ == "__main__":
    main()
