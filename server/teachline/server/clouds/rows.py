"""What PCD and PLY files share: a header of text, then one row of values for each point."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.server.errors import ServiceError
from teachline.server.pixels import invalid_cloud

AXES = ("x", "y", "z")
LONGEST_HEADER = 2**16
_LONGEST_LINE = 2**16


def header_lines(stream: io.BytesIO, last_word: str, kind: str) -> list[list[str]]:
    """Read a header up to the line that starts with `last_word`, and return each line's words."""
    lines = []
    while stream.tell() < LONGEST_HEADER and (line := stream.readline(_LONGEST_LINE)):
        if words := line.decode("utf-8-sig", errors="replace").split():
            lines.append(words)
            if words[0].lower() == last_word:
                return lines
    raise invalid_cloud(f"The {kind} file is truncated or damaged: its header does not end.")


def axis_columns(names: Sequence[str], kind: str) -> list[int]:
    """Return the places of x, y and z among the names of a row's values."""
    if not set(AXES) <= set(names):
        raise invalid_cloud(
            f"The {kind} file's points need x, y and z, but have: {', '.join(names) or 'nothing'}."
        )
    return [names.index(axis) for axis in AXES]


def text_lines(stream: io.BytesIO) -> Iterator[bytes]:
    """Yield the lines that are not blank. Between two, other threads can take the GIL."""
    while line := stream.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise invalid_cloud(f"The file is damaged: a line has over {_LONGEST_LINE} bytes.")
        if not line.isspace():
            yield line


def text_points(
    lines: Iterator[bytes], names: Sequence[str], count: int, kind: str
) -> NDArray[np.float32]:
    """Read so many lines of numbers, and return points x 3."""
    columns, first = axis_columns(names, kind), next(lines, None)
    if first is None:
        raise truncated(kind, 0, count)
    try:
        wanted = chain([first], islice(lines, count - 1))
        rows = np.loadtxt(wanted, np.float32, comments=None, ndmin=2)
        if rows.shape[1] != len(names):
            raise ValueError(f"the first has {rows.shape[1]}")
    except ValueError as error:
        place = str(error).partition("; use")[0].rstrip(".")
        raise invalid_cloud(
            f"The {kind} file is truncated or damaged: each point needs {len(names)} numbers with "
            f"decimal points ({place})."
        ) from None
    if len(rows) < count:
        raise truncated(kind, len(rows), count)
    return joined([rows[:, column] for column in columns])


def binary_points(
    data: memoryview, row: np.dtype[np.void], count: int, kind: str
) -> NDArray[np.float32]:
    """Return points x 3 of packed rows."""
    axis_columns(row.names or (), kind)
    if len(data) < count * row.itemsize:
        raise truncated(kind, len(data) // row.itemsize, count)
    rows = np.frombuffer(data, row, count)
    return joined([rows[axis] for axis in AXES])


def joined(coordinates: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
    """Return x, y and z as one array. What a float cannot hold becomes infinite: no reading."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.stack(coordinates, axis=-1, dtype=np.float32, casting="unsafe")


def as_floats(values: NDArray[Any]) -> NDArray[np.float32]:
    """Return numbers of any type likewise, and floats as they are."""
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32, copy=False)


def truncated(kind: str, present: int, promised: int, what: str = "points") -> ServiceError:
    """Return the error for a file that ends early."""
    return invalid_cloud(
        f"The {kind} file is truncated: it holds {present} of its {promised} {what}."
    )
