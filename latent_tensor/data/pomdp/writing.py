"""Write Cassandra's `.pomdp` format. What it cannot say goes into one comment, as JSON."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.pomdp.tables import Labels, Tables
from latent_tensor.data.pomdp.tokens import KEYWORDS
from latent_tensor.linalg.arguments import as_tolerance
from latent_tensor.storage import replacing
from latent_tensor.storage.labels import restore_labels, store_labels

_MARK = " latent_tensor:"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_RESERVED = KEYWORDS | {"uniform", "identity", "reset", "reward", "cost", "include", "exclude"}


def write_cassandra(
    path: str | os.PathLike[str], tables: Tables, labels: Labels, discount: float
) -> None:
    """Write a file that reads back to the same floats and labels."""
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(tables, labels, discount))


def read_extras(comments: list[str]) -> tuple[float, dict[str, pd.Index]]:
    """The rewards' noise, and the labels that the format does not allow as names."""
    marked = (json.loads(x.removeprefix(_MARK)) for x in comments if x.startswith(_MARK))
    extras: dict[str, Any] = next(marked, {})
    arrays = {key: _array(*stored) for key, stored in extras.get("arrays", {}).items()}
    labels = {x: restore_labels(extras[x], arrays) for x in Labels._fields if x in extras}
    return as_tolerance(extras.get("noise", 0.0)), labels


def _array(items: list[float], dtype: str) -> np.ndarray:
    if np.dtype(dtype).kind not in "biuf":  # any other may ask for gigabytes an item
        raise TypeError(f"Arrays of labels hold numbers, not {dtype!r:.40}.")
    return np.array(items, dtype)


def _lines(tables: Tables, labels: Labels, discount: float) -> Iterator[str]:
    yield from (f"discount: {_number(discount)}", "values: reward")
    extras: dict[str, object] = {"noise": tables.noise} if tables.noise else {}
    arrays: dict[str, np.ndarray] = {}
    names = []
    for kind, index in zip(Labels._fields, labels, strict=True):
        named = all(type(x) is str and _NAME.fullmatch(x) for x in index)
        named = named and _RESERVED.isdisjoint(x.lower() for x in index)
        names.append(list(index) if named else list(map(str, range(len(index)))))
        yield f"{kind}: {' '.join(index) if named else len(index)}"
        if not named and not (index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))):
            extras[kind] = store_labels(index, kind, arrays)
    if arrays:
        extras["arrays"] = {key: [x.tolist(), x.dtype.str] for key, x in arrays.items()}
    if extras:
        yield f"#{_MARK} {json.dumps(extras)}"
    yield f"start: {_row(tables.start)}"
    states, actions, observations = names
    steps = [(a, s, f"{actions[a]} : {states[s]}") for a, s in np.ndindex(tables.rewards.shape)]
    for key, table, columns in (
        ("T", tables.transitions, states),
        ("O", tables.observations, observations),
    ):
        yield ""
        for a, s, step in steps:
            row = table[a, s]
            if 8 * len(used := np.flatnonzero(row)) > len(row):
                yield f"{key}: {step} {_row(row)}"
            else:
                yield from (f"{key}: {step} : {columns[i]} {_number(row[i])}" for i in used)
    yield ""
    for a, s, step in steps:
        if tables.payoffs is None:
            yield f"R: {step} : * : * {_number(tables.rewards[a, s])}"
            continue
        rows, values = tables.payoffs.rows[a, s], tables.payoffs.values
        usual = np.bincount(rows).argmax()
        others = [(states[t], rows[t]) for t in np.flatnonzero(rows != usual)]
        for reached, code in [("*", usual), *others]:
            paid = _row(values[code]) if np.ptp(values[code]) else f": * {_number(values[code, 0])}"
            yield f"R: {step} : {reached} {paid}"


def _number(value: Any) -> str:
    """The shortest digits that give the float back. Not every solver reads exponents."""
    return np.format_float_positional(value, trim="0")


def _row(values: np.ndarray) -> str:
    return " ".join(map(_number, values))
