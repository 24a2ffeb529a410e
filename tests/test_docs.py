"""The examples in the docs run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.processes import teachline_server
from tests.gauges import characters, gauges
from tests.label_sets import save
from tests.mesh_files import binary_stl
from tests.piles import save_examples
from tests.scenes import FRAME, TEMPLATE, encoded, line

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def _pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("part.png").write_bytes(encoded(TEMPLATE))
    Path("frame.png").write_bytes(encoded(FRAME))
    Path("angle.stl").write_bytes(binary_stl())
    Path("font.png").write_bytes(encoded(line("0123456789")))
    Path("code.png").write_bytes(encoded(line("20310518", seed=1)))
    save_examples()
    digits = enumerate(characters("012358", 3))
    save(Path("digits"), {f"{label}/{n}.png": encoded(picture) for n, (label, picture) in digits})
    dials = {f"{n}.png": encoded(picture) for n, (_, picture) in enumerate(gauges(13))}
    table = "file,value\n" + "".join(f"{n}.png,{10 * n - 60}\n" for n in range(13))
    save(Path("dials"), {**dials, "angles.csv": table})


def examples(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    return "\n".join(blocks)


def test_python_examples(tmp_path):
    with teachline_server(tmp_path / "data") as server:
        code = examples("docs/python.md", "python").replace("127.0.0.1:50051", server.address)
        printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "part 2 failed: INVALID_IMAGE" in printed
    assert 'different Character 6 is "5", not "6".' in printed
    assert printed.count("lever is gripped at") == 1
    assert "Rejected eights:" in printed
    assert "Match(label='bracket'" in printed


def test_command_line_examples(tmp_path, monkeypatch):
    monkeypatch.setenv("TEACHLINE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with teachline_server(tmp_path / "data"):
        printed = subprocess.check_output(["sh", "-ec", examples("docs/cli.md", "sh")], text=True)
    assert printed.count("1 found") == 7
    assert '"20310518" is verified.' in printed
    assert '"angle", is 30 x 20 x 5 mm' in printed
    assert printed.count('"camera_from_object"') == 1
    assert "code.png: 2 (confidence" in printed
    assert 'Sample test of version 1 of "lot"' in printed
    assert Path("digits.html").exists()
    assert Path("found.png").exists()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
