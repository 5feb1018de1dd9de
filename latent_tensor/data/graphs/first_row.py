"""Tell a header from a first edge, where the row's words alone do not."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latent_tensor.data.graphs.layout import is_number
from latent_tensor.data.graphs.names import is_usual, key, twins
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.graphs.weights import GAPS
from latent_tensor.data.readers.header import HEAD_ROWS, Row

# Two ids seen nowhere else are an edge where this share of the other edges are as alone.
LONE_EDGES = 0.02


def is_header(row: Row, body: Any, options: Options) -> bool:
    """Weigh the evidence, strongest first, against the Arrow table of the rows below."""
    ends = row[:2]
    below = [column[:HEAD_ROWS].drop_null().to_pylist() for column in body.columns[:10]]
    sample = below[0] + below[1]
    if sample and row == list(map(str, range(len(row)))):
        # pandas writes 0,1 above columns that have no names.
        return not any(map(is_number, sample))
    if any(map(is_number, ends)):
        return False
    others = zip(row[2:], below[2:], strict=False)
    above_numbers = [name for name, cells in others if cells and all(map(is_number, cells))]
    if any(map(is_number, above_numbers)):
        return False
    if any(map(is_usual, above_numbers)):
        return True
    shapes = set(map(_shape, sample))
    if all(_shape(cell) != cell and _shape(cell) in shapes for cell in ends):
        return False
    if _recurs(ends, body):
        return False
    named = any(name.lower() not in GAPS for name in above_numbers)
    if named or any(map(is_usual, ends)) or twins(*map(key, ends)):
        return True
    if isinstance(options.source, int) or not sample:
        return False
    if all(_shape(x) != x for x in sample) and all(_shape(x) == x for x in ends):
        return True
    if _share_alone(body) >= LONE_EDGES:
        return False
    raise ValueError(
        f"The first row, {ends[0][:40]!r} and {ends[1][:40]!r}, may be a header or an edge. If it "
        "is a header, name those columns with source= and target=; if it is an edge, put a header "
        "such as source,target above it."
    )


def _shape(cell: str) -> str:
    """An id with its numbers masked, so that u17 is like u204."""
    return re.sub(r"\d+", "#", cell)


def _recurs(ends: Row, body: Any) -> bool:
    """Whether either cell is a node below. Files joined end to end repeat their header."""
    found = pc.or_(*(pc.is_in(body[i], pa.array(ends)) for i in (0, 1)))
    if all(map(is_usual, ends)):
        found = pc.and_not(found, pc.and_(*(pc.equal(body[i], ends[i]) for i in (0, 1))))
    return bool(pc.any(found).as_py())


def _share_alone(body: Any) -> float:
    """The share of the edges whose ends are in no other edge."""
    ids = pa.chunked_array([*body[0].chunks, *body[1].chunks], pa.string())
    codes = pd.factorize(pd.arrays.ArrowExtensionArray(ids))[0] + 1
    return float((np.bincount(codes)[codes] == 1).reshape(2, -1).all(axis=0).mean())
