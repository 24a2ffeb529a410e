"""A training set as it was when a job was created."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import overload

from pydantic import BaseModel, ConfigDict

from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Window
from teachline.engines.samples import Mask, SampleImage, SampleInstance, SampleModel, Samples
from teachline.server import images
from teachline.server.store.files import Files
from teachline.server.store.instances import pose_of, window_of
from teachline.server.store.store import Database
from teachline.server.store.training_sets import set_id


class _WithMask(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    mask_png: bytes | None

    def mask(self) -> Mask | None:
        return None if self.mask_png is None else images.mask_from_file(self.mask_png)


class _Image(_WithMask):
    name: str
    path: Path


class _Model(_WithMask):
    label: str
    window: Window
    instances: list[SampleInstance]


class Snapshot(BaseModel):
    """Pictures are named by their files, which never change."""

    images: list[_Image]
    models: list[_Model]

    @property
    def digests(self) -> list[str]:
        """The files that it needs."""
        return [image.path.name for image in self.images]

    def samples(self) -> Samples:
        """Return the form that engines take."""
        models = [SampleModel(m.label, m.window, m.instances, m.mask()) for m in self.models]
        return Samples(_ImagesOnDisk(self.images), models)


def take_snapshot(database: Database, training_set: str, files: Files) -> Snapshot:
    """Copy a training set's rows, and hold its files."""
    in_set = (set_id(database, training_set),)
    pictures = database.execute(
        "SELECT * FROM images WHERE set_id = ? ORDER BY id", in_set
    ).fetchall()
    index_of = {row["id"]: index for index, row in enumerate(pictures)}
    instances = defaultdict(list)
    for row in database.execute("SELECT * FROM instances WHERE set_id = ? ORDER BY id", in_set):
        instances[row["model_id"]].append(SampleInstance(index_of[row["image_id"]], pose_of(row)))
    if not instances:
        raise UnusableSamplesError(
            f'Training set "{training_set}" has no instance to learn from; create a model first.'
        )
    models = database.execute(
        """SELECT models.*, label FROM models JOIN classes ON classes.id = class_id
        WHERE models.set_id = ? ORDER BY models.id""",
        in_set,
    )
    snapshot = Snapshot(
        images=[
            _Image(name=row["name"], path=files.path(row["file"]), mask_png=row["mask_png"])
            for row in pictures
        ],
        models=[
            _Model(
                label=row["label"],
                window=window_of(row),
                instances=instances[row["id"]],
                mask_png=row["mask_png"],
            )
            for row in models
            if row["id"] in instances
        ],
    )
    files.hold(snapshot.digests)
    return snapshot


class _ImagesOnDisk(Sequence[SampleImage]):
    """Decodes a picture when it is asked for, so that a large set needs little memory."""

    def __init__(self, stored: list[_Image]) -> None:
        self._stored = stored

    def __len__(self) -> int:
        return len(self._stored)

    @overload
    def __getitem__(self, index: int) -> SampleImage: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[SampleImage]: ...
    def __getitem__(self, index: int | slice) -> SampleImage | Sequence[SampleImage]:
        if isinstance(index, slice):
            return _ImagesOnDisk(self._stored[index])
        image = self._stored[index]
        return SampleImage(images.decode_file(image.path.read_bytes()), image.mask(), image.name)
