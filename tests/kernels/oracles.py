"""Slow, obvious versions of the kernels, and the checks that every device must pass."""

import numpy as np
from scipy import sparse

from latent_tensor.data.counts import as_counts
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import EXTRAPOLATION_FLOOR, Sweep


def random_counts(n_documents, n_words, seed=0):
    """Rows of many lengths, among them an empty one."""
    rng = np.random.default_rng(seed)
    dense = rng.poisson(2 * rng.random((n_documents, 1)) ** 2, (n_documents, n_words))
    dense[1] = 0
    return as_counts(sparse.csr_array(dense))


def slow_sweep(counts, table, inverse, prior, sweep, current, previous, weights):
    word_counts = np.zeros(table.shape)
    for step in range(sweep.n_steps):
        ahead = current + sweep.momentum * (current - previous)
        mass = np.maximum(ahead, EXTRAPOLATION_FLOOR * current) + prior
        previous, current = current, np.zeros_like(current)
        for row, word, count in zip(*sparse.find(counts), strict=True):
            plain = table[word] * mass[row] * inverse
            plain /= plain.sum()
            of_word = np.maximum(table[word] - sweep.word_discount * plain, sweep.word_floor)
            share = of_word * np.maximum(mass[row] - sweep.discount * plain, prior) * inverse
            current[row] += count * share / share.sum()
            if step == sweep.n_steps - 1:
                word_counts[word] += weights[row] * count * share / share.sum()
    return current, previous, word_counts


def check_products(device, counts, width):
    rng, dense, xp = np.random.default_rng(1), counts.toarray(), device.xp
    by_word = rng.standard_normal((counts.shape[1], width), np.float32)
    for shard in device.shards(counts, width):
        rows = dense[shard.rows]
        by_row = rng.standard_normal((len(rows), width), np.float32)
        weights = rng.random(len(rows), np.float32)
        for found, expected in [
            (shard.times(xp.asarray(by_word)), rows @ by_word),
            (shard.transposed_times(xp.asarray(by_row)), rows.T @ by_row),
            (
                shard.gram_times(xp.asarray(weights), xp.asarray(by_word)),
                rows.T @ (weights[:, None] * (rows @ by_word)),
            ),
        ]:
            np.testing.assert_allclose(
                device.to_host(found), expected, atol=1e-5 * abs(expected).max()
            )


def check_description(device, counts):
    hashes = np.concatenate([shard.describe()[2] for shard in Cpu().shards(counts, 0)])
    for shard in device.shards(counts, 0):
        rows = counts[shard.rows].toarray()
        expected = rows.sum(axis=1), rows.max(axis=1), hashes[shard.rows]
        for found, wanted in zip(shard.describe(), expected, strict=True):
            np.testing.assert_array_equal(device.to_host(found), wanted)


def check_sweeps(device, counts, n_topics, word_discount=0.9, n_steps=1):
    """Two sweeps, so that the state must survive between visits and momentum has an effect."""
    rng = np.random.default_rng(2)
    table = 0.05 + rng.gamma(0.5, 3, (counts.shape[1], n_topics))
    model = table, 1 / table.sum(axis=0), 0.01 + rng.random(n_topics)
    sweep = Sweep(*map(device.pad, model), 1.4, 0.6, word_discount, 0.05, n_steps)
    weights = rng.random(counts.shape[0], np.float32)
    shards = device.shards(counts, len(sweep.prior))
    for shard in shards:
        shard.reset(len(sweep.prior))
    state = [np.zeros((counts.shape[0], n_topics))] * 2
    for counting in (False, True):
        *state, expected = slow_sweep(counts, *model, sweep, *state, weights)
        parts = []
        for shard in shards:
            parts.append(
                shard.sweep(sweep, device.xp.asarray(weights[shard.rows]) if counting else None)
            )
            current = device.to_host(shard.current)
            np.testing.assert_allclose(current[:, :n_topics], state[0][shard.rows], 2e-4, 1e-6)
            assert not current[:, n_topics:].any()
    np.testing.assert_allclose(device.to_host(sum(parts))[:, :n_topics], expected, 2e-4, 1e-5)
