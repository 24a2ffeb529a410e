import pytest

from teachline.cli.main import main
from tests.scenes import FRAME, TEMPLATE, encoded


@pytest.fixture(autouse=True)
def _pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "part.png").write_bytes(encoded(TEMPLATE))
    (tmp_path / "frame.png").write_bytes(encoded(FRAME))


@pytest.fixture
def run(server, capsys):
    """Run a command against the shared server; return its output, or its errors if it must fail."""

    def run_command(line, status=0):
        assert main([*line.split(), "--server", server.address]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run_command
