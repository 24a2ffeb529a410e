"""A training set as plain records: in an export's side file, and between server and child."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from teachline.engines.geometry import Point, Window
from teachline.engines.samples import LARGEST_VALUE, MOST_VALUES
from teachline.server.images import CHUNK_BYTES

SIDE_FILE = "teachline.json"
Format = Literal["folders", "coco", "voc", "labelme", "csv", "lines"]
_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Side = Annotated[int, Field(gt=0, lt=2**30)]
_Offset = Annotated[int, Field(ge=-(2**31), lt=2**31)]
_Place = Annotated[float, Field(ge=-1e12, le=1e12)]
_Angle = Annotated[float, Field(gt=-180, le=180)]
_Scale = Annotated[float, Field(ge=1e-3, le=1e3)]
_Value = Annotated[float, Field(gt=-LARGEST_VALUE, lt=LARGEST_VALUE)]
_RECORDS_PER_LINE = 100


class StoredFile(NamedTuple):
    """A named stretch of a file on the server."""

    name: str
    path: Path
    start: int
    size: int

    def read(self) -> bytes:
        """Return the content."""
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        """Yield the content in at least one piece."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            for done in range(0, self.size or 1, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, self.size - done))


def append_file(spool: Path, name: str, content: bytes) -> StoredFile:
    """Add content to the one file that holds all of a call's files, so that no name is a path."""
    with spool.open("ab") as file:
        return StoredFile(name, spool, file.tell(), file.write(content))


class Fingerprint(NamedTuple):
    """Tells an exported picture again, in whichever folder it lies by then."""

    file_name: str
    sha256: str


class _Record(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class ModelRecord(_Record):
    """See Model in train.proto."""

    label: str
    x: _Offset
    y: _Offset
    width: _Side
    height: _Side
    reference: tuple[_Place, _Place]
    advance: tuple[_Place, _Place] | None = None
    mask_png: bytes | None = None

    @property
    def window(self) -> Window:
        """Its window as engines see it."""
        x, y = self.reference
        return Window(self.width, self.height, Point(x - self.x, y - self.y))


class InstanceRecord(_Record):
    """`model` is an index. Instances are added by rising `rank`, as engines heed their order."""

    model: _Count
    pose: tuple[_Place, _Place, _Angle, _Scale]
    rank: _Count
    values: Annotated[tuple[_Value, ...], Field(max_length=MOST_VALUES)] | None = None
    # The cut-out that stands for it in class folders.
    crop: Fingerprint | None = None


class PictureRecord(_Record):
    """See TrainingImage in train.proto."""

    name: str
    file: Fingerprint
    width: _Side
    height: _Side
    color: bool
    mask_png: bytes | None = None
    instances: list[InstanceRecord] = []
    # A model's index, and where it was suggested in vain.
    rejections: list[tuple[_Count, _Place, _Place]] = []


class Contents(_Record):
    """All that a training set holds but for the pictures' files. This is the side file."""

    version: Literal[1] = 1
    format: Format | None = None
    description: str = ""
    classes: list[str] = []
    # For each label that the format cannot hold: what was written in its place, and the label.
    spellings: dict[str, str] = {}
    models: list[ModelRecord] = []
    pictures: list[PictureRecord] = []


class NamedPicture(NamedTuple):
    """See NamedPicture in labels.proto."""

    key: str
    label_file: str
    path: str
    embedded: bool
    text: str


class Parcel(Contents):
    """What server and child hand each other. Where there are pictures, each has one of `files`."""

    files: list[StoredFile] = []
    named: list[NamedPicture] = []
    # Indexes of the models that stand for plain boxes, which a model of the set may take over.
    plain_models: list[int] = []
    notes: list[str] = []

    def save(self, path: Path) -> None:
        """Write short lines of JSON: one long one would hold the GIL from start to end."""
        with path.open("w", encoding="utf-8") as file:
            for name, value in self:
                for part in _parts(value):
                    line = self.model_copy(update={name: part})
                    print(line.model_dump_json(include={name}), file=file)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Undo `save`."""
        whole = cls()
        with path.open("rb") as file:
            for part in map(cls.model_validate_json, file):
                (name,) = part.model_fields_set
                if isinstance(value := getattr(part, name), list):
                    getattr(whole, name).extend(value)
                else:
                    setattr(whole, name, value)
        return whole


def _parts(value: Any) -> list[Any]:
    if not isinstance(value, list):
        return [value]
    return [value[at : at + _RECORDS_PER_LINE] for at in range(0, len(value), _RECORDS_PER_LINE)]
