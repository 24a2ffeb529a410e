"""Writes the data folder of today's format. Never run it again once that is released."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.processes import teachline_server
from teachline.client import Client, Pose, Sample, Step, View
from teachline.engines.space import solids
from teachline.server.store.migration import FORMAT_VERSION
from tests.gauges import gauges
from tests.mesh_files import binary_stl
from tests.scenes import TEMPLATE, crops


def fill(client):
    client.create_training_set("Teile", description="Größe 1")
    image = client.create_image("Teile", TEMPLATE, name="part.png")
    mask = np.zeros_like(TEMPLATE)
    mask[100:, 120:] = 1
    model = client.create_model("Teile", "bracket", image.id, reference_point=(38, 38), mask=mask)
    client.create_instance("Teile", model.id, image.id, Pose((38.25, 38)))
    for engine in ("shape", "correlation"):
        client.learn("Teile", engine, classifier=engine)
    client.create_training_set("digits")
    client.import_images("digits", [Sample(picture, label) for label, picture in crops("247")])
    client.set_advance("digits", (31.5, 0))
    client.learn("digits", "pattern", classifier="pattern")
    white = np.full((480, 640), 200, np.uint8)
    client.create_pipeline(
        "flat", [Step("flat_field", {}, {"white": white}), Step("crop", {"x": 9})]
    )
    client.create_source("Kamera 1", "push", pipeline="flat")
    client.create_source("belt", "folder", {"path": "belt", "rate_hz": 2.5}, stopped=True)
    client.create_pipeline("half", [Step("pyramid_down")])
    client.learn("Teile", "shape", classifier="halved", pipeline="half")
    client.create_training_set("Winkel")
    mesh = client.create_mesh("Winkel", "angle", binary_stl(), name="Größe 2.stl")
    client.create_view_series("Winkel", mesh.id, View(1, 2, 3, 4, 5, 6), View(roll_deg=30), 12)
    client.create_training_set("lever")
    lever = solids.lever()
    client.create_mesh("lever", "lever", (lever.vertices, lever.triangles))
    client.learn(
        "lever", "cad", parameters={"views": "stable", "model_shrink": 16}, classifier="cad"
    )
    client.create_training_set("dial")
    client.import_images("dial", [Sample(picture, values=values) for values, picture in gauges(13)])
    small = {"max_centers": 40, "code": "pp", "resolution": 5}
    client.learn("dial", "ridge", parameters=small)
    client.learn("digits", "ridge", classifier="ridge", parameters=small)
    client.evaluate("digits", classifier="ridge")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with teachline_server(Path(scratch)) as server, Client(server.address) as client:
            fill(client)
        target = Path(__file__).parent / f"format-{FORMAT_VERSION}"
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(Path(scratch, "files"), target / "files")
        with closing(sqlite3.connect(Path(scratch, "teachline.db"))) as database:
            database.execute("VACUUM INTO ?", (str(target / "teachline.db"),))
