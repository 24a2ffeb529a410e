"""Runs real servers, for benchmarks and tests."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TEACHLINE = [sys.executable, "-m", "teachline.cli"]


@dataclass(frozen=True)
class Server:
    """A process that listens."""

    process: subprocess.Popen[str]
    address: str


@contextmanager
def listening(command: list[str], environment: Mapping[str, str] = {}) -> Iterator[Server]:
    """Run a command until it prints a line that ends in its address, and end it afterwards."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}
    ) as process:
        assert process.stdout is not None
        try:
            line = next((line for line in process.stdout if " at 127.0.0.1:" in line), None)
            if line is None:
                raise RuntimeError(f"The server ended with status {process.wait()}.")
            yield Server(process, line.split()[-1])
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def teachline_server(data: Path, **settings: object) -> Iterator[Server]:
    """Run `teachline serve` on a free port."""
    environment = {f"TEACHLINE_{key.upper()}": str(value) for key, value in settings.items()}
    command = [*TEACHLINE, "serve", "--data", str(data), "--listen", "127.0.0.1:0"]
    with listening(command, environment) as server:
        yield server
