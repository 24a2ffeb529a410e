"""Reading and verifying text."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

from teachline.engines.contract import Reader, ReadQuery, Token
from teachline.engines.preprocess import searches
from teachline.engines.preprocess.pipeline import Processed
from teachline.engines.text.verification import Check, FaultKind, verify
from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.tasks.task import Question, Task, query_fields
from teachline.v1 import read_pb2
from teachline.v1.read_pb2 import ReadRequest, ReadResponse

MAX_EXPECTED_LINES, LONGEST_EXPECTED_LINE, MAX_FAULTS = 64, 256, 16
# Responses stay under the 4 MiB that gRPC clients accept by default, whatever the labels are.
_MOST_BYTES, _BYTES_PER_CHARACTER = 3_000_000, 180


def _question(request: ReadRequest, deadline: float) -> Question[ReadResponse]:
    expected = list(request.expect)
    if len(expected) > MAX_EXPECTED_LINES:
        raise invalid_field(f"expect has {len(expected)} lines; the limit is {MAX_EXPECTED_LINES}.")
    for line in expected:
        fields.text(line, "A line of expect", LONGEST_EXPECTED_LINE)
        if len(line.strip().splitlines()) != 1:
            raise invalid_field(f"Each entry of expect must be one line of text, not {line!r}.")
    wants_single = any(len(line.strip()) == 1 for line in expected)
    query = ReadQuery(
        format=request.format, wants_single=wants_single, **query_fields(request, deadline)
    )

    def ask(reader: Reader, seen: Processed) -> Callable[[], ReadResponse]:
        reading = searches.read(reader, seen, query)
        tokens = _fitting(reading.tokens)
        cut_short = reading.cut_short or len(tokens) < len(reading.tokens)
        return partial(_response, tokens, verify(tokens, expected), cut_short)

    return ask


def _fitting(tokens: Sequence[Token]) -> Sequence[Token]:
    def size(token: Token) -> int:
        letters = sum(3 * len(one.label) + len(one.runner_up) for one in token.characters)
        return _BYTES_PER_CHARACTER * len(token.characters) + 4 * letters

    return tokens[: sum(total <= _MOST_BYTES for total in accumulate(map(size, tokens)))]


def _response(tokens: Sequence[Token], checks: Sequence[Check], cut_short: bool) -> ReadResponse:
    verified = bool(checks) and not any(check.faults for check in checks)
    response = ReadResponse(cut_short=cut_short, verified=verified)
    for token in tokens:
        score = min(one.score for one in token.characters)
        line = response.tokens.add(text=token.text, score=score, angle_deg=token.angle_deg)
        for one in token.characters:
            character = line.characters.add(
                text=one.text,
                label=one.label,
                score=one.score,
                runner_up=one.runner_up,
                runner_up_score=one.runner_up_score,
                damage=one.damage,
                flaw=_kind(one.flaw),
                after_space=one.after_space,
            )
            character.position.x, character.position.y = one.position
            for x, y in one.corners:
                character.corners.add(x=x, y=y)
    for check in checks:
        verdict = response.checks.add(
            expected=check.expected, verified=not check.faults, token_index=check.token
        )
        for fault in check.faults[:MAX_FAULTS]:
            message = verdict.faults.add(
                kind=_kind(fault.kind),
                index=fault.index,
                expected=fault.expected,
                seen=fault.seen[:16],
                message=str(fault),
            )
            if fault.position:
                message.position.x, message.position.y = fault.position
    return response


def _kind(kind: FaultKind | None) -> read_pb2.FaultKind.ValueType:
    return read_pb2.FaultKind.Value(f"FAULT_KIND_{(kind or 'unspecified').upper()}")


READ = Task("read", ReadResponse, _question)
