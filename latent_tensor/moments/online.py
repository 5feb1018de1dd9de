"""The power method on a stream of samples, in one pass and in bounded memory.

The stream's moment is kept whole in the few directions where the samples so far are largest, and
is turned as those move. Unlike stochastic power steps, this has no step size, gives every sample
the same weight, and needs neither whitened nor shuffled data.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.decompose.symmetric.power import power_method
from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.moments import builders
from latent_tensor.moments.averages import Moment
from latent_tensor.tensors import CP
from latent_tensor.tensors.algebra import shared_labels
from latent_tensor.tensors.format import as_real, check_cells
from latent_tensor.tensors.products import symmetrised

_WHOLE_UP_TO = {3: 128, 4: 48}  # dimensions, by order: a few million cells
_SPARE, _PASSES = 10, 5
_CHUNK_ROWS, _CHUNK_CELLS = 4096, 2**22
_CLEAR_GAP = 1.5  # between the variance of the rank-th direction and the last one kept


def online_power_method(
    batches: Iterable[Any],
    rank: int,
    *,
    order: int = 3,
    cumulant: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> CP:
    """Decompose E[x⊗…⊗x] as `power_method` does, reading each sample x once.

    Args:
        batches: (samples, d) arrays or single samples, from a generator for example. How the
            stream is cut into batches does not change the result.
        rank: How many components. Above 128 dimensions (48 at order four), they must lie in the
            `rank` + 10 directions in which the samples are largest.
        order: 3 or 4.
        cumulant: Decompose the cumulant instead, which holds independent components whatever the
            mean and the Gaussian noise.
        random_state: The seed of the starts.
        n_jobs: Threads. The result is the same for any number.
    """
    rank, order = as_count(rank, "rank"), as_count(order, "order", 3, 4)
    rng, moment, names = as_generator(random_state), None, list[Any]()
    with single_threaded_blas():
        for chunk in _chunks(batches, names):
            moment = moment or _TrackedMoment(chunk, rank, order, cumulant)
            moment.add(chunk, rng, n_jobs)
        if moment is None:
            raise ValueError("The stream has no samples.")
        core = moment.tensor()
    found = power_method(core, rank, random_state=rng, n_jobs=n_jobs)
    weights, labels = found.weights * moment.scale**order, tuple(names * order) or None
    if moment.whole:
        return replace(found, weights=weights, labels=labels)
    if len(core) > rank and moment.spectrum[rank - 1] < _CLEAR_GAP * moment.spectrum[-1]:
        warnings.warn(
            f"The samples have no {rank} directions that stand out, so components may be missed. "
            "Lower the rank, or give power_method the whole moment or a sketch of it.",
            stacklevel=2,
        )
    factors = (moment.basis @ found.factors[0],) * order
    return CP(weights, factors, labels=labels, converged=found.converged)


class _TrackedMoment:
    """The moment of (x − shift) / `scale`, in the coordinates of `basis`."""

    def __init__(self, first: np.ndarray, rank: int, order: int, cumulant: bool) -> None:
        size, self._order = first.shape[1], order
        self._build = builders.cumulant if cumulant else builders.moment
        self.whole = size <= max(_WHOLE_UP_TO[order], rank + _SPARE)
        self._width = size if self.whole else rank + _SPARE
        check_cells((self._width + 1,) * order, "The stream's moment")
        # No shift changes a cumulant, and the mean is no direction worth keeping.
        self._shift = first.mean(axis=0) if cumulant else 0
        self.scale = float(abs(first - self._shift).max()) or 1.0
        self.basis, self.spectrum = np.eye(size, self._width), np.zeros(self._width)
        self._parts: list[Moment] = []  # none, and then one

    def add(self, samples: np.ndarray, rng: np.random.Generator, n_jobs: int | None) -> None:
        samples = (samples - self._shift) / self.scale
        if not self.whole and samples.any():
            self._turn(samples, rng)
        rows = samples if self.whole else samples @ self.basis
        new = self._build(rows, self._order, n_jobs=n_jobs).materialise()
        self._parts = [new.merge(*self._parts)]

    def tensor(self) -> np.ndarray:
        if not self.whole and not self.spectrum.any():
            raise ValueError("The samples do not vary, so there is nothing to decompose.")
        return symmetrised(self._parts[0].to_dense())

    def _turn(self, samples: np.ndarray, rng: np.random.Generator) -> None:
        from scipy.sparse.linalg import aslinearoperator  # slow to import

        rows = aslinearoperator(np.vstack([(self.basis * self.spectrum**0.5).T, samples]))
        pairs = top_eigenpairs(rows.T @ rows, self._width, rng, _PASSES)
        turn = self.basis.T @ pairs.vectors
        self._parts = [cast(Moment, part.project(turn)) for part in self._parts]
        self.basis = pairs.vectors
        self.spectrum = pairs.spectrum[: self.basis.shape[1]].clip(0)


def _chunks(batches: Iterable[Any], names: list[Any]) -> Iterator[np.ndarray]:
    """The same rows in runs of one length, in a buffer that the next run overwrites.

    The columns of the first DataFrame are put in `names`.
    """
    buffer, n_held = None, 0
    for batch in [batches] if len(getattr(batches, "shape", ())) == 2 else batches:
        columns = getattr(batch, "columns", None)
        batch = sparse.csr_array(batch) if sparse.issparse(batch) else np.asanyarray(batch)
        batch = batch.reshape(1, -1) if batch.ndim == 1 else batch
        if batch.ndim != 2 or not batch.shape[1]:
            raise ValueError(f"A batch must have shape (samples, d), not {batch.shape}.")
        n_rows, size = batch.shape
        if buffer is None:
            buffer = np.empty((min(_CHUNK_ROWS, max(64, _CHUNK_CELLS // size)), size))
        if size != buffer.shape[1]:
            raise ValueError(f"A batch has {size} columns, and the first had {buffer.shape[1]}.")
        if isinstance(columns, pd.Index):
            names[:] = shared_labels([tuple(names) or None, (columns,)]) or ()
        start = 0
        while start < n_rows:
            part: Any = batch[start : start + len(buffer) - n_held]
            part = as_real(part.toarray() if sparse.issparse(part) else part, "A batch")
            if not np.isfinite(part).all():
                raise ValueError("A batch holds NaN or infinity. Drop or fill those samples.")
            buffer[n_held : n_held + len(part)] = part
            start, n_held = start + len(part), (n_held + len(part)) % len(buffer)
            if n_held == 0:
                yield buffer
    if buffer is not None and n_held:
        yield buffer[:n_held]
