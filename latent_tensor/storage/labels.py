"""A pandas index as JSON and arrays, from which it comes back with its type."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

# Labels that JSON lacks: how each is written as text, and read. A subclass precedes its base.
_SPELT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "timestamp": (pd.Timestamp, str, pd.Timestamp),
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda x: str(pd.Timedelta(x)), pd.Timedelta),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "na": (type(pd.NA), str, lambda _: pd.NA),
}


def store_labels(index: pd.Index, key: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The JSON for an index. Its numbers go into `arrays`, under names that start with `key`."""
    stored: dict[str, Any]
    if isinstance(index, pd.RangeIndex):
        stored = {"range": [index.start, index.stop, index.step]}
    elif isinstance(index, pd.MultiIndex):
        levels = map(index.get_level_values, range(index.nlevels))
        stored = {"levels": [store_labels(x, f"{key}.{i}", arrays) for i, x in enumerate(levels)]}
    elif isinstance(index, pd.IntervalIndex):
        ends = pd.MultiIndex.from_arrays([index.left, index.right])
        stored = {"ends": store_labels(ends, key, arrays), "closed": index.closed}
    elif isinstance(index, pd.CategoricalIndex):
        categories, arrays[key] = store_labels(index.categories, f"{key}.0", arrays), index.codes
        stored = {"categories": categories, "array": key, "ordered": index.ordered}
    elif isinstance(index, pd.PeriodIndex):
        stored, arrays[key] = {"period": index.freqstr, "array": key}, index.asi8
    elif isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        zone = pa.array(index[:0]).type.tz if getattr(index, "tz", None) else None
        stored = {"clock": f"{index.dtype.kind}8[{index.unit}]", "zone": zone, "array": key}
        arrays[key] = index.asi8
    elif isinstance(index.dtype, np.dtype) and index.dtype.kind in "biuf":
        stored, arrays[key] = {"array": key}, index.to_numpy()
    else:
        plain = index.inferred_type == "string" and not index.hasnans
        items = index.tolist() if plain else [*map(_to_json, index)]
        stored = {"items": items, "type": str(index.dtype)}
    return stored | {"name": _to_json(index.name)}


def restore_labels(stored: dict[str, Any], arrays: dict[str, np.ndarray]) -> pd.Index:
    """The reverse of `store_labels`."""
    labels: Any
    match stored:
        case {"levels": levels}:
            return pd.MultiIndex.from_arrays([restore_labels(level, arrays) for level in levels])
        case {"range": [start, stop, step]}:
            labels = range(start, stop, step)
        case {"ends": {"levels": [left, right]}, "closed": closed}:
            ends = restore_labels(left, arrays), restore_labels(right, arrays)
            labels = pd.IntervalIndex.from_arrays(*ends, closed)
        case {"categories": categories, "array": key, "ordered": ordered}:
            categories = restore_labels(categories, arrays)
            labels = pd.Categorical.from_codes(arrays[key], categories, ordered)
        case {"period": period, "array": key}:
            labels = pd.PeriodIndex.from_ordinals(arrays[key], freq=period)
        case {"clock": clock, "zone": zone, "array": key}:
            labels = pd.Index(arrays[key].view(clock))
            if zone is not None:
                labels = labels.tz_localize("UTC").tz_convert(_time_zone(zone))
        case {"array": key}:
            labels = arrays[key]
        case _:
            labels = pd.Index(np.fromiter(map(_from_json, stored["items"]), object), object)
            labels = labels.astype(stored["type"])
    dtype = getattr(labels, "dtype", None)
    return pd.Index(labels, dtype, name=_from_json(stored["name"]), tupleize_cols=False)


def _time_zone(name: str) -> Any:
    """By Arrow, which knows names and offsets only: pandas would also follow a path."""
    return pa.timestamp("s", name).to_pandas_dtype().tz


def _to_json(label: Any) -> Any:
    if isinstance(label, tuple):
        return [*map(_to_json, label)]
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = pd.Index([label])[0]
    if isinstance(label, str | int | float | np.integer | np.floating | np.bool_ | None):
        return label
    if isinstance(label, pd.Period | pd.Interval) or label is pd.NaT:
        # Rare within tuples and mixtures, so each takes the room of a whole index.
        arrays: dict[str, np.ndarray] = {}
        stored = store_labels(pd.Index([label]), "", arrays)
        return {"index": [stored, {key: array.tolist() for key, array in arrays.items()}]}
    for tag, (kind, spell, _) in _SPELT.items():
        if isinstance(label, kind):
            return {tag: spell(label)}
    raise ValueError(
        f"A file holds labels that are text, numbers, times or tuples of them, and {label!r:.40} "
        f"is a {type(label).__name__}. Turn the labels into text."
    )


def _from_json(label: Any) -> Any:
    match label:
        case list():
            return tuple(map(_from_json, label))
        case {"index": [stored, arrays]}:
            return restore_labels(stored, {key: np.array(x) for key, x in arrays.items()})[0]
        case dict():
            ((tag, text),) = label.items()
            return _SPELT[tag][2](text)
    return label
