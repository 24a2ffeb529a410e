"""The commands that help to mark instances."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import astuple
from typing import Literal

from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import print_table, progress_bar, say
from teachline.cli.search import region_of
from teachline.cli.train import TYPING_STAGE, print_instances
from teachline.client import Client, Pose, Suggestion


@with_client
def add_instance(client: Client, arguments: Namespace) -> None:
    """Mark an instance, exactly or by a rough position."""
    place = arguments.training_set, arguments.model, arguments.image, Pose.of(*arguments.at)
    snap = {"expectation_radius": arguments.radius, "min_score": arguments.min_score}
    values = arguments.values or ()
    if arguments.snap:
        print_instances([client.snap_instance(*place, **snap, values=values)])
    elif any(value is not None for value in snap.values()):
        raise CommandError("--radius and --min-score need --snap.")
    else:
        print_instances([client.create_instance(*place, values=values)])


@with_client
def suggest(client: Client, arguments: Namespace) -> None:
    """List suggestions, or resolve some by the numbers that the same command lists them with."""
    found = client.suggest_instances(
        arguments.training_set,
        arguments.image,
        model_id=arguments.model,
        min_score=arguments.min_score,
        max_results=arguments.max_results,
    )
    if not (arguments.accept or arguments.reject):
        rows = (
            (number, one.label, one.model_id, *astuple(one.pose)[:1], round(one.score, 3))
            for number, one in enumerate(found, 1)
        )
        print_table(("number", "label", "model", "position", "score"), rows)
        return
    accept, reject = _chosen(found, arguments.accept), _chosen(found, arguments.reject)
    if arguments.accept == "all" != arguments.reject:
        accept = [one for one in accept if one not in reject]
    elif arguments.reject == "all" != arguments.accept:
        reject = [one for one in reject if one not in accept]
    if any(one in reject for one in accept):
        raise CommandError("A suggestion cannot be both accepted and rejected.")
    added = client.resolve_suggestions(arguments.training_set, accept=accept, reject=reject)
    say(f"Accepted {len(accept)} and rejected {len(reject)}.")
    if added:
        print_instances(added)


@with_client
def type_line(client: Client, arguments: Namespace) -> None:
    """Mark each character of a text."""
    with progress_bar() as show:
        show(0, TYPING_STAGE, None)
        added = client.teach_line(
            arguments.training_set,
            arguments.image,
            "\n".join(arguments.text),
            region=region_of(arguments),
            after_instance_id=arguments.after,
            expectation_radius=arguments.radius,
            min_score=arguments.min_score,
            pipeline=arguments.pipeline or "",
        )
    print_instances(added)


@with_client
def set_advance(client: Client, arguments: Namespace) -> None:
    """Set or clear the advance vector of every model."""
    if bool(arguments.advance) == arguments.clear_advance:
        raise CommandError("Give either --advance or --clear-advance.")
    client.set_advance(arguments.training_set, arguments.advance)


def _chosen(found: list[Suggestion], numbers: Sequence[int] | Literal["all"]) -> list[Suggestion]:
    if numbers == "all":
        return found
    if max(numbers, default=0) > len(found):
        raise CommandError(f"There are only {len(found)} suggestions; list them again.")
    return [found[number - 1] for number in dict.fromkeys(numbers)]
