import re
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import trimesh

from teachline.engines.space import solids
from teachline.engines.space.camera import Camera, points_of
from teachline.engines.space.rotations import X, Z, turn
from tests.mesh_files import ascii_ply, binary_stl, obj, step_ball
from tests.scans import SENSOR, on_floor
from tests.toolkit import needs_open3d


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


@pytest.mark.parametrize("unit", ["--unit CM", "--set unit=cm"])
def test_learn_from_a_mesh_prints_its_size_in_mm(run, client, name, unit):
    write({"Teil.STL": binary_stl()})
    printed = run(f"learn {name} --engine cad --from Teil.STL {unit} --set views=stable")
    assert f'"{name}", is 300 x 200 x 50 mm, with 20 triangles' in printed
    assert client.get_version(name).parameters["views"] == "stable"


def test_one_classifier_finds_the_parts_of_a_folder_by_their_names(run, client, name):
    parts = {"Hebel": solids.lever(), "Buchse": solids.bushing()}
    files = {label: binary_stl(mesh.vertices, mesh.triangles) for label, mesh in parts.items()}
    write({"parts/Hebel.stl": files["Hebel"], "parts/Buchse/a.Stl": files["Buchse"]})
    write({"parts/Hebel.png": b"a texture", "parts/._Hebel.stl": b"", "parts/notes.txt": b""})
    run(f"learn {name} --engine cad --from parts --set views=stable")
    placed = [on_floor(parts["Hebel"], np.eye(3), (-50, 0)), on_floor(parts["Buchse"], np.eye(3))]
    points = points_of(SENSOR.scan(placed).readings, Camera.of(SENSOR.intrinsics))
    found = {pose.label: round(pose.center[0]) for pose in client.find3d(name, points).poses}
    assert found == {"Hebel": -50, "Buchse": 10}


def test_a_failed_learn_names_the_cause_and_leaves_no_set(run, client, name):
    write(
        {"parts/a.obj": obj(), "parts/b.ply": ascii_ply()[:-30], "ball.STP": step_ball(1, "inch")}
    )
    Path("none").mkdir()
    for options, cause in [
        ("cad --from parts", "b.ply: The PLY file is truncated"),
        ("cad --from none", "has no mesh"),
        ("cad --from missing.ply", "missing.ply"),
        ("cad --from ball.STP --unit mm", "own unit (inch)"),
        ("cad --from ball.STP --unit mm --set unit=m", "one unit"),
        ("cad --from ball.STP --set unit=yard", "'yard' is not one of"),
        ("shape --from parts/a.obj", "only meshes"),
        ("shape --from part.png --unit m", "meshes or scans"),
    ]:
        assert cause in run(f"learn {name} --engine {options}", status=1)
    assert name not in [one.name for one in client.list_training_sets()]
    run(f"sets create {name}")
    assert "Nothing was added" in run(f"meshes add {name} parts", status=1)
    assert client.list_meshes(name) == []


def test_mesh_and_view_commands(run, client, name):
    write({"a.obj": obj()})
    run(f"sets create {name}")
    mesh = re.match(r'Mesh (\d+), "a"', run(f"meshes add {name} a.obj"))[1]
    place = f"{name} {mesh}"
    assert re.search(r"angle +a.obj +30 x 20 x 5 +20", run(f"meshes edit {place} --label angle"))
    for file in ("b.STL", "b.ply", "b.obj"):
        run(f"meshes save {place} {file}")
        assert trimesh.load_mesh(file).volume == pytest.approx(1800)

    view = re.search(r"\d+", run(f"views add {place} --rotation 90,0,0"))[0]
    assert "3 views" in run(f"views add {place} --camera 30,5 --count 3 --camera-step 0,10,1")
    assert re.search(r"0, 0, 0 +30 +25 +2", run(f"views list {place}"))
    scale = "--resolution 2 --fringe 3"
    assert "73x23 pixels" in run(f"views preview {place} v.png --view {view} {scale}")
    assert PIL.Image.open("v.png").size == (73, 23)
    run(f"views preview {place} v.npy --camera 0,0 {scale}")
    assert np.nanmax(np.load("v.npy")[..., 0]) == pytest.approx(15, abs=0.51)
    run(f"views delete {place} --view {view}")
    assert re.search(r"30 x 20 x 5 +20 +3 ", run(f"sets show {name}"))
    run(f"views delete {place} --all")
    added = re.search(r"\d+", run(f"views auto {place} stable --step 45"))[0]
    assert re.search(rf"20 +{added} +It has no symmetry", run(f"meshes list {name}"))

    assert "--without-meshes" in run(f"sets export {name} out --format csv", status=1)
    run(f"meshes delete {place}")
    assert client.list_meshes(name) == []


@needs_open3d
def test_depth_images_and_a_ply_without_faces_are_scans(run, client, name):
    Path("scans").mkdir()
    for tilt in (205, 230):
        depth = SENSOR.scan([on_floor(solids.bracket(), turn(X, tilt) @ turn(Z, 40))]).readings
        PIL.Image.fromarray(np.rint(depth * 50).astype(np.uint16)).save(f"scans/{tilt}.png")
    camera = ",".join(map(str, SENSOR.intrinsics))
    assert "intrinsics" in run(f"learn {name} --engine cad --from scans", status=1)
    run(f"learn {name} --engine cad --from scans --intrinsics {camera} --depth-scale 0.02")
    points = points_of(depth, Camera.of(SENSOR.intrinsics)).reshape(-1, 3)
    trimesh.PointCloud(points / 1000).export("scan.ply")
    run(f"meshes add {name} scan.ply --unit m")
    merged, single = client.list_meshes(name)
    assert [(one.label, len(one.notes)) for one in (merged, single)] == [(name, 2), ("scan", 1)]
    assert all(30 < max(one.size_mm) < 55 for one in (merged, single))
