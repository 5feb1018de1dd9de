import numpy as np
import pytest

import latent_tensor as lt


def sampled(shape, rank, n_observed, seed, noise=0.0):
    """The observed entries as a list, and a function for the error on 300 others."""
    rng = np.random.default_rng(seed)
    truth = lt.CP(None, [rng.standard_normal((size, rank)) for size in shape])
    cells = rng.choice(truth.size, n_observed + 300, replace=False)
    indices = np.column_stack(np.unravel_index(cells, shape))
    values = truth.at(indices)
    noisy = values + noise * values.std() * rng.standard_normal(len(values))

    def held_out(found):
        return np.linalg.norm(found.at(indices[:300]) - values[:300]) / np.linalg.norm(values[:300])

    return lt.SparseTensor(indices[300:], noisy[300:], shape), held_out


@pytest.mark.parametrize("fit", [lt.cp, lt.tucker])
@pytest.mark.parametrize(("shape", "rank", "n"), [((30,) * 3, 1, 540), ((8,) * 5, 2, 1600)])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_per_cent_of_the_entries_give_the_others(fit, shape, rank, n, seed):
    tensor, held_out = sampled(shape, rank, n, seed, noise=0.02)
    found = fit(tensor, rank, unlisted="missing")
    assert held_out(found) < 0.05
    misfit = np.linalg.norm(found.at(tensor.indices) - tensor.values) / tensor.norm()
    assert found.error == pytest.approx(misfit)


@pytest.mark.parametrize("n_observed", [900, 4000])
def test_tucker_reads_unlisted_entries_as_it_reads_nan(n_observed):
    tensor, held_out = sampled((20, 20, 20), 2, n_observed, 0, noise=0.02)
    array = np.full(tensor.shape, np.nan)
    array[tuple(tensor.indices.T)] = tensor.values
    found = lt.tucker(tensor, tol=0.03, unlisted="missing")
    assert found.rank == (2, 2, 2) and held_out(found) < 0.02
    np.testing.assert_allclose(found.to_dense(), lt.tucker(array, tol=0.03).to_dense(), atol=1e-6)


def test_a_vast_shape_costs_only_its_observed_entries():
    tensor, _ = sampled((20, 20, 20), 2, 900, 0)
    vast = lt.SparseTensor(tensor.indices * 5000, tensor.values, (100_000,) * 3)
    assert lt.tucker(vast, 2, unlisted="missing").error < 1e-10


@pytest.mark.parametrize("fit", [lt.cp, lt.tucker])
@pytest.mark.parametrize(
    ("indices", "values", "unlisted"),
    [([], [], "missing"), ([[0, 1]], [np.nan], "missing"), ([[0, 1]], [np.nan], "zero")],
)
def test_a_list_with_no_observed_entry_is_refused(fit, indices, values, unlisted):
    with pytest.raises(ValueError, match="Every entry"):
        fit(lt.SparseTensor(indices, values, (3, 3)), 1, unlisted=unlisted)
