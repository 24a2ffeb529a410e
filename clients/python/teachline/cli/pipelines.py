"""The `operators` and `pipelines` commands."""

import re
from argparse import Namespace
from pathlib import Path

from teachline.cli.catalog import print_parameters
from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import print_table, say
from teachline.cli.pictures import picture_named, save
from teachline.client import Client, Step, StoredPicture
from teachline.client.inputs import ImageLike

_STORED = "stored:"
_PLANES = {1: "grey", 3: "colour", 9: "rich colour"}


@with_client
def list_operators(client: Client, arguments: Namespace) -> None:
    """Print each operator with its parameters."""
    for operator in client.list_operators():
        say(f"{operator.name}: {operator.summary}")
        for picture in operator.pictures:
            say(f"  {picture.name}=FILE: {picture.description}")
        print_parameters(operator.parameters)


@with_client
def create(client: Client, arguments: Namespace) -> None:
    """Store a pipeline."""
    steps = _steps(client, arguments.steps)
    client.create_pipeline(arguments.pipeline, steps, description=arguments.description or "")


@with_client
def edit(client: Client, arguments: Namespace) -> None:
    """Replace a pipeline's steps or its description."""
    steps = _steps(client, arguments.steps) or None
    client.update_pipeline(arguments.pipeline, steps=steps, description=arguments.description)


@with_client
def list_pipelines(client: Client, arguments: Namespace) -> None:
    """Print every pipeline."""
    rows = (
        (one.name, tuple(step.operator for step in one.steps), one.update_time, one.description)
        for one in client.list_pipelines()
    )
    print_table(("name", "steps", "changed", "description"), rows)


@with_client
def show(client: Client, arguments: Namespace) -> None:
    """Print a pipeline's steps as `edit` takes them."""
    for step in client.get_pipeline(arguments.pipeline).steps:
        say(step_text(step))


@with_client
def delete(client: Client, arguments: Namespace) -> None:
    """Delete a pipeline."""
    client.delete_pipeline(arguments.pipeline)


@with_client
def check(client: Client, arguments: Namespace) -> None:
    """Print what each step makes of pictures of a size."""
    if min(arguments.size) <= 0:
        raise CommandError("The width and the height must be above 0.")
    shapes = client.check_pipeline(arguments.pipeline, *arguments.size, color=arguments.color)
    steps = client.get_pipeline(arguments.pipeline).steps
    rows = (
        (step.operator, width, height, _PLANES.get(planes, planes))
        for step, (width, height, planes) in zip(steps, shapes, strict=False)
    )
    print_table(("after", "width", "height", "kind"), rows)


@with_client
def apply(client: Client, arguments: Namespace) -> None:
    """Run a pipeline on one picture."""
    if arguments.output.resolve() == arguments.input.resolve():
        raise CommandError("The output would replace its input; name another file.")
    save(
        client.apply_pipeline(arguments.pipeline, picture_named(arguments.input)), arguments.output
    )


@with_client
def export(client: Client, arguments: Namespace) -> None:
    """Save a pipeline as one file."""
    arguments.file.write_bytes(client.export_pipeline(arguments.pipeline))


@with_client
def import_file(client: Client, arguments: Namespace) -> None:
    """Add a saved pipeline."""
    added = client.import_pipeline(arguments.file, name=arguments.name, replace=arguments.replace)
    say(f'Pipeline "{added.name}" has {len(added.steps)} step(s).')


def parse_step(text: str, picture_names: set[str]) -> Step:
    """Read OPERATOR:KEY=VALUE,... A comma that no KEY= follows belongs to its value."""
    operator, _, settings = text.partition(":")
    parameters: dict[str, str] = {}
    pictures: dict[str, ImageLike | StoredPicture] = {}
    for setting in re.split(r",(?=\s*\w+\s*=)", settings) if settings.strip() else ():
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals) or key in parameters or key in pictures:
            raise CommandError(f"{text!r} is not OPERATOR:KEY=VALUE,... with each key once.")
        if key not in picture_names:
            parameters[key] = value
        elif value.startswith(_STORED):
            pictures[key] = StoredPicture(value.removeprefix(_STORED))
        else:
            pictures[key] = picture_named(Path(value))
    return Step(operator.strip(), parameters, pictures)


def step_text(step: Step) -> str:
    """Undo `parse_step`."""
    stored = {k: _STORED + v.id for k, v in step.pictures.items() if isinstance(v, StoredPicture)}
    values = {key: str(value).lower() for key, value in step.parameters.items()} | stored
    settings = ",".join(f"{key}={value}" for key, value in values.items())
    return f"{step.operator}:{settings}" if settings else step.operator


def _steps(client: Client, texts: list[str]) -> list[Step]:
    names = {picture.name for one in client.list_operators() for picture in one.pictures}
    return [parse_step(text, names) for text in texts]
