"""Reads the public 3D data sets, which are in the layout of the BOP benchmark."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import trimesh

from benchmarks.models import learn_cad
from benchmarks.poses import Truth
from teachline.engines.space.clouds import DepthImage, Intrinsics
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.rotations import rigid


class Object(NamedTuple):
    """A part of a data set."""

    number: int
    name: str
    mesh: Mesh
    symmetric: bool


class Frame(NamedTuple):
    """A depth image, with the true poses of each object, if the set has any."""

    scene: int
    # Its place in its scene.
    index: int
    cloud: DepthImage
    truths: dict[int, list[Truth]]


@cache
def objects(folder: Path) -> list[Object]:
    """Return a set's parts."""
    found = []
    for number, facts in _read(folder / "models/models_info.json").items():
        loaded = trimesh.load_mesh(folder / f"models/obj_{int(number):06}.ply")
        symmetric = any(key.startswith("symmetries") for key in facts)
        mesh = Mesh(loaded.vertices, loaded.faces)
        found.append(Object(int(number), facts["name"].replace("_", " "), mesh, symmetric))
    return found


@cache
def model_of(mesh: Mesh) -> Any:
    """Learn a mesh with the default parameters, once."""
    return learn_cad(mesh)


def frames(folder: Path) -> Iterator[Frame]:
    """Yield a set's frames."""
    for scene in sorted((folder / "test").iterdir()):
        poses, checks = _read(scene / "scene_gt.json"), _read(scene / "scene_gt_check.json")
        for index, (key, camera) in enumerate(_read(scene / "scene_camera.json").items()):
            fx, _, cx, _, fy, cy = camera["cam_K"][:6]
            readings = cv2.imread(str(scene / f"depth/{int(key):06}.png"), cv2.IMREAD_UNCHANGED)
            cloud = DepthImage(readings, Intrinsics(fx, fy, cx, cy), camera["depth_scale"])
            truths: dict[int, list[Truth]] = {}
            for one, check in zip(poses.get(key, []), checks.get(key, []), strict=True):
                pose = rigid(np.reshape(one["cam_R_m2c"], (3, 3)), one["cam_t_m2c"])
                truths.setdefault(one["obj_id"], []).append(Truth(pose, check["visible"]))
            yield Frame(int(scene.name), index, cloud, truths)


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_text()) if file.exists() else {}
