"""The same picture, however it was saved, gives the same pixels and the same pose."""

import io

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from teachline.cli.main import main
from teachline.engines.geometry import Pose
from teachline.engines.pyramid import single_channel
from teachline.server.images import decode_file
from tests.scenes import FRAME, POSE, TEMPLATE, encoded, is_near

ENDINGS = {"PNG": ".png", "BMP": ".BMP", "TIFF": ".Tif", "PPM": ".PGM", "JPEG": ".JPG"}


def by_pillow(file_format, mode, alpha=None, **options):
    def save(grey):
        image, file = PIL.Image.fromarray(grey).convert(mode), io.BytesIO()
        if alpha is not None:
            image.putalpha(alpha)
        image.save(
            file, file_format, **options, **({"quality": 95} if file_format == "JPEG" else {})
        )
        return file.getvalue()

    return f"{mode} {alpha} {len(options)}{ENDINGS[file_format]}", save


def deep(ending, bits, planes):
    def save(grey):
        values = np.rint(grey * ((2**bits - 1) / 255)).astype(np.uint16)
        return encoded(np.dstack([values] * planes), ending)

    return f"{bits}x{planes}{ending}", save


def pgm_of_12_bits(grey):
    header = f"P5\n# camera\n{grey.shape[1]} {len(grey)}\n4095\n".encode()
    return header + (grey.astype(np.uint16) << 4).astype(">u2").tobytes()


FORMS = dict(
    [
        *(
            by_pillow(kind, mode)
            for kind in ("PNG", "BMP", "TIFF")
            for mode in ("L", "RGB", "RGBA", "P")
        ),
        *(
            by_pillow(kind, mode, alpha)
            for kind in ("PNG", "TIFF")
            for mode in ("L", "RGB")
            for alpha in (0, 99)
        ),
        *(by_pillow("JPEG", mode) for mode in ("L", "RGB", "CMYK")),
        by_pillow("JPEG", "RGB", progressive=True),
        by_pillow("TIFF", "L", compression="tiff_lzw"),
        by_pillow("PNG", "P", transparency=50),
        by_pillow("BMP", "RGB", 0),
        by_pillow("PPM", "L"),
        by_pillow("PPM", "RGB"),
        *(deep(ending, bits, 1) for ending in (".png", ".tif", ".pgm") for bits in (10, 12, 16)),
        *(deep(ending, 12, planes) for ending in (".png", ".tif") for planes in (3, 4)),
        ("12 stated.pgm", pgm_of_12_bits),
    ]
)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_grey(form):
    difference = single_channel(decode_file(FORMS[form](FRAME))) - FRAME.astype(int)
    assert np.abs(difference).mean() < (1.5 if form.endswith("JPG") else 0.5)


@pytest.mark.parametrize("engine", ["shape", "correlation"])
@pytest.mark.parametrize("taught", ["P None 0.BMP", "RGB None 0.JPG", "10x1.png", "12x4.tif"])
def test_pose_is_the_same_whichever_form_was_taught(client, server, name, tmp_path, engine, taught):
    path = tmp_path / f"Gehäuse 部品 {taught}"
    path.write_bytes(FORMS[taught](TEMPLATE))
    turns = ["--set", "min_angle_deg=30", "--set", "max_angle_deg=45"]
    assert (
        main(
            [
                "learn",
                name,
                "--engine",
                engine,
                "--from",
                str(path),
                *turns,
                "--server",
                server.address,
            ]
        )
        == 0
    )
    for result in client.find_stream(name, [save(FRAME) for save in FORMS.values()]):
        (match,) = result.matches
        assert is_near(Pose(*match.position, match.angle_deg), POSE, px=0.1, deg=0.1)


@pytest.mark.parametrize("engine", ["shape", "correlation", "pattern"])
def test_dark_part_of_a_deep_frame_is_found_in_a_bright_frame(client, name, engine):
    # Cut out, the part's values fit 10 bits, but the frame's need 12.
    frame = np.pad(TEMPLATE, 100, "edge").astype(np.uint16) * 4
    part, frame[:30, :30] = frame[100:-100, 100:-100].copy(), 4000
    client.create_training_set(name)
    client.create_model(name, "part", client.create_image(name, encoded(part)).id)
    client.learn(name, engine)
    (match,) = client.find(name, encoded(frame)).matches
    assert match.position == pytest.approx(np.subtract(frame.shape[::-1], 1) / 2, abs=0.2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("file_format", "mode"),
    [
        ("PNG", "L"),
        ("PNG", "RGBA"),
        ("PNG", "I;16"),
        ("JPEG", "RGB"),
        *(("TIFF", one) for one in ("L", "RGBA", "I;16")),
    ],
)
def test_exif_orientation_is_applied_alike(file_format, mode, orientation):
    upright = PIL.Image.fromarray(TEMPLATE)
    exif = upright.getexif()
    exif[0x0112] = orientation
    file = io.BytesIO()
    upright.convert(mode).save(file, file_format, exif=exif.tobytes())
    expected = np.asarray(PIL.ImageOps.exif_transpose(upright), int)
    assert np.abs(single_channel(decode_file(file.getvalue())) - expected).mean() < 3
