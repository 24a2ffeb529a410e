"""Runs Tesseract as a peer, on one thread and without its start-up."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2

from teachline.engines.samples import Image

# Its page segmentation modes: one block of text, one line, and text anywhere.
BLOCK, LINE, SPARSE = 6, 7, 11


def read_all(images: Sequence[Image], mode: int, rounds: int) -> tuple[list[str], float]:
    """Return each picture's text, and the milliseconds per picture.

    The time is the difference between a run over the pictures once, and one with more rounds.
    """
    with tempfile.TemporaryDirectory() as scratch:
        files = [str(Path(scratch, f"{number}.pgm")) for number in range(len(images))]
        for file, image in zip(files, images, strict=True):
            cv2.imwrite(file, image)

        def run(times: int) -> tuple[str, float]:
            listing = Path(scratch, "list.txt")
            listing.write_text("\n".join(files * times), encoding="utf-8")
            command = ["tesseract", str(listing), "-", "--psm", str(mode)]
            environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
            start = time.perf_counter()
            done = subprocess.run(command, env=environment, capture_output=True, check=True)
            return done.stdout.decode(), time.perf_counter() - start

        run(1)
        (text, once), (_, often) = run(1), run(1 + rounds)
    return text.split("\f")[: len(images)], 1000 * (often - once) / (rounds * len(images))
