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

_RUNS_PER_STATE, _LONGEST_WINDOW = 4, 8
_SOUGHT = 0.6  # of the noise: the weakest axis that is decomposed
_RARE = 2.5  # times the root of the steps, or a symbol's mean count if that is less
_TINY = 1e-9


class Moments:
    """The distinct triples of a past, a symbol and a future, on the axes that the windows share.

    Attributes:
        single: The counts of a model with one state.
        n_clear: How many states stand out from sampling noise.
    """

    def __init__(
        self, chains: Chains, n_symbols: int, n_axes: int, rng: np.random.Generator
    ) -> None:
        symbols, lengths = chains.symbols, np.diff(chains.bounds)
        frequencies = np.pad(chains.frequencies, (0, n_symbols - len(chains.frequencies)))
        before = np.arange(len(symbols)) - chains.bounds[:-1].repeat(lengths)
        after = lengths.repeat(lengths) - 1 - before
        length, weights = _window_length(frequencies, n_axes + 1, after), chains.step_weights
        whole, leads, used = _usable(symbols, before, after, length)
        begun = weights[before == 0].sum()
        self.single = Tables(np.array([begun]), weights.sum()[None, None], frequencies[:, None])
        self.n_clear, self.strengths = 1, np.empty(0)
        if n_axes == 0 or not leads.any():
            return

        past, future = windows(symbols, before, length, -1), windows(symbols, after, length, 1)
        sides, keys = pd.factorize(past.codes * future.words.shape[0] + future.codes)
        rows, triples = pd.factorize(sides * (len(frequencies) + 1) + symbols + 1)
        side, present = np.divmod(triples, len(frequencies) + 1)
        left, right = np.divmod(keys[side], future.words.shape[0])
        self.counts, n = np.bincount(rows, weights * used), len(triples)
        self.firsts = np.bincount(rows, weights * (whole & (before == 0)))
        self.moves = sparse.coo_array((weights[leads], (rows[leads], rows[1:][leads[:-1]])), (n, n))
        self.present, shape = present, (len(frequencies) + 1, n)
        self.shown = sparse.csc_array((self.counts, present, np.arange(n + 1)), shape)

        pairs = sparse.csr_array((self.counts, (left, right)))
        rare = min(_RARE * math.sqrt(total := self.counts.sum()), total / n_symbols)
        axes = shared_axes(pairs, (past.words, future.words), n_axes, rng, rare)
        self.views, self.strengths = (axes.past[left], axes.future[right]), axes.strengths
        self.n_clear += int((axes.strengths > 1).sum())

    def surroundings(self) -> np.ndarray:
        """Sums over each symbol's pasts and futures, (symbols, 2 · axes)."""
        return np.hstack([self.shown @ view for view in self.views])[1:]

    def decomposed(self, n_states: int, rng: np.random.Generator, n_jobs: int) -> Tables:
        """Counts of as many states, up to `n_states`, as the moments show."""
        if not (n_axes := int((self.strengths[: n_states - 1] > _SOUGHT).sum())):
            return self.single
        past, future = (view[:, :n_axes] for view in self.views)
        totals = self.shown.sum(axis=1)
        means = np.hstack([self.shown @ past, self.shown @ future]) / (totals[:, None] + 1)
        shares = totals / totals.sum()
        present = whitened(means - shares @ means, shares)[:, -n_axes:]
        found = decompose_views([past, present[self.present], future], self.counts, 0, rng, n_jobs)
        # Each is unbiased for the state, and independent of what it is multiplied with.
        from_now, from_around, up_to_now = found.signed
        signed = Tables(
            self.firsts @ from_now,
            up_to_now.T @ (self.moves @ from_now),
            (self.shown @ from_around)[1:],
        )
        return _mended(signed, found.weights, self.single, self.counts @ from_around**2)


def _window_length(frequencies: np.ndarray, n_states: int, after: np.ndarray) -> int:
    """Long enough for several likely runs a state, and short enough for most steps to have one."""
    shares = frequencies[frequencies > 0] / frequencies.sum()
    entropy = max(-shares @ np.log(shares), _TINY)
    wanted = min(math.ceil(math.log(_RUNS_PER_STATE * n_states) / entropy), _LONGEST_WINDOW)
    return max(1, min(wanted, int(after.mean())))


def _usable(
    symbols: np.ndarray, before: np.ndarray, after: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps that have a future, those whose next has one too, and those for the moments.

    A future cut short by the end would betray the step's position, and so its past. An end symbol
    is part of the process, and leaves only itself without a future.
    """
    last = symbols[after == 0]
    is_closed = (last == last[0]).all() and (symbols == last[0]).sum() == len(last)
    whole = after >= (1 if is_closed else length)
    leads = whole & np.roll(whole, -1)
    has_pasts = 4 * (leads & (before > 0)).sum() >= whole.sum()
    return whole, leads, leads if has_pasts and not is_closed else whole


def _mended(signed: Tables, shares: np.ndarray, single: Tables, squares: np.ndarray) -> Tables:
    """Raise counts that are within their noise of zero, and keep each symbol's total."""
    total = single.emissions.sum()
    noise = (np.sqrt(squares) / (shares * total)).clip(_TINY, 1) * shares
    start, transitions, emissions = (
        np.maximum(signed.start, noise * single.start),
        np.maximum(signed.transitions, np.sqrt(np.outer(noise * shares, noise * shares)) * total),
        np.maximum(signed.emissions, noise * single.emissions),
    )
    seen = signed.emissions.sum(axis=1, keepdims=True)
    emissions *= np.where(seen > 0, seen, single.emissions) / emissions.sum(1)[:, None].clip(_TINY)
    rows = emissions.sum(axis=0) / transitions.sum(axis=1)
    return Tables(start * single.start / start.sum(), transitions * rows[:, None], emissions)
