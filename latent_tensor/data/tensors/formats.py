"""FROSTT's .tns, and Matrix Market."""

from itertools import islice
from operator import gt
from pathlib import Path

import numpy as np
import pandas as pd

from latent_tensor.data.graphs.nodes import EXACT_FLOATS
from latent_tensor.data.readers.files import open_text
from latent_tensor.data.readers.market import check_count, market_header
from latent_tensor.data.tensors.entries import Entries, Line, filled_lines, read_entries
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.sparse import SparseTensor


def read_tns(path: Path, encoding: str) -> SparseTensor:
    """Indices count from 1, or all from 0 if any is 0. The labels are the file's own numbers."""
    with open_text(path, encoding) as stream:
        head = list(islice(filled_lines(stream), 5))
        n_lines, shape, promised = _sizes([line.split() for _, line in head])
        if len(head) == n_lines:
            raise ValueError(f"{path} holds no entries.")
        start, first = head[n_lines]
        separator = next((x[0] for x in (";", "\t", ", ", " ", ",") if x in first), " ")
        order = len(first.replace(separator, " ").split()) - 1
        if order < 1:
            raise ValueError(
                f"Line {start} needs an entry's indices, then its value: {first!r:.60}."
            )
        entries = read_entries(stream, start, Line(order, True, separator), None)
    check_count(promised, len(entries.values))
    return _labelled(entries, shape or entries.shape)


def read_matrix_market(path: Path, encoding: str) -> SparseTensor | np.ndarray:
    """A sparse matrix labelled from 1, or a dense one. SciPy's reader would take 1,5 for 1."""
    with open_text(path, encoding) as stream:
        first = next(filter(str.strip, stream), "")
        line, sizes = next(filled_lines(stream), (0, ""))
        shape, promised, dense, valued, symmetric = market_header(first, sizes)
        entries = read_entries(stream, line + 1, Line(0 if dense else 2, valued, " "), 1)
    (indices, values), (n, width) = entries[:2], shape
    check_count(promised, len(values))
    if dense:
        if not symmetric:
            return values.reshape(width, n).T.copy()
        matrix = np.empty(shape)
        matrix[np.triu_indices(n)] = matrix.T[np.triu_indices(n)] = values
        return matrix
    if symmetric:
        off = indices[:, 0] != indices[:, 1]
        indices, values = np.vstack([indices, indices[off, ::-1]]), np.append(values, values[off])
    return _labelled(entries._replace(indices=indices, values=values), list(shape))


def _sizes(rows: list[list[str]]) -> tuple[int, list[int] | None, int | None]:
    """How many lines state sizes, and the shape and number of entries that they promise.

    Tensor Toolbox writes "sptensor", the order, the shape and the number. The extended FROSTT
    format has the order and the number on one line, and then the shape.
    """
    whole = [[*map(int, row)] if all(map(str.isdecimal, row)) else None for row in rows]
    match whole:
        case [None, [order], [*shape], [count], *_] if rows[0] == ["sptensor"]:
            return 4, shape, count
        case [[order, *count], [*shape], _, *_] if len(count) < 2:
            if order == len(shape) == len(rows[2]) - 1:
                return 2, shape, count[0] if count else None
    return 0, None, None


def _labelled(entries: Entries, shape: list[int]) -> SparseTensor:
    indices, values, base, reached = entries
    if any(map(gt, reached, shape)):
        raise ValueError(
            f"The entries need the shape {brief(tuple(reached))}, which reaches outside the "
            f"header's shape {brief(tuple(shape))}."
        )
    if max(shape) >= EXACT_FLOATS:
        raise ValueError(
            f"A mode of size {max(shape):,} is past the limit of 2^53. If the indices are ids, "
            "read the file as a table with format='csv'."
        )
    labels = tuple(pd.RangeIndex(base, base + size) for size in shape)
    return SparseTensor(indices, values, shape, labels=labels)
