"""What users stored with any release opens whole in this one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.processes import teachline_server
from teachline.client import Client, Region
from teachline.engines.geometry import Pose
from teachline.server.store.store import FORMAT_VERSION
from tests.scenes import TEMPLATE, line, scene


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_data_folder_opens_whole(version, tmp_path):
    data = shutil.copytree(Path(__file__).parent / f"format-{version}", tmp_path / "data")
    with teachline_server(data) as server, Client(server.address) as client:
        assert client.get_training_set("Teile").description == "Größe 1"
        ((image,), (model,)) = client.list_images("Teile"), client.list_models("Teile")
        stored = client.download_image("Teile", image.id)
        assert np.abs(stored.astype(int) - TEMPLATE).max() < 10
        assert (model.reference_point, model.instance_count) == ((38, 38), 2)
        assert client.download_model_mask("Teile", model.id)[100:, 120:].all()
        assert {one.advance for one in client.list_models("digits")} == {(31.5, 0)}
        assert len(client.list_jobs()) == 4
        assert client.get_source("belt").parameters == {"path": "belt", "rate_hz": 2.5}
        frame = client.push_frame("Kamera 1", scene(Pose(300, 200)))
        assert client.download_frame(frame).pixels.shape == (480, 631)

        for engine in ("shape", "correlation", "halved"):
            (match,) = client.find(engine, frame).matches
            assert match.position == pytest.approx((250, 170), abs=0.2)
        for region in (None, Region((60, 100), 9, 9)):
            assert client.read("pattern", line("7424"), expect="7424", region=region).verified
        assert client.learn("digits", "pattern", classifier="pattern").version == 2
