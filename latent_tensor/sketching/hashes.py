"""Where a sketch puts each entry and with what sign, and the threads that add them up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.hashing import hash_mode
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells

MAX_REPETITIONS = 1024
# Numbers that a pass handles at a time: they stay in cache for all repetitions.
BATCH = 2**16
# A private copy of the table must take this many additions a cell to repay clearing and adding it.
_ADDITIONS_PER_COPY, _MAX_COPIES = 64, 16


@dataclass(frozen=True, eq=False, repr=False)
class Hashes:
    """In row r, entry i goes to Σₘ buckets[m][r, iₘ] mod `length`, times Πₘ signs[m][r, iₘ]."""

    buckets: tuple[np.ndarray, ...]
    signs: tuple[np.ndarray, ...]
    length: int

    @classmethod
    def draw(cls, shape: Sequence[int], length: int, n_repetitions: int, random_state: Any) -> Self:
        """Hashes that depend on these arguments alone.

        The last of several modes has consecutive buckets from a random offset, so that a fibre is
        added as one vector. Two entries collide no more often for that.
        """
        length = as_count(length, "length")
        n_rows = as_count(n_repetitions, "n_repetitions", most=MAX_REPETITIONS)
        check_cells((n_rows, length + 2 * sum(shape)), "A sketch, with its hashes,")
        rng = as_generator(random_state)

        def buckets(mode: int, size: int) -> np.ndarray:
            if 0 < mode == len(shape) - 1:
                runs, steps = np.divmod(np.arange(size), length)
                offsets = rng.integers(length, size=(n_rows, runs[-1] + 1))
                return (offsets.take(runs, axis=1) + steps) % length
            if size <= length:
                return np.array([rng.choice(length, size, replace=False) for _ in range(n_rows)])
            return rng.integers(length, size=(n_rows, size))

        signs = tuple(2.0 * rng.integers(2, size=(n_rows, n), dtype=bool) - 1 for n in shape)
        return cls(tuple(buckets(*mode) for mode in enumerate(shape)), signs, length)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(buckets.shape[1] for buckets in self.buckets)

    @property
    def n_repetitions(self) -> int:
        return len(self.buckets[0])

    def locate(self, indices: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(repetitions, n) places and signs, for n checked indices of each of the first modes."""
        shape = (self.n_repetitions, len(indices[0]))
        places, signs = np.zeros(shape, np.int64), np.ones(shape)
        for mode, column in enumerate(indices):
            column = np.array(column, np.int64)
            hash_mode(column, self.buckets[mode], self.signs[mode], self.length, places, signs)
        return places, signs

    def check_same(self, other: "Hashes") -> None:
        """Refuse to combine sketches whose cells mean different things."""
        for name in ("shape", "length", "n_repetitions"):
            if getattr(self, name) != getattr(other, name):
                raise ValueError(
                    f"These sketches differ in {name}, {getattr(self, name)} and "
                    f"{getattr(other, name)}, so they cannot be combined."
                )
        if not all(map(np.array_equal, self.buckets + self.signs, other.buckets + other.signs)):
            raise ValueError(
                "These sketches have different hashes, so they cannot be combined. Make both with "
                "the same whole number as random_state."
            )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For a file. A seed would not do, as NumPy may change what it draws."""
        buckets = {f"buckets{m}": b.astype(np.int32) for m, b in enumerate(self.buckets)}
        return buckets | {f"signs{m}": s > 0 for m, s in enumerate(self.signs)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], order: int, shape: tuple[int, ...]) -> Self:
        """The reverse of `to_arrays`, for a table of this shape. Kernels check no bounds."""
        n_rows, length = shape
        modes = range(as_count(order, "order", most=len(arrays)))
        buckets = tuple(arrays[f"buckets{m}"].astype(np.int64, order="C") for m in modes)
        signs = tuple(2.0 * arrays[f"signs{m}"].astype(bool, order="C") - 1 for m in modes)
        for b, s in zip(buckets, signs, strict=True):
            if not b.shape == s.shape == (n_rows, b[0].size) or b.min() < 0 or b.max() >= length:
                raise ValueError("the hashes do not fit the sketch")
        return cls(buckets, signs, length)


def add_up(
    add: Callable[[slice, np.ndarray], None],
    n_rows: int,
    step: int,
    additions: int,
    shape: tuple[int, ...],
    device: Cpu,
) -> np.ndarray:
    """A table of `shape`, after `add(rows, table)` for batches of `step` rows.

    A row makes so many `additions` to each repetition. The split depends on the sizes alone.
    """
    starts = range(0, n_rows, max(1, step))
    repaid = n_rows * additions // (_ADDITIONS_PER_COPY * max(1, int(np.prod(shape[1:]))))
    n_copies = 1 << max(1, min(repaid, len(starts), _MAX_COPIES)).bit_length() - 1

    def fill(copy: int) -> np.ndarray:
        table = np.zeros(shape)
        for start in starts[copy::n_copies]:
            add(slice(start, min(start + starts.step, n_rows)), table)
        return table

    first, *others = device.workers.map(fill, range(n_copies))
    for table in others:
        first += table
    return first
