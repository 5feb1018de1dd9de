"""Weighted batches of samples, and what coding one tells about the dictionary."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.sparse_codes import WIDTH, relax, tally_codes
from latent_tensor.models.dictionary.coding import NONE_BANNED, Coder

_POWER = 0.75  # of the squared length: between the best for even noise, and for noise in step
# So many of the longest samples may be outliers: those with 3 times the squares of any other.
_WILD_SHARE, _MOST_WILD, _WILD = 0.05, 500, 3
_RUN_WORK, _MAX_RUNS = 2**22, 16  # multiplications that repay a thread
_RIDGE = 0.02  # of the median energy: it holds back atoms that few samples use
_SWEEPS = 2


@dataclass(frozen=True)
class Batch:
    """Rows to read, and weights that make their sum of squares an estimate of the whole's: one."""

    rows: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | np.ndarray) -> "Batch":
        return Batch(self.rows[part], self.weights[part])


@dataclass(frozen=True)
class Coded:
    """Sums over a batch X with codes H in the `atoms` A, and residuals R = X − H A.

    Attributes:
        gram, products: HᵀH and HᵀR, padded.
        leanings: Σ h|h| for each atom.
        losses: ‖r‖² for each sample.
        chosen, values: The codes, each (samples, non-zeros).
    """

    batch: Batch
    coder: Coder
    gram: np.ndarray
    products: np.ndarray
    leanings: np.ndarray
    losses: np.ndarray
    chosen: np.ndarray
    values: np.ndarray

    @property
    def atoms(self) -> np.ndarray:
        return self.coder.atoms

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

    Long samples hold most of the error, so they are drawn more often and count for less. But
    outliers would draw every atom to themselves: the longer one is, the shorter it is read.
    """

    def __init__(
        self,
        samples: np.ndarray,
        n_nonzero: int,
        rng: np.random.Generator,
        device: Cpu,
        wild_share: float = _WILD_SHARE,
    ) -> None:
        squares = np.einsum("ij,ij->i", samples, samples).astype(float)
        if not 1e-24 < squares.max() < 1e24:
            if not samples.any():
                raise ValueError("Every value is zero, so there are no atoms to learn.")
            samples = np.divide(samples, abs(samples).max(), dtype=float)
            squares = np.einsum("ij,ij->i", samples, samples)
        self.samples, self.n_nonzero, self.rng, self.device = samples, n_nonzero, rng, device
        self.used = np.flatnonzero(squares)
        place = len(self) - 1 - min(int(wild_share * len(self)), _MOST_WILD)
        longest = _WILD * np.partition(squares[self.used], place)[place]
        self.is_mostly_wild = bool(squares[squares > longest].sum() > squares.sum() / 2)
        shortenings = longest / np.maximum(squares, longest)
        self._shortenings, squares = shortenings.astype(samples.dtype), squares * shortenings**2
        self.total, chances = float(squares.sum()), squares[self.used] ** _POWER
        self._chances = chances / chances.sum()
        self._ends = np.cumsum(self._chances)

    def __len__(self) -> int:
        return len(self.used)

    def draw(self, size: float) -> Batch:
        """At most `size` different samples, one from each stretch of the data; or all."""
        if size >= len(self):
            return Batch(self.used, np.full(len(self), 1 / self.total))
        size = math.ceil(size)
        points = (np.arange(size) + self.rng.random(size)) / size
        drawn = self._ends[:-1].searchsorted(points)
        edges = np.flatnonzero(np.concatenate([[True], drawn[1:] != drawn[:-1], [True]]))
        counts, drawn = edges[1:] - edges[:-1], drawn[edges[:-1]]
        return Batch(self.used[drawn], counts / (size * self.total * self._chances[drawn]))

    def sample(self, size: float) -> np.ndarray:
        """The rows of a draw, without their weights."""
        rows = self.draw(size).rows
        return self.samples[rows] * self._shortenings[rows, None]

    def read(self, batch: Batch) -> np.ndarray:
        rows = self.samples.take(batch.rows, axis=0)
        rows *= (np.sqrt(batch.weights) * self._shortenings[batch.rows]).astype(rows.dtype)[:, None]
        return widened(rows)

    def code(self, batch: Batch, coder: Coder, banned: np.ndarray = NONE_BANNED) -> Coded:
        """Code a batch in padded atoms. The runs of threads depend on its shape alone."""
        atoms, width, losses = coder.atoms, len(coder.gram), np.empty(len(batch), np.float32)
        shape = len(batch), coder.n_nonzero
        chosen, values = np.empty(shape, np.int32), np.empty(shape, np.float32)
        work = len(batch) * width * (atoms.shape[1] + 16 * coder.n_nonzero)
        most = min(_MAX_RUNS, work / _RUN_WORK, max(2, len(batch) / (4 * width)))
        length = math.ceil(len(batch) / 2 ** int(math.log2(max(1, most))))

        def run(first: int) -> tuple[np.ndarray, ...]:
            shapes = (width, width), (width, atoms.shape[1]), width
            sums = tuple(np.zeros(shape, np.float32) for shape in shapes)
            for start in range(first, min(first + length, len(batch)), coder.chunk):
                part = slice(start, min(start + coder.chunk, first + length))
                rows = self.read(batch[part])
                chosen[part], values[part] = coder(rows, banned[part])
                tally_codes(rows, atoms, chosen[part], values[part], sums)
                np.einsum("ij,ij->i", rows, rows, out=losses[part])
            return sums

        runs = self.device.workers.map(run, range(0, len(batch), length))
        gram, products, leanings = (sum(rest, first) for first, *rest in zip(*runs, strict=True))
        return Coded(batch, coder, gram, products, leanings[: len(atoms)], losses, chosen, values)


def widened(rows: np.ndarray) -> np.ndarray:
    """In float32, and padded with zeros for the kernels."""
    if rows.shape[1] % WIDTH == 0:
        return np.ascontiguousarray(rows, np.float32)
    wide = np.zeros((len(rows), padded(rows.shape[1], WIDTH)), np.float32)
    wide[:, : rows.shape[1]] = rows
    return wide
