"""The `evaluate`, `compare` and `evaluations` commands."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from teachline.cli.connection import with_client
from teachline.cli.evaluation_page import page_of
from teachline.cli.evaluation_text import percent, print_ranking, print_samples, print_summary
from teachline.cli.failure import CommandError
from teachline.cli.learn import check_marks, create_unused_set, fill_with_pictures, follow_test
from teachline.cli.output import note, print_json, print_table, say
from teachline.cli.part_files import is_spatial_name
from teachline.client import Client, Comparison, LearnJob, TeachlineError


@with_client
def evaluate(client: Client, arguments: Namespace) -> None:
    """Run a sample test or a leave-out test, and show its result."""
    if bool(arguments.name) == bool(arguments.engine):
        raise CommandError(
            "Name a classifier to test, or give --engine for a leave-out test, but not both."
        )
    # What would fail only after the test is refused before it.
    if arguments.min_score is not None and not 0 <= arguments.min_score <= 1:
        raise CommandError("--min-score must be from 0 to 1.")
    if arguments.html and (arguments.html.is_dir() or not arguments.html.parent.is_dir()):
        raise CommandError(
            f"--html must name a file in a folder that exists, not {arguments.html}."
        )
    classifier = arguments.name or ""
    if classifier:
        client.get_version(classifier, arguments.version)
    with _set_to_test_on(client, arguments) as training_set:
        job = client.create_evaluation_job(
            training_set,
            classifier=classifier,
            version=arguments.version,
            engine=arguments.engine or "",
            folds=arguments.folds,
            seed=arguments.seed,
            refit=arguments.refit,
            pipeline=arguments.pipeline or "",
            parameters=dict(arguments.set),
            task=arguments.task,
            pictures_processed=arguments.processed,
        )
    (evaluation,) = _follow(client, job).ranked
    try:
        _show(client, evaluation.id, arguments)
    except (TeachlineError, OSError) as error:
        raise CommandError(f"The result is stored as evaluation {evaluation.id}. {error}") from None


@with_client
def compare(client: Client, arguments: Namespace) -> None:
    """Test several engines on the same folds, and rank them."""
    with _set_to_test_on(client, arguments) as training_set:
        job = client.create_comparison_job(
            training_set,
            arguments.engine,
            folds=arguments.folds,
            seed=arguments.seed,
            pipeline=arguments.pipeline or "",
            parameters=dict(arguments.set),
        )
    comparison = _follow(client, job)
    if not arguments.json:
        print_ranking(comparison)
        return
    for evaluation in comparison.ranked:
        print_json(client.get_evaluation_report(evaluation.id).message.evaluation)
    for one in comparison.unranked:
        note(f"{one.engine} is not ranked. {one.error}")


@with_client
def list_evaluations(client: Client, arguments: Namespace) -> None:
    """Print every evaluation."""
    headings = ["id", "set", "classifier", "engine", "task", "method", "samples", "errors"]
    rows = (
        (
            one.id,
            one.training_set,
            one.classifier and f"{one.classifier} {one.version}",
            one.engine,
            one.task,
            one.method.replace("_", " "),
            one.figures.sample_count,
            percent(one.figures.error_rate),
            percent(one.figures.reject_rate),
            one.create_time,
        )
        for one in client.list_evaluations()
    )
    print_table([*headings, "rejects", "create time"], rows)


@with_client
def show(client: Client, arguments: Namespace) -> None:
    """Show a stored evaluation."""
    _show(client, arguments.id, arguments)


@with_client
def list_samples(client: Client, arguments: Namespace) -> None:
    """Print samples of an evaluation."""
    samples = client.list_evaluated_samples(
        arguments.id,
        arguments.choice or "misjudged",
        threshold=arguments.min_score,
        tolerance=arguments.tolerance,
        truth=arguments.truth,
        answer=arguments.answer,
        limit=arguments.max_results or None,
    )
    print_samples(samples)


@with_client
def delete(client: Client, arguments: Namespace) -> None:
    """Delete an evaluation."""
    client.delete_evaluation(arguments.id)
    say(f"Deleted evaluation {arguments.id}.")


@contextmanager
def _set_to_test_on(client: Client, arguments: Namespace) -> Iterator[str]:
    """Give the named set, or one that is filled from a path and goes once the job has its copy."""
    path = arguments.path
    if path is not None and (arguments.engine in ("cad", ["cad"]) or is_spatial_name(path)):
        raise CommandError(
            "Meshes and scans hold no known poses to test finding in 3D against. "
            "Search your own scans with find3d instead."
        )
    check_marks(arguments)
    if path is None:
        yield arguments.training_set
        return
    name = "".join(filter(str.isprintable, path.resolve().stem)).strip()[:120] or "test"
    training_set = create_unused_set(client, name)
    try:
        fill_with_pictures(client, training_set, arguments, _pipeline(client, arguments))
        yield training_set
    finally:
        client.delete_training_set(training_set)


def _pipeline(client: Client, arguments: Namespace) -> str:
    """Return the stored pipeline in whose output typed text is sought."""
    if arguments.processed:
        return ""
    if not arguments.name:
        return str(arguments.pipeline or "")
    own = client.get_version(arguments.name, arguments.version).pipeline
    is_stored = own and any(one.name == own.name for one in client.list_pipelines())
    return own.name if own and is_stored else ""


def _follow(client: Client, job: LearnJob) -> Comparison:
    try:
        return follow_test(client, job.id)
    except KeyboardInterrupt:
        client.cancel_job(job.id)
        raise


def _show(client: Client, evaluation_id: int, arguments: Namespace) -> None:
    report = client.get_evaluation_report(
        evaluation_id, threshold=arguments.min_score, tolerance=arguments.tolerance
    )
    if arguments.json:
        print_json(report.message)
    else:
        print_summary(report)
    path = arguments.html or Path(f"evaluation-{evaluation_id}.html")
    path.write_text(page_of(client, report, arguments.tolerance), encoding="utf-8")
    (note if arguments.json else say)(f"Wrote {path}")
