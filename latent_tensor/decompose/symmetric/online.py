"""The power method on a stream of samples, in one pass and in bounded memory.

The stream's moment is kept whole in the few directions where the samples so far are largest, and
is turned as those move. Unlike stochastic power steps, this has no step size, gives every sample
the same weight, and needs neither whitened nor shuffled data.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.decompose.symmetric.balancing import project
from latent_tensor.decompose.symmetric.power import power_method
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import CP, Dense, OuterSum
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
    rng, moment = as_generator(random_state), None
    with open_cpu(n_jobs) as device:
        for chunk in _chunks(batches):
            moment = moment or _TrackedMoment(chunk, rank, order, cumulant)
            moment.add(chunk, rng, device)
        if moment is None:
            raise ValueError("The stream has no samples.")
        core = moment.tensor()
    found = power_method(core, rank, random_state=rng, n_jobs=n_jobs)
    found = replace(found, weights=found.weights * moment.scale**order)
    if moment.whole:
        return found
    if len(core) > rank and moment.spectrum[rank - 1] < _CLEAR_GAP * moment.spectrum[-1]:
        warnings.warn(
            f"The samples have no {rank} directions that stand out, so components may be missed. "
            "Lower the rank, or give power_method the whole moment or a sketch of it.",
            stacklevel=2,
        )
    return CP(found.weights, (moment.basis @ found.factors[0],) * order, converged=found.converged)


class _TrackedMoment:
    """Σ z⊗…⊗z for z = (1, basisᵀ x). The leading one brings all the lower moments with it."""

    def __init__(self, first: np.ndarray, rank: int, order: int, cumulant: bool) -> None:
        size, self._order, self._cumulant = first.shape[1], order, cumulant
        self.whole = size <= max(_WHOLE_UP_TO[order], rank + _SPARE)
        self._width = size if self.whole else rank + _SPARE
        check_cells((self._width + 1,) * order, "The stream's moment")
        # No shift changes a cumulant, and one to near the mean keeps its digits.
        self._shift = first.mean(axis=0) if cumulant else 0
        self.scale = float(abs(first - self._shift).max()) or 1.0
        self.basis = np.eye(size, size if self.whole else 0)
        self.spectrum = np.zeros(0)
        self._sums = np.zeros((self.basis.shape[1] + 1,) * order)

    def add(self, samples: np.ndarray, rng: np.random.Generator, device: Cpu) -> None:
        samples = (samples - self._shift) / self.scale
        if not self.whole and samples.any():
            self._turn(samples, rng)
        rows = np.pad(samples @ self.basis, ((0, 0), (1, 0)), constant_values=1)
        if self._order == 3:
            self._sums += OuterSum(rows, None, device).to_dense()
        else:
            self._sums += _fourth_powers(rows, device)

    def tensor(self) -> np.ndarray:
        """The moment or the cumulant, in the basis."""
        corner = (0,) * self._order
        moment, size = self._sums / self._sums[corner], len(self._sums) - 1
        if size == 0:
            raise ValueError("The samples do not vary, so there is nothing to decompose.")
        if not self._cumulant:
            return moment[(slice(1, None),) * self._order]
        centring = np.vstack([-moment[corner[1:]][1:], np.eye(size)])
        central = project(Dense(moment), [centring] * self._order)
        if self._order == 4:
            covariance = centring.T @ moment[0, 0] @ centring
            central -= 3 * np.multiply.outer(covariance, covariance)
        return symmetrised(central)

    def _turn(self, samples: np.ndarray, rng: np.random.Generator) -> None:
        from scipy.sparse.linalg import aslinearoperator  # slow to import

        rows = aslinearoperator(np.vstack([(self.basis * self.spectrum**0.5).T, samples]))
        pairs = top_eigenpairs(rows.T @ rows, self._width, rng, _PASSES)
        turn = np.pad(self.basis.T @ pairs.vectors, (1, 0))
        turn[0, 0] = 1
        self._sums = project(Dense(self._sums), [turn] * self._order)
        self.basis = pairs.vectors
        self.spectrum = pairs.spectrum[: self.basis.shape[1]].clip(0)


def _fourth_powers(rows: np.ndarray, device: Cpu) -> np.ndarray:
    """Σ z⊗z⊗z⊗z, as the Gram matrix of each row's distinct pairs."""
    first, second = np.triu_indices(rows.shape[1])
    places = np.zeros((rows.shape[1],) * 2, int)
    places[first, second] = places[second, first] = range(len(first))

    def gram(part: slice) -> np.ndarray:
        columns = np.ascontiguousarray(rows[part].T)
        pairs = columns[first] * columns[second]
        return pairs @ pairs.T

    return device.sum_rows(gram, rows.shape)[places][:, :, places]


def _chunks(batches: Iterable[Any]) -> Iterator[np.ndarray]:
    """The same rows in runs of one length, in a buffer that the next run overwrites."""
    buffer, n_held = None, 0
    for batch in [batches] if len(getattr(batches, "shape", ())) == 2 else batches:
        batch = sparse.csr_array(batch) if sparse.issparse(batch) else np.asanyarray(batch)
        batch = batch.reshape(1, -1) if batch.ndim == 1 else batch
        if batch.ndim != 2 or not batch.shape[1]:
            raise ValueError(f"A batch must have shape (samples, d), not {batch.shape}.")
        n_rows, size = batch.shape
        if buffer is None:
            buffer = np.empty((min(_CHUNK_ROWS, max(64, _CHUNK_CELLS // size)), size))
        if size != buffer.shape[1]:
            raise ValueError(f"A batch has {size} columns, and the first had {buffer.shape[1]}.")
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
