"""Transactions on the pictures of a training set."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from teachline.server import fields
from teachline.server.errors import invalid_field, not_found
from teachline.server.store.paging import page
from teachline.server.store.store import Database, Row, timestamp
from teachline.server.store.training_sets import edited_set_id, member, set_id
from teachline.v1 import train_pb2

LONGEST_IMAGE_NAME = 1024


class EncodedMask(NamedTuple):
    """A mask as it is stored, with its size."""

    png: bytes
    width: int
    height: int


@dataclass(frozen=True, kw_only=True)
class NewImage:
    """A picture that is not yet recorded. `file` is set once its file is written."""

    name: str
    file: str = ""
    width: int
    height: int
    color: bool
    mask_png: bytes | None


class LabelledImage(NamedTuple):
    """A picture that is one whole sample or, without a class, a counter-example."""

    label: str
    values: tuple[float, ...]
    image: NewImage


def fitting(mask: EncodedMask | None, width: int, height: int, subject: str) -> bytes | None:
    """Return the file of a mask, which must have the size of what it covers."""
    if mask is None:
        return None
    if (mask.width, mask.height) != (width, height):
        raise invalid_field(
            f"The mask is {mask.width}x{mask.height} pixels, but the {subject} is {width}x{height}."
        )
    return mask.png


def insert_image(database: Database, in_set: int, image: NewImage) -> int:
    """Record a picture and return its id."""
    inserted = database.execute(
        """INSERT INTO images (set_id, name, file, width, height, color, mask_png, create_time)
        VALUES (:set_id, :name, :file, :width, :height, :color, :mask_png, :now)""",
        {**vars(image), "set_id": in_set, "now": time.time_ns()},
    )
    return inserted.lastrowid or 0


def create_image(database: Database, training_set: str, image: NewImage) -> train_pb2.TrainingImage:
    """See CreateImage."""
    image_id = insert_image(database, edited_set_id(database, training_set), image)
    return get_image(database, training_set, image_id)


def get_image(database: Database, training_set: str, image_id: int) -> train_pb2.TrainingImage:
    """See GetImage."""
    return _message(member(database, set_id(database, training_set), "image", image_id))


def list_images(
    database: Database, request: train_pb2.ListImagesRequest
) -> train_pb2.ListImagesResponse:
    """See ListImages."""
    in_set = set_id(database, request.training_set)
    rows, token = page(database, request, "SELECT * FROM images WHERE set_id = ?", [in_set], "id")
    return train_pb2.ListImagesResponse(images=map(_message, rows), next_page_token=token)


def update_image(
    database: Database, request: train_pb2.UpdateImageRequest, mask: EncodedMask | None
) -> train_pb2.TrainingImage:
    """See UpdateImage."""
    changed = fields.changed(request.update_mask, "name", "mask")
    row = member(database, edited_set_id(database, request.training_set), "image", request.id)
    if "name" in changed:
        name = fields.text(request.name, "name", LONGEST_IMAGE_NAME)
        database.execute("UPDATE images SET name = ? WHERE id = ?", (name, request.id))
    if "mask" in changed:
        png = fitting(mask, row["width"], row["height"], "picture")
        database.execute("UPDATE images SET mask_png = ? WHERE id = ?", (png, request.id))
    return get_image(database, request.training_set, request.id)


def delete_image(database: Database, request: train_pb2.DeleteImageRequest) -> list[str]:
    """See DeleteImage. Returns the file that it used."""
    row = member(database, edited_set_id(database, request.training_set), "image", request.id)
    database.execute("DELETE FROM images WHERE id = ?", (request.id,))
    return [row["file"]]


def pixel_source(database: Database, request: train_pb2.DownloadPixelsRequest) -> str | bytes:
    """Return the digest of the picture, or the content of the mask, that a download asks for."""
    in_set = set_id(database, request.training_set)
    match request.WhichOneof("subject"):
        case "image_id":
            return str(member(database, in_set, "image", request.image_id)["file"])
        case "mask_of_image_id":
            masked = member(database, in_set, "image", request.mask_of_image_id)
        case "mask_of_model_id":
            masked = member(database, in_set, "model", request.mask_of_model_id)
        case _:
            raise invalid_field("Set one of image_id, mask_of_image_id and mask_of_model_id.")
    if masked["mask_png"] is None:
        raise not_found("It has no mask.")
    return bytes(masked["mask_png"])


def _message(row: Row) -> train_pb2.TrainingImage:
    return train_pb2.TrainingImage(
        id=row["id"],
        name=row["name"],
        width=row["width"],
        height=row["height"],
        color=bool(row["color"]),
        has_mask=row["mask_png"] is not None,
        create_time=timestamp(row["create_time"]),
    )
