"""Checks the pictures and masks that callers teach with. It blocks: use a thread."""

from typing import Literal, Protocol

from teachline.engines.preprocess.searches import searchable
from teachline.engines.samples import Image
from teachline.server import fields, images
from teachline.server.sources.frames import SourceFrame
from teachline.server.store.training_images import (
    LONGEST_IMAGE_NAME,
    EncodedMask,
    NewImage,
    fitting,
)
from teachline.v1.image_pb2 import ImageInput
from teachline.v1.train_pb2 import CreateImageRequest, ImportImagesRequest


class _MayHaveMask(Protocol):
    @property
    def mask(self) -> ImageInput: ...
    def HasField(self, field_name: Literal["mask"]) -> bool: ...  # noqa: N802


def pixels_of(image: ImageInput, frame: SourceFrame | None, max_pixels: int) -> Image:
    """Return an input's own pixels, or those of the source's frame that it names."""
    return searchable(frame.processed()).pixels if frame else images.decode(image, max_pixels)


def encoded_mask(request: _MayHaveMask, max_pixels: int) -> EncodedMask | None:
    """Return a request's mask as it is stored."""
    if not request.HasField("mask"):
        return None
    mask = images.decode_mask(request.mask, max_pixels)
    return EncodedMask(images.mask_to_file(mask), width=mask.shape[1], height=mask.shape[0])


def checked_image(
    request: CreateImageRequest | ImportImagesRequest, frame: SourceFrame | None, max_pixels: int
) -> tuple[NewImage, bytes]:
    """Return a request's picture and its file: a file as it came, and pixels as PNG."""
    name = fields.text(request.name, "name", LONGEST_IMAGE_NAME)
    pixels = pixels_of(request.image, frame, max_pixels)
    height, width = pixels.shape[:2]
    mask_png = fitting(encoded_mask(request, max_pixels), width, height, "picture")
    image = NewImage(
        name=name, width=width, height=height, color=pixels.ndim == 3, mask_png=mask_png
    )
    return image, request.image.encoded or images.encode_png(pixels)
