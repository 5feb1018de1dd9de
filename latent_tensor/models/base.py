"""What the moment estimators share: reading samples, notes, and the model file."""

import math
import numbers
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from latent_tensor.storage import Archive, replacing, write_archive
from latent_tensor.storage.labels import restore_labels, store_labels

_OF_THE_MACHINE = "n_jobs", "progress"  # parameters that a file leaves out
_SMALL = 2**20  # numbers


class MomentModel(BaseEstimator):
    """An estimator whose fitted state is the attributes named in `_SAVED`.

    Each is a number, a string, None, a numeric array, a pandas index, or a list of those. Beside an
    array's name stands a letter for each axis: equal letters are equal sizes, and d is the number
    of features. Anything else has None there.
    """

    _SAVED: ClassVar[dict[str, str | None]]
    notes_: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `latent_tensor.load` opens."""
        check_is_fitted(self)
        arrays: dict[str, np.ndarray] = {}
        # A subclass is saved as the model that it extends, which is what a file can open as.
        kind = [c for c in type(self).__mro__ if "_SAVED" in vars(c)][-1]
        names = [name for name in signature(kind).parameters if name not in _OF_THE_MACHINE]
        parameters = {name: getattr(self, name) for name in sorted(names)}
        if not isinstance(parameters["random_state"], numbers.Integral):
            parameters["random_state"] = None
        columns = getattr(self, "feature_names_in_", None)
        values = {
            "parameters": {k: _stored(v, k, arrays) for k, v in parameters.items()},
            "fitted": {name: _stored(getattr(self, name), name, arrays) for name in self._SAVED},
            "n_features": getattr(self, "n_features_in_", None),
            "columns": None if columns is None else columns.tolist(),
            "notes": self.notes_,
        }
        with replacing(path) as file:
            write_archive(Archive(kind.__name__, values, arrays), file)

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        values, arrays = archive.values, archive.arrays
        model = cls(**{k: _restored(v, arrays) for k, v in values["parameters"].items()})
        sizes = {}
        if values["n_features"] is not None:
            model.n_features_in_ = sizes["d"] = int(values["n_features"])
        if values["columns"] is not None:
            model.feature_names_in_ = np.array([*map(str, values["columns"])], object)
            if sizes.get("d", len(values["columns"])) != len(values["columns"]):
                raise ValueError("its columns disagree with its features in number")
        for name, axes in cls._SAVED.items():
            setattr(model, name, value := _restored(values["fitted"][name], arrays))
            if axes is not None and (
                not isinstance(value, np.ndarray)
                or value.ndim != len(axes)
                or any(sizes.setdefault(a, n) != n for a, n in zip(axes, value.shape, strict=True))
            ):
                raise ValueError("its arrays disagree in shape")
        model.notes_ = [str(note) for note in values["notes"]]
        model._check_loaded()
        return model

    def _check_loaded(self) -> None:
        """Raise a ValueError where a damaged file breaks what the kernels rely on."""

    def _read(self, X: Any, *, fitting: bool = False, least: int = 1) -> np.ndarray:
        """Finite (samples, features) in C order, as float32 or float64. It may be the caller's."""
        if not fitting and not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        # scikit-learn's checks take longer than the work on a small array.
        if _is_clean(X, least) and not hasattr(self, "feature_names_in_"):
            if fitting:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return X
        if np.ma.is_masked(X):
            raise ValueError(f"{type(self).__name__} needs every value, and some are masked.")
        types = [np.float64, np.float32]
        return validate_data(
            self, X, reset=fitting, dtype=types, order="C", ensure_min_samples=least
        )

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Put the attributes back if the block fails or is interrupted, as `_read` sets some."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _flag(self, name: str) -> bool:
        """A parameter that is True or False."""
        if not isinstance(value := getattr(self, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r:.40}.")
        return bool(value)

    def _tell(self, notes: Iterable[str]) -> Self:
        """End a fit: keep what a reader should know about it, and warn of each."""
        self.notes_ = list(notes)
        for note in self.notes_:
            warnings.warn(note, stacklevel=3)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "notes_")


def _is_clean(X: Any, least: int) -> bool:
    """Whether `validate_data` would surely return X as it is."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype not in (np.float32, np.float64):
        return False
    is_small = len(X) >= least and 0 < X.size <= _SMALL
    return is_small and X.flags.c_contiguous and bool(np.isfinite(X).all())


def _stored(value: Any, key: str, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON for a value, whose numbers go into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return {"array": key}
    if isinstance(value, pd.Index):
        return {"labels": store_labels(value, key, arrays)}
    if isinstance(value, list | tuple):
        items = [_stored(item, f"{key}.{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    return value


def _restored(stored: Any, arrays: dict[str, np.ndarray]) -> Any:
    match stored:
        case {"array": key}:
            if not np.isfinite(arrays[key]).all():
                raise ValueError("its arrays are not finite")
            return arrays[key]
        case {"labels": labels}:
            return restore_labels(labels, arrays)
        case {"tuple": items}:
            return tuple(_restored(item, arrays) for item in items)
        case list():
            return [_restored(item, arrays) for item in stored]
        case float() if math.isnan(stored):
            raise ValueError("one of its numbers is NaN")
    return stored
