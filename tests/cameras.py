"""Things to replay, whose frames can be told apart."""

import cv2
import numpy as np
import psutil

from tests.scenes import encoded


def numbered(number, size=(48, 64)):
    return np.full(size, 8 * number, np.uint8)


def number_of(pixels):
    return round(pixels.mean() / 8)


def write_pictures(folder, pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures):
        (folder / f"{number}.png").write_bytes(encoded(picture))
    return folder


def write_video(path, codec, count=30):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (160, 120))
    # The noise gives each frame enough bytes to be cut in the middle.
    noise = np.random.default_rng(0).integers(-9, 10, (count, 120, 160, 1))
    for number in range(count):
        writer.write(
            np.uint8(np.clip(8 * (number + 2) + 1 + noise[number], 0, 255)).repeat(3, axis=2)
        )
    writer.release()
    return path


def driver_processes(server):
    children = psutil.Process(server.process.pid).children()
    return {
        one
        for one in children
        if one.status() != "zombie" and "sources.worker" in " ".join(one.cmdline())
    }
