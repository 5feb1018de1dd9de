"""A fit as labelled tables."""

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.models.communities.learnt import Learnt
from latent_tensor.models.communities.memberships import (
    DEFAULT_CUT,
    main_labels,
    to_cover,
)

MAX_DENSE_CELLS = 2**24


def column_names(n_communities: int) -> list[str]:
    return [f"community_{i}" for i in range(n_communities)]


def membership_table(shares: sparse.csr_array, nodes: pd.Index) -> pd.DataFrame:
    """Shares by node; in sparse columns where a dense table would be large."""
    names = column_names(shares.shape[1])
    if shares.shape[0] * shares.shape[1] <= MAX_DENSE_CELLS:
        values = shares.toarray().astype(float)
        values /= np.maximum(values.sum(axis=1, keepdims=True), 0.5)
        return pd.DataFrame(values, nodes, names, copy=False)
    # DataFrame.sparse.from_spmatrix fills the gaps of floats with NaN.
    columns = sparse.csc_array(shares, dtype=float)
    arrays = (pd.arrays.SparseArray.from_spmatrix(columns[:, [i]]) for i in range(len(names)))
    return pd.DataFrame(dict(zip(names, arrays, strict=True)), nodes, copy=False)


def members(learnt: Learnt, cut: float) -> list[np.ndarray]:
    """Each community's positions, by falling number of links as a member."""
    cover = sparse.csc_array(to_cover(learnt.table, learnt.n_communities, cut))
    centrality = cover.data * learnt.degrees.sum(axis=1)[cover.indices]
    parts = zip(
        *(np.split(x, cover.indptr[1:-1]) for x in (cover.indices, centrality)), strict=True
    )
    return [nodes[np.argsort(-values, kind="stable")] for nodes, values in parts]


def summary_table(learnt: Learnt, n_members: int) -> pd.DataFrame:
    groups, labels = members(learnt, DEFAULT_CUT), main_labels(learnt.table)
    columns = {
        "size": [len(group) for group in groups],
        "main": np.bincount(labels[labels >= 0]),
        "conductance": learnt.conductance,
        "central": [learnt.nodes[group[:n_members]].tolist() for group in groups],
    }
    return pd.DataFrame(columns).rename_axis("community")


def bridge_table(learnt: Learnt, n_nodes: int) -> pd.DataFrame:
    shares, communities = learnt.table["share"].astype(float), learnt.table["community"]
    bridging = learnt.degrees.sum(axis=1) * shares[:, 1:].sum(axis=1)
    # By share as well as by links, or every hub would lead.
    bridging *= 1 - (shares**2).sum(axis=1)
    rows = np.flatnonzero(shares[:, 1] > 0)
    rows = rows[np.argsort(-bridging[rows], kind="stable")[:n_nodes]]
    columns = {"bridging": bridging[rows]}
    for slot, name in enumerate(("first", "second")):
        columns |= {name: communities[rows, slot], f"{name}_share": shares[rows, slot]}
    return pd.DataFrame(columns, learnt.nodes[rows])
