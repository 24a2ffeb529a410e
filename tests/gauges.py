"""Drawn samples for classifying and regressing."""

import numpy as np

from teachline.engines import drawing
from teachline.engines.geometry import Pose
from tests.scenes import printed

NEEDLE = [drawing.polygon((-6, -2.5), (17, 0), (-6, 2.5))]


def character(text, seed=0, size=(31, 45), sloppiness=1.0):
    """Return a character that is printed a little off, and otherwise fills its picture."""
    x, y, turn, zoom = sloppiness * np.random.default_rng([seed, ord(text)]).uniform(-1, 1, 4)
    width, height = size
    pose = Pose((width - 1) / 2 + x, (height - 1) / 2 + y, 3 * turn, height / 45 * (1 + zoom / 25))
    return printed((text, pose), size=size, seed=seed)


def characters(texts, count, first_seed=0, **looks):
    seeds = range(first_seed, first_seed + count)
    return [(text, character(text, seed, **looks)) for text in texts for seed in seeds]


def gauge(angle_deg, seed=0):
    """Return a dial of 41 x 41 pixels whose needle points at an angle."""
    canvas = np.full((41, 41), 210, np.float32)
    drawing.draw(canvas, NEEDLE, Pose(20, 20, angle_deg), 40)
    return drawing.photograph(canvas, noise=2, seed=seed)


def gauges(count=31):
    angles = np.linspace(-60, 60, count).tolist()
    return [((angle,), gauge(angle, seed)) for seed, angle in enumerate(angles)]
