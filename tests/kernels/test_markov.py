from itertools import product

import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.hmm.counting import Chains, expected_counts


def random_tables(rng, n_states, n_actions):
    ones = np.ones(n_states)
    return (
        rng.dirichlet(ones),
        rng.dirichlet(ones, (n_actions, n_states)),
        rng.random((5, n_states)),
    )


@pytest.mark.parametrize(("n_states", "n_actions"), [(1, 1), (3, 1), (3, 2), (9, 1), (9, 3)])
def test_expected_counts_equal_a_sum_over_all_paths(n_states, n_actions):
    rng = np.random.default_rng(n_states)
    start, transitions, emissions = tables = random_tables(rng, n_states, n_actions)
    bounds, weights = np.cumsum([0, 3, 1, 0, 2, 3, 3, 1]), rng.random(7)
    symbols, actions = rng.integers(-1, 5, 13), rng.integers(n_actions, size=13)
    score, sums = 0, [np.zeros_like(table) for table in tables]
    for first, end, weight in zip(bounds, bounds[1:], weights, strict=False):
        if first == end:
            continue
        paths = np.array(list(product(range(n_states), repeat=end - first)))
        shown = symbols[first:end] >= 0
        cells = [
            (paths[:, :1],),
            (actions[first + 1 : end], paths[:, :-1], paths[:, 1:]),
            (symbols[first:end][shown], paths[:, shown]),
        ]
        joint = np.prod([t[c].prod(axis=1) for t, c in zip(tables, cells, strict=True)], axis=0)
        score += weight * np.log(joint.sum())
        for total, cell in zip(sums, cells, strict=True):
            np.add.at(total, cell, weight * joint[:, None] / joint.sum())
    chains = Chains(symbols, bounds, actions, weights)
    counts = expected_counts(chains, start, transitions, emissions, Cpu())
    assert counts.log_likelihood == pytest.approx(score)
    for found, total in zip(
        [counts.start, counts.transitions, counts.emissions], sums, strict=True
    ):
        assert np.allclose(found, total)


def test_cutting_a_long_sequence_hides_one_transition_a_cut():
    rng = np.random.default_rng(0)
    tables, symbols = random_tables(rng, 4, 1), rng.integers(5, size=20_000)
    whole, cut = (
        expected_counts(Chains(symbols, np.array([0, 20_000]), longest=longest), *tables, Cpu())
        for longest in (20_000, 4096)
    )
    assert whole.transitions.sum() - cut.transitions.sum() == pytest.approx(4)
    assert cut.emissions.sum() == pytest.approx(20_000) and cut.start.sum() == pytest.approx(1)
    assert cut.log_likelihood == pytest.approx(whole.log_likelihood, abs=2)
