"""The `classify` and `regress` commands."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import print_table, say
from teachline.cli.search import Kind, region_of, search_each, searched_picture
from teachline.client import (
    Classification,
    ClassifyResult,
    Client,
    Estimate,
    Pose,
    Region,
    RegressResult,
)
from teachline.v1.classify_pb2 import ClassifyResponse
from teachline.v1.regress_pb2 import RegressResponse

Judged = ClassifyResult | RegressResult


@with_client
def classify(client: Client, arguments: Namespace) -> int:
    """Tell the class of each input, or of places in it."""
    failed = partial(ClassifyResponse, rejected=True)
    kind = Kind(client, client.classify, client.watch_classify, failed, ClassifyResult, _print)
    return _judge_each(arguments, kind)


@with_client
def regress(client: Client, arguments: Namespace) -> int:
    """Estimate the values of each input, or of places in it."""
    failed = partial(RegressResponse, rejected=True)
    kind = Kind(client, client.regress, client.watch_regress, failed, RegressResult, _print)
    return _judge_each(arguments, kind)


def _judge_each(arguments: Namespace, kind: Kind[Any]) -> int:
    region, poses = region_of(arguments), [Pose.of(*one) for one in arguments.at]
    if region and poses:
        raise CommandError("Give --region or --at, not both.")
    places: list[Region] | list[Pose] = [region] if region else poses
    kind = replace(kind, write_overlay=partial(_write_overlay, places))
    return search_each(arguments, kind, {"places": places or None})


def _verdict(one: Classification | Estimate) -> str:
    if isinstance(one, Classification):
        return one.label
    return ", ".join(f"{value:.6g}" for value in one.values)


def _print(name: str, result: Judged) -> None:
    results: Sequence[Classification | Estimate] = result.results
    if len(results) == 1:
        mark = "REJECTED, " if result.rejected else ""
        say(f"{name}: {_verdict(results[0])} ({mark}confidence {result.confidence:.3f})")
        return
    say(f"{name}: {len(results)} places in {result.timing.compute_ms:.1f} ms")
    heading = "label" if isinstance(result, ClassifyResult) else "values"
    rows = [(_verdict(one), f"{one.confidence:.3f}", "REJECTED" * one.rejected) for one in results]
    print_table((heading, "confidence", "verdict"), rows)


def _write_overlay(
    places: Sequence[Region | Pose], client: Client, path: Path, result: Judged, target: Path
) -> None:
    # OpenCV is slow to import, and a plain search does without it.
    from teachline.cli.overlay import write_verdicts

    results: Sequence[Classification | Estimate] = result.results
    verdicts = [(f"{_verdict(one)} {one.confidence:.2f}", one.rejected) for one in results]
    write_verdicts(searched_picture(client, path, result), places, verdicts, target)
