import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.dictionary.batches import Batches, widened
from latent_tensor.models.dictionary.coding import Coder, encode


def unit_atoms(rng, n_atoms, n_features):
    atoms = rng.standard_normal((n_atoms, n_features))
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


def greedy_code(sample, atoms, n_nonzero):
    """Try every atom at every step."""
    support, code = [], np.zeros(len(atoms))
    for _ in range(n_nonzero):
        others = [j for j in range(len(atoms)) if j not in support]
        fits = {j: np.linalg.lstsq(atoms[[*support, j]].T, sample) for j in others}
        support.append(min(others, key=lambda j: fits[j][1][0]))
    code[support] = fits[support[-1]][0]
    return code


@pytest.mark.parametrize(("k", "d", "s"), [(1, 2, 1), (7, 9, 7), (33, 12, 4), (70, 40, 3)])
def test_codes_match_a_search_over_every_next_atom(k, d, s):
    rng = np.random.default_rng(k)
    atoms, samples = unit_atoms(rng, k, d), rng.standard_normal((7, d))
    expected = [greedy_code(sample, atoms, s) for sample in samples]
    np.testing.assert_allclose(encode(samples, atoms, s, Cpu()).toarray(), expected, atol=1e-9)


def test_a_banned_atom_is_as_good_as_absent():
    rng = np.random.default_rng(0)
    atoms, samples = unit_atoms(rng, 12, 8), rng.standard_normal((9, 8))
    banned = Coder(atoms, 3)(samples)[0][range(9), np.arange(9) % 3]
    for sample, ban, *code in zip(samples, banned, *Coder(atoms, 3)(samples, banned), strict=True):
        expected = np.insert(greedy_code(sample, np.delete(atoms, ban, axis=0), 3), ban, 0)
        np.testing.assert_allclose(np.bincount(*code, 12), expected, atol=1e-9)


def test_spare_steps_stay_zero_with_twin_atoms_and_any_scale():
    atoms = unit_atoms(np.random.default_rng(0), 5, 8)[[0, 1, 2, 3, 4, 1]]
    samples = np.array([0 * atoms[0], 1e200 * atoms[1], 1e-200 * (atoms[0] - 2 * atoms[3])])
    codes = encode(samples, atoms, 6, Cpu())
    assert np.diff(codes.indptr).tolist() == [0, 1, 2]
    np.testing.assert_allclose(codes @ atoms, samples, rtol=1e-10)


def test_a_batch_gives_the_normal_equations_and_a_step_that_nearly_solves_them():
    rng = np.random.default_rng(0)
    atoms, samples = unit_atoms(rng, 40, 35), rng.standard_normal((3000, 35))
    batches = Batches(samples, 3, rng, Cpu())
    coded = batches.code(batches.draw(3000), Coder(widened(atoms), 3))
    samples = samples / np.linalg.norm(samples)
    codes = encode(samples, atoms, 3, Cpu()).toarray()
    residuals = samples - codes @ atoms
    np.testing.assert_allclose(coded.gram[:40, :40], codes.T @ codes, atol=1e-6)
    np.testing.assert_allclose(coded.products[:40, :35], codes.T @ residuals, atol=1e-6)
    np.testing.assert_allclose(coded.leanings, (codes * abs(codes)).sum(axis=0), atol=1e-6)
    np.testing.assert_allclose(coded.losses, (residuals**2).sum(axis=1), rtol=1e-4)
    exact = np.linalg.lstsq(codes, residuals)[0]
    assert np.linalg.norm(coded.step()[:, :35] - exact) < 0.05 * np.linalg.norm(exact)
