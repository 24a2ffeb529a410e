"""Drawn pictures with known poses."""

import math

import cv2
import numpy as np

from teachline.engines import drawing
from teachline.engines.geometry import Pose, wrap_degrees
from teachline.engines.text import fonts

DARK, BRIGHT = 50, 200


def canvas(*poses, outline=drawing.BRACKET, size=(640, 480)):
    pixels = np.full(size[::-1], DARK, np.float32)
    for pose in poses:
        drawing.draw(pixels, outline, pose, BRIGHT)
    return pixels


def scene(*poses, outline=drawing.BRACKET, size=(640, 480), noise=2.0, seed=0):
    return drawing.photograph(canvas(*poses, outline=outline, size=size), noise=noise, seed=seed)


def template_of(outline):
    """Return a picture whose centre is the outline's origin."""
    reach_x, reach_y = np.ceil(np.abs(np.concatenate(outline)).max(axis=0)).astype(int) + 8
    size = (2 * reach_x + 1, 2 * reach_y + 1)
    return scene(Pose(reach_x, reach_y), outline=outline, size=size, noise=1.0, seed=99)


def errors(found, true):
    """Return the distance in pixels and the turn in degrees between two poses."""
    return math.dist(found[:2], true[:2]), abs(wrap_degrees(found.angle_deg - true.angle_deg))


def is_near(found, true, px=0.05, deg=0.03):
    """The default tolerances are the documented accuracy."""
    distance, turn = errors(found, true)
    return distance <= px and turn <= deg


def encoded(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


TEMPLATE = template_of(drawing.BRACKET)
# One bracket, and where it lies.
POSE = Pose(300.25, 211.5, 37.0)
FRAME = scene(POSE)


DIGITS = "0123456789"


def printed(*lines, size=(520, 200), style=None, blur_px=0.9, noise=2.0, seed=0):
    """Return a picture of (text, pose) lines of dark print."""
    inked = sum(fonts.print_text(size, text, at, style or fonts.Style()) for text, at in lines)
    return drawing.photograph(210 - 160 * inked, blur_px=blur_px, noise=noise, seed=seed)


def line(text, **looks):
    return printed((text, Pose(60, 100)), **looks)


def crops(characters=DIGITS):
    """Return (label, picture) for each character, centred in its picture."""
    return [(one, printed((one, Pose(15, 22)), size=(31, 45), noise=1)) for one in characters]


RING_CENTER, RING_RADIUS = (330.0, 310.0), 220.0


def on_ring(text, first_deg, seed=0):
    """Return a picture of print that runs clockwise around a ring, and each character's pose."""
    angles = first_deg + 7.8 * np.arange(len(text))
    poses = [Pose(*RING_CENTER, angle + 90).carrying(Pose(0, -RING_RADIUS)) for angle in angles]
    return printed(*zip(text, poses, strict=True), size=(660, 620), seed=seed), poses
