"""Weighted batches of samples, and what coding one tells about the dictionary."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.sparse_codes import WIDTH, relax, tally_codes
from latent_tensor.models.dictionary.coding import Coder

_POWER = 0.75  # of the squared length: between the best for even noise, and for noise in step
_CAP = 0.99  # the quantile at which chances stop growing, so that outliers fill no batch
_RUN_WORK, _MAX_RUNS = 2**22, 16  # multiplications that repay a thread
_RIDGE = 0.02  # of the median energy: it holds back atoms that few samples use
_SWEEPS = 2


@dataclass(frozen=True)
class Batch:
    """Rows to read, and factors that make their mean square an estimate of the whole's: one."""

    rows: np.ndarray
    factors: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | np.ndarray) -> "Batch":
        return Batch(self.rows[part], self.factors[part])


@dataclass(frozen=True)
class Coded:
    """Sums over a batch X with codes H in the `atoms` A, and residuals R = X − H A.

    Attributes:
        gram, products: HᵀH and HᵀR, padded.
        leanings: Σ h|h| for each atom.
        losses: ‖r‖² for each sample.
    """

    batch: Batch
    atoms: np.ndarray
    coder: Coder
    gram: np.ndarray
    products: np.ndarray
    leanings: np.ndarray
    losses: np.ndarray

    @property
    def energies(self) -> np.ndarray:
        return self.gram.diagonal()[: len(self.atoms)]

    @cached_property
    def loss(self) -> float:
        """The share of the samples' squares that the codes leave."""
        return float(self.losses.sum())

    def step(self) -> np.ndarray:
        """The change in the atoms that fits the residuals by least squares, with the codes held."""
        diagonal, size = self.gram.diagonal(), len(self.atoms)
        ridge = _RIDGE * np.sort(self.energies)[size // 2] + 1e-12
        step = np.zeros_like(self.products)
        relax(self.gram, self.products, 1 / (diagonal + ridge), _SWEEPS, step)
        return step[:size]


class Batches:
    """Draws from samples, which are read where they lie.

    Long samples hold most of the error, so they are drawn more often and count for less.
    """

    def __init__(
        self, samples: np.ndarray, n_nonzero: int, rng: np.random.Generator, device: Cpu
    ) -> None:
        squares = np.einsum("ij,ij->i", samples, samples).astype(float)
        if not 1e-24 < squares.max() < 1e24:
            if not samples.any():
                raise ValueError("Every value is zero, so there are no atoms to learn.")
            samples = samples / abs(samples).max()
            squares = np.einsum("ij,ij->i", samples, samples).astype(float)
        self.samples, self.n_nonzero, self.rng, self.device = samples, n_nonzero, rng, device
        self.total, self.used = float(squares.sum()), np.flatnonzero(squares)
        chances, place = squares[self.used] ** _POWER, int(_CAP * (len(self.used) - 1))
        chances = np.minimum(chances, np.partition(chances, place)[place])
        self._chances = chances / chances.sum()
        self._ends = np.cumsum(self._chances)

    def __len__(self) -> int:
        return len(self.used)

    def draw(self, size: float) -> Batch:
        """At most `size` different samples, one from each stretch of the data; or all."""
        if size >= len(self):
            return Batch(self.used, np.full(len(self), self.total**-0.5))
        size = math.ceil(size)
        points = (np.arange(size) + self.rng.random(size)) / size
        drawn = self._ends[:-1].searchsorted(points)
        firsts = np.flatnonzero(np.diff(drawn, prepend=-1))
        counts, drawn = np.diff(firsts, append=size), drawn[firsts]
        return Batch(self.used[drawn], np.sqrt(counts / (size * self.total * self._chances[drawn])))

    def sample(self, size: float) -> np.ndarray:
        """The rows of a draw, without their factors."""
        return self.samples[self.draw(size).rows]

    def read(self, batch: Batch) -> np.ndarray:
        rows = self.samples.take(batch.rows, axis=0)
        rows *= batch.factors.astype(rows.dtype)[:, None]
        return widened(rows)

    def code(self, batch: Batch, atoms: np.ndarray) -> Coded:
        """Code a batch in padded atoms. The runs of threads depend on its shape alone."""
        coder = Coder(atoms, self.n_nonzero)
        width, losses = len(coder.gram), np.empty(len(batch), np.float32)
        work = len(batch) * width * (atoms.shape[1] + 16 * self.n_nonzero)
        most = min(_MAX_RUNS, work / _RUN_WORK, max(2, len(batch) / (4 * width)))
        length = math.ceil(len(batch) / 2 ** int(math.log2(max(1, most))))

        def run(first: int) -> tuple[np.ndarray, ...]:
            shapes = (width, width), (width, atoms.shape[1]), width
            sums = tuple(np.zeros(shape, np.float32) for shape in shapes)
            for start in range(first, min(first + length, len(batch)), coder.chunk):
                part = slice(start, min(start + coder.chunk, first + length))
                rows = self.read(batch[part])
                tally_codes(rows, atoms, *coder(rows), sums)
                np.einsum("ij,ij->i", rows, rows, out=losses[part])
            return sums

        runs = self.device.workers.map(run, range(0, len(batch), length))
        gram, products, leanings = (sum(rest, first) for first, *rest in zip(*runs, strict=True))
        return Coded(batch, atoms, coder, gram, products, leanings[: len(atoms)], losses)


def widened(rows: np.ndarray) -> np.ndarray:
    """In float32, and padded with zeros for the kernels."""
    if rows.shape[1] % WIDTH == 0:
        return np.ascontiguousarray(rows, np.float32)
    wide = np.zeros((len(rows), padded(rows.shape[1], WIDTH)), np.float32)
    wide[:, : rows.shape[1]] = rows
    return wide
