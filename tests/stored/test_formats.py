"""What users stored with any release opens whole in this one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchmarks.processes import teachline_server
from teachline.client import Client, Region, View
from teachline.engines.geometry import Pose
from teachline.server.config import ConfigError
from teachline.server.store.migration import FORMAT_VERSION
from teachline.server.store.store import Store
from tests.gauges import gauge
from tests.mesh_files import SIZE, TRIANGLES, VERTICES, binary_stl
from tests.piles import CAMERA, DEPTH, parts_found
from tests.scenes import TEMPLATE, line, scene

VERSIONS = range(1, FORMAT_VERSION + 1)


def copy_of(version, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"format-{version}", tmp_path / "data")


def query(data, statement):
    with closing(sqlite3.connect(data / "teachline.db")) as database:
        return database.execute(statement).fetchall()


def rows_of(data):
    tables = query(data, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {name: query(data, f"SELECT * FROM {name}") for (name,) in tables}


@pytest.mark.parametrize("version", VERSIONS)
def test_data_folder_opens_whole(version, tmp_path):
    data = copy_of(version, tmp_path)
    with teachline_server(data) as server, Client(server.address) as client:
        assert client.get_training_set("Teile").description == "Größe 1"
        ((image,), (model,)) = client.list_images("Teile"), client.list_models("Teile")
        stored = client.download_image("Teile", image.id)
        assert np.abs(stored.astype(int) - TEMPLATE).max() < 10
        assert (model.reference_point, model.instance_count) == ((38, 38), 2)
        assert client.download_model_mask("Teile", model.id)[100:, 120:].all()
        assert {one.advance for one in client.list_models("digits")} == {(31.5, 0)}
        learned = [job for job in client.list_jobs() if job.kind == "learn"]
        assert len(learned) == len(client.list_classifiers()) >= 4
        assert client.get_source("belt").parameters == {"path": "belt", "rate_hz": 2.5}
        frame = client.push_frame("Kamera 1", scene(Pose(300, 200)))
        assert client.download_frame(frame).pixels.shape == (480, 631)

        for engine in ("shape", "correlation", "halved"):
            (match,) = client.find(engine, frame).matches
            assert match.position == pytest.approx((250, 170), abs=0.2)
        for region in (None, Region((60, 100), 9, 9)):
            assert client.read("pattern", line("7424"), expect="7424", region=region).verified
        assert client.learn("digits", "pattern", classifier="pattern").version == 2

        if version >= 2:
            (mesh,) = client.list_meshes("Winkel")
            assert (mesh.label, mesh.name, mesh.size_mm) == ("angle", "Größe 2.stl", SIZE)
            vertices, triangles = client.download_mesh("Winkel", mesh.id)
            assert np.array_equal(vertices[triangles], VERTICES[TRIANGLES])
            assert client.list_views("Winkel", mesh.id)[-1].angles == View(1, 2, 3, 4, 5, 336)
            assert parts_found(client.find3d("cad", DEPTH, geometry=CAMERA).poses) == [1]
            assert client.list_instances("dial")[1].values == (-50,)
            assert client.regress("dial", gauge(25)).values == pytest.approx([25], abs=2)
            result = client.classify("ridge", line("7"), places=[Region((60, 100), 31, 45)])
            assert (result.label, result.rejected) == ("7", False)
            report = client.get_evaluation_report(1, threshold=0)
            assert report.matrix == {(one, one): 1 for one in "247"}
            assert all(one.thumbnail for one in client.list_evaluated_samples(1))
        again = client.evaluate("Teile", classifier="shape")
        assert ("does not record" if version == 1 else "taught from 1 of") in again.notes[0]
        assert client.list_instances("Teile")[0].values == ()
        assert client.create_mesh("Teile", "bracket", binary_stl()).size_mm == SIZE


@pytest.mark.parametrize("version", VERSIONS)
def test_migration_keeps_every_row_and_file_and_gives_the_schema_of_a_new_folder(version, tmp_path):
    data = copy_of(version, tmp_path)
    rows, files = rows_of(data), set((data / "files").iterdir())
    for folder in (data, tmp_path):
        Store(folder).close()
    for statement in ("SELECT sql FROM sqlite_schema ORDER BY name", "PRAGMA user_version"):
        assert query(data, statement) == query(tmp_path, statement)
    migrated = rows_of(data)
    for name, old in rows.items():
        # New columns come after the old ones.
        assert [row[: len(one)] for one, row in zip(old, migrated[name], strict=True)] == old
    assert set((data / "files").iterdir()) == files


def test_a_migration_that_fails_halfway_changes_nothing(tmp_path):
    data = copy_of(1, tmp_path)
    query(data, "CREATE TABLE views (in_the_way)")
    rows = rows_of(data)
    with pytest.raises(ConfigError, match="views already exists"):
        Store(data)
    assert (rows_of(data), query(data, "PRAGMA user_version")) == (rows, [(1,)])
