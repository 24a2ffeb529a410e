"""Lists the ways to cut a strip into characters."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.text.bands import Table
from teachline.engines.text.rows import HEIGHT, ROWS, Ink

# No character has a wider gap in it.
_WIDEST_INNER_GAP = 0.4 * HEIGHT
# Costs are in units of ink times score: per unit of ink cut through, and per column of inner gap.
_CUT_COST, _GAP_COST = 1.0, 1.0
_BLANK, _SHALLOW_DIP = 0.1, 0.6


class Cuts(NamedTuple):
    """Pieces of ink that are never split, and the runs of pieces that may be one character."""

    # The columns (start, end) of each piece, from the left.
    pieces: NDArray[np.int64]
    # The first piece of each candidate and the one after its last, sorted by the first.
    runs: NDArray[np.int64]
    # The columns (start, end) of each candidate.
    spans: NDArray[np.int64]
    # What speaks against each candidate: strokes cut at its ends, and gaps within it.
    costs: Table


@kernel
def list_cuts(ink: Ink, widest: float) -> Cuts:
    """Return the candidates up to `widest` columns. Each piece alone is always one."""
    profile = np.zeros(ink.shape[1] + 2, np.float32)
    for row in range(ROWS):
        for column in range(ink.shape[1]):
            profile[column + 1] += ink[row, column]
    pieces = _pieces(profile, widest)
    runs, costs = [], []
    for first in range(len(pieces)):
        start, gaps = pieces[first, 0], 0
        for last in range(first, len(pieces)):
            end = pieces[last, 1]
            if last > first:
                gap = pieces[last, 0] - pieces[last - 1, 1]
                if end - start > widest or gap > _WIDEST_INNER_GAP:
                    break
                gaps += gap
            cut = min(profile[start], profile[start + 1]) + min(profile[end], profile[end + 1])
            runs.append((first, last + 1))
            costs.append(_CUT_COST * cut / 2 + _GAP_COST * gaps)
    run_table, spans = np.empty((len(runs), 2), np.int64), np.empty((len(runs), 2), np.int64)
    for index, (first, after) in enumerate(runs):
        run_table[index, 0], run_table[index, 1] = first, after
        spans[index, 0], spans[index, 1] = pieces[first, 0], pieces[after - 1, 1]
    return Cuts(pieces, run_table, spans, np.array(costs))


@kernel
def _pieces(profile: NDArray[np.float32], widest: float) -> NDArray[np.int64]:
    """Cut at blanks and at dips. `profile` has a blank added at either end."""
    pieces, count, start = np.empty((len(profile), 2), np.int64), 0, 0
    inked = profile > _BLANK
    for at in range(1, len(profile)):
        if inked[at] and not inked[at - 1]:
            start = at
        elif inked[at - 1] and not inked[at]:
            count = _split(profile, start, at, at - start > 0.6 * widest, pieces, count)
    return pieces[:count] - 1


@kernel
def _split(
    profile: NDArray[np.float32],
    start: int,
    end: int,
    crowded: bool,
    pieces: NDArray[np.int64],
    count: int,
) -> int:
    """Add the pieces of one inked stretch. Where characters may touch, any dip or plateau cuts."""
    for at in range(start + 2, end - 1):
        if at - start < 2:
            continue
        flanks = min(profile[start:at].max(), profile[at : min(end, at + HEIGHT // 2)].max())
        is_dip = profile[at - 1] > profile[at] <= profile[at + 1]
        is_deep = profile[at] < (0.95 if crowded else _SHALLOW_DIP) * flanks
        if (is_dip and is_deep) or (crowded and at - start > 0.45 * HEIGHT and end - at > 3):
            pieces[count, 0], pieces[count, 1] = start, at
            start, count = at, count + 1
    pieces[count, 0], pieces[count, 1] = start, end
    return count + 1
