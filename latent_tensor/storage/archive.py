"""The model file: an uncompressed zip of `model.json` and `.npy` arrays. Nothing is pickled."""

import io
import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

FORMAT_VERSION = 1
_HEADER = "model.json"


@dataclass(frozen=True)
class Archive:
    """The name of a kind of model, its JSON values and its numeric arrays."""

    kind: str
    values: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write_archive(archive: Archive, file: BinaryIO) -> None:
    """Write an archive. The same one always gives the same bytes."""
    header = {"version": FORMAT_VERSION, "kind": archive.kind, "values": archive.values}
    with zipfile.ZipFile(file, "w") as folder:
        folder.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, default=lambda x: x.item()))
        for name, array in archive.arrays.items():
            with folder.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), (1, 0), False)


def read_archive(path: str | os.PathLike[str]) -> Archive:
    """Read an archive, in memory that the file's own size bounds."""
    path = Path(path).expanduser()
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as folder:
                members = folder.infolist()
                if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                    raise ValueError("it is compressed")
                if sum(max(m.file_size, m.compress_size) for m in members) > path.stat().st_size:
                    raise ValueError("it claims more than it holds")
                header = json.loads(folder.read(_HEADER))
                version, kind, values = int(header["version"]), header["kind"], header["values"]
                names = [name for name in folder.namelist() if name.endswith(".npy")]
                arrays = {name[:-4]: _read_array(folder.read(name)) for name in names}
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json and NumPy raise a dozen types between them
            raise ValueError(f"{path} is not a model file, or is damaged: {error}.") from None
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this latent_tensor reads up to "
            f"{FORMAT_VERSION}. Upgrade the package."
        )
    return Archive(str(kind), values, arrays)


def _read_array(content: bytes) -> np.ndarray:
    """`np.load` would allocate whatever size the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise ValueError("an array is not numeric")
    array = np.frombuffer(content, dtype, offset=stream.tell())
    return array.reshape(shape, order="F" if fortran else "C").copy()
