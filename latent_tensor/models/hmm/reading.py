"""The one reading of sequences: any hashable symbols, to integer codes laid end to end."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# Strings are doubted to be sequences if they repeat like this: so few kinds, each so often.
_FEW_STRINGS, _REPEATS = 50, 10
_MEASURED = 100  # distinct fractions; more are measurements rather than symbols


@dataclass(frozen=True)
class Sequences:
    """Steps as positions in `symbols`, with -1 for a gap. `is_single` if they came unlisted."""

    codes: np.ndarray
    symbols: pd.Index
    bounds: np.ndarray
    is_single: bool


def read_sequences(X: Any, known: pd.Index | None = None) -> Sequences:
    """Read one sequence or many. The symbols of a fitted model tell what a list of strings is."""
    if np.ma.isMaskedArray(X):
        X = _unmasked(X)
    if isinstance(X, pd.DataFrame) or getattr(X, "ndim", 1) > 1:
        steps, lengths, is_single = *_from_table(X), False
    else:
        items = _as_items(X, known)
        is_single = _is_single(items, known)
        sequences = [items] if is_single else list(items)
        steps, lengths = _joined(sequences), np.array([*map(len, sequences)])
    if not len(lengths):
        raise ValueError("There are no sequences.")
    try:
        codes, found = pd.factorize(steps)
    except TypeError as error:
        raise ValueError(f"Symbols must be hashable, as text and numbers are: {error}.") from None
    symbols = pd.Index(np.asarray(found), tupleize_cols=False).infer_objects()
    if symbols.dtype.kind == "f" and np.isfinite(symbols).all():
        if (symbols == symbols.round()).all() and (abs(symbols) < 2**53).all():
            symbols = symbols.astype(np.int64)  # gaps make whole numbers floats
        elif len(symbols) > _MEASURED:
            raise ValueError(
                f"The {len(symbols):,} distinct fractions look like measurements, and the model "
                "needs symbols. Bin them first, as pandas.qcut does."
            )
    return Sequences(codes, symbols, np.concatenate([[0], np.cumsum(lengths)]), is_single)


def in_order(sequences: Sequences) -> Sequences:
    """With the symbols sorted, if they can be compared."""
    try:
        order = sequences.symbols.argsort()
    except TypeError:
        return sequences
    codes = np.append(order.argsort(), -1)[sequences.codes]
    return Sequences(codes, sequences.symbols[order], sequences.bounds, sequences.is_single)


def _from_table(X: Any) -> tuple[np.ndarray, np.ndarray]:
    if sparse.issparse(X) or X.ndim != 2:
        raise ValueError("A table of sequences must be dense, with a row each and a column a step.")
    if X.shape[1] == 1 and len(X) > 1:
        raise ValueError(
            "One column could be a sequence, or many of one step. Pass a vector for one sequence, "
            "or a list of them, such as numpy.split(X.ravel(), numpy.cumsum(lengths)[:-1])."
        )
    return np.asarray(X).ravel(), np.full(len(X), X.shape[1])


def _as_items(X: Any, known: pd.Index | None) -> Any:
    if isinstance(X, str) and known is not None and _has_words(known):
        raise ValueError("This model's symbols are words. Pass a list of them, not one string.")
    if isinstance(X, Mapping | Set) or not isinstance(X, Iterable) or getattr(X, "ndim", 1) == 0:
        raise ValueError(f"Pass a sequence of symbols or a list of them, not {type(X).__name__}.")
    return X if hasattr(X, "__len__") else list(X)


def _is_single(items: Any, known: pd.Index | None) -> bool:
    dtype = getattr(items, "dtype", np.dtype(object))
    if isinstance(items, str | bytes) or dtype == "category" or dtype.kind not in "OUT":
        return True
    kinds = set(map(type, items))
    if any(issubclass(kind, Mapping | Set) and kind is not frozenset for kind in kinds):
        raise ValueError("A sequence needs an order, which a set or a dict lacks. Pass lists.")
    listed = {kind for kind in kinds if hasattr(kind, "__len__") and not issubclass(kind, str)}
    texts = {kind for kind in kinds if issubclass(kind, str)}
    if listed and kinds != listed | texts:
        raise ValueError("Some items are sequences and some are not. Pass a list of sequences.")
    if listed or not texts:
        return bool(kinds) and not listed
    strings = {item for item in items if isinstance(item, str)}
    if not (longer := {each for each in strings if len(each) != 1}):
        return True
    if known is not None and (_has_words(known) or not longer.isdisjoint(known.tolist())):
        return True
    repeat = known is None and len(strings) <= min(_FEW_STRINGS, len(items) / _REPEATS)
    if repeat or kinds != texts:
        raise ValueError(
            f"Strings such as {max(strings)!r:.30} could be symbols, or sequences of characters. "
            "Pass [X] for one sequence of symbols, or [list(each) for each in X] for the other."
        )
    return False


def _has_words(symbols: pd.Index) -> bool:
    """Mostly, since characters may come with a marker such as "<end>"."""
    is_word = [len(symbol) > 1 for symbol in symbols.tolist() if isinstance(symbol, str)]
    return 2 * sum(is_word) > len(is_word)


def _joined(sequences: list[Any]) -> np.ndarray:
    """All steps. Only vectors of one type are joined as they are: NumPy would turn 1 into "1"."""
    dtypes = {getattr(each, "dtype", None) for each in sequences}
    if any(getattr(each, "ndim", 1) != 1 for each in sequences):
        raise ValueError("Each sequence must be a vector of symbols, not a table.")
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        if any(map(np.ma.isMaskedArray, sequences)):
            return _unmasked(np.ma.concatenate(sequences))
        return np.concatenate(sequences)
    return np.fromiter(chain.from_iterable(sequences), object)


def _unmasked(array: Any) -> np.ndarray:
    return np.where(np.ma.getmaskarray(array), np.array(None), array.data)
