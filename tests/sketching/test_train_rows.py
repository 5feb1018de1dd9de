import numpy as np
import pytest
from scipy import stats

import latent_tensor as lt
from latent_tensor.sketching import sample_train
from latent_tensor.tensors.networks.ranks import random_cores


@pytest.mark.parametrize("mode", range(5))
def test_fibres_are_drawn_by_their_brute_force_leverage_scores(mode):
    shape, n_samples = (3, 4, 2, 3, 4), 40_000
    cores = random_cores(shape, (2, 3, 3, 2), np.random.default_rng(mode))
    train, (left, _, right) = lt.TensorTrain(cores), cores[mode].shape
    units = np.eye(left * right).reshape(-1, left, 1, right)
    columns = [lt.TensorTrain([*cores[:mode], x, *cores[mode + 1 :]]).to_dense() for x in units]
    design = np.reshape(columns, (len(units), -1)).T
    chances = np.diag(design @ np.linalg.pinv(design)) / len(units)
    sample = sample_train(train, mode, n_samples)
    drawn = np.ravel_multi_index(tuple(sample.indices.T), shape[:mode] + shape[mode + 1 :])
    assert np.allclose(sample.probabilities, chances[drawn])
    counts = np.bincount(drawn, minlength=len(chances))
    assert stats.chisquare(counts, n_samples * chances).pvalue > 1e-3
    centre = train.canonical(mode).cores[mode].transpose(0, 2, 1).reshape(len(units), -1)
    fibres = lt.tensors.fibres(train.to_dense(), mode, sample.indices)
    assert np.allclose(sample.rows @ centre, fibres)


def test_a_train_of_high_order_is_sampled():
    sample = sample_train(lt.TensorTrain([np.ones((1, 2, 1))] * 300), 100, 50)
    assert np.allclose(np.log2(sample.probabilities), -299)
    assert abs(sample.indices.mean() - 0.5) < 0.02


def test_bad_arguments_are_refused():
    train = lt.TensorTrain([np.ones((1, 2, 1))] * 3)
    for arguments in (np.ones((2, 2)), 0, 5), (train, 3, 5), (train, 0, 0), (train, 0, 2**40):
        with pytest.raises(ValueError, match=r"needed|whole number|limit"):
            sample_train(*arguments)
