import numpy as np
import pytest
from scipy.optimize import nnls

from latent_tensor.kernels.least_squares import solve_partial_rows, solve_rows


@pytest.mark.parametrize("rank", [1, 4, 7])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_rows_equal_least_squares_and_the_gain_is_what_they_explain(rank, nonnegative):
    rng = np.random.default_rng(rank)
    design, data = rng.standard_normal((30, rank)), rng.standard_normal((70, 30))
    found = np.ones((70, rank))
    for _ in range(12):
        gain = solve_rows(design.T @ design, data @ design, found.copy(), nonnegative, found)
    solve = nnls if nonnegative else np.linalg.lstsq
    np.testing.assert_allclose(found, [solve(design, row)[0] for row in data], atol=1e-8)
    assert gain == pytest.approx((data**2).sum() - ((data - found @ design.T) ** 2).sum())


def test_an_unknown_that_repeats_another_is_zero():
    found = np.empty((1, 2))
    solve_rows(np.ones((2, 2)), np.full((1, 2), 3.0), found.copy(), False, found)
    np.testing.assert_allclose(found, [[3, 0]])


@pytest.mark.parametrize("n_others", [1, 2, 4])
def test_rows_with_their_own_entries_equal_ridge_regressions(n_others):
    rng = np.random.default_rng(0)
    starts, stacked = np.array([0, 2, 2, 150]), rng.standard_normal((20, 3))
    places, values = rng.integers(20, size=(150, n_others), dtype=np.uint32), rng.random(150)
    designs = np.split(stacked[places].prod(axis=1), starts[1:-1])
    sides = np.split(values, starts[1:-1])
    products = np.array([side @ design for design, side in zip(designs, sides, strict=True)])
    ridges, penalties, found = np.array([1, 1, 0.0]), np.array([0.1, 0.2, 0.3]), np.zeros((3, 3))
    entries = starts, places, stacked, np.zeros((3, 3)), 1.0
    gain = solve_partial_rows(*entries, ridges, penalties, products, found.copy(), False, found)
    loss = 0
    for design, side, ridge, row in zip(designs, sides, ridges, found, strict=True):
        gram = design.T @ design + ridge * np.diag(penalties)
        np.testing.assert_allclose(row, np.linalg.solve(gram, side @ design), atol=1e-10)
        loss += ((side - design @ row) ** 2).sum()
    assert gain == pytest.approx(values @ values - loss)
