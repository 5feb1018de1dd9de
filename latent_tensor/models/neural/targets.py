"""Reading y as quantities or as labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from latent_tensor.linalg.arguments import as_count
from latent_tensor.models.units import Units
from latent_tensor.tensors.format import check_cells

TASKS = "auto", "regression", "classification"
MAX_OUTPUTS = 2048
_NUMBERS = "integer", "floating", "mixed-integer-float", "decimal", "complex"
# More values than the first, with fewer samples each than the second, are no classes.
_FEW_CODES, _LEAST_CLASS = 32, 4


@dataclass(frozen=True)
class Targets:
    """y = `centre` + `scale` · `rows`ᵀ; or `rows` has a one for each sample among its `labels`."""

    rows: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    labels: pd.Index | None
    is_flat: bool

    @classmethod
    def of(cls, y: Any, n_samples: int, task: str) -> Self:
        if task not in TASKS:
            raise ValueError(f"task must be one of {', '.join(TASKS)}; not {task!r:.40}.")
        if y is None:
            raise ValueError("A network requires y to be passed, but the target y is None.")
        values = np.asarray(y)
        if values.ndim not in (1, 2) or len(values) != n_samples:
            raise ValueError(
                f"y needs a row for each of the {n_samples:,} samples, not shape {values.shape}."
            )
        if np.ma.is_masked(y) or pd.isna(values).any():
            raise ValueError("Input y contains NaN or missing values. Leave those samples out.")
        is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        if task == "classification" or (task == "auto" and (is_categorical or _are_labels(values))):
            values = column_or_1d(values, warn=True)
            if values.dtype.kind in "fc" and not is_categorical:
                check_classification_targets(check_array(values, ensure_2d=False, input_name="y"))
            return cls._of_labels(values)
        table = check_array(values.reshape(n_samples, -1), dtype=float, order="C", input_name="y")
        as_count(table.shape[1], "The number of outputs", 1, MAX_OUTPUTS)
        units = Units.of(table)
        rows = np.ascontiguousarray(((table - units.centre) / units.scale).T, np.float32)
        return cls(rows, units.centre, units.scale * rows.any(axis=1), None, values.ndim == 1)

    def without(self, samples: np.ndarray, y: Any) -> Self:
        """Less the samples of a mask. Quantities are standardised anew from y."""
        if self.labels is None:
            return self.of(np.asarray(y)[~samples], int((~samples).sum()), "regression")
        return replace(self, rows=self.rows[:, ~samples])

    @classmethod
    def _of_labels(cls, values: np.ndarray) -> Self:
        codes, labels = pd.factorize(values, sort=True)
        if not 2 <= (count := len(labels)) <= MAX_OUTPUTS:
            raise ValueError(
                f"y has {count:,} class{'es' * (count > 1)}, and needs 2 to {MAX_OUTPUTS:,}. For "
                'quantities, give task="regression".'
            )
        check_cells((count, len(codes)), "The table of classes")
        rows = (codes == np.arange(count)[:, None]).astype(np.float32)
        return cls(rows, np.zeros(count), np.ones(count), pd.Index(labels), True)


def _are_labels(values: np.ndarray) -> bool:
    """Ratings, counts and numbered classes look alike in any type, so those are refused."""
    if values.size > len(values):
        return False
    count = len(pd.unique(values.ravel()))
    may_be_classes = count <= min(MAX_OUTPUTS, max(_FEW_CODES, len(values) / _LEAST_CLASS))
    if pd.api.types.infer_dtype(values.ravel()) not in _NUMBERS:
        if not may_be_classes:
            raise ValueError(
                f"y is not numeric, but {count:,} different values are many for classes. Convert "
                'it to numbers, or give task="classification".'
            )
        return True
    numbers = check_array(values, dtype=float, ensure_2d=False, input_name="y")
    if (numbers != numbers.round()).any():
        return False
    if count > 2 and may_be_classes:
        raise ValueError(
            f"y holds {count:,} different whole numbers, which may be classes or quantities. Give "
            'task="classification" for classes, or task="regression" for counts and ratings.'
        )
    return count == 2
