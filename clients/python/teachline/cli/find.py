"""The `find` command."""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path

import grpc
from google.protobuf.json_format import MessageToDict

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import note, print_table, say
from teachline.client import Client, FindOptions, FindResult, Pose, Region, TeachlineError
from teachline.client.folders import image_files, is_picture_name
from teachline.client.inputs import as_text
from teachline.v1.search_pb2 import FindResponse

_LONGEST_ID = 256
# Larger than any image, for a scan direction without a region.
_EVERYWHERE = Region((0, 0), 4e6, 4e6)


@with_client
def find(client: Client, arguments: Namespace) -> int:
    """Search each input. A bad one is reported, the rest go on, and the exit status is 1."""
    inputs = [file for path in arguments.inputs for file in _pictures(path)]
    options = FindOptions(
        version=arguments.version,
        mode=arguments.mode,
        min_score=arguments.min_score,
        max_results=arguments.max_results,
        region=_region(arguments),
        parameters=dict(arguments.set),
        timeout_ms=arguments.timeout_ms,
    )
    overlays = _overlay_paths(arguments.overlay, inputs) if arguments.overlay else {}
    failures = 0
    for path in inputs:
        options["request_id"] = as_text(path)[-_LONGEST_ID:]
        result = _search(client, arguments.name, path, options)
        if arguments.json:
            print(json.dumps(_as_json(result.message)), flush=True)
        if result.error:
            note(f"teachline: {as_text(path)}: {result.error}")
            failures += 1
            continue
        if not arguments.json:
            _print_matches(path, result)
        if overlays:
            # OpenCV is slow to import, and a plain search does without it.
            from teachline.cli.overlay import write_overlay

            write_overlay(path, result.matches, overlays[path])
    return 1 if failures else 0


def _search(client: Client, classifier: str, path: Path, options: FindOptions) -> FindResult:
    try:
        if path.is_dir():
            raise TeachlineError("The folder holds no pictures.")
        return client.find(classifier, path, **options)
    except TeachlineError as error:
        if error.code == grpc.StatusCode.UNAVAILABLE:
            raise
        return FindResult.of(FindResponse(request_id=options["request_id"], error=error.as_item()))


def _as_json(response: FindResponse) -> object:
    return MessageToDict(
        response, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def _pictures(path: Path) -> list[Path]:
    """Return a folder's pictures, without earlier overlays. An empty one fails as an input."""
    files = image_files(path) if path.is_dir() else []
    return [file for file in files if ".overlay" not in file.stem] or [path]


def _region(arguments: Namespace) -> Region | None:
    if not arguments.region and (arguments.follow or arguments.region_angle):
        raise CommandError("--follow and --region-angle need --region.")
    if arguments.mode != "first" and (arguments.scan != "down" or arguments.reverse_scan_lines):
        raise CommandError("--scan and --reverse-scan-lines need --mode first.")
    if not arguments.region and arguments.mode != "first":
        return None
    return replace(
        Region.of_pixels(*arguments.region) if arguments.region else _EVERYWHERE,
        angle_deg=arguments.region_angle,
        scan_direction=arguments.scan,
        reverse_scan_lines=arguments.reverse_scan_lines,
        follow=Pose.of(*arguments.follow) if arguments.follow else None,
    )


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


def _print_matches(path: Path, result: FindResult) -> None:
    warning = "; the search was cut short, so there may be more" if result.cut_short else ""
    count, compute_ms = len(result.matches), result.timing.compute_ms
    say(f"{as_text(path)}: {count} found in {compute_ms:.1f} ms{warning}")
    rows = [
        (m.label, *(f"{value:.3f}" for value in (*m.position, m.angle_deg, m.scale, m.score)))
        for m in result.matches
    ]
    if rows:
        print_table(("label", "x", "y", "angle deg", "scale", "score"), rows)
