"""Turns pictures and parameters into their form for the wire."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.client.errors import Reason, TeachlineError
from teachline.v1 import image_pb2
from teachline.v1.image_pb2 import ImageInput, Pixels
from teachline.v1.parameters_pb2 import ParameterValue

# An array of grey (uint8 or uint16) or of RGB (uint8); the path or the bytes of a file; or
# `Pixels` for any other layout.
ImageLike = NDArray[Any] | str | os.PathLike[str] | bytes | Pixels
Value = bool | int | float | str
Parameters = Mapping[str, Value]


def image_message(image: ImageLike) -> ImageInput:
    """Return any picture as a message."""
    if isinstance(image, np.ndarray):
        header, array = pixels_header(image)
        header.data = array.tobytes()
        return ImageInput(pixels=header)
    if isinstance(image, Pixels):
        return ImageInput(pixels=image)
    if isinstance(image, str | os.PathLike):
        return ImageInput(encoded=read_file(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return ImageInput(encoded=bytes(image))
    raise TeachlineError(
        f"A picture must be an array, a path, bytes or Pixels, not {type(image).__name__}.",
        Reason.INVALID_IMAGE,
    )


def mask_message(mask: ImageLike | None) -> ImageInput | None:
    """Return a mask as a message. An array may be of any type."""
    if mask is None:
        return None
    if isinstance(mask, np.ndarray):
        return image_message((mask != 0).astype(np.uint8))
    return image_message(mask)


def pixels_header(image: NDArray[Any]) -> tuple[Pixels, NDArray[Any]]:
    """Return the message for an array without its data, and the array as that data."""
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.dtype == np.uint8 and image.ndim == 3 and image.shape[2] in (3, 4):
        image, pixel_format = image[..., :3], image_pb2.PIXEL_FORMAT_RGB8
    elif image.dtype == np.uint8 and image.ndim == 2:
        pixel_format = image_pb2.PIXEL_FORMAT_MONO8
    elif image.dtype == np.uint16 and image.ndim == 2:
        pixel_format = image_pb2.PIXEL_FORMAT_MONO_GUESSED
    else:
        raise TeachlineError(
            f"An image array must be rows x columns of uint8 or uint16, or rows x columns x 3 of "
            f"uint8 (RGB), not {image.shape} of {image.dtype}.",
            Reason.INVALID_IMAGE,
        )
    header = Pixels(width=image.shape[1], height=image.shape[0], format=pixel_format)
    return header, np.ascontiguousarray(image)


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return a file's content."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise TeachlineError(f"Cannot read {as_text(path)}: {error.strerror}.") from None


def as_text(path: str | os.PathLike[str]) -> str:
    """Return a path as valid Unicode, which a file's name need not be."""
    return os.fsencode(path).decode(errors="replace")


def parameter_messages(parameters: Parameters | None) -> dict[str, ParameterValue]:
    """Return engine parameters as messages."""
    return {key: _parameter_message(value) for key, value in (parameters or {}).items()}


def _parameter_message(value: Value) -> ParameterValue:
    if isinstance(value, bool | np.bool_):
        return ParameterValue(flag=bool(value))
    if isinstance(value, str):
        return ParameterValue(text=value)
    if isinstance(value, int) and abs(value) < 2**31:
        return ParameterValue(integer=value)
    return ParameterValue(number=float(value))


def enum_value(enum: Any, prefix: str, word: str) -> Any:
    """Return the number for a word such as "best"."""
    words = [name.removeprefix(f"{prefix}_").lower() for name in enum.keys()][1:]  # noqa: SIM118
    if word not in words:
        raise ValueError(f"{word!r} is not one of {', '.join(words)}.")
    return enum.Value(f"{prefix}_{word.upper()}")
