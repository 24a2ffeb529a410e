"""The commands and their options. `run` names the function that carries a command out."""

from argparse import ArgumentParser, _SubParsersAction
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teachline.cli.values import assignment, block, choice_of_rows, counting_number, numbers

if TYPE_CHECKING:
    Commands = _SubParsersAction[ArgumentParser]
else:
    Commands = _SubParsersAction

_POSE = "X,Y[,ANGLE[,SCALE]]"
_pose = numbers(_POSE, optional=2)
# Arguments that several commands take.
_SHARED: dict[str, dict[str, Any]] = {
    "name": {"metavar": "NAME", "help": "the classifier"},
    "training_set": {"metavar": "SET", "help": "the training set"},
    "id": {"metavar": "ID", "type": counting_number},
    "label": {"metavar": "LABEL", "help": "the class"},
    "version": {"metavar": "VERSION", "type": counting_number},
    "file": {"metavar": "FILE", "type": Path},
    "path": {"metavar": "PATH", "type": Path},
    "--version": {"type": counting_number, "default": 0, "help": "by default the active one"},
    "--description": {"metavar": "TEXT"},
    "--label": {"help": "the class"},
    "--window": {"type": block, "metavar": "X,Y,W,H", "help": "the pixels that show the part"},
    "--reference": {
        "type": numbers("X,Y"),
        "metavar": "X,Y",
        "help": "the point that results report, in the picture's pixels",
    },
    "--mask": {"type": Path, "metavar": "FILE", "help": "a picture, white where to ignore"},
    "--clear-mask": {"action": "store_true", "help": "remove the mask"},
    "--image": {"type": counting_number, "required": True, "metavar": "ID", "help": "the picture"},
    "--advance": {
        "type": numbers("X,Y"),
        "metavar": "X,Y",
        "help": "from the reference point to the next character's",
    },
    "--clear-advance": {"action": "store_true", "help": "remove the advance vector"},
    "--min-score": {"type": float, "metavar": "S", "help": "from 0 to 1"},
    "--max-results": {"type": counting_number, "default": 0, "metavar": "N"},
    "--radius": {"type": float, "metavar": "PX", "help": "how far a snap may move"},
    "--format": {"choices": ["folders", "coco", "voc", "labelme", "csv", "lines"]},
    "--keep-inactive": {"action": "store_true", "help": "do not activate the new version"},
    "--set": {
        "type": assignment,
        "action": "append",
        "default": [],
        "metavar": "KEY=VALUE",
        "help": "an engine parameter; `teachline engines` lists them",
    },
}


def build_parser() -> ArgumentParser:
    """Return the parser of the whole command line."""
    parser = ArgumentParser(prog="teachline", description="A vision server for production cells.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('teachline')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_serving(commands)
    _add_learn(commands)
    _add_find(commands)
    _add_read(commands)
    _command(commands, "engines", "list the engines and their parameters", "catalog:list_engines")
    _add_classifiers(_group(commands, "classifiers", "list, swap, export and import classifiers"))
    _add_jobs(_group(commands, "jobs", "list, watch and cancel learn jobs"))
    _add_sets(_group(commands, "sets", "list, create, import and export training sets"))
    _add_images(_group(commands, "images", "edit a training set's pictures"))
    _add_classes(_group(commands, "classes", "edit a training set's classes"))
    _add_models(_group(commands, "models", "edit a training set's models"))
    _add_instances(_group(commands, "instances", "edit a training set's instances"))
    return parser


def _group(commands: Commands, name: str, summary: str) -> Commands:
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(required=True, metavar="ACTION")


def _command(
    commands: Commands, name: str, summary: str, run: str, *shared: str, serves: bool = False
) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run, server=None)
    for argument in shared:
        parser.add_argument(argument, **_SHARED[argument])
    place = parser.add_argument_group("server")
    either = place.add_mutually_exclusive_group()
    either.add_argument("--data", metavar="DIR", help="the data folder")
    if serves:
        place.add_argument("--listen", metavar="ADDR", help="by default 127.0.0.1:50051")
    else:
        either.add_argument("--server", metavar="ADDR", help="call this server instead")
    place.add_argument(
        "--config", type=Path, metavar="FILE", help="by default teachline.toml in the data folder"
    )
    return parser


def _add_serving(commands: Commands) -> None:
    _command(commands, "serve", "run the server", "serve:serve", serves=True)
    demo = _command(
        commands,
        "demo",
        "find parts and verify a date code, on drawn pictures",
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
    shared = ("name", "--set", "--description", "--keep-inactive", "--format")
    learn = _command(
        commands, "learn", "learn a new version of a classifier", "learn:learn", *shared
    )
    learn.add_argument("--engine", required=True, help="such as shape")
    source = learn.add_mutually_exclusive_group()
    source.add_argument("--from", dest="path", type=Path, help="a picture, label file or folder")
    source.add_argument("--training-set", metavar="SET", help="a set that the server already has")
    single = learn.add_argument_group("with one picture")
    for argument in ("--label", "--window", "--reference", "--mask"):
        single.add_argument(argument, **_SHARED[argument])
    single.add_argument("--text", help="the text that it shows, to teach each character")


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


def _search(commands: Commands, name: str, summary: str, region_help: str) -> ArgumentParser:
    parser = _command(commands, name, summary, f"search:{name}", "name", "--set", "--version")
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="a picture or a folder"
    )
    parser.add_argument("--json", action="store_true", help="print one line of JSON per picture")
    parser.add_argument("--min-score", **_SHARED["--min-score"])
    parser.add_argument("--max-results", **_SHARED["--max-results"])
    parser.add_argument("--timeout-ms", type=float, default=0, metavar="MS", help="per picture")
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
    region.add_argument("--follow", type=_pose, metavar=_POSE, help="take it as relative to a pose")


