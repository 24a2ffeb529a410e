import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.client import Reason
from teachline.server.drivers.containers import is_cut
from tests.cameras import number_of, write_video
from tests.failures import refused

KINDS = [("MJPG", "avi"), ("XVID", "AVI"), ("mp4v", "mp4"), ("mp4v", "mkv"), ("FFV1", "mkv")]


def play(client, source, path, numbers):
    client.create_source(source, "video", {"path": path, "rate_hz": 500}, stopped=True)
    with client.watch_frames(source, policy="every_frame", queue_size=64) as watch:
        client.start_source(source)
        for picture in watch:
            # A frame that was only partly decoded has a flat or a stale end.
            assert number_of(picture.pixels[-20:]) == number_of(picture.pixels[:20])
            numbers.append(number_of(picture.pixels) - 2)
    return numbers


@pytest.mark.parametrize(("codec", "ending"), KINDS)
def test_video_plays_whole_and_ends(client, source, replay, codec, ending):
    video = write_video(replay / f"Prüfung 1%d.{ending}", codec)
    assert play(client, source, video, []) == list(range(30))
    assert client.get_source(source).state == "ended"


@pytest.mark.parametrize("share", [0.5, 0.96])
@pytest.mark.parametrize(("codec", "ending"), KINDS)
def test_truncated_video_ends_with_an_error(client, source, replay, codec, ending, share):
    video = write_video(replay / f"cut.{ending}", codec)
    video.write_bytes(video.read_bytes()[: int(share * video.stat().st_size)])
    numbers = []
    # An MP4 file has its index at the end, so it cannot even be opened.
    with refused(Reason.SOURCE_FAILED, "truncated"):
        play(client, source, video, numbers)
    assert numbers == list(range(len(numbers)))
    assert (len(numbers) > 5) == (ending != "mp4")
    assert client.get_source(source).state == "failed"


def test_video_is_stepped_sought_and_played(client, source, replay):
    video = write_video(replay / "a.mp4", "mp4v")
    client.create_source(source, "video", {"path": video, "trigger": "software", "loop": True})

    def step():
        frame = client.grab(source, "trigger")
        assert number_of(client.download_frame(frame).pixels) - 2 == int(frame.name)
        return int(frame.name)

    assert [step(), step()] == [0, 1]
    client.set_features(source, {"position": "28"})
    assert [step(), step(), step()] == [28, 29, 0]
    with refused(Reason.INVALID_PARAMETER, "from 0 to 29"):
        client.set_features(source, {"playing": True, "position": 30})
    assert {one.name: one.value for one in client.list_features(source)} == {
        "frame_count": 30,
        "playing": False,
        "position": 1,
    }
    client.set_features(source, {"playing": True})
    assert client.grab(source).trigger_id == 0
    assert (client.get_source(source).trigger, client.get_source(source).features) == (
        "free_run",
        (),
    )


def test_playlist_cannot_name_another_file(client, source, replay):
    write_video(replay / "real.avi", "MJPG")
    (replay / "list.avi").write_text("ffconcat version 1.0\nfile real.avi\n")
    with refused(Reason.SOURCE_FAILED, "is no video"):
        client.create_source(source, "video", {"path": replay / "list.avi"})


@pytest.mark.parametrize(("codec", "ending"), [("XVID", "avi"), ("mp4v", "mp4"), ("mpg2", "ts")])
def test_no_frame_that_a_hole_has_damaged_is_delivered(client, source, replay, codec, ending):
    def frames(name, video):
        client.create_source(name, "video", {"path": video, "rate_hz": 500}, stopped=True)
        with client.watch_frames(name, policy="every_frame", queue_size=64) as watch:
            client.start_source(name)
            return [picture.data for picture in watch if not picture.error]

    video = write_video(replay / f"a.{ending}", codec)
    whole, content = frames(f"{source} whole", video), bytearray(video.read_bytes())
    content[len(content) // 4 : len(content) // 4 + 900] = bytes(900)
    video.write_bytes(content)
    kept = frames(source, video)
    assert 5 < len(kept) < len(whole) == 30
    assert set(kept) <= set(whole)
    assert client.get_source(source).counts.incomplete > 0


@pytest.mark.parametrize(("codec", "ending"), KINDS)
def test_file_is_known_to_be_cut_anywhere(tmp_path, codec, ending):
    content = write_video(tmp_path / f"a.{ending}", codec).read_bytes()
    assert is_cut(io.BytesIO(content)) is False
    assert all(is_cut(io.BytesIO(content[:end])) for end in range(100, len(content), 997))


@given(
    st.sampled_from([b"RIFF", b"\x1a\x45\xdf\xa3", b"\0\0\0\1ftyp", b""]), st.binary(max_size=40)
)
def test_any_bytes_give_a_verdict(start, rest):
    assert is_cut(io.BytesIO(start + rest)) in (True, False, None)
