"""RTSP cameras, against a real one on loopback, and what USB cameras share with them."""

import contextlib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.processes import teachline_server
from teachline.client import Client, Reason, TeachlineError
from teachline.server.drivers.streams import CaptureClock
from teachline.server.errors import ServiceError
from teachline.server.passwords import hide_passwords
from teachline.server.sources.permissions import Permissions
from tests.cameras import number_of, numbered
from tests.failures import refused
from tests.rtsp import rtsp_camera
from tests.waiting import until

PASSWORD = "Zx9@q/7#k:%"
ALLOWED = Permissions(
    folders=(Path(),),
    camera_urls=("rtsp://one.invalid", "rtsp://two.invalid:8554/line/"),
    usb_cameras=(),
    gentl_producers=(),
    max_pixels=1,
)


def test_camera_streams_reconnects_and_keeps_its_password_secret(tmp_path, capfd):
    replies = []
    with (
        rtsp_camera(numbered(10), f"admin:{PASSWORD}") as camera,
        teachline_server(tmp_path, camera_urls=f"rtsp://{camera.host}") as server,
        Client(server.address) as client,
    ):
        url = f"rtsp://admin:{PASSWORD}@{camera.host}/live"
        replies.append(client.create_source("wrong", "rtsp", {"url": url.replace("7", "8", 1)}))
        assert replies[0].state == "lost"
        assert "login" in str(replies[0].error)
        replies.append(client.create_source("cam", "rtsp", {"url": url, "latency_ms": 300}))
        assert replies[1].parameters["url"] == f"rtsp://admin:***@{camera.host}/live"
        for number in (20, 30):
            camera.picture = numbered(number)
            assert number_of(client.download_frame(client.grab("cam")).pixels) == number

        camera.is_on = False
        replies.append(until(lambda: client.get_source("cam").error))
        camera.is_on = True
        until(lambda: client.get_source("cam").counts.reconnects)
        # A form sends back what it was shown.
        edited = client.update_source("cam", parameters={**replies[1].parameters, "latency_ms": 0})
        assert edited.state == "running"
        with refused(Reason.INVALID_FIELD, "password again"):
            client.update_source("cam", parameters={"url": edited.parameters["url"] + "2"})
        for driver, key in (("rtsp", "timeout_ms"), ("video", "path"), (url, "url")):
            with pytest.raises(TeachlineError) as caught:
                client.create_source("other", driver, {key: url})
            replies.append(caught.value)
        replies += client.list_sources()
    log = capfd.readouterr().err
    assert 'Source "cam" is back.' in log
    assert "Zx9" not in f"{replies} {log}"
    assert (tmp_path / "teachline.db").stat().st_mode & 0o077 == 0


def test_missing_usb_camera_is_kept_as_lost(tmp_path):
    with teachline_server(tmp_path, usb_cameras=63) as server, Client(server.address) as client:
        assert client.discover_devices("usb") == []
        assert "not plugged in" in str(client.create_source("usb", "usb", {"index": 63}).error)
        with refused(Reason.SOURCE_LOST):
            client.trigger("usb")


def test_frames_that_waited_in_a_buffer_keep_their_age():
    clock = CaptureClock(latency_s=0.1)
    assert clock.captured(7.0, arrival=100.0) == pytest.approx(99.9)
    assert clock.captured(7.1, arrival=103.0) == pytest.approx(100.0, abs=1e-3)
    assert clock.captured(10.1, arrival=103.1) == pytest.approx(103.0)
    # The camera's clock starts again, then stands still.
    assert clock.captured(0.0, arrival=104.0) == pytest.approx(103.9)
    assert clock.captured(0.0, arrival=105.0) == pytest.approx(104.9)


PIECES = ["rtsp://", "one.invalid", "two.invalid:8554", "/line", "/lines", "/..", "/%2e%2e", ".org"]


@given(st.lists(st.sampled_from([*PIECES, *"@:/?#\\ \n%x"]), max_size=7))
def test_allowed_url_names_an_allowed_camera_for_any_parser(pieces):
    with contextlib.suppress(ServiceError):
        parts = urlsplit(ALLOWED.url("rtsp://" + "".join(pieces)))
        if (parts.hostname, parts.port) != ("one.invalid", 554):
            assert (parts.hostname, parts.port) == ("two.invalid", 8554)
            assert parts.path.split("/")[1] == "line"
            assert ".." not in unquote(parts.path)


def test_url_below_an_allowed_one_is_allowed():
    assert ALLOWED.url(" RTSP://a:b%40@One.invalid/x?y=1") == "rtsp://a:b%40@one.invalid:554/x?y=1"
    assert ALLOWED.url("rtsp://two.invalid:8554/line/2") == "rtsp://two.invalid:8554/line/2"


@given(st.text(), st.text())
def test_any_password_is_hidden(before, after):
    hidden = hide_passwords(f'Bad "rtsp://admin:{before}SECRET{after}@host/a".')
    assert hidden == 'Bad "rtsp://admin:***@host/a".'


def test_passwords_in_paths_and_queries_are_hidden():
    assert (
        hide_passwords("rtsp://h/user=a&password=b1&channel=1")
        == "rtsp://h/user=a&password=***&channel=1"
    )
    assert hide_passwords("rtsp://h:554/live?PW=b1") == "rtsp://h:554/live?PW=***"
    assert hide_passwords("rtsp://plant/a:b1@h/x") == "rtsp://plant/a:***@h/x"
