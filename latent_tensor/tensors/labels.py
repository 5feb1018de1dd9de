"""The names of a tensor's modes, and the labels along them."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def as_labels(labels: Any, shape: tuple[int, ...]) -> "tuple[pd.Index, ...] | None":
    """Check a sequence of labels for each mode, or a mapping from the modes' names to them."""
    if labels is None:
        return None
    import pandas as pd

    if len(labels) != len(shape):
        raise ValueError(f"The tensor has {len(shape)} modes, and {len(labels)} lists of labels.")
    given = labels.values() if isinstance(labels, Mapping) else labels
    found = [x if isinstance(x, pd.Index) else pd.Index(x, tupleize_cols=False) for x in given]
    if isinstance(labels, Mapping):
        found = [index.rename(name) for index, name in zip(found, labels, strict=True)]
    for mode, (index, size) in enumerate(zip(found, shape, strict=True)):
        if len(index) != size:
            raise ValueError(f"Mode {mode} has size {size:,}, and {len(index):,} labels.")
    return tuple(found)


def mode_names(labels: "Sequence[pd.Index] | None", order: int) -> list[Hashable]:
    """Each mode's name, or else mode_0, mode_1, …"""
    given = [None] * order if labels is None else [index.name for index in labels]
    return [f"mode_{m}" if name is None else name for m, name in enumerate(given)]


def mode_number(names: Sequence[Hashable], mode: Hashable) -> int:
    """The position of a mode. An integer is always a position, never a name."""
    if isinstance(mode, numbers.Integral):
        if -len(names) <= int(mode) < len(names):
            return int(mode) % len(names)
    elif names.count(mode) == 1:
        return names.index(mode)
    raise ValueError(
        f"No one mode is {mode!r:.40}. Give a number below {len(names)}, or one of {names!r:.300}."
    )
