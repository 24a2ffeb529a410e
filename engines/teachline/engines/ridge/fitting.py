"""Fits the weights to rows of vectors, and tells what rows get when their group is left out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from teachline.engines import tikhonov
from teachline.engines.ridge import pairs
from teachline.engines.ridge.basis import Basis
from teachline.engines.ridge.examples import Examples
from teachline.engines.ridge.features import Vectors
from teachline.engines.ridge.options import Scheme
from teachline.engines.tikhonov import Dual, Indexes, Matrix, Primal, Solution, chunks

Report = Callable[[float], None]

# Keeps the equations solvable where two centres are the same.
_JITTER = 1e-4
_MOST_ROWS = 130_000
_PILOT_CENTERS, _PILOT_ROWS = 800, 30_000


def _ignore(share_done: float) -> None:
    """Stand in where nobody watches."""


class Selection(NamedTuple):
    """The rows that are fitted, and those of them that are centres, both in rising order."""

    rows: Indexes
    centers: Indexes


class Fit(NamedTuple):
    """Weights as outputs x columns of the basis, and the outputs of the examples left out."""

    weights: Matrix
    left_out: Matrix


@dataclass(frozen=True)
class Problem:
    """The vectors of examples, with each one's copies in a run, and how to regress on them."""

    examples: Examples
    vectors: Vectors
    width: float | None
    lambda_: float

    @property
    def copies(self) -> int:
        """How many rows an example has."""
        return len(self.vectors) // len(self.examples)

    def per_row(self, table: Indexes) -> Indexes:
        """Return the examples' classes or groups for each row."""
        return np.repeat(table, self.copies)

    @property
    def offset(self) -> Matrix:
        """What the outputs are relative to: the mean of values, and 0 for classes."""
        return np.asarray(self.examples.targets.mean(axis=0) * self.examples.is_regression)

    def fit(
        self,
        selection: Selection,
        wanted: Indexes,
        scheme: Scheme = "joint",
        report: Report = _ignore,
    ) -> Fit:
        """Fit, and leave out each wanted example with its group."""
        examples = self.examples
        if scheme != "joint" and not examples.is_regression:
            return self._fit_pairs(selection, wanted, scheme, report)
        targets = examples.targets - self.offset
        if examples.is_regression:
            targets = np.column_stack([targets, np.ones(len(targets))])
        rows, centers = selection
        solution = self._solve(rows, centers, targets[rows // self.copies], report)
        places = np.searchsorted(rows, wanted * self.copies)
        left_out = solution.left_out(examples.groups[rows // self.copies], places)
        if not examples.is_regression:
            return Fit(solution.weights.T, left_out)
        # The offset moves too when a group is left out. The column of ones tells how much of that
        # the weights take back.
        moved = _mean_of_others(targets[:, :-1], examples.groups)[wanted]
        values = self.offset + left_out[:, :-1] + moved * (1 - left_out[:, -1:])
        return Fit(solution.weights.T[:-1], values)

    def select(self, most_centers: int, random: np.random.Generator) -> Selection:
        """Spend rows and centres where a rough first fit misses, with some centres anywhere."""
        rows = np.arange(len(self.vectors))
        if len(rows) <= most_centers:
            return Selection(rows, rows)
        chances = np.ones(len(rows))
        if self.width is not None:
            misses = self._rough_misses(min(most_centers, _PILOT_CENTERS), random)
            rows = self._with_copies_of_the_hardest(misses)
            chances = misses**2 + 0.1 * np.mean(misses**2) + 1e-30
        one_of_each = np.unique(self.examples.classes, return_index=True)[1] * self.copies
        chances[one_of_each] = 0
        count, shares = max(0, most_centers - len(one_of_each)), chances[rows] / chances[rows].sum()
        drawn = random.choice(rows, count, replace=False, p=shares)
        return Selection(rows, np.union1d(drawn, one_of_each))

    def _with_copies_of_the_hardest(self, misses: Matrix) -> Indexes:
        """Return each example's own row, and as many examples' copies as there is time for."""
        count = len(self.examples)
        with_copies = max(0, _MOST_ROWS - count) // max(1, self.copies - 1)
        hardest = np.argsort(-misses.reshape(count, -1).mean(axis=1), kind="stable")[:with_copies]
        is_kept = np.zeros((count, self.copies), np.bool_)
        is_kept[:, 0] = is_kept[hardest] = True
        return np.flatnonzero(is_kept)

    def _rough_misses(self, centers: int, random: np.random.Generator) -> Matrix:
        targets = self.examples.targets - self.offset
        if self.examples.is_regression:
            targets = targets / spread_of(targets)
        rows = random.permutation(len(self.vectors))[:_PILOT_ROWS]
        solution = self._solve(rows, rows[:centers], targets[rows // self.copies])
        weights = solution.weights.astype(np.float32)
        basis = Basis(self.vectors[rows[:centers]], self.width)
        misses = (
            basis.expand(self.vectors[some]) @ weights - targets[some // self.copies]
            for some in chunks(np.arange(len(self.vectors)))
        )
        return np.concatenate([np.vecdot(miss, miss) for miss in misses])

    def _solve(
        self, rows: Indexes, centers: Indexes, targets: Matrix, report: Report = _ignore
    ) -> Solution:
        basis = Basis(self.vectors[centers], self.width)

        def design(some: Indexes) -> Vectors:
            return basis.expand(self.vectors[rows[some]])

        if self.width is None:
            return tikhonov.solve(design, targets, self.lambda_)
        likeness = basis.among_centers()
        if len(centers) == len(rows):
            return Dual(likeness, targets, self.lambda_)
        likeness *= self.lambda_
        likeness[np.diag_indices_from(likeness)] += _JITTER * self.lambda_
        return Primal(design, targets, likeness, report)

    def _fit_pairs(
        self, selection: Selection, wanted: Indexes, scheme: Scheme, report: Report
    ) -> Fit:
        """Each pair learns from its own two classes, with their centres alone."""
        count, centers = self.examples.targets.shape[1], selection.centers
        classes, groups = self.per_row(self.examples.classes), self.per_row(self.examples.groups)
        basis, probes = Basis(self.vectors[centers], self.width), wanted * self.copies
        all_pairs = pairs.pairs_of(count)
        weights = np.zeros((len(all_pairs), basis.size), np.float32)
        # Margins of left-out rows that differ from what the weights give.
        amended: list[tuple[Indexes, int, Matrix]] = []
        for index, pair in enumerate(all_pairs):
            report(index / len(all_pairs))
            rows = selection.rows[np.isin(classes[selection.rows], pair)]
            own = np.isin(classes[centers], pair)
            columns = own if self.width is not None else np.ones(basis.size, np.bool_)
            signs = np.where(classes[rows] == pair[0], 1.0, -1.0)[:, np.newaxis]
            solution = self._solve(rows, centers[own], signs)
            weights[index, columns] = solution.weights[:, 0]
            is_member = np.isin(classes[probes], pair)
            places = np.searchsorted(rows, probes[is_member])
            amended.append(
                (np.flatnonzero(is_member), index, solution.left_out(groups[rows], places))
            )
            # A third class in the same picture is judged without that picture, too.
            for group in np.intersect1d(groups[probes[~is_member]], groups[rows]):
                beside = np.flatnonzero(~is_member & (groups[probes] == group))
                without = solution.without(np.flatnonzero(groups[rows] == group))
                design = basis.expand(self.vectors[probes[beside]])[:, columns]
                amended.append((beside, index, design @ without))
        margins = np.zeros((len(probes), len(all_pairs)), np.float32)
        for some in chunks(np.arange(len(probes))):
            margins[some] = basis.expand(self.vectors[probes[some]]) @ weights.T
        for places, index, exact in amended:
            margins[places, index] = exact[:, 0]
        return Fit(weights.astype(np.float64), _decide(margins, count, scheme))


def spread_of(values: Matrix) -> Matrix:
    """Return the standard deviation of each column, or 1 where it does not vary."""
    spread = values.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def _decide(margins: Vectors, classes: int, scheme: Scheme) -> Matrix:
    rows = np.arange(len(margins))
    if scheme == "one_versus_all":
        return pairs.knockout(lambda pair: margins[rows, pair], len(rows), classes)
    votes = [pairs.vote(margins[some], classes) for some in chunks(rows)]
    return np.concatenate([np.zeros((0, classes)), *votes])


def _mean_of_others(values: Matrix, groups: Indexes) -> Matrix:
    """Return, for each row, the mean of the rows outside its group."""
    sums = np.zeros((groups.max() + 1, values.shape[1]))
    np.add.at(sums, groups, values)
    others = np.maximum(1, len(values) - np.bincount(groups)[groups])
    return np.asarray((values.sum(axis=0) - sums[groups]) / others[:, np.newaxis])
