"""Symmetric tensors with known components."""

from itertools import permutations

import numpy as np

import latent_tensor as lt


def orthogonal(weights, size, seed=0, order=3):
    vectors = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, len(weights))))[0]
    return lt.CP(np.asarray(weights, float), (vectors,) * order)


def incoherent(size, rank, seed=0, order=3, shared=0.0):
    """Random unit vectors, drawn towards one another by `shared`; signed weights at even orders."""
    rng = np.random.default_rng(seed + 1000)
    vectors = rng.standard_normal((size, rank)) + shared * rng.standard_normal((size, 1))
    weights = rng.uniform(1, 2, rank) * rng.choice([1, (-1) ** (order + 1)], rank)
    return lt.CP(weights, (vectors / np.linalg.norm(vectors, axis=0),) * order)


def with_noise(truth, share):
    array = truth.to_dense()
    noise = np.random.default_rng(7).standard_normal(array.shape)
    noise = sum(noise.transpose(order) for order in permutations(range(array.ndim)))
    return array + share * np.linalg.norm(array) / np.linalg.norm(noise) * noise


def worst_cosine(truth, found):
    """Between a true column and the nearest one found."""
    truth, found = (x / np.linalg.norm(x, axis=0).clip(1e-300) for x in (truth, found))
    return abs(truth.T @ found).max(axis=1).min()


def true_error(array, found):
    return np.linalg.norm(array - found.to_dense()) / np.linalg.norm(array)


class Opaque:
    """The least that the contraction protocol asks."""

    def __init__(self, tensor):
        self.shape, self.contract = tensor.shape, tensor.contract
