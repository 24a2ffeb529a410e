"""The `find` and `read` commands, and what all searching commands share."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Generic

import grpc
from numpy.typing import NDArray

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import note, print_json, print_table, say
from teachline.cli.pictures import picture_named, pictures_in
from teachline.client import Client, FindResult, Pose, ReadResult, Region, TeachlineError, Watch
from teachline.client.folders import is_picture_name
from teachline.client.inputs import as_text
from teachline.client.results import Result
from teachline.client.search import ResultT
from teachline.v1.read_pb2 import ReadResponse
from teachline.v1.search_pb2 import FindResponse

_LONGEST_ID = 256
# Larger than any image, for a scan direction without a region.
_EVERYWHERE = Region((0, 0), 4e6, 4e6)


def _write_overlay(client: Client, path: Path, result: Any, target: Path) -> None:
    # OpenCV is slow to import, and a plain search does without it.
    from teachline.cli.overlay import write_overlay

    write_overlay(searched_picture(client, path, result), result, target)


def searched_picture(client: Client, path: Path, result: Result[Any]) -> Path | NDArray[Any]:
    """Return an input's file or, if it is a source's frame, its pixels."""
    return client.download_frame(result.frame, part="unprocessed").pixels if result.frame else path


@dataclass(frozen=True)
class Kind(Generic[ResultT]):
    """What differs between the kinds of search."""

    client: Client
    search: Callable[..., ResultT]
    watch: Callable[..., Watch[ResultT]]
    response: Callable[..., Any]
    result: type[ResultT]
    print_result: Callable[[str, ResultT], None]
    files: Callable[[list[Path]], list[Path]] = pictures_in
    files_word: str = "pictures"
    write_overlay: Callable[[Client, Path, ResultT, Path], None] = _write_overlay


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
    kind = Kind(client, client.find, client.watch_find, FindResponse, FindResult, _print_matches)
    return search_each(arguments, kind, {"mode": arguments.mode, "region": region})


@with_client
def read(client: Client, arguments: Namespace) -> int:
    """Read, and perhaps verify, each input."""
    own = {"expect": arguments.expect, "format": arguments.format, "region": region_of(arguments)}
    kind = Kind(client, client.read, client.watch_read, ReadResponse, ReadResult, _print_tokens)
    return search_each(arguments, kind, own)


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


def search_each(
    arguments: Namespace,
    kind: Kind[ResultT],
    own_options: dict[str, Any],
) -> int:
    """A bad input is reported, the rest go on, and the exit status is 1."""
    options = own_options | {
        "version": arguments.version,
        "min_score": arguments.min_score,
        "max_results": arguments.max_results,
        "parameters": dict(arguments.set),
        "timeout_ms": arguments.timeout_ms,
    }
    searched = _watched if arguments.watch else _given
    failures = 0
    for name, result, overlay in islice(searched(arguments, kind, options), arguments.count):
        if arguments.json:
            print_json(result.message)
        if result.error:
            note(f"teachline: {as_text(name)}: {result.error}")
            failures += 1
            continue
        if not arguments.json:
            kind.print_result(as_text(name), result)
        if overlay:
            kind.write_overlay(kind.client, name, result, overlay)
    return 1 if failures else 0


def _given(
    arguments: Namespace, kind: Kind[ResultT], options: dict[str, Any]
) -> Iterator[tuple[Path, ResultT, Path | None]]:
    """Yield each input with its result, and the place for its overlay."""
    inputs = kind.files(arguments.inputs)
    overlays = _overlay_paths(arguments.overlay, inputs) if arguments.overlay else {}
    for path in inputs:
        request_id = as_text(path)[-_LONGEST_ID:]
        try:
            if path.is_dir():
                raise TeachlineError(f"The folder holds no {kind.files_word}.")
            result = kind.search(
                arguments.name, picture_named(path), request_id=request_id, **options
            )
        except TeachlineError as error:
            if error.code == grpc.StatusCode.UNAVAILABLE:
                raise
            result = kind.result.of(kind.response(request_id=request_id, error=error.as_item()))
        yield path, result, overlays.get(path)


def _watched(
    arguments: Namespace, kind: Kind[ResultT], options: dict[str, Any]
) -> Iterator[tuple[Path, ResultT, Path | None]]:
    """Likewise for each frame of a source. An overlay that is one file shows the latest."""
    with kind.watch(arguments.name, arguments.watch, **options) as results:
        for result in results:
            overlay = arguments.overlay
            if overlay and not is_picture_name(overlay):
                overlay = overlay / f"{result.frame_id}.overlay.png"
            yield Path(f"frame:{result.frame_id}" if result.frame_id else "source"), result, overlay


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


def print_summary(name: str, count: str, result: Result[Any]) -> None:
    """Print the line that heads a result."""
    warning = "; the search was cut short, so there may be more" if result.cut_short else ""
    say(f"{name}: {count} in {result.timing.compute_ms:.1f} ms{warning}")


def _print_matches(name: str, result: FindResult) -> None:
    print_summary(name, f"{len(result.matches)} found", result)
    rows = [
        (m.label, *(f"{value:.3f}" for value in (*m.position, m.angle_deg, m.scale, m.score)))
        for m in result.matches
    ]
    if rows:
        print_table(("label", "x", "y", "angle deg", "scale", "score"), rows)


def _print_tokens(name: str, result: ReadResult) -> None:
    print_summary(name, f"{len(result.tokens)} read", result)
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
