import asyncio
import hashlib

import grpc
import numpy as np
import pytest

from benchmarks.processes import teachline_server
from teachline.client import AsyncClient, Client, Reason, View
from teachline.v1 import mesh_pb2, train_pb2_grpc
from tests.failures import refused
from tests.mesh_files import (
    SIZE,
    TRIANGLES,
    VERTICES,
    binary_stl,
    obj,
    wave_height,
    wavy_sheet,
)
from tests.scenes import TEMPLATE
from tests.toolkit import INSTALL_LINE, needs_open3d, without_open3d


@pytest.fixture
def mesh(client, name):
    client.create_training_set(name)
    return client.create_mesh(name, "angle", binary_stl())


def test_a_mesh_is_described_changed_and_given_back(client, name, mesh):
    assert (mesh.label, mesh.size_mm, mesh.triangle_count) == ("angle", SIZE, 20)
    assert (mesh.symmetries, mesh.view_count, mesh.notes) == ("It has no symmetry.", 0, ())
    vertices, triangles = client.download_mesh(name, mesh.id)
    assert np.array_equal(vertices[triangles], VERTICES[TRIANGLES])

    changed = client.update_mesh(name, mesh.id, label="Winkel", name="Größe 2")
    assert (changed.label, changed.name) == ("Winkel", "Größe 2")
    assert client.list_meshes(name) == [changed]
    assert client.rename_class(name, "Winkel", "Ecke").mesh_count == 1
    assert client.get_mesh(name, mesh.id).label == "Ecke"
    assert client.get_training_set(name).mesh_count == 1
    client.create_training_set(f"{name}-other")
    with refused(Reason.NOT_FOUND, "no mesh"):
        client.delete_mesh(f"{name}-other", mesh.id)


def test_the_stated_unit_scales_files_and_arrays(client, name, mesh, tmp_path):
    (tmp_path / "Teil.OBJ").write_bytes(obj())
    in_inches = client.create_mesh(name, "a", tmp_path / "Teil.OBJ", unit="inch")
    assert (in_inches.name, in_inches.size_mm) == ("Teil.OBJ", (762, 508, 127))
    in_metres = client.create_mesh(name, "b", (VERTICES / 1000, TRIANGLES.tolist()), unit="m")
    assert in_metres.size_mm == pytest.approx(SIZE)


def test_a_refused_mesh_leaves_nothing_behind(client, server, server_data, name, mesh):
    with refused(Reason.INVALID_MESH, "cut.stl: The STL file is truncated"):
        client.create_mesh(name, "cut", binary_stl()[:-7], name="cut.stl")
    with refused(Reason.INVALID_MESH, "empty"):
        client.create_mesh(name, "cut", b"")
    with refused(Reason.INVALID_MESH, "index"):
        client.create_mesh(name, "cut", (VERTICES, TRIANGLES + 2**32))
    with refused(Reason.INVALID_MESH, "three integers"):
        client.create_mesh(name, "cut", (VERTICES, TRIANGLES * 1.0))
    with refused(Reason.INVALID_FIELD, "label"):
        client.create_mesh(name, "", binary_stl())
    unended = mesh_pb2.CreateMeshRequest(training_set=name, label="cut", chunk=binary_stl())
    with (
        grpc.insecure_channel(server.address) as channel,
        pytest.raises(grpc.RpcError, match="last"),
    ):
        train_pb2_grpc.TrainServiceStub(channel).CreateMesh(iter([unended]))
    assert client.list_meshes(name) == [mesh]
    assert [one.label for one in client.list_classes(name)] == ["angle"]
    assert not list((server_data / "files").glob("teachline-draft-*"))


@pytest.mark.parametrize("what", ["mesh", "class", "set"])
def test_deleting_frees_the_disk_once_no_set_has_the_mesh(client, server_data, name, what):
    own = VERTICES + int.from_bytes(hashlib.sha256(what.encode()).digest()[:1]), TRIANGLES
    before = set((server_data / "files").iterdir())
    sets = [client.create_training_set(f"{name}-{letter}").name for letter in "ab"]
    meshes = [client.create_mesh(one, "angle", own) for one in sets]
    (file,) = set((server_data / "files").iterdir()) - before
    for training_set, mesh in zip(sets, meshes, strict=True):
        assert file.exists()
        client.create_view(training_set, mesh.id, View())
        if what == "mesh":
            client.delete_mesh(training_set, mesh.id)
        elif what == "class":
            client.delete_class(training_set, "angle")
        else:
            client.delete_training_set(training_set)
    assert not file.exists()


def test_an_export_never_drops_meshes_silently(client, name, mesh, tmp_path):
    client.create_model(name, "bracket", client.create_image(name, TEMPLATE).id)
    with refused(Reason.INVALID_FIELD, "No label format carries meshes"):
        client.export_labels(name, tmp_path / "out", format="coco")
    client.export_labels(name, tmp_path / "out", format="coco", without_meshes=True)
    assert len(list((tmp_path / "out").rglob("*.png"))) == 1


@pytest.mark.parametrize("engine", ["shape", "correlation", "pattern", "stencil"])
def test_engines_for_pictures_refuse_a_set_of_meshes(client, name, mesh, engine):
    with refused(Reason.UNUSABLE_SAMPLES, "only meshes"):
        client.learn(name, engine)


def test_the_asyncio_client_adds_meshes_and_views(server, name):
    async def teach():
        async with AsyncClient(server.address) as client:
            await client.create_training_set(name)
            mesh = await client.create_mesh(name, "angle", (VERTICES, TRIANGLES))
            await client.create_view_series(name, mesh.id, View(), View(roll_deg=90), 4)
            return await client.get_mesh(name, mesh.id)

    assert asyncio.run(teach()).view_count == 4


@needs_open3d
def test_a_huge_mesh_travels_in_chunks_and_is_simplified(client, name):
    client.create_training_set(name)
    mesh = client.create_mesh(name, "sheet", binary_stl(*wavy_sheet(240)))
    assert mesh.triangle_count <= 50_000
    assert "Simplified from 114242 triangles" in mesh.notes[0]
    vertices, triangles = client.download_mesh(name, mesh.id)
    x, y, z = vertices[triangles].mean(axis=1).T
    # The stated tolerance is a 2500th of the diagonal.
    assert np.abs(z - wave_height(x, y)).max() < 73 / 2500
    assert mesh.size_mm == pytest.approx((60, 40, 8), abs=73 / 2500)


def test_without_open3d_only_its_own_jobs_are_lost(tmp_path, monkeypatch):
    without_open3d(tmp_path, monkeypatch)
    monkeypatch.setenv("TEACHLINE_MAX_MESH_TRIANGLES", "120000")
    with teachline_server(tmp_path / "data") as server, Client(server.address) as client:
        client.create_training_set("parts")
        vertices, triangles = wavy_sheet(240)
        mesh = client.create_mesh("parts", "sheet", (vertices, triangles))
        assert INSTALL_LINE in mesh.notes[0]
        kept = client.download_mesh("parts", mesh.id)
        assert np.array_equal(kept[0][kept[1]], vertices[triangles])
        with refused(Reason.MISSING_LIBRARY, INSTALL_LINE):
            client.create_mesh_from_scans("parts", "scanned", [vertices])
        with refused(Reason.MESH_TOO_LARGE, "124002 triangles.* is 120000"):
            client.create_mesh("parts", "sheet", wavy_sheet(250))
        with refused(Reason.MESH_TOO_LARGE, "bytes"):
            client.create_mesh("parts", "sheet", bytes(50_000_000))
