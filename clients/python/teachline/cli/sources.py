"""The `drivers` and `sources` commands."""

import shlex
from argparse import Namespace
from dataclasses import astuple, fields
from itertools import islice

from teachline.cli.catalog import print_parameters
from teachline.cli.clouds import clouds_in, geometry_of
from teachline.cli.connection import with_client
from teachline.cli.failure import CommandError
from teachline.cli.output import note, print_records, print_table, say
from teachline.cli.pictures import pictures_in, save
from teachline.client import Client, CloudGeometry, Source, SourceCounts, TeachlineError
from teachline.client.inputs import as_text

_FRAME = ("id", "sequence", "capture_time", "width", "height", "format", "range_format", "name")
_FEATURE = ("name", "value", "unit", "writable", "minimum", "maximum", "choices")
_LONGEST_QUEUE = 64


@with_client
def list_drivers(client: Client, arguments: Namespace) -> None:
    """Print each driver with its parameters."""
    for driver in client.list_drivers():
        say(f"{driver.name}: {driver.summary}")
        print_parameters(driver.parameters)


@with_client
def discover(client: Client, arguments: Namespace) -> None:
    """Print the cameras that a driver sees, with the options that open each."""
    rows = [
        (
            one.description,
            " ".join(f"--set {shlex.quote(f'{k}={v}')}" for k, v in one.parameters.items()),
        )
        for one in client.discover_devices(arguments.driver)
    ]
    print_table(("camera", "options"), rows)


@with_client
def add(client: Client, arguments: Namespace) -> None:
    """Add a source."""
    source = client.create_source(
        arguments.source,
        arguments.driver,
        dict(arguments.set),
        pipeline=arguments.pipeline or "",
        geometry=geometry_of(arguments),
        description=arguments.description or "",
        stopped=arguments.stopped,
    )
    _print_sources([source])


@with_client
def edit(client: Client, arguments: Namespace) -> None:
    """Change a source."""
    source = client.update_source(
        arguments.source,
        parameters=dict(arguments.set),
        pipeline=arguments.pipeline,
        geometry=_changed_geometry(client, arguments),
        description=arguments.description,
        clear_features=arguments.clear_features,
    )
    _print_sources([source])


@with_client
def list_sources(client: Client, arguments: Namespace) -> None:
    """Print every source."""
    _print_sources(client.list_sources())


@with_client
def show(client: Client, arguments: Namespace) -> None:
    """Print all that is known of a source."""
    source = client.get_source(arguments.source)
    _print_sources([source])
    if source.description:
        say(source.description)
    print_table(("parameter or feature", "value"), [*source.parameters.items(), *source.features])
    if source.geometry:
        rows = [(key, value) for key, value in vars(source.geometry).items() if value]
        print_table(("geometry", "value"), rows)
    if source.last_frame:
        print_records([source.last_frame], *_FRAME)


@with_client
def start(client: Client, arguments: Namespace) -> None:
    """Open a source."""
    _print_sources([client.start_source(arguments.source)])


@with_client
def stop(client: Client, arguments: Namespace) -> None:
    """Close a source."""
    _print_sources([client.stop_source(arguments.source)])


@with_client
def delete(client: Client, arguments: Namespace) -> None:
    """Delete a source."""
    client.delete_source(arguments.source)


@with_client
def features(client: Client, arguments: Namespace) -> None:
    """Set the features that have a value, and print those named."""
    given = [text.partition("=") for text in arguments.features]
    values = [(name, value) for name, equals, value in given if equals]
    names = [name for name, equals, _ in given if not equals]
    shown = client.set_features(arguments.source, values) if values else []
    if names or not values:
        shown += client.list_features(arguments.source, names)
    print_records(shown, *_FEATURE)


@with_client
def trigger(client: Client, arguments: Namespace) -> None:
    """Trigger a source, and print the trigger's id."""
    say(str(client.trigger(arguments.source)))


@with_client
def grab(client: Client, arguments: Namespace) -> None:
    """Wait for a frame, and perhaps save it."""
    if not 0 <= arguments.trigger_id < 2**64:
        raise CommandError("--trigger-id is none that `sources trigger` printed.")
    wanted = {"trigger_id": arguments.trigger_id, "timeout_ms": arguments.timeout_ms}
    frame = client.grab(arguments.source, arguments.choice, **wanted)
    if arguments.file:
        picture = client.download_frame(frame, part=arguments.part, max_side_px=arguments.max_side)
        save(picture.pixels, arguments.file)
    print_records([frame], *_FRAME)


@with_client
def record(client: Client, arguments: Namespace) -> int:
    """Save frames under their ids, and say which are missing."""
    arguments.folder.mkdir(parents=True, exist_ok=True)
    ending, missing = ".npy" if arguments.part == "range" else ".png", 0
    with client.watch_frames(
        arguments.source,
        policy="newest_only" if arguments.max_rate else "every_frame",
        queue_size=_LONGEST_QUEUE,
        max_rate_hz=arguments.max_rate,
        part=arguments.part,
        jpeg_quality=arguments.jpeg_quality,
        max_side_px=arguments.max_side,
    ) as pictures:
        for picture in islice(pictures, arguments.count):
            if picture.error or picture.frame is None:
                note(f"teachline: {picture.error}")
                missing += 1
            elif arguments.jpeg_quality:
                (arguments.folder / f"{picture.frame.id}.jpg").write_bytes(picture.data)
            else:
                save(picture.pixels, arguments.folder / f"{picture.frame.id}{ending}")
    return 1 if missing else 0


@with_client
def push(client: Client, arguments: Namespace) -> None:
    """Send pictures or range data, and print each one's frame id."""
    geometry = geometry_of(arguments)
    is_range = arguments.range or geometry is not None
    for path in (clouds_in if is_range else pictures_in)(arguments.inputs):
        try:
            if is_range:
                frame = client.push_frame(arguments.source, cloud=path, geometry=geometry)
            else:
                frame = client.push_frame(arguments.source, path)
            say(str(frame.id))
        except TeachlineError as error:
            raise CommandError(f"{as_text(path)}: {error}") from None


def _changed_geometry(client: Client, arguments: Namespace) -> CloudGeometry | None:
    """What the options leave out stays as it is."""
    given = geometry_of(arguments)
    if arguments.clear_geometry or given is None:
        return given or (CloudGeometry() if arguments.clear_geometry else None)
    message = (client.get_source(arguments.source).geometry or given).message()
    if given.intrinsics or given.height_grid:
        message.ClearField("projection")
    message.MergeFrom(given.message())
    return CloudGeometry.of(message)


def _print_sources(sources: list[Source]) -> None:
    counts = [field.name for field in fields(SourceCounts)]
    rows = (
        (
            one.name,
            one.driver,
            one.state,
            one.trigger.removeprefix("unspecified"),
            one.pipeline,
            *astuple(one.counts),
        )
        for one in sources
    )
    print_table(("name", "driver", "state", "trigger", "pipeline", *counts), rows)
    for source in sources:
        if source.error:
            note(str(source.error))
