"""Tables on standard output; notes and progress on standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table

# Takes the share done, the stage, and the seconds left if known.
ShowProgress = Callable[[float, str, float | None], None]


def _console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    # Names are users' text, never markup; and a pipe has no width to fit into.
    width = None if stream.isatty() else 1000
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def note(text: str) -> None:
    """Say something that is not the command's result."""
    print(_printable(text), file=sys.stderr, flush=True)


def say(text: str) -> None:
    """Print a line of the command's result."""
    print(_printable(text), flush=True)


def print_json(message: Message) -> None:
    """Print a message as one line, with the proto's field names and with default values."""
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    print(json.dumps(fields), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under headings."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(_printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    _console().print(table)


def print_records(records: Iterable[object], *fields: str) -> None:
    """Print some fields of dataclasses."""
    headings = [field.replace("_", " ") for field in fields]
    print_table(headings, ([getattr(record, field) for field in fields] for record in records))


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """Give a function that moves a bar or, without a terminal, prints each new stage."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
    )
    console = _console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1, left="")
        last_stage = ""

        def show(share_done: float, stage: str, seconds_left: float | None) -> None:
            nonlocal last_stage
            left = "" if seconds_left is None else f"{seconds_left:.0f} s left"
            bar.update(task, completed=share_done, description=_printable(stage), left=left)
            if bar.disable and stage and stage != last_stage:
                note(stage)
            last_stage = stage

        yield show


def log_to_terminal(*, timestamps: bool) -> None:
    """Show the server's log on standard error."""
    logging.basicConfig(format=f"{'%(asctime)s %(levelname)s ' if timestamps else ''}%(message)s")
    logging.getLogger("teachline").setLevel(logging.INFO)


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:g}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case tuple():
            return ", ".join(map(_cell, value))
    return _printable(str(value))


def _printable(text: str) -> str:
    """Keep users' text from steering the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
