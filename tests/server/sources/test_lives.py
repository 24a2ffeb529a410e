"""Sources over restarts, crashes and edits, and what they may open."""

import signal
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.processes import teachline_server
from teachline.client import Client, Reason, Step
from teachline.server.sources.driver import Feature
from teachline.server.sources.features import restore_features, with_changes
from tests.cameras import driver_processes, number_of, numbered, write_pictures
from tests.failures import refused
from tests.waiting import has_ended, until


def test_sources_come_back_after_the_server_is_killed(tmp_path):
    write_pictures(tmp_path / "replay" / "Bänder", [numbered(3)])
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        client.create_pipeline("half", [Step("pyramid_down")])
        client.create_source("on", "folder", {"path": "Bänder"}, pipeline="half", description="ü")
        client.create_source("off", "folder", {"path": "Bänder"})
        client.stop_source("off")
        (driver,) = driver_processes(server)
        server.process.kill()
        until(lambda: has_ended(driver.pid))
    with teachline_server(tmp_path) as server, Client(server.address) as client:
        assert client.download_frame(client.grab("on", timeout_ms=60_000)).pixels.shape == (24, 32)
        states = [(one.name, one.state, one.description) for one in client.list_sources()]
        assert states == [("off", "stopped", ""), ("on", "running", "ü")]
        with client.watch_frames("on") as watch:
            server.process.terminate()
            with refused(Reason.STOPPING):
                list(watch)
        assert server.process.wait() == 0


def test_crashed_driver_is_reported_and_restarted_while_others_run_on(
    server, client, source, replay
):
    write_pictures(replay, [numbered(1)])
    client.create_source(f"{source} other", "folder", {"path": source, "trigger": "software"})
    others = driver_processes(server)
    client.create_source(source, "folder", {"path": source, "trigger": "software"})
    (driver,) = driver_processes(server) - others
    with client.watch_frames(source) as watch:
        driver.send_signal(signal.SIGSTOP)
        trigger_id = client.trigger(source)
        assert client.grab(f"{source} other", "trigger").sequence == 1
        driver.kill()
        with refused(Reason.SOURCE_LOST, "died with status -9"):
            client.grab(source, trigger_id=trigger_id)
        assert watch.receive().error.reason == Reason.SOURCE_LOST
        until(lambda: client.get_source(source).counts.reconnects == 1)
        assert client.grab(source, "trigger") == watch.receive().frame
    assert client.get_source(source).error is None
    assert client.get_source(f"{source} other").counts.reconnects == 0


def test_folder_that_vanishes_is_lost_until_it_returns(client, source, replay):
    write_pictures(replay, [numbered(1)])
    client.create_source(source, "folder", {"path": source, "rate_hz": 50})
    away = replay.rename(replay.with_suffix(".away"))
    assert "No such file" in str(until(lambda: client.get_source(source).error))
    with refused(Reason.SOURCE_LOST):
        client.grab(source, "newest")
    away.rename(replay)
    until(lambda: client.get_source(source).state == "running")
    assert client.grab(source).name == "0.png"


def test_edit_that_cannot_work_leaves_the_source_running(client, source, replay):
    write_pictures(replay / "a", [numbered(1)])
    write_pictures(replay / "b", [numbered(2)])
    client.create_source(source, "folder", {"path": f"{source}/a", "trigger": "software"})
    with refused(Reason.INVALID_PARAMETER, "holds no pictures"):
        client.update_source(source, parameters={"path": source})
    client.create_pipeline(source, [Step("mono")])
    with refused(Reason.INVALID_PIPELINE, r"Step 1 \(mono\)"):
        client.update_source(source, pipeline=source)
    with refused(Reason.INVALID_PIPELINE):
        client.create_source(f"{source} 2", "folder", {"path": f"{source}/a"}, pipeline=source)
    assert number_of(client.download_frame(client.grab(source, "trigger")).pixels) == 1

    edited = client.update_source(source, parameters={"path": f"{source}/b"})
    assert edited.parameters == {"path": f"{source}/b", "trigger": "software"}
    assert number_of(client.download_frame(client.grab(source, "trigger")).pixels) == 2
    assert [one.name for one in client.list_sources()] == [source]


