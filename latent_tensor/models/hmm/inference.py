"""Scores, beliefs and best paths for a batch of sequences, over threads."""

from functools import cached_property

import numpy as np

from latent_tensor.kernels import decoding, filtering
from latent_tensor.kernels.device import padded, split_rows
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.threads import map_blocks
from latent_tensor.models.hmm.tables import Tables
from latent_tensor.tensors.format import check_cells

_BLOCK_WORK = 2**22  # in steps × padded states²


class Inference:
    """Sequences under a model. `symbols` are rows of its emissions, or -1 for a gap."""

    def __init__(
        self, tables: Tables, symbols: np.ndarray, bounds: np.ndarray, n_jobs: int | None
    ) -> None:
        self.symbols, self.bounds, self.n_jobs = np.add(symbols, 1, dtype=np.int64), bounds, n_jobs
        tables = tables._replace(
            emissions=np.vstack([np.ones_like(tables.start), tables.emissions])
        )
        self.n_states = len(tables.start)
        self.model, self.transposes = tuple(map(_padded, tables)), _padded(tables.transitions.T)
        n_blocks = 1 + len(symbols) * len(self.model[0]) ** 2 // _BLOCK_WORK
        self.blocks = split_rows(bounds, n_blocks)

    def scores(self) -> np.ndarray:
        """log p(sequence)."""
        return self._filtered(np.empty((0, self.n_states)), False)

    def beliefs(self, smoothed: bool) -> np.ndarray:
        """p(state | the steps so far, or all of them), (steps, states)."""
        check_cells(shape := (len(self.symbols), self.n_states), "A table of beliefs")
        _check_possible(self._filtered(beliefs := np.empty(shape), smoothed))
        return beliefs

    def best_paths(self) -> tuple[np.ndarray, np.ndarray]:
        """log p(sequence, its likeliest states), and those states."""
        check_cells((int(np.diff(self.bounds).max()), self.n_states), "The work space")
        scores, paths = np.empty(len(self.bounds) - 1), np.empty(len(self.symbols), np.int64)
        logs = self._logs

        def run(rows: slice) -> None:
            decoding.best_paths(self.symbols, self._bounds(rows), logs, paths, scores[rows])

        map_blocks(run, self.blocks, self.n_jobs)
        _check_possible(scores)
        return scores, paths

    def drawn_paths(self, rng: np.random.Generator) -> np.ndarray:
        """States drawn from p(path | sequence)."""
        beliefs, paths = self.beliefs(smoothed=False), np.empty(len(self.symbols), np.int64)
        decoding.draw_paths(self.bounds, self.model[1], beliefs, rng.random(len(paths)), paths)
        return paths

    @cached_property
    def _logs(self) -> tuple[np.ndarray, ...]:
        with np.errstate(divide="ignore"):
            return tuple(map(np.log, self.model))

    def _filtered(self, beliefs: np.ndarray, smoothed: bool) -> np.ndarray:
        scores = np.empty(len(self.bounds) - 1)

        def run(rows: slice) -> None:
            bounds = self._bounds(rows)
            filtering.filter_states(self.symbols, bounds, self.model, beliefs, scores[rows])
            if smoothed:
                filtering.smooth_states(bounds, self.model[1], self.transposes, beliefs)
            for lost in rows.start + np.flatnonzero(np.isnan(scores[rows])):
                steps = slice(*self.bounds[lost : lost + 2])
                own = beliefs[steps]
                scores[lost] = filtering.infer_in_logs(
                    self.symbols[steps], self._logs, own, smoothed
                )
                if scores[lost] > -np.inf:
                    np.exp(own, out=own)

        map_blocks(run, self.blocks, self.n_jobs)
        return scores

    def _bounds(self, rows: slice) -> np.ndarray:
        return self.bounds[rows.start : rows.stop + 1]


def _padded(table: np.ndarray) -> np.ndarray:
    wide = np.zeros((*table.shape[:-1], padded(table.shape[-1], LANES)))
    wide[..., : table.shape[-1]] = table
    return wide


def _check_possible(scores: np.ndarray) -> None:
    if len(impossible := np.flatnonzero(np.isneginf(scores))):
        raise ValueError(
            f"The model gives sequence {impossible[0]} probability 0, so it has no states to infer."
        )
