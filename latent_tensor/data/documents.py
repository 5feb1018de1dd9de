"""Tell apart the many ways to hold documents in Python, and bring them to three."""

import os
import reprlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.columns import choose_text_column
from latent_tensor.data.counts import as_counts, check_values, from_triples

TEXT = pa.large_string()
TOKENS = pa.large_list(TEXT)
CONVERSION_DOCUMENTS = 4096


@dataclass(frozen=True, eq=False)
class Documents:
    """Documents that are checked but not yet prepared.

    Attributes:
        content: Arrow texts, Arrow lists of tokens, or canonical counts.
        index: A label for each document.
        metadata: A table's other columns.
        vocabulary: The words of the counts' columns, where they have names.
        open_ended: The counts came without a width, which is then the highest id used.
    """

    content: pa.ChunkedArray | sparse.csr_array = field(repr=False)
    index: pd.Index
    metadata: pd.DataFrame | None = field(default=None, repr=False)
    vocabulary: np.ndarray | None = field(default=None, repr=False)
    open_ended: bool = field(default=False, repr=False)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def is_counts(self) -> bool:
        return sparse.issparse(self.content)


def as_documents(X: Any, n_jobs: int | None = 1) -> Documents:
    """Check texts, token lists, bags of words or counts in any container."""
    if isinstance(X, Documents):
        return X
    if isinstance(X, str | bytes | os.PathLike):
        raise ValueError(
            "Expected many documents, but got one string or path. Put a single document in a "
            "list, [text]; read a file with lt.read_corpus(path)."
        )
    if isinstance(X, pd.DataFrame):
        return _from_frame(X, n_jobs)
    if isinstance(X, pd.Series):
        return replace(_from_series(X, n_jobs), index=X.index)
    if isinstance(X, pa.Array | pa.ChunkedArray):
        return _from_items(X.to_pylist(), n_jobs)
    if sparse.issparse(X):
        return _numbered(as_counts(X, n_jobs))
    if type(X).__module__.startswith("sparse."):
        return _from_pydata(X.asformat("coo"))
    if isinstance(X, Mapping):
        return replace(_from_items(list(X.values()), n_jobs), index=pd.Index(list(X)))
    if hasattr(X, "__array__"):
        return _from_array(X, n_jobs)
    if isinstance(X, Set) or not (isinstance(X, Iterable) or hasattr(X, "__getitem__")):
        raise ValueError(f"Expected a list of documents or counts, not {type(X).__name__}.")
    return _from_items(list(X), n_jobs)


def as_vocabulary(names: Iterable[Any]) -> np.ndarray:
    """Column names as an array of distinct strings."""
    words = pd.Index([str(name) for name in names], dtype=object)
    if words.has_duplicates:
        repeated = words[words.duplicated()][0]
        raise ValueError(f"The word {repeated!r} names two columns. Add them up or rename one.")
    return words.to_numpy(copy=True)


def as_texts(items: list[Any]) -> pa.ChunkedArray:
    """Strings as Arrow text. A missing one is empty, and a number is what it spells."""
    chunks = []
    for start in range(0, len(items), CONVERSION_DOCUMENTS):
        batch = items[start : start + CONVERSION_DOCUMENTS]
        try:
            chunk = pa.array(batch, TEXT, from_pandas=True)
        except (pa.ArrowException, UnicodeError):
            chunk = pa.array([_spell(item) for item in batch], TEXT)
        chunks.append(chunk.fill_null("") if chunk.null_count else chunk)
    return pa.chunked_array(chunks, TEXT)


def as_token_lists(items: list[Any]) -> pa.Array:
    """Lists of strings as Arrow lists. A missing one is empty."""
    if any(isinstance(item, str) and item for item in items):
        raise ValueError("Expected a list of tokens for every document, but one is a string.")
    lists = [item if type(item) is list else [] if _missing(item) else list(item) for item in items]
    try:
        return pa.array(lists, TOKENS, from_pandas=True)
    except (pa.ArrowException, UnicodeError) as error:
        raise ValueError(f"Every token must be a string of valid Unicode: {error}") from None


def _missing(item: Any) -> bool:
    return pd.api.types.is_scalar(item) and bool(pd.isna(item))


def _is_list(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes)


def _spell(item: Any) -> bytes:
    if _is_list(item):
        raise ValueError(f"The documents mix texts with lists, such as {reprlib.repr(item)}.")
    # Half a surrogate pair, as a cut-off post ends in, has no UTF-8 form.
    return b"" if _missing(item) else str(item).encode(errors="replace")


def _numbered(content: pa.ChunkedArray | sparse.csr_array, open_ended: bool = False) -> Documents:
    size = content.shape[0] if sparse.issparse(content) else len(content)
    return Documents(content, pd.RangeIndex(size), open_ended=open_ended)


def _from_series(series: pd.Series, n_jobs: int | None) -> Documents:
    if isinstance(series.array, pd.arrays.ArrowExtensionArray):
        texts = pa.chunked_array(series.array.__arrow_array__())
        if texts.type in (TEXT, pa.string()):
            texts = texts.cast(TEXT)
            return _numbered(pc.fill_null(texts, "") if texts.null_count else texts)
    return _from_items(series.tolist(), n_jobs)


