"""The classes' weights and all categorical views, as one sparse matrix of indicators."""

from copy import copy
from typing import Self

import numpy as np
from scipy import sparse

from latent_tensor.kernels.classes import gather_rows, scatter_rows
from latent_tensor.models.views.reading import View

# Rows added to each label in each class. The first keeps probabilities above zero. The second is
# for labels too rare to have met every class, which would otherwise overrule all other views.
_LEAST, _FOR_RARE = 1e-4, 0.1


class Indicators:
    """Feature 0 is the constant; then each view has one for each label, and a last for a gap.

    A row lists only where it departs from each view's commonest answer, so mostly blank images and
    sparse crowd labels cost what they hold.
    """

    def __init__(self, views: list[View], n_rows: int) -> None:
        self.sizes = np.array([len(view.labels) + 1 for view in views], int)
        self.size = 1 + int(self.sizes.sum())
        self.starts = self.sizes.cumsum() - self.sizes + 1
        self.gaps, self.commonest = self.starts + self.sizes - 1, self.starts.copy()
        self._firsts, self._lengths = np.append(0, self.starts), np.append(1, self.sizes)
        rows, features = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        for position, (view, size) in enumerate(zip(views, self.sizes, strict=True)):
            codes = np.where(view.values < 0, np.int32(size - 1), view.values)
            self.commonest[position] += (commonest := np.bincount(codes).argmax())
            rows.append(np.flatnonzero(codes != commonest).astype(np.int32))
            features.append(codes[rows[-1]] + np.int32(self.starts[position]))
        entries = np.concatenate(rows), np.concatenate(features)
        self._hold(sparse.csr_array((np.ones(len(entries[0]), bool), entries), (n_rows, self.size)))
        self.is_label = np.ones((self.size, 1), bool)
        self.is_label[0] = self.is_label[self.gaps] = False

    def _hold(self, matrix: sparse.csr_array) -> None:
        self._matrix, self.cost = matrix, matrix.nnz / matrix.shape[0]
        self._indptr, self._indices = (
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32),
        )

    def take(self, rows: np.ndarray) -> Self:
        part = copy(self)
        part._hold(self._matrix[rows])
        return part

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """A row of each pattern and its count, in an order that ignores the order of the rows."""
        keys = np.random.default_rng(0).integers(2**64, size=self.size, dtype=np.uint64)
        return np.unique(self._matrix @ keys, return_index=True, return_counts=True)[1:]

    def over_views(self, values: np.ndarray) -> np.ndarray:
        """For each feature, the sum of `values` over its view; for the constant, itself."""
        return np.add.reduceat(values, self._firsts).repeat(self._lengths, axis=0)

    def relative(self, table: np.ndarray) -> np.ndarray:
        """A table for `times`, with the commonest answers moved into the constant."""
        commonest = table[self.commonest]
        moved = np.concatenate([-commonest.sum(axis=0, keepdims=True), commonest])
        return table - moved.repeat(self._lengths, axis=0)

    def times(self, rows: slice, table: np.ndarray, out: np.ndarray) -> None:
        gather_rows(self._indptr[rows.start : rows.stop + 1], self._indices, table, out)

    def add_sums(self, rows: slice, shares: np.ndarray, sums: np.ndarray) -> None:
        scatter_rows(self._indptr[rows.start : rows.stop + 1], self._indices, shares, sums)

    def complete(self, sums: np.ndarray) -> None:
        """Give the commonest answers what `add_sums` left out."""
        if len(self.starts):
            sums[self.commonest] = sums[0] - np.add.reduceat(sums, self.starts)

    def prior(self, totals: np.ndarray, n_classes: int) -> np.ndarray:
        return _LEAST + _FOR_RARE * np.exp(-totals / n_classes) * self.is_label

    def probabilities(self, counts: np.ndarray) -> np.ndarray:
        """The weights, and then each label's probability in each class; 1 for a gap."""
        totals = self.over_views(counts * self.is_label)
        totals[0], totals[self.gaps] = counts[0].sum(), counts[self.gaps]
        return counts / totals

    def natural(self, counts: np.ndarray) -> np.ndarray:
        return np.log(self.probabilities(counts))

    def repair(self, counts: np.ndarray, least: np.ndarray) -> bool:
        """Most fits have probabilities on their way to zero, which a jump overshoots."""
        is_valid = bool((counts[0] > 0).all())
        np.maximum(counts, np.maximum(least, -counts / 4), out=counts)
        return is_valid
