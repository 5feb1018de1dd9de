"""Node ids: their one order, and the way from an id to its row."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latent_tensor.kernels.threads import map_blocks

PLAIN_INTEGER = r"^(0|-?[1-9][0-9]{0,99})$"
# Past this, a float no longer holds every whole number.
EXACT_FLOATS = 2**53


def as_ids(ids: Any) -> pd.Index:
    """Ids in a flat index, each as it was: a tuple stays one id, and a mixture stays mixed."""
    if isinstance(ids, pd.MultiIndex):
        return ids.to_flat_index()
    if not isinstance(ids, pd.Index | pd.Series | np.ndarray):
        ids = np.fromiter(ids, object)
    index = pd.Index(ids, dtype=object if ids.dtype == object else None, tupleize_cols=False)
    if index.dtype == object and index.inferred_type == "integer":
        with suppress(OverflowError, TypeError, ValueError):
            return index.astype(np.int64)
    return index


def number_nodes(
    columns: Sequence[pd.Index], from_text: bool = False
) -> tuple[pd.Index, list[np.ndarray]]:
    """The distinct ids of all columns in canonical order, and each column as positions in them.

    With `from_text`, ids that all spell integers become integers.
    """
    try:
        parts = map_blocks(pd.factorize, columns, -1 if len(columns[0]) > 100_000 else 1)
    except TypeError as error:
        raise ValueError(f"A node id must be hashable, as a string is ({error}).") from None
    for codes, _ in parts:
        if (codes < 0).any():
            raise ValueError(
                f"A node id is missing in data row {codes.argmin() + 1:,}. Drop such rows. (pandas "
                "reads the id NA as missing unless given keep_default_na=False.)"
            )
    distinct = [plain_ids(ids) for _, ids in parts]
    if len({ids.dtype for ids in distinct}) > 1:
        # Joining int64 with uint64 or float64 would round long ids.
        distinct = [ids.astype(object) for ids in distinct]
    merged, nodes = pd.factorize(distinct[0].append(distinct[1:]))
    nodes = plain_ids(nodes)
    order = canonical_order(nodes)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    ranks = np.split(rank[merged], np.cumsum([len(ids) for ids in distinct[:-1]], dtype=int))
    nodes = integers_if_lossless(nodes[order]) if from_text else nodes[order]
    return nodes, [ranks[i][codes] for i, (codes, _) in enumerate(parts)]


def plain_ids(ids: pd.Index) -> pd.Index:
    """Distinct ids in the type that pandas gives them by default, whatever held them."""
    if isinstance(ids, pd.CategoricalIndex):
        ids = ids.astype(ids.categories.dtype)
    if isinstance(ids.dtype, pd.ArrowDtype):
        ids = pd.Index(pa.array(ids).to_pandas())
    ids = as_ids(ids).rename(None)
    if ids.dtype.kind == "f" and (ids % 1 == 0).all() and (abs(ids) < EXACT_FLOATS).all():
        return ids.astype(np.int64)
    if ids.dtype.kind in "iu":
        return ids.astype(np.int64 if not len(ids) or ids.max() < 2**63 else np.uint64)
    return ids.infer_objects() if ids.inferred_type == "string" else ids


def canonical_order(ids: pd.Index) -> np.ndarray:
    """Numbers and plain integers in strings by value, other strings by code point."""
    if ids.inferred_type == "string":
        texts = pa.array(ids, pa.large_string())
        if not _spell_integers(texts):
            return pc.sort_indices(texts).to_numpy().astype(np.intp)
        ids = integers_if_lossless(ids)
        keys: list[Any] = [] if ids.dtype.kind == "i" else list(map(int, ids))
    else:
        keys = list(map(_sort_key, ids)) if ids.dtype == object else []
    return np.array(sorted(range(len(keys)), key=keys.__getitem__)) if keys else ids.argsort()


def _sort_key(node: Any) -> tuple[Any, ...]:
    """Numbers, then strings, then tuples, then all else by type and repr."""
    if isinstance(node, Real):
        return 0, node
    if isinstance(node, str):
        return 1, node
    if isinstance(node, tuple):
        return 2, tuple(map(_sort_key, node))
    if isinstance(node, frozenset):
        return 3, sorted(map(_sort_key, node))
    # The default repr is an address, which changes from run to run: such ids keep their order.
    return 4, type(node).__name__, "" if type(node).__repr__ is object.__repr__ else repr(node)


def _spell_integers(texts: Any) -> bool:
    return all(
        pc.all(pc.match_substring_regex(part, PLAIN_INTEGER), skip_nulls=False).as_py()
        for part in (texts[:100], texts)
    )


def integers_if_lossless(ids: pd.Index) -> pd.Index:
    """Strings as int64 if every one of them is exactly how its integer is written."""
    if pd.api.types.is_string_dtype(ids) and _spell_integers(texts := pa.array(ids)):
        with suppress(pa.ArrowInvalid):
            return pd.Index(np.asarray(texts.cast(pa.int64())))
    return ids


def two_sides(first: pd.Index, second: pd.Index) -> tuple[pd.Index, np.ndarray]:
    """The nodes of a bipartite graph, the first side first, and the side of each."""
    sides = np.arange(len(first) + len(second)) >= len(first)
    if first.dtype != second.dtype:
        first, second = first.astype(object), second.astype(object)
    ids = first.append(second).rename(None)
    if ids.is_unique:
        return ids, sides
    return pd.MultiIndex.from_arrays([sides.astype(np.int64), ids], names=["side", "id"]), sides


def locate(nodes: pd.Index, ids: Iterable[Any], side: int | None = None) -> np.ndarray:
    """The position of each id among `nodes`, or -1.

    Where `nodes` is a MultiIndex, give (side, id) pairs, or plain ids and their `side`; a plain id
    without one is found if only one side has it. Otherwise `side` is ignored. Among nodes that are
    all integers or all strings, 7 and "7" name the same one, since files do not tell them apart.
    """
    wanted = as_ids(ids)
    if not isinstance(nodes, pd.MultiIndex):
        return _find(nodes, wanted)
    sides = np.full(len(wanted), -1 if side is None else int(side))
    if wanted.dtype == object:
        sided = [isinstance(x, tuple) and len(x) == 2 and x[0] in (0, 1) for x in wanted]
        sides[sided] = [node[0] for node in wanted[sided]]
        wanted = as_ids(x[1] if has else x for x, has in zip(wanted, sided, strict=True))
    found = []
    for number in 0, 1:
        rows = np.flatnonzero(nodes.get_level_values(0) == number)
        at = np.append(rows, -1)[_find(nodes.get_level_values(1)[rows], wanted)]
        found.append(np.where(sides == 1 - number, -1, at))
    if (both := np.minimum(*found) >= 0).any():
        node = wanted[both].tolist()[0]
        raise ValueError(f"Both sides have a node {node!r}. Write (0, {node!r}) or (1, {node!r}).")
    return np.maximum(*found)


def _find(nodes: pd.Index, wanted: pd.Index) -> np.ndarray:
    nodes = as_ids(nodes)
    codes, distinct = pd.factorize(wanted)
    distinct = plain_ids(distinct)
    found = nodes.get_indexer(distinct)
    kinds = {"integer", "string"}
    if nodes.inferred_type in kinds and distinct.inferred_type != nodes.inferred_type:
        lost = found < 0
        if lost.any():
            found[lost] = nodes.astype(str).get_indexer(distinct[lost].astype(str))
    return np.append(found, -1)[codes]
