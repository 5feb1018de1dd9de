"""The tensor sketch (Wang, Tung, Smola and Anandkumar 2015), with real signs and real FFTs."""

import math
import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.threads import Workers
from latent_tensor.sketching.fourier import Spectrum
from latent_tensor.sketching.hashes import BATCH, Hashes
from latent_tensor.sketching.inputs import as_terms
from latent_tensor.sketching.passes import table_of, table_of_terms
from latent_tensor.storage import replacing, write_archive
from latent_tensor.tensors import CP, Format, Symmetric
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import as_real, brief, frobenius
from latent_tensor.tensors.linear import Linear
from latent_tensor.tensors.saving import to_archive
from latent_tensor.tensors.symmetric import is_symmetric
from latent_tensor.tensors.target import Target, as_target

REPETITIONS = 8
# The default length. It leaves a contraction with unit vectors an error of about ‖T‖/30.
_CELLS_PER_INDEX, _LONGEST_DEFAULT = 128, 2**20


@dataclass(frozen=True, repr=False, eq=False)
class TensorSketch(Linear, Format):
    """A tensor T hashed into a (n_repetitions, length) `table`; see `from_tensor`, `from_samples`.

    Contractions, entries and the norm are estimates. Sketches with the same shape, length,
    repetitions and seed add, subtract and scale as their tensors do.
    """

    table: np.ndarray
    hashes: Hashes
    device: Cpu = field(default_factory=lambda: Cpu(Workers(-1)))

    __array_ufunc__ = None  # so that a NumPy scalar times a sketch is a sketch

    def __post_init__(self) -> None:
        if not np.isfinite(self.table).all():
            raise ValueError("A sketch cannot hold NaN or infinity.")

    @staticmethod
    def from_tensor(
        tensor: Any,
        length: int | None = None,
        *,
        n_repetitions: int = REPETITIONS,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> "TensorSketch":
        """Sketch an array, a sparse tensor, a `CP` or any other `Contractible`.

        Args:
            length: Cells in a repetition; by default the power of two from 128 × the longest mode.
            n_repetitions: Independent sketches. Entries and the norm are medians over them.
            random_state: The seed of the hashes.
        """
        if isinstance(tensor, CP):  # whose norm, which is not needed, takes rank² numbers
            target = Target(tensor, math.nan, labels=tensor.labels)
        else:
            target = as_target(tensor).complete()
        hashes = draw_hashes(target.shape, length, n_repetitions, random_state)
        with open_cpu(n_jobs) as device:
            return _of_target(target, hashes, device)

    @staticmethod
    def from_samples(
        samples: Any,
        length: int | None = None,
        *,
        order: int | None = None,
        weights: Any = None,
        n_repetitions: int = REPETITIONS,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> "TensorSketch":
        """Sketch the sum Σₙ wₙ xₙ⊗…⊗xₙ over rows, in batches. Divide by Σ wₙ for the moment.

        Args:
            samples: A (samples, d) matrix, dense or sparse; or a list with one for each mode.
            order: Of the tensor, for a single matrix; by default 3.
            weights: wₙ, of any sign; by default 1. The rest are as in `from_tensor`.
        """
        views, weights = as_terms(samples, order, weights)
        hashes = draw_hashes([view.shape[1] for view in views], length, n_repetitions, random_state)
        with open_cpu(n_jobs) as device:
            table = table_of_terms(hashes, views, weights, device)
        kind = SymmetricSketch if all(view is views[0] for view in views) else TensorSketch
        return kind(table, hashes, device)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.hashes.shape

    @property
    def length(self) -> int:
        return self.hashes.length

    @property
    def n_repetitions(self) -> int:
        return self.hashes.n_repetitions

    @property
    def n_parameters(self) -> int:
        return self.table.size

    def norm(self) -> float:
        return float(np.median([frobenius(row) for row in self.table]))

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        other_factors(self.shape, factors, mode)
        return self._spectrum.contract(factors, [mode], self.device)

    def as_symmetric(self) -> "SymmetricSketch":
        """The same sketch, of a tensor that the caller knows to be symmetric."""
        if len(set(self.shape)) != 1:
            raise ValueError(f"A tensor of shape {brief(self.shape)} cannot be symmetric.")
        return SymmetricSketch(self.table, self.hashes, self.device, labels=self.labels)

    def minus(self, model: CP) -> "TensorSketch":
        """The sketch of T − model. Its norm estimates the model's error, however small that is."""
        if model.shape != self.shape:
            raise ValueError(f"A CP of shape {brief(self.shape)} is needed, not {model!r:.80}.")
        return self - _of_target(Target(model, math.nan), self.hashes, self.device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `lt.load` opens."""
        with replacing(path) as file:
            write_archive(to_archive(self, TensorSketch), file)

    def __add__(self, other: Any) -> "TensorSketch":
        if isinstance(other, int) and other == 0:  # where `sum` starts
            return self
        if not isinstance(other, TensorSketch):
            return NotImplemented
        self.hashes.check_same(other.hashes)
        pairs = zip(self.labels or (), other.labels or (), strict=False)
        if not all(ours.equals(theirs) for ours, theirs in pairs):
            raise ValueError("These sketches have different labels, so they cannot be combined.")
        kind = type(self) if type(self) is type(other) else TensorSketch
        labels = self.labels or other.labels
        return kind(self.table + other.table, self.hashes, self.device, labels=labels)

    __radd__ = __add__

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, numbers.Real):
            return NotImplemented
        return replace(self, table=self.table * float(factor))

    __rmul__ = __mul__

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self.table, self.hashes)

    def _at(self, indices: np.ndarray) -> np.ndarray:
        places, signs = self.hashes.locate(list(indices.T))
        return np.median(np.take_along_axis(self.table, places, axis=1) * signs, axis=0)

    def _to_dense(self) -> np.ndarray:
        dense = np.empty(self.size)
        for start in range(0, self.size, BATCH):
            cells = np.arange(start, min(start + BATCH, self.size))
            dense[cells] = self._at(np.transpose(np.unravel_index(cells, self.shape)))
        return dense.reshape(self.shape)

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values = {"order": self.order, "symmetric": isinstance(self, Symmetric)}
        return values, {"table": self.table} | self.hashes.to_arrays()

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
        table = as_real(arrays["table"])
        sketch = cls(table, Hashes.from_arrays(arrays, values["order"], table.shape))
        return sketch.as_symmetric() if values["symmetric"] else sketch

    def _details(self) -> str:
        return f"length={self.length}, n_repetitions={self.n_repetitions}"


class SymmetricSketch(TensorSketch, Symmetric):
    """The sketch of a symmetric tensor. Each mode gives an estimate, and they are averaged."""

    def along(self, vectors: np.ndarray) -> np.ndarray:
        factors = [vectors] * self.order
        other_factors(self.shape, factors, 0)
        return self._spectrum.contract(factors, range(self.order), self.device)

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        others = other_factors(self.shape, factors, mode)
        if others and all(factor is others[0] for factor in others):
            return self.along(others[0])
        return super().contract(factors, mode)


def _of_target(target: Target, hashes: Hashes, device: Cpu) -> TensorSketch:
    kind = SymmetricSketch if is_symmetric(target.on(device)) else TensorSketch
    table = target.scale * table_of(hashes, target.tensor, device)
    return kind(table, hashes, device, labels=target.labels)


def draw_hashes(
    shape: Sequence[int], length: int | None, n_repetitions: int, random_state: Any
) -> Hashes:
    """Hashes for a tensor, with the default length where none is given."""
    if length is None:
        length = min(1 << (_CELLS_PER_INDEX * max(shape) - 1).bit_length(), _LONGEST_DEFAULT)
    return Hashes.draw(shape, length, n_repetitions, random_state)
