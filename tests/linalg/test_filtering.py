import numpy as np
import pytest
from scipy import sparse

from latent_tensor.datasets import make_communities
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.filtering import SparseProduct, leading_subspace, spectral_range


def leading(factors, rank):
    matrix, rng = SparseProduct(factors, Cpu()), np.random.default_rng(0)
    limits = spectral_range(matrix, rng)
    found = leading_subspace(matrix, rank, limits, rng)
    return limits, found.values[:rank], found.basis @ found.rotation[:, :rank]


@pytest.mark.parametrize("n_nodes", [100, 900])
@pytest.mark.parametrize("n_factors", [1, 2])
def test_the_leading_pairs_are_those_of_a_dense_solver(n_nodes, n_factors):
    graph = make_communities(n_nodes, 4, mean_degree=20, degree_exponent=None).graph
    dense = np.linalg.matrix_power(graph.adjacency.toarray().astype(float), n_factors)
    exact = np.linalg.eigvalsh(dense)
    limits, values, vectors = leading([graph.adjacency] * n_factors, 4)
    np.testing.assert_allclose(limits, exact[[0, -1]], atol=0.02 * exact[-1])
    np.testing.assert_allclose(values, exact[::-1][:4], rtol=1e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(4), atol=1e-3)
    np.testing.assert_allclose(dense @ vectors, vectors * values, atol=0.002 * exact[-1])


def test_repeated_eigenvalues_are_all_found_and_their_negative_twins_are_not():
    block = np.kron([[0, 1], [1, 0]], np.ones((6, 6), np.float32))
    matrix = sparse.csr_array(sparse.block_diag([block] * 40), dtype=np.float32)
    np.testing.assert_allclose(leading([matrix], 40)[1], 6, rtol=1e-3)
