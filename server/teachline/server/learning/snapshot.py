"""A training set as it was when a job was created."""

from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Point, Window
from teachline.engines.samples import (
    LazyImages,
    Mask,
    SampleImage,
    SampleInstance,
    SampleMesh,
    SampleModel,
    Samples,
)
from teachline.engines.space.views import View
from teachline.server import images
from teachline.server.meshes.file import load_mesh
from teachline.server.store.files import Files
from teachline.server.store.instances import advance_of, pose_of, values_of, window_of
from teachline.server.store.mesh_views import views_of
from teachline.server.store.meshes import mesh_rows
from teachline.server.store.store import Database
from teachline.server.store.training_sets import set_id


class _WithMask(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: int
    mask_png: bytes | None

    def mask(self) -> Mask | None:
        return None if self.mask_png is None else images.mask_from_file(self.mask_png)


class _Image(_WithMask):
    name: str
    size: tuple[int, int]
    path: Path

    def decoded(self) -> SampleImage:
        return SampleImage(images.decode_file(self.path.read_bytes()), self.mask(), self.name)


class _Model(_WithMask):
    label: str
    window: Window
    advance: Point | None
    instances: list[SampleInstance]
    instance_ids: list[int]


class _Mesh(BaseModel):
    label: str
    path: Path
    views: list[View]


class Snapshot(BaseModel):
    """Pictures and meshes are named by their files, which never change."""

    images: list[_Image]
    models: list[_Model]
    meshes: list[_Mesh] = []
    empty_classes: list[str] = []

    @property
    def digests(self) -> list[str]:
        """The files that it needs."""
        return [image.path.name for image in self.images] + [one.path.name for one in self.meshes]

    def narrowed(self, first_image_id: int, model_ids: Container[int], most: int) -> "Snapshot":
        """Return some models with their first few instances, and one picture as the first."""
        first = next(index for index, one in enumerate(self.images) if one.id == first_image_id)
        new_indexes, models = {first: 0}, []
        for model in self.models:
            if model.id in model_ids:
                instances = [
                    SampleInstance(new_indexes.setdefault(one.image, len(new_indexes)), one.pose)
                    for one in model.instances[:most]
                ]
                kept = {"instances": instances, "instance_ids": model.instance_ids[:most]}
                models.append(model.model_copy(update=kept))
        return Snapshot(images=[self.images[index] for index in new_indexes], models=models)

    def samples(self) -> Samples:
        """Return the form that engines take."""
        models = [
            SampleModel(m.label, m.window, m.instances, m.mask(), m.advance) for m in self.models
        ]
        meshes = [SampleMesh(one.label, load_mesh(one.path), one.views) for one in self.meshes]
        names = [image.name for image in self.images]
        pictures = LazyImages(len(names), lambda n: self.images[n].decoded(), names)
        return Samples(pictures, models, meshes, self.empty_classes)


def take_snapshot(
    database: Database, training_set: str, files: Files, *, with_meshes: bool
) -> Snapshot:
    """Copy a training set's rows, and hold its files. No name gives an empty snapshot."""
    if not training_set:
        return Snapshot(images=[], models=[])
    snapshot = read_snapshot(database, training_set, files)
    meshes = mesh_rows(database, training_set)
    if with_meshes:
        snapshot.meshes = [
            _Mesh(
                label=row["label"],
                path=files.path(row["file"]),
                views=views_of(database, row["id"]),
            )
            for row in meshes
        ]
    if not (snapshot.models or snapshot.meshes):
        if with_meshes:
            lack = "has no mesh to learn from; add one first"
        elif meshes:
            lack = 'has only meshes, but this engine learns from pictures; use the engine "cad"'
        else:
            lack = "has no instance to learn from; create a model first"
        raise UnusableSamplesError(f'Training set "{training_set}" {lack}.')
    files.hold(snapshot.digests)
    return snapshot


def read_snapshot(database: Database, training_set: str, files: Files) -> Snapshot:
    """Copy a set's pictures and models. The caller must hold the files in this transaction."""
    in_set = (set_id(database, training_set),)
    pictures = database.execute(
        "SELECT * FROM images WHERE set_id = ? ORDER BY id", in_set
    ).fetchall()
    index_of = {row["id"]: index for index, row in enumerate(pictures)}
    instances, instance_ids = defaultdict(list), defaultdict(list)
    for row in database.execute("SELECT * FROM instances WHERE set_id = ? ORDER BY id", in_set):
        instance = SampleInstance(index_of[row["image_id"]], pose_of(row), values_of(row))
        instances[row["model_id"]].append(instance)
        instance_ids[row["model_id"]].append(row["id"])
    empty_classes = database.execute(
        """SELECT label FROM classes c WHERE set_id = ?
        AND NOT EXISTS (SELECT 1 FROM meshes WHERE class_id = c.id) AND NOT EXISTS
        (SELECT 1 FROM models m JOIN instances ON model_id = m.id WHERE class_id = c.id)
        ORDER BY label""",
        in_set,
    ).fetchall()
    models = database.execute(
        """SELECT models.*, label FROM models JOIN classes ON classes.id = class_id
        WHERE models.set_id = ? ORDER BY models.id""",
        in_set,
    )
    return Snapshot(
        images=[
            _Image(
                id=row["id"],
                name=row["name"],
                size=(row["width"], row["height"]),
                path=files.path(row["file"]),
                mask_png=row["mask_png"],
            )
            for row in pictures
        ],
        models=[
            _Model(
                id=row["id"],
                label=row["label"],
                window=window_of(row),
                advance=advance_of(row),
                instances=instances[row["id"]],
                instance_ids=instance_ids[row["id"]],
                mask_png=row["mask_png"],
            )
            for row in models
            if row["id"] in instances
        ],
        empty_classes=[row["label"] for row in empty_classes],
    )
