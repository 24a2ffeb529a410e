"""Reads the file in which an export keeps what its format cannot hold. It may be anyone's."""

import math
from collections.abc import Sequence

from teachline.engines.geometry import Pose
from teachline.server import fields, images
from teachline.server.errors import invalid_field
from teachline.server.labels.documents import as_text, validating
from teachline.server.labels.parcels import (
    SIDE_FILE,
    Contents,
    ModelRecord,
    PictureRecord,
    StoredFile,
)
from teachline.server.labels.shapes import within


def read(files: Sequence[StoredFile]) -> Contents:
    """Return what the one side file says, or nothing if there is none."""
    if not files:
        return Contents()
    if files[1:]:
        raise invalid_field(f"{files[0].name} and {files[1].name} are two exports; import each.")
    with within(files[0].name), validating():
        side = Contents.model_validate_json(as_text(files[0].read()))
        fields.text(side.description, "description")
        for model in side.models:
            if model.advance and math.hypot(*model.advance) < 1:
                raise invalid_field("An advance must be at least one pixel long.")
        for picture in side.pictures:
            used = [one.model for one in picture.instances] + [one[0] for one in picture.rejections]
            if max(used, default=-1) >= len(side.models):
                raise invalid_field(f"There is no model {max(used)}.")
            for one in picture.instances:
                window = side.models[one.model].window
                if not window.fits(Pose(*one.pose), picture.width, picture.height):
                    raise invalid_field(f"An instance lies outside {picture.file.file_name}.")
    return side


def check_masks(side: Contents, max_pixels: int) -> None:
    """Check each mask, and bring it into the form in which masks are stored."""
    records: list[ModelRecord | PictureRecord] = [*side.models, *side.pictures]
    for record in records:
        if record.mask_png is not None:
            with within(SIDE_FILE):
                pixels = images.decode_file(record.mask_png, max_pixels)
                if pixels.shape != (record.height, record.width):
                    raise invalid_field(f"A mask is not {record.width}x{record.height} and grey.")
            record.mask_png = images.mask_to_file(pixels > 0)
