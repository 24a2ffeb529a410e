"""The `demo` command: the main jobs, end to end, on simulated input whose truth is known."""

import math
import statistics
import tempfile
import time
from argparse import Namespace

import numpy as np
import PIL.Image

from teachline.cli import demo_cell
from teachline.cli.connection import connected, with_client
from teachline.cli.demo_pile import pick_from_pile
from teachline.cli.failure import CommandError
from teachline.cli.learn import create_unused_set, follow_job
from teachline.cli.output import note, print_table, say
from teachline.cli.overlay import drawn, save_picture
from teachline.cli.serve import serve
from teachline.cli.train import TYPING_STAGE
from teachline.client import Client, FindResult, Match
from teachline.engines.geometry import Pose, wrap_degrees
from teachline.engines.samples import Image

CLASSIFIER, READER = "demo-bracket", "demo-date-code"
_FRAMES, _FRAMES_SHOWN = 30, 4


def demo(arguments: Namespace) -> None:
    """Run the demo, in a data folder of its own unless one is named."""

    def run_at(address: str) -> None:
        with connected(address) as client:
            _run(client, arguments)

    if arguments.listen and not arguments.serve:
        raise CommandError("--listen needs --serve.")
    with tempfile.TemporaryDirectory(prefix="teachline-demo-") as scratch:
        arguments.data = scratch if arguments.data is None else arguments.data
        if arguments.serve:
            serve(arguments, first=run_at)
        else:
            with_client(_run)(arguments)


def _run(client: Client, arguments: Namespace) -> None:
    say("Teaching a bracket from one picture.")
    training_set = create_unused_set(client, CLASSIFIER)
    image = client.create_image(training_set, demo_cell.teaching_picture(), name="bracket")
    client.create_model(training_set, "bracket", image.id, window=demo_cell.WINDOW)
    follow_job(client, client.create_job(training_set, "shape", classifier=CLASSIFIER).id)

    say(f"Streaming {_FRAMES} frames of {demo_cell.WIDTH}x{demo_cell.HEIGHT} pixels.")
    frames, truths = zip(*map(demo_cell.frame, range(_FRAMES)), strict=True)
    results, round_trips_ms = _stream(client, frames)
    _report(results, truths, round_trips_ms)
    _read_date_codes(client)
    say("")
    pile = pick_from_pile(client)
    save_picture(_side_by_side(drawn(frames[0], results[0]), pile), arguments.overlay)
    say(f"Wrote {arguments.overlay}.")


def _side_by_side(left: Image, right: Image) -> Image:
    size = (round(right.shape[1] * len(left) / len(right)), len(left))
    return np.hstack([left, np.asarray(PIL.Image.fromarray(right).resize(size))])


def _read_date_codes(client: Client) -> None:
    say("")
    say("Teaching a dot font by typing what one picture shows.")
    training_set = create_unused_set(client, READER)
    sample = client.create_image(training_set, demo_cell.label(demo_cell.FONT_SAMPLE), name="font")
    note(TYPING_STAGE)
    client.teach_line(training_set, sample.id, demo_cell.FONT_SAMPLE)
    follow_job(client, client.create_job(training_set, "pattern", classifier=READER).id)

    say(f'Verifying the date code "{demo_cell.DATE_CODE}".')
    rows = []
    for name, picture in demo_cell.date_codes().items():
        result = client.read(READER, picture, expect=demo_cell.DATE_CODE)
        if result.verified != (name == "good"):
            raise CommandError(f"The {name} date code got the wrong verdict.")
        faults = " ".join(fault.message for fault in result.checks[0].faults)
        text = " / ".join(token.text for token in result.tokens)
        rows.append((name, text, result.verified, f"{result.timing.compute_ms:.1f}", faults))
    print_table(("print", "read", "verified", "ms", "fault"), rows)


def _stream(client: Client, frames: tuple[Image, ...]) -> tuple[list[FindResult], list[float]]:
    """Send each frame once the one before is answered, as a triggered camera would."""
    results, round_trips_ms = [], []
    with client.open_find_stream(CLASSIFIER) as stream:
        for frame in frames:
            sent = time.perf_counter()
            stream.send(frame)
            results.append(stream.receive())
            round_trips_ms.append(1000 * (time.perf_counter() - sent))
    return results, round_trips_ms


def _report(
    results: list[FindResult], truths: tuple[list[Pose], ...], round_trips_ms: list[float]
) -> None:
    rows, errors = [], []
    for number, (result, truth) in enumerate(zip(results, truths, strict=True)):
        if len(result.matches) != len(truth):
            raise CommandError(f"Frame {number} has {len(truth)} parts, not {len(result.matches)}.")
        for match in result.matches:
            errors.append(_error(match, truth))
            numbers = (*match.position, match.angle_deg, match.score, *errors[-1])
            if number < _FRAMES_SHOWN:
                rows.append(
                    (number, *(f"{n:.3f}" for n in numbers), f"{round_trips_ms[number]:.1f}")
                )
    headings = ("frame", "x", "y", "angle", "score", "error px", "error deg", "latency ms")
    print_table(headings, rows)
    worst_px, worst_deg = map(max, zip(*errors, strict=True))
    say(f"Found all {len(errors)} parts. Worst error: {worst_px:.3f} px, {worst_deg:.3f} degrees.")
    search_ms = statistics.median(result.timing.compute_ms for result in results)
    latency_ms = statistics.median(round_trips_ms)
    say(f"Median latency: {latency_ms:.1f} ms, of which the search takes {search_ms:.1f} ms.")


def _error(match: Match, truth: list[Pose]) -> tuple[float, float]:
    """Return how far a match is from the nearest true pose, in pixels and degrees."""
    nearest = min(truth, key=lambda pose: math.dist(pose[:2], match.position))
    turn = abs(wrap_degrees(match.angle_deg - nearest.angle_deg))
    return math.dist(nearest[:2], match.position), turn
