"""A whole engine in one file: upright correlation. Its odd options let tests try the server."""

import os
import time
from dataclasses import dataclass

import cv2
import numpy as np

from teachline.engines.contract import Found, Match, State
from teachline.engines.errors import InvalidStateError, UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Window
from teachline.engines.options import FindOptions, option
from teachline.engines.pyramid import single_channel
from teachline.engines.selection import select


class StencilOptions(FindOptions):
    learn_seconds: float = option(0.0, "Time to spend on learning.", unit="s")
    find_seconds: float = option(0.0, "Time to spend on a frame.", unit="s", per_request=True)
    ballast_kb: int = option(0, "Useless data to carry.", unit="kB")
    crash: bool = option(False, "End the learning process.")


class StencilEngine:
    summary = "Finds one upright part."
    tasks = ("find",)
    options = StencilOptions

    def learn(self, samples, options, context):
        for step in range(10):
            context.report(step / 10, f"Process {os.getpid()} at niceness {os.nice(0)}")
            time.sleep(options.learn_seconds / 10)
        if options.crash:
            os._exit(9)
        model = samples.models[0]
        instance, window = model.instances[0], model.window
        left, top = np.rint(np.subtract(instance.pose[:2], window.reference)).astype(int)
        grey = single_channel(samples.images[instance.image].pixels)
        stencil = grey[top : top + window.height, left : left + window.width].copy()
        if stencil.std() < 1:
            raise UnusableSamplesError("The window is flat.")
        return State(
            labels=[model.label],
            options=options.values(),
            arrays={"stencil": stencil, "ballast": np.ones(1000 * options.ballast_kb, np.uint8)},
            details={"reference": list(window.reference)},
        )

    def load(self, state):
        if "stencil" not in state.arrays or state.arrays["stencil"].ndim != 2:
            raise InvalidStateError("The stencil is missing.")
        return Stencil(state, StencilOptions.parse(state.options))


@dataclass(frozen=True)
class Stencil:
    state: State
    options: StencilOptions

    @property
    def memory_bytes(self):
        return sum(array.nbytes for array in self.state.arrays.values())

    def find(self, image, query):
        options = self.options.for_request(query.overrides)
        time.sleep(options.find_seconds)
        grey, stencil = single_channel(image), self.state.arrays["stencil"]
        if np.less(grey.shape, stencil.shape).any():
            return Found([])
        scores = cv2.matchTemplate(grey, stencil, cv2.TM_CCOEFF_NORMED)
        is_peak = scores == cv2.dilate(scores, np.ones(stencil.shape, np.uint8))
        window = Window(*stencil.shape[::-1], Point(*self.state.details["reference"]))
        matches = []
        for y, x in np.argwhere(is_peak & (scores >= (options.min_score or 0.8))).tolist():
            pose = Pose(x + window.reference.x, y + window.reference.y)
            score = min(1.0, float(scores[y, x]))
            matches.append(Match(self.state.labels[0], pose, score, window.corners(pose)))
        return Found(select(matches, query))
