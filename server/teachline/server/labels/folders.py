"""Class folders: each picture is one whole sample of the class that its folder is named after.

In an export, a picture that is not one whole sample lies in `_scenes`, and a cut-out of each of
its instances in a class folder. The side file ties them together again.
"""

import hashlib
import unicodedata
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from urllib.parse import unquote

from teachline.server import images
from teachline.server.errors import invalid_field
from teachline.server.labels import areas
from teachline.server.labels.names import BACKGROUND, SCENES, Names, file_name
from teachline.server.labels.parcels import (
    SIDE_FILE,
    Contents,
    Fingerprint,
    PictureRecord,
    StoredFile,
)
from teachline.server.labels.shapes import Box, Labels, Picture, Shape


def fingerprint(path: str, content: bytes) -> Fingerprint:
    """Return what tells a picture's file."""
    return Fingerprint(file_name(path), hashlib.sha256(content).hexdigest())


def read(prints: Mapping[str, Fingerprint], side: Contents) -> Labels:
    """Return the labels of pictures, given by their paths."""
    paths = sorted(prints, key=lambda path: path.split("/"))
    folders = {path: path.partition("/")[0] if "/" in path else "" for path in paths}
    is_flat = {folder.lower() for folder in folders.values()} <= {"", BACKGROUND}
    scenes = {prints[path]: Picture(path) for path in paths if folders[path] == SCENES}
    exported = {one.file for one in side.pictures}
    for found, scene in scenes.items():
        if found not in exported:
            raise invalid_field(
                f"{scene.path} has changed, or the {SIDE_FILE} that says what it shows is missing. "
                f"Restore it, or remove it from {SCENES}."
            )
    crops = {
        one.crop: (scenes[picture.file], areas.exported(one, side.models[one.model], picture).box)
        for picture in side.pictures
        for one in picture.instances
        if one.crop and picture.file in scenes
    }
    pictures = list(scenes.values())
    for path, folder in folders.items():
        if not (folder or is_flat):
            raise invalid_field(
                f"{path} is in no class folder. Put each class's pictures into a folder with its "
                f"name, and counter-examples into {BACKGROUND}."
            )
        if folder == SCENES:
            continue
        picture, box = crops.get(prints[path], (Picture(path), None))
        if box is None:
            pictures.append(picture)
        if folder.lower() != BACKGROUND:
            picture.shapes.append(Shape(_label(folder or PurePosixPath(path).stem, side), box))
    return Labels(pictures)


def place(
    picture: Picture,
    record: PictureRecord,
    file: StoredFile,
    names: Names,
    write: Callable[[str, bytes], None],
) -> str:
    """Return the folder for a picture. Of a scene, write the cut-outs and note them in `record`."""
    if not picture.shapes:
        return BACKGROUND
    first, *others = picture.shapes
    if not (others or first.polygons) and first.box == Box(0, 0, picture.width, picture.height):
        return first.label
    pixels = images.decode_file(file.read())
    for shape, instance in zip(picture.shapes, record.instances, strict=True):
        content = images.encode_png(pixels[areas.block_of(shape, record).slices])
        instance.crop = fingerprint(names.picture(picture.path, content), content)
        write(f"{shape.label}/{instance.crop.file_name}", content)
    return SCENES


def _label(name: str, side: Contents) -> str:
    """Undo percent codes, by which a file's name can hold "/" or ":"."""
    name = unicodedata.normalize("NFC", name)
    if name in side.spellings:
        return name
    try:
        return unquote(name, errors="strict").strip()
    except UnicodeDecodeError:
        # As in "5%Fe", the sign is meant as it stands.
        return name.strip()