def _from_frame(frame: pd.DataFrame, n_jobs: int | None) -> Documents:
    frame = frame.infer_objects() if any(frame.dtypes == np.dtype(object)) else frame
    types = set(frame.dtypes)
    if not all(map(pd.api.types.is_numeric_dtype, types)):
        position = choose_text_column(frame, None, "The table", "Pass one, as table[name].")
        others = frame.iloc[:, np.arange(frame.shape[1]) != position]
        documents = as_documents(frame.iloc[:, position], n_jobs)
        return replace(documents, metadata=others if others.shape[1] else None)
    if types and all(isinstance(t, pd.SparseDtype) for t in types):
        # pandas 3 marks the gaps of a frame made from a float matrix as NaN.
        if any(t.fill_value != 0 and not pd.isna(t.fill_value) for t in types):
            raise ValueError("A sparse table of counts must have the fill value 0.")
        columns = [column.array for _, column in frame.items()]
        counts = from_triples(
            np.concatenate([column.sp_index.indices for column in columns]),
            np.repeat(np.arange(len(columns)), [column.npoints for column in columns]),
            np.concatenate([column.sp_values for column in columns]),
            frame.shape,
        )
    elif len(types) == 1 and isinstance(next(iter(types)), np.dtype):
        counts = as_counts(frame.to_numpy(), n_jobs)
    else:
        counts = as_counts(frame.to_numpy(np.float64, na_value=np.nan), n_jobs)
    named = frame.shape[1] > 0 and not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    return Documents(counts, frame.index, None, as_vocabulary(frame.columns) if named else None)


def _from_pydata(array: Any) -> Documents:
    if array.ndim != 2 or array.fill_value != 0 or array.dtype.kind == "c":
        raise ValueError("Expected 2D array of real counts with the fill value 0.")
    return _numbered(from_triples(array.coords[0], array.coords[1], array.data, array.shape))


def _from_array(X: Any, n_jobs: int | None) -> Documents:
    if np.ma.is_masked(X):
        check_values(np.array([np.nan]))
    array = np.asarray(X)
    if array.dtype.kind in "OSTU" and array.ndim == 1:
        return _from_items(array.tolist(), n_jobs)
    if (
        array.dtype.kind in "OTU"
        and array.ndim == 2
        and any(isinstance(x, str) for x in array.flat)
    ):
        return _from_items((array[:, 0] if array.shape[1] == 1 else array).tolist(), n_jobs)
    return _numbered(as_counts(array, n_jobs))


def _from_items(items: list[Any], n_jobs: int | None) -> Documents:
    kinds = set(map(type, items))
    if any(issubclass(kind, bytes) for kind in kinds):
        raise ValueError("A document is bytes, not text. Decode it first, with bytes.decode().")
    if any(issubclass(kind, Mapping) for kind in kinds):
        raise ValueError("A document is a dict. Pass its text, or pandas.DataFrame(documents).")
    if not any(issubclass(kind, Iterable) and not issubclass(kind, str) for kind in kinds):
        if not any(isinstance(item, str) for item in items) and not all(map(_missing, items)):
            raise ValueError(
                f"Expected 2D array, got 1D array instead: {reprlib.repr(items)} holds neither "
                "texts nor rows of counts. Reshape your data so that a row is a document."
            )
        return _numbered(as_texts(items))

    for item in items:
        if not (_is_list(item) or _missing(item) or item == ""):
            raise ValueError(f"The documents mix lists with values such as {reprlib.repr(item)}.")
    lists = [item if type(item) is list else list(item) if _is_list(item) else [] for item in items]
    first = next((entry for entry in chain.from_iterable(lists) if entry is not None), None)
    if first is None:
        # Empty lists are as much bags as token lists; as bags they suit any model.
        return _numbered(as_counts(np.zeros((len(lists), 0))), open_ended=True)
    if isinstance(first, str):
        return _numbered(pa.chunked_array([as_token_lists(lists)]))
    if isinstance(first, Number | np.bool_):
        if len(set(map(len, lists))) > 1:
            raise ValueError("Rows of counts differ in length. If they are tokens, use strings.")
        return _numbered(as_counts(np.array(lists), n_jobs))
    return _numbered(_from_bags(lists), open_ended=True)


def _from_bags(bags: list[list[Any]]) -> sparse.csr_array:
    lengths = [len(bag) for bag in bags]
    try:
        flat = (x for word, count in chain.from_iterable(bags) for x in (word, count))
        pairs = np.fromiter(flat, np.float64).reshape(-1, 2)
    except (TypeError, ValueError):
        pairs = None
    if pairs is None or not np.isfinite(pairs[:, 0]).all():
        raise ValueError("Expected each document to be a list of strings or of (id, count) pairs.")
    shape = len(bags), max(int(pairs[:, 0].max()), 0) + 1
    return from_triples(np.repeat(np.arange(len(bags)), lengths), pairs[:, 0], pairs[:, 1], shape)
