"""The forms that signals and activations come in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.models.convolution.coding import Events
from latent_tensor.models.convolution.signals import Signals, runs


@dataclass(frozen=True)
class Batch:
    """The (steps, channels) of all signals, one after another. `steps` may be the caller's."""

    steps: np.ndarray
    lengths: np.ndarray
    single: bool


def split_batch(X: Any) -> tuple[list[Any], bool]:
    """The signals in a list of arrays or a 3-D array; or the one that anything else is."""
    if isinstance(X, pd.Series) and X.dtype == object:
        X = X.tolist()
    if isinstance(X, np.ndarray) and X.ndim == 3:
        return list(X), False
    if isinstance(X, list | tuple) and X and np.ndim(X[0]) > 0:
        # Plain lists of one length are the rows of a matrix, as everywhere in scikit-learn.
        rows = all(isinstance(x, list | tuple) and len(x) == len(X[0]) for x in X)
        if not rows or np.ndim(X[0]) > 1:
            return list(X), False
    return [X], True


def read_batch(X: Any, read: Callable[[Any], np.ndarray]) -> Batch:
    """Join the signals, and have `read` check them as one matrix."""
    signals, single = split_batch(X)
    signals = [_as_matrix(signal, number) for number, signal in enumerate(signals)]
    if single:
        steps = read(signals[0])
        return Batch(steps, np.array([len(steps)]), True)
    if not signals:
        raise ValueError("There are no signals.")
    frames = all(isinstance(signal, pd.DataFrame) for signal in signals)
    for number, signal in enumerate(signals):
        if signal.shape[1] != signals[0].shape[1]:
            raise ValueError(
                f"Signal {number} has {signal.shape[1]} channels, and signal 0 has "
                f"{signals[0].shape[1]}. A signal's shape is (steps, channels)."
            )
    if frames and any(set(signal.columns) != set(signals[0].columns) for signal in signals):
        raise ValueError("The signals' columns have different names.")
    steps = read(pd.concat(signals, ignore_index=True) if frames else np.concatenate(signals))
    return Batch(steps, np.array([len(signal) for signal in signals]), False)


def _as_matrix(signal: Any, number: int) -> Any:
    if sparse.issparse(signal):
        raise TypeError("Sparse signals are not supported. Pass dense arrays, from toarray().")
    if np.ma.is_masked(signal):
        raise ValueError(f"Signal {number} has masked values. Split it at its gaps.")
    if isinstance(signal, pd.DataFrame):
        return signal
    signal = np.asarray(signal)
    if signal.ndim not in (1, 2):
        raise ValueError(
            f"Signal {number} has the shape {signal.shape}, not (steps,) or (steps, channels)."
        )
    return signal[:, None] if signal.ndim == 1 else signal


def as_activations(
    events: Events, signals: Signals, n_filters: int, scale: float
) -> list[sparse.csr_array]:
    """A (steps, filters) matrix for each signal."""
    positions, kinds = np.divmod(events.cells, n_filters)
    amplitudes = events.amplitudes.astype(float) * scale
    counts = np.bincount(positions, minlength=len(signals.values))
    pointers, matrices = np.concatenate([[0], counts.cumsum()]), []
    for start, length in zip(signals.starts.tolist(), signals.lengths.tolist(), strict=True):
        own = pointers[start : start + length + 1]
        entries = amplitudes[own[0] : own[-1]], kinds[own[0] : own[-1]], own - own[0]
        matrices.append(sparse.csr_array(entries, shape=(length, n_filters)))
    return matrices


def synthesise(activations: list[Any], filters: np.ndarray) -> list[np.ndarray]:
    """The (steps, channels) signals that dense or sparse (steps, filters) activations give."""
    n_filters, length, n_channels = filters.shape
    matrices = [sparse.csr_array(each, dtype=float) for each in activations]
    if not matrices or any(m.ndim != 2 or m.shape[1] != n_filters for m in matrices):
        raise ValueError(f"Activations must have a column for each of the {n_filters} filters.")
    joined = sparse.vstack(matrices, format="csr")
    joined.check_format()
    if not np.isfinite(joined.data).all():
        raise ValueError("The activations hold NaN or infinity.")
    lengths = np.array([matrix.shape[0] for matrix in matrices])
    signals = Signals.pack(np.zeros((lengths.sum(), n_channels), np.float32), lengths, length)
    positions = np.repeat(runs(signals.starts, lengths), np.diff(joined.indptr))
    scale = abs(joined.data).max(initial=0) or 1.0
    events = Events(
        positions * n_filters + joined.indices, (joined.data / scale).astype(np.float32)
    )
    values = events.add_to(signals.values, filters)[signals.rows].astype(float) * scale
    return np.split(values, lengths.cumsum()[:-1])
