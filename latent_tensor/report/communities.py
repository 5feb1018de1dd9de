"""The report on a community model. Its size is bounded whatever the number of nodes."""

import base64
from bisect import bisect_right
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.report.arrangement import bubble_map, neighbours
from latent_tensor.report.labels import shorten
from latent_tensor.report.page import Page, Target, significant

if TYPE_CHECKING:
    from latent_tensor.models.communities.estimator import CommunityModel

MAX_MEMBERS = 30_000  # listed in all
_BRIDGES, _NEIGHBOURS, _NAME_LENGTH = 2000, 5, 80
_SHARES_SHOWN, _LEAST_SHARE = 4, 0.03
# The heat map has a byte a cell: log₂ of the rate, from −16 to 16 in eighths.
_STEPS_PER_DOUBLING, _CHANCE_CODE = 8, 128
_MOST_WITH_EXACT_RATES = 200


def write_community_report(
    model: "CommunityModel", file_or_path: Target, *, title: str | None = None
) -> None:
    """Write one offline HTML page: a map, members, bridges and the connectivity heat map."""
    groups, table = model.communities(), model.describe(0)
    bridges, ids = model.bridges(_BRIDGES), model.memberships_.index
    sizes, rates = table["size"].to_numpy(), model.connectivity_.to_numpy()
    depth = _depth(sizes)
    listed = [positions_of(ids, group[:depth]) for group in groups]
    bridging = positions_of(ids, bridges.index.tolist())
    shown = pd.Index(pd.unique(np.concatenate([*listed, bridging])))
    affinity = _affinity(model, sizes)
    codes = np.log2(np.maximum(rates, 1e-9)) * _STEPS_PER_DOUBLING + _CHANCE_CODE
    data = {
        "map": bubble_map(affinity, sizes),
        "kind": model.summary_.kind,
        "nNodes": len(ids),
        "sizes": sizes.tolist(),
        "main": table["main"].tolist(),
        "conductance": significant(table["conductance"], 2),
        "inside": significant(np.diag(rates)),
        "neighbours": neighbours(affinity, _NEIGHBOURS),
        "members": [shown.get_indexer(group).tolist() for group in listed],
        "bridges": shown.get_indexer(bridging).tolist(),
        "nodes": [shorten(node, _NAME_LENGTH) for node in ids[shown].tolist()],
        "shares": _largest_shares(share_matrix(model)[shown.to_numpy()]),
        "rates": {
            "codes": base64.b64encode(codes.round().clip(0, 255).astype(np.uint8, "C")).decode(),
            "exact": significant(rates.ravel(), 2) if len(rates) <= _MOST_WITH_EXACT_RATES else [],
            "chance": _CHANCE_CODE,
            "steps": _STEPS_PER_DOUBLING,
        },
    }
    facts = [
        (f"{len(sizes):,}", "community" if len(sizes) == 1 else "communities"),
        (f"{model.summary_.n_nodes:,}", "nodes"),
        (f"{model.summary_.n_edges:,}", "edges"),
        (f"{model.modularity_:z.2f}", "modularity"),
    ]
    if unassigned := int((model.labels_ < 0).sum()):
        facts.append((f"{unassigned:,}", "unassigned"))
    scripts = "heatmap.js", "communities.js"
    source = str(model.summary_)
    page = Page("communities", title or "Communities", facts, model.notes_, source, scripts, data)
    page.write(file_or_path)


def _affinity(model: "CommunityModel", sizes: np.ndarray) -> np.ndarray:
    """About the links between two communities over the geometric mean of their sizes.

    No rate is quite 0, so a pair that is expected to have under half a link counts as unlinked.
    """
    rates, pairs = model.connectivity_.to_numpy(), np.outer(sizes, sizes) / sizes.sum() ** 2
    links = (rates + rates.T) * pairs * model.summary_.n_edges
    return np.where(links < 0.5, 0, links / np.sqrt(pairs))


def share_matrix(model: "CommunityModel") -> sparse.csr_array:
    """`memberships_`, without ever making sparse columns dense."""
    table = model.memberships_
    is_sparse = isinstance(table.dtypes.iloc[0], pd.SparseDtype)
    return sparse.csr_array(table.sparse.to_coo() if is_sparse else table.to_numpy())


def positions_of(ids: pd.Index, nodes: list[Any]) -> np.ndarray:
    """Where each node is among the ids, or −1. A tuple is one id."""
    return ids.get_indexer(pd.Index(nodes, tupleize_cols=isinstance(ids, pd.MultiIndex)))


def _depth(sizes: np.ndarray) -> int:
    """How many members of each community fit, small ones leaving their room to the large."""
    depths = range(1, int(sizes.max()) + 1)
    return bisect_right(depths, MAX_MEMBERS, key=lambda depth: np.minimum(sizes, depth).sum())


def _largest_shares(shares: sparse.csr_array) -> list[list[int]]:
    """For each node: community, percent, community, percent, …, the largest first."""
    rows = []
    for start, stop in pairwise(shares.indptr.tolist()):
        values, columns = shares.data[start:stop].tolist(), shares.indices[start:stop].tolist()
        pairs = sorted(zip(values, columns, strict=True), key=lambda pair: -pair[0])
        kept = [pair for pair in pairs[:_SHARES_SHOWN] if pair[0] >= _LEAST_SHARE]
        rows.append([x for share, column in kept for x in (column, round(100 * share))])
    return rows
