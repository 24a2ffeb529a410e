import pytest

from teachline.server.config import ConfigError, load_settings


def test_listens_on_loopback_by_default(tmp_path):
    assert load_settings(data=tmp_path).listen == "127.0.0.1:50051"


def test_command_line_beats_environment_beats_file(tmp_path, monkeypatch):
    file = 'listen = "127.0.0.1:1"\nmax_streams = 2\nmax_learn_jobs = 3\n'
    (tmp_path / "teachline.toml").write_text(file)
    monkeypatch.setenv("TEACHLINE_DATA", str(tmp_path))
    monkeypatch.setenv("TEACHLINE_LISTEN", "127.0.0.1:2")
    monkeypatch.setenv("TEACHLINE_MAX_STREAMS", "20")
    settings = load_settings(listen="127.0.0.1:3")
    assert (settings.listen, settings.max_streams, settings.max_learn_jobs) == (
        "127.0.0.1:3",
        20,
        3,
    )


def test_file_as_windows_saves_it(tmp_path):
    file = tmp_path / "Zelle ä.TOML"
    file.write_bytes('\ufeff# Zelle\r\n\r\nMax_Streams = "7"\r\ndata = "Daten ü"\r\n'.encode())
    settings = load_settings(file)
    assert (settings.max_streams, settings.data) == (7, tmp_path / "Daten ü")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("max_stream = 3", 'Unknown setting "max_stream"'),
        ("max_streams = 0", '"max_streams" in .*teachline.toml.* cannot be 0'),
        ('listen = "50051"', "HOST:PORT"),
        ("classifier_memory_mb = nan", "classifier_memory_mb"),
        ("max_streams = 1,5", "line 1"),
    ],
)
def test_bad_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "teachline.toml").write_text(content)
    with pytest.raises(ConfigError, match=cause):
        load_settings(data=tmp_path)


@pytest.mark.parametrize(("variable", "value"), [("MAX_STREAM", "3"), ("DATA", "")])
def test_bad_variable_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(f"TEACHLINE_{variable}", value)
    with pytest.raises(ConfigError, match=f'"{variable.lower()}"'):
        load_settings()


def test_named_file_must_exist(tmp_path):
    with pytest.raises(ConfigError, match="Cannot read"):
        load_settings(tmp_path / "missing.toml")
