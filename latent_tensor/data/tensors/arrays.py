"""NumPy's files, and those of SciPy's and `sparse`'s sparse arrays. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from scipy import sparse

from latent_tensor.data.columns import list_names
from latent_tensor.data.readers.files import check_inflation, open_bytes
from latent_tensor.tensors.format import as_real, check_cells
from latent_tensor.tensors.sparse import SparseTensor

_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TokenError, TypeError


def read_npy(path: Path) -> np.ndarray:
    """The array, as float64."""
    with open_bytes(path) as stream, _damage(path):
        shape, dtype = _header(stream)
        size = math.prod(shape) * dtype.itemsize
        if path.suffix.lower() == ".gz":
            check_inflation(path, size)
        elif size > path.stat().st_size:
            raise ValueError(f"Its header claims {size:,} bytes, which it lacks. Copy it again.")
        return as_real(_array(stream))


def read_npz(path: Path, name: str | None) -> SparseTensor | np.ndarray:
    """The array that is named, or else the sparse array, or else the one of the highest order."""
    with open_bytes(path) as stream, _damage(path), zipfile.ZipFile(stream) as folder:
        members = {x.filename[:-4]: x for x in folder.infolist() if x.filename.endswith(".npy")}
        orders, sizes = {}, {}
        for key, member in members.items():
            with folder.open(member) as part:
                shape, dtype = _header(part)
            orders[key], sizes[key] = len(shape), math.prod(shape) * dtype.itemsize
            if sizes[key] > member.file_size:
                raise ValueError(f"Its array {key!r:.40} claims more than it holds. Copy it again.")

        def read(key: str) -> np.ndarray:
            check_inflation(path, sizes[key])
            with folder.open(members[key]) as part:
                return _array(part)

        if (
            name is None
            and {"data", "shape"} <= set(members)
            and {"format", "fill_value"} & {*members}
        ):
            check_inflation(path, sum(sizes.values()))
            return _as_sparse({key: read(key) for key in members})
        highest = [key for key, order in orders.items() if order == max(orders.values())]
        if name not in members and (name is not None or len(highest) != 1):
            raise ValueError(f"Choose one of its arrays with array=: {list_names(members)}.")
        return as_real(read(highest[0] if name is None else name))


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"{path} is not a whole NumPy file ({error}). Save it again.") from None


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)[::2]
    return np.lib.format.read_array_header_2_0(stream)[::2]


def _array(stream: IO[bytes]) -> np.ndarray:
    stream.seek(0)
    shape, dtype = _header(stream)
    if dtype.hasobject:
        raise ValueError("It holds pickled objects, which are never read. Save plain numbers.")
    check_cells(shape)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _as_sparse(parts: dict[str, np.ndarray]) -> SparseTensor:
    """The libraries' own loaders follow the indices unchecked."""
    shape, values = tuple(parts["shape"].tolist()), parts["data"]
    layout = parts["format"].astype(str).item() if "format" in parts else "gcxs"
    if (fill := parts.get("fill_value", 0)) != 0:
        raise ValueError(f"Its unlisted entries are {fill}, and a sparse tensor's are 0.")
    if "coords" in parts:
        return SparseTensor(parts["coords"].T, values, shape)
    if layout == "coo":
        return SparseTensor(np.column_stack([parts["row"], parts["col"]]), values, shape)
    if layout not in ("csr", "csc", "gcxs"):
        raise ValueError(f"Its layout is {layout!r:.20}. Save it as csr, csc or coo.")
    # Rows are the compressed axes, taken together, and columns the others.
    axes = np.ravel(parts.get("compressed_axes", int(layout == "csc"))).tolist()
    axes = axes if len(shape) > 1 else []
    others = [axis for axis in range(len(shape)) if axis not in axes]
    sizes = [[shape[axis] for axis in group] for group in (axes, others)]
    arrays = values, parts["indices"], parts["indptr"]
    matrix = sparse.csr_array(arrays, shape=tuple(map(math.prod, sizes)))
    matrix.check_format(full_check=True)
    entries = matrix.tocoo()
    indices = np.empty((entries.nnz, len(shape)), np.int64)
    for group, size, flat in zip((axes, others), sizes, entries.coords, strict=True):
        if group:
            indices[:, group] = np.transpose(np.unravel_index(flat, size))
    return SparseTensor(indices, entries.data, shape)
