"""A tensor's file on the command line, and `apply` for a saved tensor."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.cli import output
from latent_tensor.data import locate
from latent_tensor.data.readers.files import naming
from latent_tensor.data.tensors.files import TABLES, read_tensor, tensor_format
from latent_tensor.data.tensors.tables import table_in
from latent_tensor.loading import load
from latent_tensor.tensors import Format, SparseTensor
from latent_tensor.tensors.labels import mode_names
from latent_tensor.tensors.roles import find
from latent_tensor.tensors.tables import as_long


def read_input(path: str, options: Namespace) -> Any:
    """The tensor in a file of data, or in one that `save` wrote."""
    if path.lower().endswith(".lt"):
        if not isinstance(tensor := load(path), Format):
            raise ValueError(f"{path} holds a {type(tensor).__name__}, not a tensor.")
        return tensor
    return read_tensor(
        path,
        modes=options.modes,
        value=options.value,
        array=options.array,
        format=options.format,
        encoding=options.encoding,
    )


@contextmanager
def as_flags() -> Iterator[None]:
    """The library names its options as Python spells them."""
    try:
        yield
    except ValueError as error:
        message = str(error).replace("value=False", "--count").replace("encoding= or ", "")
        message = message.replace("modes=[...]", "--modes A,B,C")
        message = message.replace("tol or max_parameters", "--tol or --max-parameters")
        message = message.replace("max_parameters", "--max-parameters")
        option = r"""\b(modes|value|array|format|unlisted)=(?:['"](\w+)['"])?"""
        raise ValueError(
            re.sub(option, lambda x: f"--{x[1]} {x[2] or ''}".rstrip(), message)
        ) from None


def apply(tensor: Format, options: Namespace) -> pd.DataFrame:
    """The file's rows, each with the tensor's entry at its labels."""
    if len(options.file) > 1 or options.device != "cpu":
        raise ValueError("A tensor is applied to one file of entries, on the CPU.")
    path = Path(options.file[0]).expanduser()
    with as_flags(), naming(path):
        rows, columns = _rows(path, tensor, options)
    labels = tensor.labels or [pd.RangeIndex(size) for size in tensor.shape]
    indices = np.column_stack(
        [_places(x, rows.iloc[:, i]) for x, i in zip(labels, columns, strict=True)]
    )
    known, fitted = (indices >= 0).all(axis=1), np.full(len(rows), np.nan)
    fitted[known] = tensor.at(indices[known])
    if not known.all():
        warnings.warn(
            f"{(~known).sum():,} of {len(rows):,} rows have a label that the tensor lacks, and get "
            "no entry.",
            stacklevel=1,
        )
    return output.beside(rows.reset_index(drop=True), pd.DataFrame({"fitted": fitted}))


def _rows(path: Path, tensor: Format, options: Namespace) -> tuple[pd.DataFrame, list[int]]:
    """A table, and which of its columns is each mode."""
    format, names = tensor_format(path, options.format), mode_names(tensor.labels, tensor.order)
    modes = options.modes or names
    if len(modes) != tensor.order:
        raise ValueError(f"The tensor has {tensor.order} modes, and --modes names {len(modes)}.")
    if format in TABLES:
        rows = as_long(table_in(path, format, modes, options.encoding), guessing=False)
        if options.modes is None and rows.columns[0] == "mode_0":  # the file has no header
            modes = range(tensor.order)
        return rows, [find(list(rows.columns), mode) for mode in modes]
    entries = read_tensor(path, format=format, encoding=options.encoding)
    if not isinstance(entries, SparseTensor) or entries.order != tensor.order:
        raise ValueError(f"A list of entries with {tensor.order} labels or indices each is needed.")
    places = list(entries.indices.T)
    if entries.labels and tensor.labels:  # else both count from their first index
        places = [labels[x] for labels, x in zip(entries.labels, places, strict=True)]
    rows = pd.DataFrame(dict(enumerate([*places, entries.values])))
    return rows.set_axis([*names, "value"], axis=1), [*range(tensor.order)]


def _places(labels: pd.Index, wanted: pd.Series) -> np.ndarray:
    """Each label's position, or -1. Text finds the date or the number that it spells."""
    if not labels.is_unique:
        raise ValueError(f"The tensor repeats a label in the mode {labels.name!r:.40}.")
    found = locate(labels.to_flat_index(), wanted)
    if (lost := (found < 0) & wanted.notna().to_numpy()).any() and labels.dtype.kind in "fbMm":
        found[lost] = locate(labels.astype(str), wanted[lost].astype(str))
    return found
