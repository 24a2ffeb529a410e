"""The `learn` and `jobs` commands."""

import itertools
from argparse import ArgumentTypeError, Namespace

from teachline.cli.clouds import geometry_of
from teachline.cli.connection import with_client
from teachline.cli.evaluation_text import print_ranking
from teachline.cli.failure import CommandError
from teachline.cli.meshes import add_parts
from teachline.cli.output import note, print_records, progress_bar, say
from teachline.cli.part_files import is_spatial_name, parts_in
from teachline.cli.pictures import picture_named
from teachline.cli.train import TYPING_STAGE, holds_many, import_many
from teachline.cli.values import length_unit, unit_name
from teachline.client import ClassifierVersion, Client, Comparison, Reason, TeachlineError


@with_client
def learn(client: Client, arguments: Namespace) -> None:
    """Learn from a stored set, from a new one that is filled from a path, or a built-in font."""
    if _is_from_meshes(arguments):
        _check_mesh_options(arguments)
    else:
        _check_picture_options(arguments)
    if arguments.path is None:
        if not (arguments.training_set or "font" in dict(arguments.set)):
            raise CommandError("Give --from, --training-set, or a built-in font with --set font=.")
        _learn_from(client, arguments.training_set or "", arguments)
        return
    training_set = create_unused_set(client, arguments.name)
    try:
        _fill(client, training_set, arguments)
        _learn_from(client, training_set, arguments)
    except (TeachlineError, CommandError, OSError, KeyboardInterrupt):
        client.delete_training_set(training_set)
        raise


def create_unused_set(client: Client, name: str) -> str:
    """Create a training set called `name` or, so as to leave an earlier one alone, `name-2`."""
    for number in itertools.count(1):
        try:
            return client.create_training_set(
                name if number == 1 else f"{name[:120]}-{number}"
            ).name
        except TeachlineError as error:
            if error.reason != Reason.ALREADY_EXISTS:
                raise
    raise AssertionError("The count has no end.")


def follow_job(client: Client, job_id: int) -> ClassifierVersion:
    """Show a job's progress, and say what it made."""
    with progress_bar() as show:
        version = client.wait_for_job(
            job_id, on_progress=lambda job: show(job.progress, job.stage, job.seconds_left)
        )
    source = version.training_set and f' from training set "{version.training_set}"'
    state = "" if version.active else ", not active"
    say(f'Learned version {version.version} of "{version.classifier}"{source}{state}.')
    return version


def follow_test(client: Client, job_id: int) -> Comparison:
    """Show the progress of a job that evaluates or compares, and return what it made."""
    with progress_bar() as show:
        return client.wait_for_evaluations(
            job_id, on_progress=lambda job: show(job.progress, job.stage, job.seconds_left)
        )


@with_client
def list_jobs(client: Client, arguments: Namespace) -> None:
    """Print every job."""
    fields = ("id", "classifier", "engine", "state", "progress", "stage", "version", "error")
    print_records(client.list_jobs(), *fields, "create_time", "kind", "evaluation_ids")


@with_client
def watch_job(client: Client, arguments: Namespace) -> None:
    """Follow a job to its end."""
    if client.get_job(arguments.id).kind == "learn":
        follow_job(client, arguments.id)
    else:
        print_ranking(follow_test(client, arguments.id))


@with_client
def cancel_job(client: Client, arguments: Namespace) -> None:
    """Stop a job."""
    say(f"Job {arguments.id}: {client.cancel_job(arguments.id).state}.")


def _is_from_meshes(arguments: Namespace) -> bool:
    path = arguments.path
    return path is not None and (arguments.engine == "cad" or is_spatial_name(path))


def _check_mesh_options(arguments: Namespace) -> None:
    """Refuse what is for pictures, and take `--set unit=` as `--unit`."""
    if any(getattr(arguments, name) for name in ("window", "reference", "mask", "text", "format")):
        raise CommandError("--window, --reference, --mask, --text and --format are for pictures.")
    try:
        units = {length_unit(value) for key, value in arguments.set if key == "unit"}
    except ArgumentTypeError as error:
        raise CommandError(f"The unit {error}.") from None
    units |= {arguments.unit} - {0}
    if len(units) > 1:
        raise CommandError(f"Give one unit, not {' and '.join(map(unit_name, sorted(units)))}.")
    arguments.unit = next(iter(units), 0)
    arguments.set = [(key, value) for key, value in arguments.set if key != "unit"]


def _check_picture_options(arguments: Namespace) -> None:
    if geometry_of(arguments):
        raise CommandError("--unit and the options of range data need --from with meshes or scans.")
    check_marks(arguments)


def check_marks(arguments: Namespace) -> None:
    """Refuse options that mark one picture where they cannot."""
    marks = [arguments.label, arguments.window, arguments.reference, arguments.mask]
    from_one = arguments.path is not None and not holds_many(arguments.path, arguments.format)
    if any([*marks, arguments.text]) and not from_one:
        raise CommandError(
            "--label, --window, --reference, --mask and --text need --from with one picture."
        )
    if any(marks) and arguments.text:
        raise CommandError("With --text, each character gets its own label and window.")


def _fill(client: Client, training_set: str, arguments: Namespace) -> None:
    if _is_from_meshes(arguments):
        parts = parts_in([arguments.path], arguments.label, arguments.name)
        add_parts(client, training_set, parts, arguments)
        return
    pipeline = "" if arguments.processed else arguments.pipeline or ""
    fill_with_pictures(client, training_set, arguments, pipeline)


def fill_with_pictures(
    client: Client, training_set: str, arguments: Namespace, pipeline: str
) -> None:
    """Add what `--from` names. Typed text is sought in what the pipeline gives."""
    if holds_many(arguments.path, arguments.format):
        import_many(client, training_set, arguments.path, arguments.format, pipeline)
        return
    image = client.create_image(training_set, picture_named(arguments.path))
    if arguments.text:
        note(TYPING_STAGE)
        client.teach_line(training_set, image.id, arguments.text, pipeline=pipeline)
        return
    client.create_model(
        training_set,
        arguments.label or arguments.name or training_set,
        image.id,
        window=arguments.window,
        reference_point=arguments.reference,
        mask=arguments.mask,
    )


def _learn_from(client: Client, training_set: str, arguments: Namespace) -> None:
    job = client.create_job(
        training_set,
        arguments.engine,
        classifier=arguments.name,
        parameters=dict(arguments.set),
        description=arguments.description or "",
        activate=not arguments.keep_inactive,
        pipeline=arguments.pipeline or "",
        pictures_processed=arguments.processed,
    )
    try:
        follow_job(client, job.id)
    except KeyboardInterrupt:
        client.cancel_job(job.id)
        raise
