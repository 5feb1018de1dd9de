"""Read a tensor from a file of any format."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from latent_tensor.data.readers.files import naming, open_bytes, plain_name
from latent_tensor.data.tensors.arrays import read_npy, read_npz
from latent_tensor.data.tensors.formats import read_matrix_market, read_tns
from latent_tensor.data.tensors.tables import read_long_table
from latent_tensor.tensors.sparse import SparseTensor

TABLES = "csv", "tsv", "parquet", "xlsx"
TENSOR_FORMATS = ("tns", "mtx", "npy", "npz", *TABLES)
_SUFFIXES = {"mm": "mtx", "pq": "parquet", "xlsm": "xlsx", "txt": "csv", "tab": "tsv"}


def read_tensor(
    path: str | os.PathLike[str],
    *,
    modes: Sequence[Hashable] | None = None,
    value: Hashable | None = None,
    array: str | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
) -> SparseTensor | np.ndarray:
    """A float64 array from a dense file, and a `SparseTensor` from any other. Gzip is read too.

    Args:
        modes, value: The columns of a long table, as in `SparseTensor.from_table`.
        array: The name of an array in an .npz file. By default, the one of the highest order.
        format: One of `TENSOR_FORMATS`, needed only where the file's name does not tell.
    """
    path = Path(path).expanduser()
    with naming(path):
        format = tensor_format(path, format)
        if format not in TABLES and (modes is not None or value is not None):
            raise ValueError(f"A file of format {format} has no columns for modes= or value=.")
        if format != "npz" and array is not None:
            raise ValueError("Only an npz file has arrays for array= to choose from.")
        if format in TABLES:
            modes = [modes] if isinstance(modes, str) else modes
            return read_long_table(path, format, modes, value, encoding)
        if format in ("npy", "npz"):
            return read_npy(path) if format == "npy" else read_npz(path, array)
        return (read_tns if format == "tns" else read_matrix_market)(path, encoding)


def tensor_format(path: Path, given: str | None) -> str:
    """The format that is given, or else the one that the file's name tells."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name the file that holds the tensor.")
    with open_bytes(path) as stream:
        if stream.read(2) == b"\x1f\x8b":
            raise ValueError(f"{path} is gzipped. Add .gz to its name.")
    format = Path(plain_name(path)).suffix[1:] if given is None else given.lower()
    format = _SUFFIXES.get(format, format)
    if format == "lt":
        raise ValueError(f"{path} is a saved model or tensor, which lt.load opens.")
    if format not in TENSOR_FORMATS:
        raise ValueError(
            f"The format {format!r:.20} is not read. Save the tensor as one of "
            f"{', '.join(TENSOR_FORMATS)}; or say which it is with format=."
        )
    return format
