"""Ridge regression, with what it would give without some of its rows in closed form.

The weights w make |design @ w - targets|^2 + lambda * w' @ penalty @ w least. The primal form
solves for one unknown a column, the dual form for one a row.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Indexes = NDArray[np.intp]
# Makes rows of the design when they are needed, so that the whole need not fit in memory.
Design = Callable[[Indexes], NDArray[np.floating]]

_ROWS_AT_ONCE = 2048


class Solution(ABC):
    """Weights, with a column for each column of the targets."""

    weights: Matrix
    _targets: Matrix

    @abstractmethod
    def without(self, rows: Indexes) -> Matrix:
        """Return the weights that solving without some rows would give."""

    def left_out(self, groups: NDArray[np.integer], wanted: Indexes) -> Matrix:
        """Return what wanted rows get from the solution without all rows of their own group."""
        predicted = np.empty_like(self._targets)
        for blocks in _blocks(groups, wanted):
            predicted[blocks] = self._targets[blocks] - self._misses(blocks)
        return predicted[wanted]

    @abstractmethod
    def _misses(self, blocks: Indexes) -> Matrix:
        """Return the residuals of groups x rows, each group being left out in its turn."""


class Dual(Solution):
    """Solves from the rows' inner products. The weights are those of the rows."""

    def __init__(self, gram: NDArray[np.floating], targets: Matrix, lambda_: float) -> None:
        regular = gram.astype(np.float64)
        regular[np.diag_indices_from(regular)] += lambda_
        self._targets = targets
        # The inverse of `regular` is root.T @ root, and only blocks of it are ever needed.
        root, _ = scipy.linalg.lapack.dtrtri(_cholesky(regular), lower=True, overwrite_c=True)
        self._root_columns: Matrix = root.T
        self.weights = self._row_weights = root.T @ (root @ targets)

    def without(self, rows: Indexes) -> Matrix:
        """See `Solution`."""
        misses = self._misses(rows[np.newaxis])[0]
        change = self._root_columns @ (self._root_columns[rows].T @ misses)
        return np.asarray(self._row_weights - change)

    def _misses(self, blocks: Indexes) -> Matrix:
        columns = self._root_columns[blocks]
        return _solved(columns @ columns.mT, self._row_weights[blocks])


class _LinearDual(Dual):
    """Like `Dual`, with the weights of the design's columns."""

    def __init__(self, rows: Matrix, targets: Matrix, lambda_: float) -> None:
        super().__init__(rows @ rows.T, targets, lambda_)
        self._rows = rows
        self.weights = rows.T @ self.weights

    def without(self, rows: Indexes) -> Matrix:
        return self._rows.T @ super().without(rows)


class Primal(Solution):
    """Solves from the columns' inner products. `report` takes the share of the rows done."""

    def __init__(
        self,
        design: Design,
        targets: Matrix,
        penalty: Matrix,
        report: Callable[[float], None] = lambda share_done: None,
    ) -> None:
        """`penalty` includes lambda."""
        self._design, self._targets = design, targets
        # Single precision is not enough here: neighbouring columns can be almost the same.
        self._normal = np.array(penalty, np.float64, order="F")
        self._moments = np.zeros((len(penalty), targets.shape[1]))
        for rows in chunks(np.arange(len(targets))):
            report(rows[0] / len(targets))
            self._normal, self._moments = self._adding(rows, 1, self._normal, self._moments)
        self._factor = _cholesky(self._normal)
        self.weights = scipy.linalg.cho_solve((self._factor, True), self._moments)

    def without(self, rows: Indexes) -> Matrix:
        """See `Solution`."""
        if len(rows) <= len(self._normal):
            change = self._design(rows).T @ self._misses(rows[np.newaxis])[0]
            return np.asarray(self.weights - scipy.linalg.cho_solve((self._factor, True), change))
        normal, moments = self._normal.copy(order="F"), self._moments
        for some in chunks(rows):
            normal, moments = self._adding(some, -1, normal, moments)
        return scipy.linalg.cho_solve((_cholesky(normal), True), moments)

    def _adding(
        self, rows: Indexes, sign: int, normal: Matrix, moments: Matrix
    ) -> tuple[Matrix, Matrix]:
        """Only the lower triangle of `normal` is kept up, in place."""
        columns = np.asarray(self._design(rows), np.float64).T
        normal = scipy.linalg.blas.dsyrk(sign, columns, 1.0, normal, lower=True, overwrite_c=True)
        return normal, moments + sign * (columns @ self._targets[rows])

    def _misses(self, blocks: Indexes) -> Matrix:
        if blocks.shape[1] > len(self._normal):
            # Solving again is cheaper for a group with more rows than there are columns.
            return np.array([self._residuals(rows, self.without(rows)) for rows in blocks])
        design = np.asarray(self._design(blocks.ravel()), np.float64)
        residuals = self._targets[blocks] - (design @ self.weights).reshape(*blocks.shape, -1)
        whitened = scipy.linalg.solve_triangular(
            self._factor, design.T, lower=True, check_finite=False
        ).T.reshape(*blocks.shape, -1)
        return _solved(np.eye(blocks.shape[1]) - whitened @ whitened.mT, residuals)

    def _residuals(self, rows: Indexes, weights: Matrix) -> Matrix:
        predicted = np.concatenate([self._design(some) @ weights for some in chunks(rows)])
        return np.asarray(self._targets[rows] - predicted)


def solve(design: Design, targets: Matrix, lambda_: float) -> Solution:
    """Return the weights of a design's columns, from whichever form is smaller."""
    everything = np.arange(len(targets))
    columns = design(everything[:1]).shape[1]
    if len(targets) < columns:
        return _LinearDual(np.asarray(design(everything), np.float64), targets, lambda_)
    return Primal(design, targets, lambda_ * np.eye(columns))


def chunks(rows: Indexes) -> Iterator[Indexes]:
    """Yield rows in portions that are large enough to be fast, and small enough for memory."""
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


def _blocks(groups: NDArray[np.integer], wanted: Indexes) -> Iterator[Indexes]:
    """Yield the rows of the wanted rows' groups, several groups of one size at a time."""
    rows = np.flatnonzero(np.isin(groups, groups[wanted]))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    _, starts, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
    by_size = defaultdict[int, list[int]](list)
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        by_size[size].append(start)
    for size, own in by_size.items():
        yield from _portions(rows[np.add.outer(own, np.arange(size))])


def _portions(blocks: Indexes) -> Sequence[Indexes]:
    return np.array_split(blocks, min(len(blocks), -(-blocks.size // _ROWS_AT_ONCE)))


def _cholesky(matrix: Matrix) -> Matrix:
    return scipy.linalg.cholesky(matrix, lower=True, check_finite=False)


def _solved(matrices: Matrix, sides: Matrix) -> Matrix:
    return np.asarray(np.linalg.solve(matrices, sides), np.float64)
