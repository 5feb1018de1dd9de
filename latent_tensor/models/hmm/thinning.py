"""Fewer steps to pass over: repeated sequences once, or a random part."""

import numpy as np
import pyarrow as pa

from latent_tensor.models.hmm.counting import Chains

_STRETCH = 1000  # steps; a sample takes longer sequences in parts


def distinct(chains: Chains) -> Chains:
    """Each sequence once, weighted by its repeats, and no empty one. There must be no actions."""
    symbols = np.ascontiguousarray(chains.symbols, np.int32)
    buffers = [None, pa.py_buffer(chains.bounds.astype(np.int64) * 4), pa.py_buffer(symbols)]
    strings = pa.Array.from_buffers(pa.large_binary(), len(chains.bounds) - 1, buffers)
    kinds = strings.dictionary_encode().indices.to_numpy()
    firsts, weights = np.unique(kinds, return_index=True)[1], np.bincount(kinds, chains.weights)
    return _taken(symbols, chains.bounds[firsts], np.diff(chains.bounds)[firsts], weights)


def subsample(chains: Chains, n_steps: int, rng: np.random.Generator) -> Chains:
    """About `n_steps` at random, or all if that would save less than half."""
    if len(chains.symbols) < 2 * n_steps:
        return chains
    pieces, weights = Chains(chains.symbols, chains.bounds, None, chains.weights, _STRETCH).pieces
    # A repeated sequence is the likelier to be drawn, and then stands for fewer others.
    chances = np.minimum(weights * n_steps / len(chains.symbols), 1)
    kept = np.diff(np.floor(chances.cumsum() + rng.random()), prepend=0) > 0
    weights = weights[kept] / chances[kept] * n_steps / len(chains.symbols)
    return _taken(chains.symbols, pieces[kept, 0], pieces[kept, 1], weights)


def _taken(
    symbols: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, weights: np.ndarray
) -> Chains:
    firsts, lengths, weights = (each[lengths > 0] for each in (firsts, lengths, weights))
    bounds = np.concatenate([[0], lengths.cumsum()])
    steps = np.arange(bounds[-1]) + (firsts - bounds[:-1]).repeat(lengths)
    return Chains(symbols[steps], bounds, None, weights.astype(float))
