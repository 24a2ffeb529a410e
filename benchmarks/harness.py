"""What the benchmarks share."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from teachline.server.tuning import tune_process


def parse_arguments(description: str | None, *, needs_data: bool = False) -> argparse.Namespace:
    """Read the command line, and set the process up as a server does: one thread."""
    tune_process()
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("data", type=Path, help="the folder that holds the public data sets")
    parser.add_argument("--short", action="store_true", help="fewer rounds, as for CI")
    return parser.parse_args()


def milliseconds(action: Callable[[], object]) -> float:
    """Time one call."""
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def median_ms(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """Time actions in turn, so that the machine's moods reach them all alike."""
    times = [[milliseconds(action) for action in actions] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def heading(title: str, *columns: str) -> None:
    """Start a Markdown table."""
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    texts = (
        f"{cell:.{3 if abs(cell) < 100 else 5}g}" if isinstance(cell, float) else str(cell)
        for cell in cells
    )
    print(f"| {' | '.join(texts)} |", flush=True)


def finish(faults: list[str]) -> None:
    """End with a failure if any check failed."""
    if faults:
        sys.exit("FAILED: " + "; ".join(faults))
    print("\nAll checks passed.")
