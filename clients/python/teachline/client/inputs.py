"""Turns pictures and parameters into their form for the wire."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.client.errors import Reason, TeachlineError
from teachline.client.frames import FrameInfo, FromSource
from teachline.v1 import image_pb2
from teachline.v1.image_pb2 import ImageInput, Pixels
from teachline.v1.parameters_pb2 import ParameterValue

# An array of grey (uint8 or uint16) or of RGB (uint8); the path or the bytes of a file; `Pixels`
# for any other layout; or a frame of a source, which may be given by its id.
ImageLike = NDArray[Any] | str | os.PathLike[str] | bytes | Pixels | FromSource | FrameInfo | int
Value = bool | int | float | str
Parameters = Mapping[str, Value]
Pieces = list[bytes | memoryview]
CHUNK_BYTES = 2**20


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
    if isinstance(image, FromSource):
        return ImageInput(source=source_message(image))
    if isinstance(image, FrameInfo) or (type(image) is int and 0 <= image < 2**64):
        return ImageInput(frame_id=image.id if isinstance(image, FrameInfo) else image)
    raise TeachlineError(
        "A picture must be an array, a path, bytes, Pixels or a source's frame, not "
        f"{type(image).__name__}.",
        Reason.INVALID_IMAGE,
    )


def source_message(wanted: FromSource) -> image_pb2.SourceInput:
    """Return the form for the wire."""
    message = image_pb2.SourceInput(
        name=wanted.name, trigger_id=wanted.trigger_id, timeout_ms=wanted.timeout_ms
    )
    if wanted.choice != "next":
        message.choice = enum_value(image_pb2.FrameChoice, "FRAME_CHOICE", wanted.choice)
    return message


def image_field(number: int, image: ImageLike) -> Pieces:
    """Serialise a picture as a field, around an array's memory, which protobuf would copy."""
    if not isinstance(image, np.ndarray):
        return as_field(number, [image_message(image).SerializeToString()])
    header, array = pixels_header(image)
    data = as_field(Pixels.DATA_FIELD_NUMBER, [array.ravel().view(np.uint8).data])
    pixels = as_field(ImageInput.PIXELS_FIELD_NUMBER, [header.SerializeToString(), *data])
    return as_field(number, pixels)


def as_field(number: int, pieces: Pieces) -> Pieces:
    """Prefix bytes with the tag and the length that make them a field numbered below 16."""
    prefix, length = bytearray([number << 3 | 2]), sum(map(len, pieces))
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*prefix, length]), *pieces]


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


def file_chunks(file: bytes | str | os.PathLike[str]) -> Iterator[bytes]:
    """Read a file, or take its content, and return it in pieces for a stream."""
    content = file if isinstance(file, bytes) else read_file(file)
    return (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))


def as_text(path: str | os.PathLike[str]) -> str:
    """Return a path as valid Unicode, which a file's name need not be."""
    return os.fsencode(path).decode(errors="replace")


def parameter_messages(parameters: Parameters | None) -> dict[str, ParameterValue]:
    """Return engine parameters as messages."""
    return {key: parameter_message(value) for key, value in (parameters or {}).items()}


def parameter_message(value: Value) -> ParameterValue:
    """Return one value as a message. A path is text."""
    if isinstance(value, bool | np.bool_):
        return ParameterValue(flag=bool(value))
    if isinstance(value, str | os.PathLike):
        return ParameterValue(text=os.fspath(value))
    if isinstance(value, int) and abs(value) < 2**31:
        return ParameterValue(integer=value)
    return ParameterValue(number=float(value))


def enum_value(enum: Any, prefix: str, word: str) -> Any:
    """Return the number for a word such as "best"."""
    words = [name.removeprefix(f"{prefix}_").lower() for name in enum.keys()][1:]  # noqa: SIM118
    if word not in words:
        raise ValueError(f"{word!r} is not one of {', '.join(words)}.")
    return enum.Value(f"{prefix}_{word.upper()}")
