import itertools

import numpy as np
import pytest
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg import Whitening
from latent_tensor.moments.stars import StarMoments, deal_neighbours


def symmetric(tensor):
    return np.mean([tensor.transpose(order) for order in itertools.permutations(range(3))], axis=0)


def third(moments, size):
    return moments.third(Whitening(np.eye(size), np.eye(size), np.ones(size))).to_dense()


def test_hands_share_out_a_row_and_equal_it_on_average():
    row, short = np.array([0, 1, 2, 0, 5, 1, 3], np.float32), [0, 3, 0, 1, 0, 0, 0]
    rows = sparse.csr_array(np.array([*[row] * 20_000, short, 0 * row], np.float32))
    hands = np.array([x.toarray() for x in deal_neighbours(rows, np.random.default_rng(0))])
    assert ((hands[:, :-2] > 0).sum(axis=0) == (row > 0)).all()
    for hand in hands:
        np.testing.assert_allclose(hand[:-2].mean(axis=0), row / row.sum(), rtol=0.05)
        np.testing.assert_allclose(hand[-2:], [np.divide(short, 4), 0 * row])


@pytest.mark.parametrize("alpha", [0.0, 1.0, 4.0])
def test_moments_equal_the_dirichlet_corrections_written_out(alpha):
    rng = np.random.default_rng(0)
    hands, weights = rng.random((3, 50, 4), np.float32), rng.dirichlet(np.ones(50))
    mean = weights @ hands.mean(axis=0)
    pairs = np.mean([(a.T * weights) @ b for a, b in itertools.permutations(hands, 2)], axis=0)
    triples = symmetric(np.einsum("n,na,nb,nc->abc", weights, *hands))
    expected = (
        (alpha + 1) * (alpha + 2) / 2 * triples
        - 1.5 * alpha * (alpha + 1) * symmetric(pairs[:, :, None] * mean)
        + alpha**2 * np.einsum("a,b,c->abc", mean, mean, mean)
    )
    moments = StarMoments(hands, weights, alpha, Cpu())
    second = (alpha + 1) * pairs - alpha * np.outer(mean, mean)
    np.testing.assert_allclose(moments.second, second, atol=1e-5)
    np.testing.assert_allclose(third(moments, 4), expected, atol=1e-5)


def test_moments_of_dirichlet_neighbours_are_diagonal_in_the_shares():
    rng, shares, size = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), 200_000
    mixtures = rng.dirichlet(shares, size)
    hands = [rng.multinomial(2, mixtures).astype(np.float32) / 2 for _ in range(3)]
    moments = StarMoments(hands, np.full(size, 1 / size), 1.0, Cpu())
    np.testing.assert_allclose(moments.second, np.diag(shares), atol=0.01)
    np.testing.assert_allclose(third(moments, 3), np.diag(shares) * np.eye(3)[:, None], atol=0.01)
