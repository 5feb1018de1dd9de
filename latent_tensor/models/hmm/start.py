"""The moment start: a step's past, symbol and future are three views of its state.

After Anandkumar, Hsu and Kakade (2012). The past and the future are windows, so they can tell
apart more states than there are symbols.
"""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.tables import Tables
from latent_tensor.models.hmm.windows import shared_axes, windows
from latent_tensor.models.views.three_views import decompose_views, whitened

_RUNS_PER_STATE, _LONGEST_WINDOW = 8, 8
_TINY = 1e-9


def moment_start(
    chains: Chains, frequencies: np.ndarray, n_states: int, rng: np.random.Generator, n_jobs: int
) -> Tables:
    """Counts of at most `n_states` states: as many as the moments show.

    Args:
        frequencies: How often each symbol occurs.
    """
    symbols, lengths = chains.symbols, np.diff(chains.bounds)
    before = np.arange(len(symbols)) - chains.bounds[:-1].repeat(lengths)
    after = lengths.repeat(lengths) - 1 - before
    weights = np.ones(len(symbols)) if chains.weights is None else chains.weights.repeat(lengths)
    length = _window_length(frequencies, n_states, after)
    # A future cut short by the end would betray the step's position, and so its past. An end
    # symbol is part of the process, and leaves only itself without a future.
    last = symbols[after == 0]
    is_closed = (last == last[0]).all() and (symbols == last[0]).sum() == len(last)
    whole = after >= (1 if is_closed else length)
    leads = whole & np.roll(whole, -1) & (after > 0)
    used = weights * (whole if is_closed or not (leads & (before > 0)).any() else leads)
    single = Tables(
        weights[before == 0].sum()[None], weights.sum()[None, None], frequencies[:, None]
    )
    if n_states == 1 or not leads.any():
        return single

    past, future = windows(symbols, before, length, -1), windows(symbols, after, length, 1)
    sides, keys = pd.factorize(past.codes * future.words.shape[0] + future.codes)
    rows, triples = pd.factorize(sides * (len(frequencies) + 1) + symbols + 1)
    counts, (side, present) = np.bincount(rows, used), np.divmod(triples, len(frequencies) + 1)
    left, right = np.divmod(keys[side], future.words.shape[0])
    pairs = sparse.csr_array((counts, (left, right)))
    pasts, futures, correlations = shared_axes(pairs, (past.words, future.words), n_states - 1, rng)
    if not len(correlations):
        return single
    views = [pasts[left], futures[right]]
    shown = sparse.csr_array(
        (counts, (present, np.arange(len(counts)))), (len(frequencies) + 1, len(counts))
    )
    views.insert(1, _symbol_axes(shown, views)[present])
    found = decompose_views(views, counts, 0, rng, n_jobs)

    # Each of these is unbiased for the state, and independent of what it is multiplied with.
    from_now, from_around, up_to_now = found.signed
    first, at = (before == 0) & whole, np.flatnonzero(leads)
    moves = sparse.coo_array((weights[at], (rows[at], rows[at + 1])), (len(counts),) * 2)
    signed = Tables(
        weights[first] @ from_now[rows[first]],
        up_to_now.T @ (moves @ from_now),
        (shown @ from_around)[1:],
    )
    return _mended(signed, found.weights, single, counts @ from_around**2)


def _window_length(frequencies: np.ndarray, n_states: int, after: np.ndarray) -> int:
    """Long enough for several likely runs a state, and short enough for most steps to have one."""
    shares = frequencies[frequencies > 0] / frequencies.sum()
    entropy = max(-shares @ np.log(shares), _TINY)
    wanted = min(math.ceil(math.log(_RUNS_PER_STATE * n_states) / entropy), _LONGEST_WINDOW)
    return max(1, min(wanted, int(after.mean())))


def _symbol_axes(shown: sparse.csr_array, views: list[np.ndarray]) -> np.ndarray:
    """Centred, whitened values of the symbols: their mean surroundings, on the main axes."""
    totals = shown.sum(axis=1)
    means = np.hstack([shown @ view for view in views]) / (totals[:, None] + 1)
    means -= (shares := totals / totals.sum()) @ means
    return whitened(means, shares)[:, -views[0].shape[1] :]


def _mended(signed: Tables, shares: np.ndarray, single: Tables, squares: np.ndarray) -> Tables:
    """Raise counts that are within their noise of zero, and restore each symbol's total."""
    total = single.emissions.sum()
    noise = (np.sqrt(squares) / (shares * total)).clip(_TINY, 1) * shares
    start, transitions, emissions = (
        np.maximum(signed.start, noise * single.start),
        np.maximum(signed.transitions, np.sqrt(np.outer(noise * shares, noise * shares)) * total),
        np.maximum(signed.emissions, noise * single.emissions),
    )
    emissions *= single.emissions / emissions.sum(axis=1, keepdims=True).clip(_TINY)
    rows = emissions.sum(axis=0) / transitions.sum(axis=1)
    return Tables(start * single.start / start.sum(), transitions * rows[:, None], emissions)
