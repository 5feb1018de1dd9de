from itertools import combinations, product

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.moments.atoms import AtomMoment


def every_code(n_atoms, n_nonzero, values):
    for support in combinations(range(n_atoms), n_nonzero):
        for chosen in product(values, repeat=n_nonzero):
            yield np.bincount(support, chosen, n_atoms)


def misfit(k, s, values, corrected=True):
    """The share of the exact moment that no sum of the atoms' fourth powers holds."""
    rng = np.random.default_rng(0)
    atoms = rng.standard_normal((k, 6))
    samples = np.array(list(every_code(k, s, values))) @ atoms
    mean = samples.mean(axis=0)
    matrix = np.linalg.inv(np.linalg.cholesky(np.cov(samples.T, bias=True))).T
    vectors, rivalry = rng.standard_normal((6, 60)), corrected * (k - s) / (s * (k - 1))
    powers = np.array([np.outer(a, (a @ vectors) ** 3).ravel() for a in atoms @ matrix]).T
    tensor = AtomMoment.of((samples - mean) @ matrix, mean @ matrix, rivalry, Cpu())
    images = tensor.along(vectors).ravel()
    return np.linalg.lstsq(powers, images)[1][0] ** 0.5 / np.linalg.norm(images)


def test_only_the_atoms_powers_remain_for_codes_of_mean_zero():
    assert misfit(12, 3, (-1, -1, 2)) < 1e-5
    assert misfit(12, 3, (-1, -1, 2), corrected=False) > 0.1


def test_what_a_mean_leaves_is_small_and_falls_with_the_share_of_non_zeros():
    few, many = (misfit(k, 2, (0.2, 2)) for k in (10, 40))
    assert many < few / 4 and few < misfit(10, 2, (0.2, 2), corrected=False) / 4
