"""The commands and their options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from teachline.cli.cloud_arguments import add_find3d_options
from teachline.cli.evaluation_arguments import add_evaluation_commands
from teachline.cli.mesh_arguments import add_mesh_commands, add_mesh_options
from teachline.cli.parsing import POSE, SHARED, Commands, command, group, parse_pose
from teachline.cli.source_arguments import add_pipeline_commands, add_source_commands
from teachline.cli.values import choice_of_rows, counting_number, numbers


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    """Read the command line, or end with status 2."""
    parser = build_parser()
    arguments, left = parser.parse_known_args(argv)
    # Before Python 3.12, a list that may be empty misses the items which follow an option.
    rest = next((name for name in ("inputs", "steps", "features") if name in arguments), None)
    if left and (rest is None or any(word.startswith("-") for word in left)):
        parser.error(f"unrecognized arguments: {' '.join(left)}")
    if rest:
        getattr(arguments, rest).extend(map(Path if rest == "inputs" else str, left))
    if "watch" in arguments and bool(arguments.inputs) == bool(arguments.watch):
        parser.error("give either INPUT or --watch")
    return arguments


def build_parser() -> ArgumentParser:
    """Return the parser of the whole command line."""
    parser = ArgumentParser(prog="teachline", description="A vision server for production cells.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('teachline')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_serving(commands)
    _add_learn(commands)
    _add_find(commands)
    _add_read(commands)
    _add_classify_and_regress(commands)
    _add_find3d(commands)
    add_evaluation_commands(commands)
    command(commands, "engines", "list the engines and their parameters", "catalog:list_engines")
    _add_classifiers(group(commands, "classifiers", "list, swap, export and import classifiers"))
    _add_jobs(group(commands, "jobs", "list, watch and cancel jobs that learn or test"))
    _add_sets(group(commands, "sets", "list, create, import and export training sets"))
    _add_images(group(commands, "images", "edit a training set's pictures"))
    _add_classes(group(commands, "classes", "edit a training set's classes"))
    _add_models(group(commands, "models", "edit a training set's models"))
    _add_instances(group(commands, "instances", "edit a training set's instances"))
    add_mesh_commands(commands)
    add_source_commands(commands)
    add_pipeline_commands(commands)
    return parser


def _add_serving(commands: Commands) -> None:
    command(commands, "serve", "run the server", "serve:serve", serves=True)
    demo = command(
        commands,
        "demo",
        "find parts, verify a date code and pick from a pile, all simulated",
        "demo:demo",
        serves=True,
    )
    demo.add_argument("--serve", action="store_true", help="keep the server running afterwards")
    demo.add_argument(
        "--overlay",
        type=Path,
        default=Path("teachline-demo.png"),
        metavar="FILE",
        help="the picture to write",
    )


def _add_learn(commands: Commands) -> None:
    shared = ("name", "--set", "--description", "--keep-inactive", "--format", "--pipeline")
    learn = command(
        commands, "learn", "learn a new version of a classifier", "learn:learn", *shared
    )
    learn.add_argument("--engine", required=True, help="such as shape")
    source = learn.add_mutually_exclusive_group()
    source.add_argument(
        "--from", dest="path", type=Path, help="a picture, label file, mesh, scan or folder"
    )
    source.add_argument("--training-set", metavar="SET", help="a set that the server already has")
    learn.add_argument(
        "--processed", action="store_true", help="the pictures show what --pipeline gives"
    )
    single = learn.add_argument_group("with one picture")
    for argument in ("--label", "--window", "--reference", "--mask"):
        single.add_argument(argument, **SHARED[argument])
    single.add_argument("--text", help="the text that it shows, to teach each character")
    add_mesh_options(learn)


def _add_find(commands: Commands) -> None:
    find = _search(commands, "find", "find parts in pictures", "where reference points may lie")
    find.add_argument("--mode", choices=["all", "best", "first"], default="all")
    find.add_argument(
        "--scan", choices=["down", "up", "right", "left"], default="down", help="for --mode first"
    )
    find.add_argument("--reverse-scan-lines", action="store_true", help="for --mode first")


def _add_read(commands: Commands) -> None:
    read = _search(commands, "read", "read and verify text in pictures", "where lines may start")
    read.add_argument(
        "--expect", action="append", default=[], metavar="TEXT", help="a line to verify; repeatable"
    )
    read.add_argument("--format", default="", metavar="REGEX", help=r"such as \d{8}")


def _add_classify_and_regress(commands: Commands) -> None:
    summaries = {"classify": "tell the class of pictures", "regress": "estimate pictures' values"}
    for name, summary in summaries.items():
        parser = _search(commands, name, summary, "the pixels to judge", module="places")
        parser.add_argument(
            "--at",
            type=parse_pose,
            action="append",
            default=[],
            metavar=POSE,
            help="judge the taught window at a pose; repeatable",
        )


def _add_find3d(commands: Commands) -> None:
    summary = "find parts in point clouds, depth images and height maps"
    region_help = "the pixels at which centres may lie"
    add_find3d_options(_search(commands, "find3d", summary, region_help, module="find3d"))


def _search(
    commands: Commands, name: str, summary: str, region_help: str, module: str = "search"
) -> ArgumentParser:
    parser = command(commands, name, summary, f"{module}:{name}", "name", "--set", "--version")
    parser.add_argument(
        "inputs",
        nargs="*",
        type=Path,
        metavar="INPUT",
        help="a file, a folder, source:NAME, trigger:NAME or frame:ID",
    )
    parser.add_argument("--watch", metavar="SOURCE", help="search each frame of a source instead")
    parser.add_argument("--count", **SHARED["--count"])
    parser.add_argument("--json", action="store_true", help="print one line of JSON per input")
    parser.add_argument("--min-score", **SHARED["--min-score"])
    parser.add_argument("--max-results", **SHARED["--max-results"])
    parser.add_argument("--timeout-ms", type=float, default=0, metavar="MS", help="per input")
    parser.add_argument(
        "--overlay", type=Path, metavar="PATH", help="draw the results into a picture or a folder"
    )
    _add_region(parser, region_help)
    return parser


def _add_region(parser: ArgumentParser, meaning: str) -> None:
    region = parser.add_argument_group("region")
    region.add_argument("--region", type=numbers("X,Y,W,H"), metavar="X,Y,W,H", help=meaning)
    region.add_argument(
        "--region-angle", type=float, default=0, metavar="DEG", help="turn it about its centre"
    )
    region.add_argument(
        "--follow", type=parse_pose, metavar=POSE, help="take it as relative to a pose"
    )


def _add_classifiers(actions: Commands) -> None:
    command(actions, "list", "list the classifiers", "catalog:list_classifiers")
    command(actions, "show", "show a classifier's versions", "catalog:show", "name", "--version")
    describe = command(actions, "describe", "change the description", "catalog:describe", "name")
    describe.add_argument("text", metavar="TEXT")
    command(actions, "activate", "make a version answer", "catalog:activate", "name", "version")
    command(actions, "rollback", "return to the version before", "catalog:roll_back", "name")
    command(actions, "load", "bring a version into memory", "catalog:load", "name", "--version")
    command(
        actions, "unload", "take a version out of memory", "catalog:unload", "name", "--version"
    )
    command(actions, "export", "save a version", "catalog:export", "name", "file", "--version")
    importing = command(
        actions, "import", "add a saved version", "catalog:import_file", "file", "--keep-inactive"
    )
    importing.add_argument("--name", default="", help="by default the name in the file")
    delete = command(
        actions, "delete", "delete a classifier or a version", "catalog:delete", "name"
    )
    delete.add_argument("--version", type=counting_number, help="only this version")


def _add_jobs(actions: Commands) -> None:
    command(actions, "list", "list the jobs", "learn:list_jobs")
    command(actions, "watch", "show a job's progress until it ends", "learn:watch_job", "id")
    command(actions, "cancel", "stop a job", "learn:cancel_job", "id")


def _add_sets(actions: Commands) -> None:
    command(actions, "list", "list the training sets", "train:list_sets")
    command(actions, "show", "show all that a set holds", "train:show_set", "training_set")
    command(actions, "create", "create a set", "train:create_set", "training_set", "--description")
    edit = command(
        actions, "edit", "change a set", "train:edit_set", "training_set", "--description"
    )
    edit.add_argument("--name", help="a new name")
    command(actions, "delete", "delete a set", "train:delete_set", "training_set")
    shared = ("training_set", "path", "--format")
    summary = "add a picture, a label file, or a folder of labels or of class folders"
    command(actions, "import", summary, "train:import_path", *shared, "--label")
    export = command(actions, "export", "save a set into a new folder", "train:export_set", *shared)
    export.add_argument("--without-meshes", action="store_true", help="no format carries them")
    shared = ("training_set", "--advance", "--clear-advance")
    command(actions, "advance", "set every model's advance vector", "aids:set_advance", *shared)


def _add_images(actions: Commands) -> None:
    one = ("training_set", "id")
    command(actions, "add", "add a picture", "train:add_image", "training_set", "file", "--mask")
    edit = command(
        actions, "edit", "change a picture", "train:edit_image", *one, "--mask", "--clear-mask"
    )
    edit.add_argument("--name", help="a new name")
    save = command(actions, "save", "save a picture", "train:save_image", *one, "file")
    save.add_argument("--its-mask", action="store_true", help="save its mask instead")
    command(actions, "delete", "delete a picture", "train:delete_image", *one)


def _add_classes(actions: Commands) -> None:
    one = ("training_set", "label")
    command(actions, "add", "add an empty class", "train:add_class", *one)
    rename = command(actions, "rename", "rename a class", "train:rename_class", *one)
    rename.add_argument("new_label", metavar="NEW_LABEL")
    command(actions, "delete", "delete a class and its models", "train:delete_class", *one)


def _add_models(actions: Commands) -> None:
    one, shape = ("training_set", "id"), ("--window", "--reference", "--mask")
    add = command(
        actions, "add", "mark a new model", "train:add_model", "training_set", "label", *shape
    )
    add.add_argument("--image", **SHARED["--image"])
    add.add_argument("--values", **SHARED["--values"])
    command(
        actions,
        "edit",
        "change a model",
        "train:edit_model",
        *one,
        *shape,
        "--label",
        "--clear-mask",
        "--advance",
        "--clear-advance",
    )
    command(actions, "save-mask", "save a model's mask", "train:save_model_mask", *one, "file")
    command(actions, "delete", "delete a model", "train:delete_model", *one)


def _add_instances(actions: Commands) -> None:
    one = ("training_set", "id")
    in_image = ("training_set", "--image", "--min-score")
    add = command(actions, "add", "mark an instance", "aids:add_instance", *in_image, "--radius")
    add.add_argument("--snap", action="store_true", help="move it to the best fit nearby")
    edit = command(actions, "edit", "change an instance", "train:edit_instance", *one)
    for parser in (add, edit):
        parser.add_argument("--values", **SHARED["--values"])
        parser.add_argument("--model", type=counting_number, required=parser is add, metavar="ID")
        parser.add_argument(
            "--at", type=parse_pose, required=parser is add, metavar=POSE, help="its pose"
        )
    command(actions, "delete", "delete an instance", "train:delete_instance", *one)

    summary = "list overlooked instances, and accept or reject them"
    suggest = command(actions, "suggest", summary, "aids:suggest", *in_image, "--max-results")
    suggest.add_argument("--model", type=counting_number, default=0, metavar="ID")
    for verb in ("accept", "reject"):
        suggest.add_argument(
            f"--{verb}", type=choice_of_rows, default=(), metavar="N,...", help='numbers, or "all"'
        )
    summary = "mark each character of a text"
    typed = command(actions, "type", summary, "aids:type_line", *in_image, "--radius", "--pipeline")
    typed.add_argument("text", nargs="+", metavar="LINE")
    typed.add_argument(
        "--after", type=counting_number, metavar="ID", help="the instance that the text follows"
    )
    _add_region(typed, "where the print lies")
