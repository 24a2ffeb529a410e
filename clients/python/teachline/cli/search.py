"""The `find` and `read` commands."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.json_format import MessageToDict

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import note, print_table, say
from teachline.client import Client, FindResult, Pose, ReadResult, Region, TeachlineError
from teachline.client.folders import image_files, is_picture_name
from teachline.client.inputs import as_text
from teachline.v1.read_pb2 import ReadResponse
from teachline.v1.search_pb2 import FindResponse

ResultT = TypeVar("ResultT", FindResult, ReadResult)
_LONGEST_ID = 256
# Larger than any image, for a scan direction without a region.
_EVERYWHERE = Region((0, 0), 4e6, 4e6)


@with_client
def find(client: Client, arguments: Namespace) -> int:
    """Find parts in each input."""
    if arguments.mode != "first" and (arguments.scan != "down" or arguments.reverse_scan_lines):
        raise CommandError("--scan and --reverse-scan-lines need --mode first.")
    region = region_of(arguments)
    if arguments.mode == "first" and (
        region or arguments.scan != "down" or arguments.reverse_scan_lines
    ):
        scan = {
            "scan_direction": arguments.scan,
            "reverse_scan_lines": arguments.reverse_scan_lines,
        }
        region = replace(region or _EVERYWHERE, **scan)
    search = partial(client.find, arguments.name, mode=arguments.mode, region=region)
    return _search_each(arguments, search, FindResponse, FindResult, _print_matches)


@with_client
def read(client: Client, arguments: Namespace) -> int:
    """Read, and perhaps verify, each input."""
    own = {"expect": arguments.expect, "format": arguments.format, "region": region_of(arguments)}
    search = partial(client.read, arguments.name, **own)
    return _search_each(arguments, search, ReadResponse, ReadResult, _print_tokens)


def region_of(arguments: Namespace) -> Region | None:
    """Return the region that the options describe."""
    if not arguments.region:
        if arguments.follow or arguments.region_angle:
            raise CommandError("--follow and --region-angle need --region.")
        return None
    return replace(
        Region.of_pixels(*arguments.region),
        angle_deg=arguments.region_angle,
        follow=Pose.of(*arguments.follow) if arguments.follow else None,
    )


def _search_each(
    arguments: Namespace,
    search: Callable[..., ResultT],
    response_type: Callable[..., Any],
    result_type: type[ResultT],
    print_result: Callable[[str, ResultT], None],
) -> int:
    """A bad input is reported, the rest go on, and the exit status is 1."""
    inputs = [file for path in arguments.inputs for file in _pictures(path)]
    options = {
        "version": arguments.version,
        "min_score": arguments.min_score,
        "max_results": arguments.max_results,
        "parameters": dict(arguments.set),
        "timeout_ms": arguments.timeout_ms,
    }
    overlays = _overlay_paths(arguments.overlay, inputs) if arguments.overlay else {}
    failures = 0
    for path in inputs:
        request_id = as_text(path)[-_LONGEST_ID:]
        try:
            if path.is_dir():
                raise TeachlineError("The folder holds no pictures.")
            result = search(path, request_id=request_id, **options)
        except TeachlineError as error:
            if error.code == grpc.StatusCode.UNAVAILABLE:
                raise
            result = result_type.of(response_type(request_id=request_id, error=error.as_item()))
        if arguments.json:
            print(json.dumps(_as_json(result.message)), flush=True)
        if result.error:
            note(f"teachline: {as_text(path)}: {result.error}")
            failures += 1
            continue
        if not arguments.json:
            print_result(as_text(path), result)
        if overlays:
            # OpenCV is slow to import, and a plain search does without it.
            from teachline.cli.overlay import write_overlay

            write_overlay(path, result, overlays[path])
    return 1 if failures else 0


def _as_json(response: FindResponse | ReadResponse) -> object:
    return MessageToDict(
        response, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def _pictures(path: Path) -> list[Path]:
    """Return a folder's pictures, without earlier overlays. An empty one fails as an input."""
    files = image_files(path) if path.is_dir() else []
    return [file for file in files if ".overlay" not in file.stem] or [path]


def _overlay_paths(target: Path, inputs: list[Path]) -> dict[Path, Path]:
    """Name each input's overlay: the target itself, or a file in that folder."""
    if is_picture_name(target) and not target.is_dir():
        if len(inputs) > 1:
            raise CommandError("With several inputs, --overlay must name a folder.")
        if target.resolve() == inputs[0].resolve():
            raise CommandError("The overlay would replace its input; name another file.")
        return {inputs[0]: target}
    paths, uses = {}, Counter[str]()
    for path in dict.fromkeys(inputs):
        uses[path.stem] += 1
        number = f"-{uses[path.stem]}" if uses[path.stem] > 1 else ""
        paths[path] = target / f"{path.stem}.overlay{number}.png"
    return paths


def _print_summary(name: str, count: str, result: FindResult | ReadResult) -> None:
    warning = "; the search was cut short, so there may be more" if result.cut_short else ""
    say(f"{name}: {count} in {result.timing.compute_ms:.1f} ms{warning}")


def _print_matches(name: str, result: FindResult) -> None:
    _print_summary(name, f"{len(result.matches)} found", result)
    rows = [
        (m.label, *(f"{value:.3f}" for value in (*m.position, m.angle_deg, m.scale, m.score)))
        for m in result.matches
    ]
    if rows:
        print_table(("label", "x", "y", "angle deg", "scale", "score"), rows)


def _print_tokens(name: str, result: ReadResult) -> None:
    _print_summary(name, f"{len(result.tokens)} read", result)
    rows = [
        (
            one.text,
            *(f"{n:.1f}" for n in (*one.characters[0].position, one.angle_deg)),
            f"{one.score:.3f}",
        )
        for one in result.tokens
    ]
    if rows:
        print_table(("text", "x", "y", "angle deg", "lowest score"), rows)
    for check in result.checks:
        why = " ".join(fault.message for fault in check.faults)
        if check.token_index is None:
            why = "No line was found for it."
        say(
            f'"{check.expected}" is verified.'
            if check.verified
            else f'"{check.expected}" FAILS. {why}'
        )