@pytest.mark.parametrize(
    ("driver", "parameters", "reason", "cause"),
    [
        ("folder", {"path": "/usr/share"}, Reason.NOT_ALLOWED, "replay_folders"),
        ("folder", {"path": "../files"}, Reason.NOT_ALLOWED, "replay_folders"),
        ("video", {"path": "../teachline.db"}, Reason.NOT_ALLOWED, "replay_folders"),
        ("video", {"path": "a\0b"}, Reason.NOT_ALLOWED, "replay_folders"),
        ("rtsp", {"url": "rtsp://camera.invalid/a"}, Reason.NOT_ALLOWED, "camera_urls"),
        ("rtsp", {"url": "file:///a.avi"}, Reason.INVALID_PARAMETER, "must look like"),
        ("usb", {}, Reason.NOT_ALLOWED, "usb_cameras"),
        ("genicam", {"producer": "own.cti"}, Reason.NOT_ALLOWED, "gentl_producers"),
        ("folder", {}, Reason.INVALID_PARAMETER, '"path" is missing'),
        ("folder", {"path": "none"}, Reason.INVALID_PARAMETER, "No such file"),
        ("push", {"path": "a"}, Reason.INVALID_PARAMETER, "Unknown parameter"),
        ("scanner", {}, Reason.NOT_FOUND, "installed are: .*folder"),
    ],
)
def test_source_that_is_not_allowed_or_cannot_work_is_not_kept(
    client, source, driver, parameters, reason, cause
):
    with refused(reason, cause):
        client.create_source(source, driver, parameters)
    with refused(Reason.NOT_FOUND):
        client.get_source(source)


def test_links_do_not_lead_out_of_the_allowed_folders(client, source, replay, tmp_path):
    outside = write_pictures(tmp_path / "outside", [numbered(9)])
    (replay / "folder").symlink_to(outside)
    with refused(Reason.NOT_ALLOWED):
        client.create_source(source, "folder", {"path": f"{source}/folder"})
    (replay / "0.png").symlink_to(outside / "0.png")
    client.create_source(source, "folder", {"path": source, "trigger": "software"})
    with refused(Reason.FRAME_INCOMPLETE, "outside the folders"):
        client.grab(source, "trigger")


def test_source_stays_closed_once_the_configuration_forbids_it(tmp_path):
    folder = write_pictures(tmp_path / "pictures", [numbered(1)])
    settings = {"replay_folders": folder, "max_sources": 1}
    with (
        teachline_server(tmp_path / "data", **settings) as server,
        Client(server.address) as client,
    ):
        assert client.create_source("a", "folder", {"path": folder}).state == "running"
        with refused(Reason.BUSY, "max_sources"):
            client.create_source("b", "push")
    with teachline_server(tmp_path / "data") as server, Client(server.address) as client:
        with refused(Reason.NOT_ALLOWED):
            client.grab("a", timeout_ms=60_000)
        assert client.get_source("a").state == "failed"


def test_outside_driver_plugs_in_and_its_losses_are_counted(client, source, bracket):
    assert "flaky" in [driver.name for driver in client.list_drivers()]
    client.create_source(source, "flaky", stopped=True)
    with client.watch_find(bracket, source, queue_size=8) as watch:
        assert client.start_source(source).trigger in ("hardware", "unspecified")
        results = [watch.receive() for _ in range(6)]
    assert [result.frame and result.frame.sequence for result in results] == [1, 2, 5, 6, 7, None]
    missing = Reason.FRAME_INCOMPLETE
    reasons = [None, missing, missing, None, missing, Reason.SOURCE_LOST]
    assert [result.error and result.error.reason for result in results] == reasons
    assert "ZeroDivisionError" in str(results[-1].error)
    counts = client.stop_source(source).counts
    assert counts.dropped == 3 * counts.incomplete // 2


@given(st.lists(st.tuples(st.sampled_from(["GainSelector", "Gain", "Width"]), st.integers(0, 2))))
def test_kept_features_give_the_same_camera_and_stay_few(changes):
    def camera(values):
        state = {}
        for name, value in values:
            state[(name, state.get("GainSelector")) if name == "Gain" else name] = value
        return state

    kept = []
    for name, value in changes * 3:
        kept = with_changes(kept, [Feature(name=name, value=value)])
    assert camera(kept) == camera(changes * 3)
    assert len(kept) <= 17


def test_feature_that_a_later_one_unlocks_is_restored():
    values = {"ExposureAuto": "On", "ExposureTime": 5000}

    def feature(name):
        is_locked = name == "ExposureTime" and values["ExposureAuto"] == "On"
        return Feature(name=name, value=values[name], writable=not is_locked)

    camera = SimpleNamespace(feature=feature, set_feature=values.__setitem__)
    restore_features(camera, [("ExposureTime", 100), ("ExposureAuto", "Off")])
    assert values == {"ExposureAuto": "Off", "ExposureTime": 100}
