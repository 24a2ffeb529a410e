"""Each pixel format, packed here bit by bit as its standard says."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.server.errors import ServiceError
from teachline.server.pixels import Raw, format_named, to_8_bits
from teachline.v1.image_pb2 import PixelFormat

STORAGES = ["8", "10", "12", "16", "10p", "12p", "10Packed", "12Packed"]


def packed(values, storage):
    depth = int(storage.rstrip("pPacked"))
    if storage.endswith("p"):
        number = sum(int(value) << depth * index for index, value in enumerate(values))
        return number.to_bytes(-(-depth * len(values) // 8), "little")
    if storage.endswith("Packed"):
        low, data = depth - 8, bytearray()
        for first, second in zip(values[::2], [*values[1::2], 0], strict=False):
            data += bytes([first >> low, first % 2**low | second % 2**low << 4, second >> low])
        return bytes(data[: -(-3 * len(values) // 2)])
    return values.astype("u1" if depth == 8 else "<u2").tobytes()


def decoded(top_bits, kind, storage, padding=None):
    spare = int(storage.rstrip("pPacked")) - 8
    values = top_bits.astype(int) << spare | np.random.default_rng(0).integers(
        0, 2**spare, top_bits.shape
    )
    rows = [packed(row, storage) + b"\xff" * (padding or 0) for row in values]
    data, stride = (
        (packed(values.ravel(), storage), 0) if padding is None else (b"".join(rows), len(rows[0]))
    )
    return (
        Raw(*top_bits.shape[::-1], format_named(kind + storage), data, stride)
        .checked(10**6)
        .picture()
    )


@pytest.mark.parametrize("storage", STORAGES)
@given(width=st.integers(1, 9), height=st.integers(1, 5), padding=st.none() | st.integers(0, 3))
def test_grey_of_any_size_and_padding(storage, width, height, padding):
    grey = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    assert np.array_equal(decoded(grey, "Mono", storage, padding), grey)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("mosaic", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_bayer_keeps_red_and_blue_apart(mosaic, storage):
    colour = {"R": 200, "G": 120, "B": 40}
    tile = np.array([colour[letter] for letter in mosaic], np.uint8).reshape(2, 2)
    assert (
        decoded(np.tile(tile, (3, 4)), f"Bayer{mosaic[:2]}", storage, 1) == (200, 120, 40)
    ).all()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("RGBa8", [200, 120, 40, 0] * 2),
        ("BGRa8", [40, 120, 200, 9] * 2),
        ("BGR8Packed", [40, 120, 200] * 2),
        ("YUV422_8", [135, 75, 135, 174]),
        ("YUV422_8_UYVY", [75, 135, 174, 135]),
    ],
)
def test_colour(name, data):
    picture = Raw(2, 1, format_named(name), bytes(data)).checked(9).picture()
    assert np.abs(picture - np.array([[[200, 120, 40]] * 2])).max() <= 1


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_values_are_cut_and_not_rounded(bits):
    values = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    assert np.array_equal(to_8_bits(values, bits), np.minimum(values >> (bits - 8), 255))


@pytest.mark.parametrize("pixel_format", PixelFormat.values())
@given(width=st.integers(0, 5), height=st.integers(0, 4), stride=st.sampled_from([0, 0, 7, 61]))
def test_any_layout_gives_its_shape_or_a_clear_error(pixel_format, width, height, stride):
    for size in range(250):
        with contextlib.suppress(ServiceError):
            raw = Raw(width, height, pixel_format, bytes(size), stride).checked(99)
            values = raw.millimetres() if raw.is_range else raw.picture()
            assert values.shape[:2] == (height, width)
            assert raw.is_range or values.size == np.prod(raw.shape)
