"""The commands for sources and pipelines, and their options."""

from argparse import ArgumentParser
from pathlib import Path

from teachline.cli.cloud_arguments import add_geometry
from teachline.cli.parsing import Commands, command, group
from teachline.cli.values import counting_number, numbers

_STEP_HELP = "OPERATOR or OPERATOR:KEY=VALUE,...; `teachline operators` lists them"


def add_source_commands(commands: Commands) -> None:
    """Add `drivers` and `sources`."""
    command(commands, "drivers", "list the drivers and their parameters", "sources:list_drivers")
    actions = group(commands, "sources", "add, trigger and view cameras and replays")
    discover = command(actions, "discover", "look for cameras", "sources:discover")
    discover.add_argument("driver", metavar="DRIVER", help="such as genicam")
    settings = ("source", "--set", "--pipeline", "--description")
    add = command(actions, "add", "add a source and open it", "sources:add", *settings)
    add.add_argument("--driver", required=True, help="such as genicam, rtsp or folder")
    add.add_argument("--stopped", action="store_true", help="do not open it yet")
    edit = command(actions, "edit", "change a source", "sources:edit", *settings)
    edit.add_argument("--clear-features", action="store_true", help="forget those that were set")
    edit.add_argument("--clear-geometry", action="store_true", help="forget that of its range data")
    command(actions, "list", "list the sources with their states", "sources:list_sources")
    command(actions, "show", "show a source's settings", "sources:show", "source")
    command(actions, "start", "open a source, or play it again", "sources:start", "source")
    command(actions, "stop", "close a source", "sources:stop", "source")
    command(actions, "delete", "delete a source", "sources:delete", "source")
    features = command(actions, "features", "list or set features", "sources:features", "source")
    features.add_argument("features", nargs="*", metavar="NAME[=VALUE]", help="by default all")
    command(actions, "trigger", "trigger a source, or step it", "sources:trigger", "source")

    grab = command(actions, "grab", "wait for a frame and save it", "sources:grab", "source")
    grab.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a picture, or .npy")
    grab.add_argument("--choice", choices=["next", "trigger", "newest"], default="next")
    grab.add_argument(
        "--trigger-id", type=int, default=0, metavar="ID", help="that trigger's frame"
    )
    grab.add_argument("--timeout-ms", type=float, default=0, metavar="MS", help="by default 5000")
    _add_view(grab)
    record = command(actions, "record", "save frames", "sources:record", "source", "--count")
    record.add_argument("folder", type=Path, metavar="DIR")
    record.add_argument("--max-rate", type=float, default=0, metavar="HZ", help="else every frame")
    record.add_argument("--jpeg-quality", type=counting_number, default=0, metavar="Q")
    _add_view(record)
    push = command(actions, "push", "send files to a push source", "sources:push", "source")
    push.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="a file or a folder")
    push.add_argument("--range", action="store_true", help="they are clouds or depth images")
    for parser in (add, edit, push):
        add_geometry(parser)


def _add_view(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--part", choices=["processed", "unprocessed", "range"], default="processed"
    )
    parser.add_argument("--max-side", type=counting_number, default=0, metavar="PX")


def add_pipeline_commands(commands: Commands) -> None:
    """Add `operators` and `pipelines`."""
    command(commands, "operators", "list the steps of pipelines", "pipelines:list_operators")
    actions = group(commands, "pipelines", "create, try out and exchange pipelines")
    shared = ("pipeline", "--description")
    create = command(actions, "create", "store a pipeline", "pipelines:create", *shared)
    create.add_argument("steps", nargs="+", metavar="STEP", help=_STEP_HELP)
    edit = command(actions, "edit", "replace its steps", "pipelines:edit", *shared)
    edit.add_argument("steps", nargs="*", metavar="STEP", help=_STEP_HELP)
    command(actions, "list", "list the pipelines with their steps", "pipelines:list_pipelines")
    command(actions, "show", "print its steps, one a line", "pipelines:show", "pipeline")
    command(actions, "delete", "delete a pipeline", "pipelines:delete", "pipeline")
    check = command(
        actions, "check", "show the size after each step", "pipelines:check", "pipeline"
    )
    check.add_argument("size", type=numbers("W,H", whole=True), metavar="W,H")
    check.add_argument("--color", action="store_true", help="else grey")
    apply = command(actions, "apply", "run it on a picture", "pipelines:apply", "pipeline")
    apply.add_argument("input", type=Path, metavar="INPUT")
    apply.add_argument("output", type=Path, metavar="OUTPUT", help="a picture, or .npy")
    command(actions, "export", "save a pipeline as JSON", "pipelines:export", "pipeline", "file")
    importing = command(actions, "import", "add a saved pipeline", "pipelines:import_file", "file")
    importing.add_argument("--name", default="", help="by default the name in the file")
    importing.add_argument("--replace", action="store_true", help="replace one of that name")
