import asyncio

import pytest

from teachline.client import AsyncClient, Frame, Reason, Region
from teachline.engines.geometry import Pose
from tests.failures import refused
from tests.scenes import FRAME, TEMPLATE, line, printed, scene

PAGE = printed(("20310518", Pose(60, 60)), ("47K1", Pose(60, 130)))


def test_tokens_carry_each_character(client, digits):
    result = client.read(digits, PAGE, request_id="can 7")
    upper, lower = result.tokens
    assert (result.request_id, upper.text, lower.text) == ("can 7", "20310518", "47?1")
    assert (result.verified, result.checks) == (False, ())
    assert upper.characters[0].position == pytest.approx((60, 60), abs=0.6)
    assert upper.score == min(one.score for one in upper.characters) > 0.9
    assert [bool(one.flaw) for one in lower.characters] == [False, False, True, False]
    assert len(client.read(digits, PAGE, max_results=1).tokens) == 1
    assert client.read(digits, PAGE, region=Region((123, 60), 9, 9)).tokens[0].text == "310518"
    assert [one.text for one in client.read(digits, PAGE, format=r"\d{8}").tokens] == ["20310518"]


@pytest.mark.parametrize(
    ("expect", "verified"),
    [
        ("20310518", True),
        ("2031 05 18", True),
        ("2031051", False),
        (["20310518", "20310518"], False),
        (["20310518", "471"], False),
        (["47?1"], False),
    ],
)
def test_verified_needs_a_whole_line_for_each_expected_one(client, digits, expect, verified):
    assert client.read(digits, PAGE, expect=expect).verified == verified


def test_one_character_is_a_line_only_when_it_is_expected(client, digits):
    assert client.read(digits, line("4")).tokens == ()
    assert client.read(digits, line("4"), expect="4").verified


def test_faults_are_named(client, digits):
    first, second, third = client.read(digits, PAGE, expect=["4701", "20310618", "99"]).checks
    assert (first.token_index, second.token_index, third.token_index) == (1, 0, None)
    (fault,) = second.faults
    assert (fault.kind, fault.index, fault.expected, fault.seen) == ("different", 5, "6", "5")
    assert fault.message == 'Character 6 is "5", not "6".'
    assert fault.position == pytest.approx((60 + 5 * 31.5, 60), abs=0.6)
    assert [(one.kind, one.position) for one in third.faults] == [("missing", None)] * 2


def test_bad_requests(client, digits, bracket):
    for expect in ([""], [" "], ["1\n2"], ["1"] * 65, ["1" * 257]):
        with refused(Reason.INVALID_FIELD, "expect"):
            client.read(digits, PAGE, expect=expect)
    with refused(Reason.INVALID_PARAMETER, "no regular expression"):
        client.read(digits, PAGE, format="[")
    with refused(Reason.UNSUPPORTED_TASK, "cannot read"):
        client.read(bracket, FRAME)
    with refused(Reason.DEADLINE, "ms"):
        client.read(digits, PAGE, timeout_ms=0.001)


def test_stream_verifies_each_frame_against_its_own_text(server, client, digits):
    frames = [
        line("123"),
        Frame(line("456"), options={"expect": "456"}),
        Frame(b"no picture"),
        line("456"),
    ]

    async def read_async():
        async with AsyncClient(server.address) as other:
            return [one async for one in other.read_stream(digits, frames, expect="123")]

    for results in (
        list(client.read_stream(digits, frames, expect="123")),
        asyncio.run(read_async()),
    ):
        assert [one.verified for one in results] == [True, True, False, False]
        with refused(Reason.INVALID_IMAGE):
            results[2].tokens  # noqa: B018
    with client.open_read_stream(digits) as stream:
        stream.send(line("789"))
        assert stream.receive().tokens[0].text == "789"


def test_built_in_font_needs_no_training_set(client, name):
    version = client.learn("", "pattern", classifier=name, parameters={"font": "dot_matrix"})
    assert {"A", "7", "/"} <= set(version.labels)
    assert client.read(name, line("EXP 05/31")).tokens[0].text == "EXP 05/31"
    with refused(Reason.UNUSABLE_SAMPLES, "Nothing is marked"):
        client.learn("", "pattern", classifier=name)


def test_correlation_reports_its_measure(client, taught, bracket):
    client.learn(taught, "correlation", parameters={"measure": "squared_difference"})
    (exact,) = client.find(taught, TEMPLATE).matches
    assert (exact.score, exact.measure) == (1, 0)
    assert client.find(taught, scene(Pose(300, 200))).matches[0].measure > 0
    assert client.find(bracket, FRAME).matches[0].measure is None
