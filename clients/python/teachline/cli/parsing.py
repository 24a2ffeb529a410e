"""What the parsers of all commands share. `run` names the function that carries one out."""

import re
from argparse import ArgumentParser, _SubParsersAction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teachline.cli.values import assignment, block, counting_number, numbers, vector_label

if TYPE_CHECKING:
    Commands = _SubParsersAction[ArgumentParser]
else:
    Commands = _SubParsersAction

POSE = "X,Y[,ANGLE[,SCALE]]"
parse_pose = numbers(POSE, optional=2)
# Arguments that several commands take.
SHARED: dict[str, dict[str, Any]] = {
    "name": {"metavar": "NAME", "help": "the classifier"},
    "training_set": {"metavar": "SET", "help": "the training set"},
    "source": {"metavar": "SOURCE", "help": "the source"},
    "pipeline": {"metavar": "PIPELINE", "help": "the pipeline"},
    "--pipeline": {"metavar": "NAME", "help": "a stored pipeline"},
    "--count": {"type": counting_number, "metavar": "N", "help": "stop after so many frames"},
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
    "--values": {"type": vector_label, "metavar": "V,...", "help": 'a vector label, or "none"'},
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
        "help": "a parameter; `teachline engines` and `teachline drivers` list them",
    },
}


def group(commands: Commands, name: str, summary: str) -> Commands:
    """Add a command that has actions."""
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(required=True, metavar="ACTION")


def command(
    commands: Commands, name: str, summary: str, run: str, *shared: str, serves: bool = False
) -> ArgumentParser:
    """Add a command or an action, with some of the shared arguments."""
    parser = commands.add_parser(name, help=summary, description=summary)
    # Before Python 3.14, a list such as -5,0,90,90 would be taken for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.set_defaults(run=run, server=None)
    for argument in shared:
        parser.add_argument(argument, **SHARED[argument])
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
