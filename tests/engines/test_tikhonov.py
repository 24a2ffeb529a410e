import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from teachline.engines import tikhonov


def plain_weights(design, targets, lambda_):
    normal = design.T @ design + lambda_ * np.eye(design.shape[1])
    return np.linalg.solve(normal, design.T @ targets)


@given(st.integers(2, 40), st.integers(1, 40), st.integers(1, 20), st.sampled_from([0.01, 1.0, 50]))
def test_closed_form_equals_refitting_in_both_forms(rows, columns, group_count, lambda_):
    random = np.random.default_rng([rows, columns])
    design, targets = random.normal(size=(rows, columns)), random.normal(size=(rows, 3))
    groups, wanted = random.integers(0, group_count, rows), random.permutation(rows)[::2]
    solution = tikhonov.solve(design.__getitem__, targets, lambda_)
    assert isinstance(solution, tikhonov.Dual if rows < columns else tikhonov.Primal)
    assert np.allclose(solution.weights, plain_weights(design, targets, lambda_))
    for row, predicted in zip(wanted, solution.left_out(groups, wanted), strict=True):
        kept = groups != groups[row]
        refitted = plain_weights(design[kept], targets[kept], lambda_)
        assert np.allclose(predicted, design[row] @ refitted, atol=1e-7)
        assert np.allclose(solution.without(np.flatnonzero(~kept)), refitted, atol=1e-7)


def test_more_rows_than_are_held_at_once():
    random = np.random.default_rng(0)
    design, targets = random.normal(size=(5000, 4)), random.normal(size=(5000, 1))
    solution, everything = tikhonov.solve(design.__getitem__, targets, 1.0), np.arange(5000)
    last = design[-1] @ plain_weights(design[:-1], targets[:-1], 1.0)
    assert np.allclose(solution.left_out(everything, everything)[-1], last)
    half = design[::2] @ plain_weights(design[1::2], targets[1::2], 1.0)
    assert np.allclose(solution.left_out(everything % 2, everything)[::2], half)
