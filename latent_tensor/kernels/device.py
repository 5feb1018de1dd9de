"""What an algorithm may ask of the hardware. The CPU and the GPU differ only behind this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

Array: TypeAlias = Any  # NumPy's or CuPy's, whichever `Device.xp` is
Result = TypeVar("Result")

# Topics are padded with zeros to whole vectors of eight floats.
PADDING = 8
# A sweep adds responsibilities as integers, which makes the sum independent of the order. A word's
# tokens in a shard share this many units; the limit on documents leaves an entry 1,024 on average.
UNITS_PER_WORD = 2.0**30
MAX_SHARD_DOCUMENTS = 2**20
# An extrapolated count keeps at least this share of its value, and so stays positive.
EXTRAPOLATION_FLOOR = 0.3
# Keeps the responsibilities of a word that no topic can produce at zero instead of NaN.
TINY = 1e-30


def padded(width: int, multiple: int = PADDING) -> int:
    """Round a width up to a multiple."""
    return -(-width // multiple) * multiple


def split_rows(indptr: np.ndarray, n_parts: int) -> list[slice]:
    """Cut CSR rows into at most `n_parts` runs with about equal numbers of entries."""
    if n_parts == 1 and len(indptr) > 1:
        return [slice(0, len(indptr) - 1)]
    targets = np.linspace(indptr[0], indptr[-1], n_parts + 1)[1:-1].astype(indptr.dtype)
    cuts = sorted({0, *np.searchsorted(indptr, targets).tolist(), len(indptr) - 1})
    return [slice(*pair) for pair in pairwise(cuts)]


def shard_rows(indptr: np.ndarray, n_parts: int = 1) -> list[slice]:
    """As `split_rows`, cutting further where a run has more documents than a shard may."""
    shards = []
    for run in split_rows(indptr, n_parts):
        n_rows = run.stop - run.start
        size = -(-n_rows // -(-n_rows // MAX_SHARD_DOCUMENTS))
        shards += [slice(i, min(i + size, run.stop)) for i in range(run.start, run.stop, size)]
    return shards


@dataclass(frozen=True)
class Sweep:
    """The settings of one collapsed update of every document's topic counts.

    With a = table[word], b = the document's counts + prior and g ∝ a·b·inverse_totals, a token's
    responsibilities are ∝ max(a − word_discount·g, word_floor)·max(b − discount·g, prior)·
    inverse_totals: what the other tokens say about it.
    """

    table: Array  # (words, width) float32: word-topic counts plus their prior
    inverse_totals: Array  # (width,): one over the table's column sums, 0 in the padding
    prior: Array  # (width,)
    discount: float
    momentum: float = 0.0  # the share of a document's last change that is added before the update
    word_discount: float = 0.0
    word_floor: float = 0.0
    n_steps: int = 1

    @property
    def settings(self) -> tuple[Any, ...]:
        """For kernels: the numbers above, in their order."""
        numbers = [self.discount, self.momentum, self.word_discount, self.word_floor]
        return *np.array(numbers, np.float32), self.n_steps


class Shard(ABC):
    """A run of documents X on a device, with the topic counts that sweeps keep for them."""

    def __init__(self, device: "Device", counts: sparse.csr_array, rows: slice) -> None:
        self.device, self.rows = device, rows
        self.n_documents, self.n_words = rows.stop - rows.start, counts.shape[1]
        self.n_entries = int(counts.indptr[rows.stop] - counts.indptr[rows.start])
        # (documents, width) topic counts after the last sweep, and after the one before.
        self.current: Array = None
        self.previous: Array = None

    @abstractmethod
    def describe(self) -> tuple[Array, Array, Array]:
        """Each document's length, largest count and a 64-bit hash of its entries."""

    @abstractmethod
    def times(self, matrix: Array) -> Array:
        """X @ matrix."""

    @abstractmethod
    def transposed_times(self, matrix: Array) -> Array:
        """Xᵀ @ matrix."""

    def gram_times(self, weights: Array, matrix: Array) -> Array:
        """Xᵀ diag(weights) X @ matrix."""
        return self.transposed_times(self.times(matrix) * weights[:, None])

    def reset(self, width: int) -> None:
        """Give every document topic counts of zero."""
        self.current = self.device.zeros((self.n_documents, width))
        self.previous = self.device.zeros((self.n_documents, width))

    @abstractmethod
    def sweep(self, sweep: Sweep, weights: Array | None = None) -> Array | None:
        """Update the documents. Given their weights, return the last step's word-topic counts."""

    @cached_property
    def _units(self) -> Array:
        """The integer that stands for one token of each word."""
        xp = self.device.xp
        totals = self.transposed_times(xp.ones((self.n_documents, 1), np.float32))[:, 0]
        return UNITS_PER_WORD / xp.maximum(totals, 1)


class Device(ABC):
    """An array library, and the sparse kernels that it lacks."""

    xp: Any

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray:
        """The array in NumPy."""

    @abstractmethod
    def zeros(self, shape: tuple[int, ...]) -> Array:
        """float32 zeros, laid out as the kernels read them fastest."""

    @abstractmethod
    def shards(self, counts: sparse.csr_array, width: int) -> Iterable[Shard]:
        """The documents, to be visited any number of times with up to `width` floats for each."""

    @abstractmethod
    def map_rows(self, function: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
        """Apply `function` to blocks of an array's rows. The blocks depend on `shape` alone."""

    def sum_rows(self, function: Callable[[slice], Array], shape: tuple[int, ...]) -> Array:
        """Add the results of `map_rows` in order."""
        first, *others = self.map_rows(function, shape)
        return sum(others, first)

    def from_rows(
        self, function: Callable[[slice], Array], shape: tuple[int, ...], dtype: Any
    ) -> Array:
        """Build an array from its blocks of rows."""
        result = self.empty(shape, dtype)
        self.map_rows(lambda rows: result.__setitem__(rows, function(rows)), shape)
        return result

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """An array to be filled."""
        return self.xp.empty(shape, dtype)

    def inner(self, left: Array, right: Array) -> Array:
        """leftᵀ @ right for tall matrices, as float64."""
        return self.sum_rows(lambda rows: (left[rows].T @ right[rows]).astype(float), left.shape)

    def product(self, tall: Array, small: Array) -> Array:
        """tall @ small, in the type of `tall`."""
        small = small.astype(tall.dtype)
        shape = (len(tall), small.shape[1])
        return self.from_rows(lambda rows: tall[rows] @ small, shape, tall.dtype)

    def scale_rows(self, tall: Array, scale: Array) -> Array:
        """diag(scale) @ tall."""
        return self.from_rows(lambda rows: tall[rows] * scale[rows, None], tall.shape, tall.dtype)

    def pad(self, array: Array) -> Array:
        """A float32 copy on the device whose last axis is filled up to the kernels' multiple."""
        result = self.zeros((*array.shape[:-1], padded(array.shape[-1])))
        result[..., : array.shape[-1]] = self.xp.asarray(array)
        return result
