"""The `engines` and `classifiers` commands."""

from argparse import Namespace
from collections.abc import Sequence

from teachline.cli.connection import with_client
from teachline.cli.output import print_records, print_table, say
from teachline.client import Classifier, ClassifierVersion, Client, ParameterSpec

_MEGABYTE = 2**20


@with_client
def list_engines(client: Client, arguments: Namespace) -> None:
    """Print each engine with its parameters."""
    for engine in client.list_engines():
        say(f"{engine.name} ({', '.join(engine.tasks)}): {engine.summary}")
        print_parameters(engine.parameters)


@with_client
def list_classifiers(client: Client, arguments: Namespace) -> None:
    """Print every classifier, and the memory that they take."""
    headings = ("name", "versions", "active", "engine", "loaded", "changed", "description")
    print_table(headings, map(_classifier_row, client.list_classifiers()))
    memory = client.memory_use()
    loaded, budget = memory.loaded_bytes / _MEGABYTE, memory.budget_bytes / _MEGABYTE
    say(f"In memory: {loaded:.1f} of {budget:g} MB")


@with_client
def show(client: Client, arguments: Namespace) -> None:
    """Print a classifier's versions, and the parameters of one."""
    fields = ("version", "active", "loaded", "engine", "labels", "training_set", "learn_time")
    versions = client.list_versions(arguments.name)
    print_records(versions, *fields, "description")
    if arguments.version or any(version.active for version in versions):
        shown = client.get_version(arguments.name, arguments.version)
        print_table((f"parameter of version {shown.version}", "value"), shown.parameters.items())
        if shown.pipeline:
            steps = ", ".join(step.operator for step in shown.pipeline.steps)
            say(f'Its copy of pipeline "{shown.pipeline.name}": {steps}')


@with_client
def describe(client: Client, arguments: Namespace) -> None:
    """Change a classifier's description."""
    client.update_classifier(arguments.name, description=arguments.text)


@with_client
def activate(client: Client, arguments: Namespace) -> None:
    """Activate a version."""
    _say_state(client.activate(arguments.name, arguments.version).active)


@with_client
def roll_back(client: Client, arguments: Namespace) -> None:
    """Return to the version that was active before."""
    _say_state(client.roll_back(arguments.name).active)


@with_client
def load(client: Client, arguments: Namespace) -> None:
    """Bring a version into memory."""
    _say_state(client.load(arguments.name, arguments.version))


@with_client
def unload(client: Client, arguments: Namespace) -> None:
    """Take a version out of memory."""
    _say_state(client.unload(arguments.name, arguments.version))


@with_client
def export(client: Client, arguments: Namespace) -> None:
    """Save a version as one file."""
    arguments.file.write_bytes(client.export_version(arguments.name, arguments.version))


@with_client
def import_file(client: Client, arguments: Namespace) -> None:
    """Add a saved version."""
    activated = not arguments.keep_inactive
    _say_state(client.import_version(arguments.file, classifier=arguments.name, activate=activated))


@with_client
def delete(client: Client, arguments: Namespace) -> None:
    """Delete a version or a whole classifier."""
    if arguments.version:
        client.delete_version(arguments.name, arguments.version)
    else:
        client.delete_classifier(arguments.name)


def print_parameters(specs: Sequence[ParameterSpec]) -> None:
    """Print the parameters of an engine, a driver or an operator."""
    per_request = "per request" if any(spec.per_request for spec in specs) else ""
    if specs:
        headings = ("parameter", "default", "allowed", per_request, "description")
        print_table(headings, map(_parameter_row, specs))


def _say_state(version: ClassifierVersion | None) -> None:
    assert version is not None
    active = "active" if version.active else "not active"
    loaded = "in memory" if version.loaded else "not in memory"
    say(f'Version {version.version} of "{version.classifier}" is {active} and {loaded}.')


def _parameter_row(spec: ParameterSpec) -> tuple[object, ...]:
    bounds = [
        f"{bound:g}" if bound is not None else "any" for bound in (spec.minimum, spec.maximum)
    ]
    allowed = {"flag": "true, false", "text": ", ".join(spec.choices)}.get(
        spec.type, f"{bounds[0]} to {bounds[1]} {spec.unit}"
    )
    unset = "required" if spec.required else "chosen"
    default = unset if spec.default_value is None else spec.default_value
    return spec.name, default, allowed, spec.per_request or None, spec.description


def _classifier_row(classifier: Classifier) -> tuple[object, ...]:
    active = classifier.active
    return (
        classifier.name,
        classifier.version_count,
        *((active.version, active.engine, active.loaded) if active else (None, None, None)),
        classifier.update_time,
        classifier.description,
    )
