"""The E step over a ragged batch, in blocks that depend on the data alone."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import iadd
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.markov import GROUP, count_expected

Arrays = tuple[np.ndarray, ...]
Shapes = list[tuple[int, ...]]
# Longer sequences are cut, which bounds the memory and lets threads share one sequence. Each cut
# hides one transition, and leaves the estimate consistent.
LONGEST = 4096
_BLOCK_WORK, _MAX_BLOCKS = 2**23, 32  # in steps × (padded states + 8)²: enough to repay a thread
_STEPS_PER_SYMBOL = 4  # that a block needs to repay its own table of emissions


@dataclass(frozen=True)
class Chains:
    """Sequences of unchecked integer codes, laid end to end, with one step at least.

    Attributes:
        symbols: (steps,), each a row of the emissions, or -1 for a step that shows nothing.
        bounds: (sequences + 1,), where each sequence begins and the last one ends.
        actions: (steps,), the transitions that lead into each step, or None if there is one kind.
            The first of a sequence is not read: to act from the start, begin with a step of -1.
        weights: (sequences,), how often each occurs; once by default.
        longest: Longer sequences are counted in pieces.
    """

    symbols: np.ndarray
    bounds: np.ndarray
    actions: np.ndarray | None = None
    weights: np.ndarray | None = None
    longest: int = LONGEST

    @cached_property
    def n_steps(self) -> float:
        """With their weights."""
        pieces, weights = self.pieces
        return float(pieces[:, 1] @ weights)

    @property
    def step_weights(self) -> np.ndarray:
        lengths = np.diff(self.bounds)
        return (np.ones(len(lengths)) if self.weights is None else self.weights).repeat(lengths)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """How often each symbol occurs, up to the highest."""
        return np.bincount(self.symbols + 1, self.step_weights)[1:]

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        actions = np.empty(0) if self.actions is None else self.actions
        return self.symbols.astype(np.int32), actions.astype(np.int32)

    @cached_property
    def pieces(self) -> tuple[np.ndarray, np.ndarray]:
        """As `count_expected` takes them, and their weights."""
        lengths = np.diff(self.bounds).astype(np.int64)
        n_pieces = -(-lengths // self.longest)
        owners = np.arange(len(lengths)).repeat(n_pieces)
        ranks = np.arange(len(owners)) - (n_pieces.cumsum() - n_pieces)[owners]
        first, end = ((ranks + i) * lengths[owners] // n_pieces[owners] for i in (0, 1))
        order, spare = np.argsort(first - end, kind="stable"), (0, -len(owners) % GROUP)
        pieces = np.column_stack([self.bounds[owners] + first, end - first, ranks > 0])
        weights = np.ones(len(owners)) if self.weights is None else self.weights[owners]
        return np.pad(pieces[order], (spare, (0, 0))), np.pad(weights[order].astype(float), spare)

    def _blocks(self, n_symbols: int, width: int) -> list[slice]:
        """Runs of whole groups with about equal work; a power of two, for threads to share."""
        ends = self.pieces[0][::GROUP, 1].cumsum() * GROUP
        most = min(
            ends[-1] * (width + 8) ** 2 / _BLOCK_WORK, ends[-1] / _STEPS_PER_SYMBOL / n_symbols
        )
        n_blocks = 2 ** int(np.log2(min(max(most, 1), _MAX_BLOCKS)))
        cuts = np.searchsorted(ends, np.arange(1, n_blocks) * ends[-1] / n_blocks, "right")
        edges = sorted({0, *cuts.tolist(), len(ends)})
        return [slice(a * GROUP, b * GROUP) for a, b in pairwise(edges)]


@dataclass(frozen=True)
class Counts:
    """Expected counts, in the shapes of the probabilities that they estimate."""

    log_likelihood: float
    start: np.ndarray
    transitions: np.ndarray
    emissions: np.ndarray


def expected_counts(
    chains: Chains, start: np.ndarray, transitions: np.ndarray, emissions: np.ndarray, device: Cpu
) -> Counts:
    """One forward-backward pass. Keep probabilities above zero, so that no step is impossible.

    Args:
        start: (S,), of the state at a sequence's first step. After a cut all are equally likely.
        transitions: (actions, S, S), from the row's state to the column's. Rows sum to 1.
        emissions: (symbols, S): the likelihood of each symbol in each state, on any scale.
    """
    tables, n = _padded(start, transitions, emissions), len(start)
    shapes = [tables[i].shape for i in (0, 1, 3)]
    score, begun, moved, emitted = _passed(chains, tables, n, shapes, device)
    return Counts(score, begun[0, :n] * start, moved[:, :n, :n] * transitions, emitted[1:, :n])


def log_likelihood(
    chains: Chains, start: np.ndarray, transitions: np.ndarray, emissions: np.ndarray, device: Cpu
) -> float:
    """That of `expected_counts`, by the forward pass alone."""
    tables = _padded(start, transitions, emissions)
    return _passed(chains, tables, len(start), [(0, 0), (0, 0, 0), (0, 0)], device)[0]


def _padded(start: np.ndarray, transitions: np.ndarray, emissions: np.ndarray) -> Arrays:
    n, width = len(start), padded(len(start), LANES)
    square = len(transitions), width, width
    starts, moves, back, shown = _zeros([(2, width), square, square, (len(emissions) + 1, width)])
    starts[0, :n], starts[1, :n], shown[0], shown[1:, :n] = start, 1 / n, 1, emissions
    moves[:, :n, :n], back[:, :n, :n] = transitions, transitions.swapaxes(1, 2)
    return starts, moves, back, shown


def _passed(
    chains: Chains, tables: Arrays, n_states: int, shapes: Shapes, device: Cpu
) -> list[Any]:
    (pieces, weights), steps = chains.pieces, chains._steps

    def count(block: slice) -> tuple[Any, ...]:
        sums = _zeros(shapes)
        return count_expected(steps, pieces[block], weights[block], tables, n_states, sums), *sums

    parts = device.workers.map(count, chains._blocks(*tables[3].shape))
    return [reduce(iadd, each) for each in zip(*parts, strict=True)]


def _zeros(shapes: Shapes) -> Arrays:
    """Arrays whose rows begin on cache lines."""
    ends = [0, *accumulate(map(math.prod, shapes))]
    raw = np.zeros(ends[-1] + LANES)
    raw = raw[-raw.ctypes.data // raw.itemsize % LANES :]
    return tuple(raw[a:b].reshape(x) for (a, b), x in zip(pairwise(ends), shapes, strict=True))
