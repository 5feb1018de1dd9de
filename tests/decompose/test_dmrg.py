import numpy as np
import pytest

import latent_tensor as lt

X, Z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])


def ising(n, field=1.0):
    terms = [(-1, {i: Z, i + 1: Z}) for i in range(n - 1)] + [(-field, {i: X}) for i in range(n)]
    return lt.TrainMatrix.from_terms([2] * n, terms)


def ground_energy(n, field=1.0):
    """By free fermions."""
    return -np.linalg.svd(field * np.eye(n) + np.eye(n, k=1))[1].sum()


@pytest.mark.parametrize(("n", "field"), [(1, 1), (2, 1), (7, 0.7), (8, 1), (8, 2)])
def test_a_short_chain_matches_exact_diagonalisation(n, field):
    values, vectors = np.linalg.eigh(dense := ising(n, field).to_dense())
    found = lt.dmrg(ising(n, field))
    vector = found.vector.to_dense().ravel()
    assert found.converged and found.value == pytest.approx(values[0], rel=1e-10)
    assert values[0] == pytest.approx(ground_energy(n, field))
    assert abs(vector @ vectors[:, 0]) == pytest.approx(1, abs=1e-8)
    assert found.residual == pytest.approx(np.linalg.norm(dense @ vector - found.value * vector))


def test_a_long_critical_chain_reaches_the_known_energy():
    found = lt.dmrg(ising(50))
    assert found.converged and found.value == pytest.approx(ground_energy(50), rel=1e-10)
    assert 8 < max(found.vector.rank) < 32


def test_too_low_a_rank_or_too_few_sweeps_are_reported_and_a_start_goes_on():
    for found in lt.dmrg(ising(12), 2), lt.dmrg(ising(12), max_iter=1):
        assert not found.converged and found.value > ground_energy(12)
    assert lt.dmrg(ising(12), start=found.vector).value == pytest.approx(ground_energy(12), 1e-10)


@pytest.mark.parametrize("scale", [1, 1e-150, 1e150, 0])
def test_a_grid_s_laplacian_has_its_known_lowest_mode(scale):
    second = 2 * np.eye(10) - np.eye(10, k=1) - np.eye(10, k=-1)
    found = lt.dmrg(scale * lt.TrainMatrix.kronecker_sum([second] * 4))
    assert found.value == pytest.approx(scale * 16 * np.sin(np.pi / 22) ** 2, rel=1e-10, abs=0)
    assert found.converged and found.vector.norm() == pytest.approx(1)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="not symmetric"):
        lt.dmrg(lt.TrainMatrix.kronecker([X, np.tri(2)]))
    with pytest.raises(ValueError, match="TrainMatrix"):
        lt.dmrg(np.eye(4))
    with pytest.raises(ValueError, match="zero"):
        lt.dmrg(ising(3), start=lt.TensorTrain([np.zeros((1, 2, 1))] * 3))
