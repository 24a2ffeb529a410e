import contextlib
import io

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.server.errors import ServiceError
from teachline.server.images import decode, decode_file, decode_mask
from teachline.v1 import image_pb2
from tests.scenes import TEMPLATE, encoded

GREY = TEMPLATE[::3, ::3].copy()
RGB = np.dstack([GREY, GREY // 2, 255 - GREY])
SUFFIXES = [".png", ".jpg", ".bmp", ".tif", ".pgm"]
LIMIT = 10**6


def raw(array, pixel_format, padding=0):
    rows = np.pad(array.reshape(len(array), -1).view(np.uint8), ((0, 0), (0, padding)))
    pixels = image_pb2.Pixels(
        width=array.shape[1],
        height=array.shape[0],
        format=f"PIXEL_FORMAT_{pixel_format}",
        stride_bytes=rows.shape[1] if padding else 0,
        data=rows.tobytes(),
    )
    return decode(image_pb2.ImageInput(pixels=pixels), LIMIT)


def saved(image, file_format, **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


@pytest.mark.parametrize("padding", [0, 3])
def test_every_pixel_format_gives_the_same_picture(padding):
    assert np.array_equal(raw(GREY, "MONO8", padding), GREY)
    assert np.array_equal(raw(RGB, "RGB8", padding), RGB)
    assert np.array_equal(raw(RGB[..., ::-1].copy(), "BGR8", padding), RGB)
    for bits in (10, 12, 14, 16):
        assert np.array_equal(raw(GREY.astype("<u2") << (bits - 8), f"MONO{bits}", padding), GREY)


def test_values_above_the_stated_depth_are_refused():
    with pytest.raises(ServiceError, match="above the 1023 of MONO10"):
        raw(GREY.astype("<u2") << 4, "MONO10")


@pytest.mark.parametrize("file_format", ["PNG", "BMP", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colour_files_come_as_rgb(file_format, mode):
    image = PIL.Image.fromarray(RGB).convert(mode, palette=PIL.Image.Palette.ADAPTIVE)
    assert np.array_equal(decode_file(saved(image, file_format)), RGB)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_camera_bits_in_a_16_bit_file_are_not_dark(suffix, bits):
    assert np.array_equal(decode_file(encoded(GREY.astype(np.uint16) << (bits - 8), suffix)), GREY)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(share=st.floats(0, 0.95))
def test_truncated_file_is_never_taken_for_whole(suffix, share):
    file = encoded(GREY, suffix)
    with pytest.raises(ServiceError, match="truncated"):
        decode_file(file[: int(share * len(file))], LIMIT)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(changes=st.dictionaries(st.integers(-200, 200), st.integers(0, 255), min_size=1, max_size=4))
def test_damaged_header_gives_pixels_or_a_clear_error(suffix, changes):
    file = bytearray(encoded(GREY, suffix))
    for place, value in changes.items():
        file[place] = value
    with contextlib.suppress(ServiceError):
        assert decode_file(bytes(file), LIMIT).size <= 3 * LIMIT


def test_small_file_of_a_huge_picture_is_refused_unread():
    file = saved(PIL.Image.new("1", (20_000, 20_000)), "PNG")
    with pytest.raises(ServiceError, match="20000x20000 pixels; the limit"):
        decode_file(file, LIMIT)


def test_hot_pixel_does_not_darken_a_frame_of_unknown_depth():
    deep, expected = GREY.astype("<u2") << 2, GREY.copy()
    deep[0, 0], expected[0, 0] = 65535, 255
    assert np.array_equal(raw(deep, "MONO_GUESSED"), expected)
    assert np.array_equal(decode_file(encoded(deep)), expected)


def test_jpeg_that_lost_data_is_refused_but_a_padded_one_is_read():
    file = encoded(TEMPLATE, ".jpg")
    with pytest.raises(ServiceError, match="truncated"):
        decode_file(file[: len(file) // 2] + file[-2:])
    assert np.array_equal(decode_file(file[:-2] + bytes(40) + file[-2:]), decode_file(file))


def test_tiff_that_would_be_misread_is_refused():
    image = PIL.Image.fromarray(GREY.astype(np.uint16))
    with pytest.raises(ServiceError, match="white as 0"):
        decode_file(saved(image, "TIFF", tiffinfo={262: 0}))


def test_masks_as_paint_programs_save_them():
    def mask(file):
        return decode_mask(image_pb2.ImageInput(encoded=file), LIMIT)

    marked = GREY > 128
    white, black = np.uint8(marked) * 255, np.zeros_like(GREY)
    opaque_red = np.dstack([black, black, white, black + 255])
    for file in (encoded(np.uint8(marked)), encoded(white, ".jpg"), encoded(opaque_red)):
        assert np.array_equal(mask(file), marked)
    with pytest.raises(ServiceError, match="transparent"):
        mask(encoded(np.dstack([black, black, black, white])))


def test_floating_point_file_is_refused():
    with pytest.raises(ServiceError, match="float32"):
        decode_file(encoded(GREY.astype(np.float32), ".tif"))
