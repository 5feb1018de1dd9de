"""Reading a tensor's file, beside the readers that people use for it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import latent_tensor as lt
from benchmarks.timing import median_seconds

SHAPE = 20_000, 10_000, 5_000


def write_entries(path, n, header="", separator=" "):
    rng = np.random.default_rng(0)
    columns = [*(rng.integers(1, size + 1, n) for size in SHAPE), rng.random(n).round(6)]
    with path.open("wb") as file:
        file.write(header.encode())
        options = csv.WriteOptions(include_header=False, delimiter=separator)
        csv.write_csv(pa.table(columns, list("ijkv")), file, options)


def with_pyttb(path):
    """It neither sorts the entries nor sums duplicates."""
    import pyttb

    return pyttb.import_data(str(path))


def with_pandas(path):
    """What a TensorLy user writes, as it has no reader."""
    import sparse

    table = pd.read_csv(path, sep=" ", header=None, skiprows=4)
    return sparse.COO(table.iloc[:, :-1].to_numpy().T - 1, table.iloc[:, -1].to_numpy(), SHAPE)


def tensor_files(options, sizes=(10_000, 1_000_000, 10_000_000)):
    """Entries in random order, under the header that pyttb needs."""
    readers = {"ours": lt.read_tensor, "pyttb": with_pyttb, "pandas and sparse": with_pandas}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "entries.tns"
        for n in sizes:
            write_entries(path, n, f"sptensor\n3\n{' '.join(map(str, SHAPE))}\n{n}\n")
            ours, *peers = seconds = [median_seconds(read, path) for read in readers.values()]
            row = dict(zip(readers, seconds, strict=True))
            yield {"entries": f"{n:,}", **row, "speed-up": min(peers) / ours}