def _add_classifiers(actions: Commands) -> None:
    _command(actions, "list", "list the classifiers", "catalog:list_classifiers")
    _command(actions, "show", "show a classifier's versions", "catalog:show", "name", "--version")
    describe = _command(actions, "describe", "change the description", "catalog:describe", "name")
    describe.add_argument("text", metavar="TEXT")
    _command(actions, "activate", "make a version answer", "catalog:activate", "name", "version")
    _command(actions, "rollback", "return to the version before", "catalog:roll_back", "name")
    _command(actions, "load", "bring a version into memory", "catalog:load", "name", "--version")
    _command(
        actions, "unload", "take a version out of memory", "catalog:unload", "name", "--version"
    )
    _command(actions, "export", "save a version", "catalog:export", "name", "file", "--version")
    importing = _command(
        actions, "import", "add a saved version", "catalog:import_file", "file", "--keep-inactive"
    )
    importing.add_argument("--name", default="", help="by default the name in the file")
    delete = _command(
        actions, "delete", "delete a classifier or a version", "catalog:delete", "name"
    )
    delete.add_argument("--version", type=counting_number, help="only this version")


def _add_jobs(actions: Commands) -> None:
    _command(actions, "list", "list the jobs", "learn:list_jobs")
    _command(actions, "watch", "show a job's progress until it ends", "learn:watch_job", "id")
    _command(actions, "cancel", "stop a job", "learn:cancel_job", "id")


def _add_sets(actions: Commands) -> None:
    _command(actions, "list", "list the training sets", "train:list_sets")
    _command(actions, "show", "show all that a set holds", "train:show_set", "training_set")
    _command(actions, "create", "create a set", "train:create_set", "training_set", "--description")
    edit = _command(
        actions, "edit", "change a set", "train:edit_set", "training_set", "--description"
    )
    edit.add_argument("--name", help="a new name")
    _command(actions, "delete", "delete a set", "train:delete_set", "training_set")
    shared = ("training_set", "path", "--format")
    summary = "add a picture, a label file, or a folder of labels or of class folders"
    _command(actions, "import", summary, "train:import_path", *shared, "--label")
    _command(actions, "export", "save a set into a new folder", "train:export_set", *shared)
    shared = ("training_set", "--advance", "--clear-advance")
    _command(actions, "advance", "set every model's advance vector", "aids:set_advance", *shared)


def _add_images(actions: Commands) -> None:
    one = ("training_set", "id")
    _command(actions, "add", "add a picture", "train:add_image", "training_set", "file", "--mask")
    edit = _command(
        actions, "edit", "change a picture", "train:edit_image", *one, "--mask", "--clear-mask"
    )
    edit.add_argument("--name", help="a new name")
    save = _command(actions, "save", "save a picture", "train:save_image", *one, "file")
    save.add_argument("--its-mask", action="store_true", help="save its mask instead")
    _command(actions, "delete", "delete a picture", "train:delete_image", *one)


def _add_classes(actions: Commands) -> None:
    one = ("training_set", "label")
    _command(actions, "add", "add an empty class", "train:add_class", *one)
    rename = _command(actions, "rename", "rename a class", "train:rename_class", *one)
    rename.add_argument("new_label", metavar="NEW_LABEL")
    _command(actions, "delete", "delete a class and its models", "train:delete_class", *one)


def _add_models(actions: Commands) -> None:
    one, shape = ("training_set", "id"), ("--window", "--reference", "--mask")
    add = _command(
        actions, "add", "mark a new model", "train:add_model", "training_set", "label", *shape
    )
    add.add_argument("--image", **_SHARED["--image"])
    _command(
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
    _command(actions, "save-mask", "save a model's mask", "train:save_model_mask", *one, "file")
    _command(actions, "delete", "delete a model", "train:delete_model", *one)


def _add_instances(actions: Commands) -> None:
    one = ("training_set", "id")
    in_image = ("training_set", "--image", "--min-score")
    add = _command(actions, "add", "mark an instance", "aids:add_instance", *in_image, "--radius")
    add.add_argument("--snap", action="store_true", help="move it to the best fit nearby")
    edit = _command(actions, "edit", "change an instance", "train:edit_instance", *one)
    for parser in (add, edit):
        parser.add_argument("--model", type=counting_number, required=parser is add, metavar="ID")
        parser.add_argument(
            "--at", type=_pose, required=parser is add, metavar=_POSE, help="its pose"
        )
    _command(actions, "delete", "delete an instance", "train:delete_instance", *one)

    summary = "list overlooked instances, and accept or reject them"
    suggest = _command(actions, "suggest", summary, "aids:suggest", *in_image, "--max-results")
    suggest.add_argument("--model", type=counting_number, default=0, metavar="ID")
    for verb in ("accept", "reject"):
        suggest.add_argument(
            f"--{verb}", type=choice_of_rows, default=(), metavar="N,...", help='numbers, or "all"'
        )
    summary = "mark each character of a text"
    typed = _command(actions, "type", summary, "aids:type_line", *in_image, "--radius")
    typed.add_argument("text", nargs="+", metavar="LINE")
    typed.add_argument(
        "--after", type=counting_number, metavar="ID", help="the instance that the text follows"
    )
    _add_region(typed, "where the print lies")
