"""Plots of memberships, and of a graph in the order of its communities."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data import as_graph
from latent_tensor.report.communities import positions_of, share_matrix
from latent_tensor.report.plots import canvas

if TYPE_CHECKING:
    from latent_tensor.models.communities.estimator import CommunityModel

_MAX_BARS, _MAX_NAMED = 600, 200
_PIXELS = 400
_LEAST_LABELLED = 0.025  # of an axis


def plot_memberships(
    model: "CommunityModel", nodes: Iterable[Any] | None = None, *, ax: Any = None
) -> Any:
    """A stacked bar of each node's shares.

    `nodes`, such as `model.bridges().index`, get a named row each. Otherwise all nodes stand side
    by side in the order of their main communities, thinned evenly to 600.
    """
    check_is_fitted(model)
    shares, labels = share_matrix(model), model.labels_.to_numpy()
    if nodes is not None:
        return _named_bars(model, shares, [nodes] if isinstance(nodes, str) else list(nodes), ax)
    order = _node_order(shares, labels)
    order = order[labels[order] >= 0]
    order = order[np.linspace(0, len(order) - 1, min(len(order), _MAX_BARS)).astype(int)]
    (ax,) = canvas.panels(ax, 1, (9, 2.8))
    from matplotlib.collections import PolyCollection

    boxes, colours = [], []
    for x, values in enumerate(shares[order].toarray()):
        used = np.argsort(-values, kind="stable")[: np.count_nonzero(values)]
        for i, top in zip(used, values[used].cumsum(), strict=True):
            boxes.append([(x, top - values[i]), (x + 1, top - values[i]), (x + 1, top), (x, top)])
            colours.append(canvas.colour(i))
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0, antialiased=False))
    ax.set(xlim=(0, len(order)), ylim=(0, 1), xlabel="Nodes, by main community", ylabel="Share")
    canvas.as_percent(ax.yaxis)
    _mark_communities(labels[order], ax.xaxis)
    return ax


def plot_adjacency(model: "CommunityModel", graph: Any, *, ax: Any = None) -> Any:
    """The graph's adjacency matrix with its nodes in the order of their main communities.

    Above 400 nodes, a pixel counts the links between two runs of nodes. Unassigned nodes are last.
    """
    check_is_fitted(model)
    graph, labels = as_graph(graph), model.labels_.to_numpy()
    positions = positions_of(model.labels_.index, graph.nodes.tolist())
    if (unknown := np.flatnonzero(positions < 0)).size:
        raise ValueError(
            f"The model has no node {graph.nodes[unknown[0]]!r:.60}. Give the graph that it was "
            "fitted to."
        )
    order, n = _node_order(share_matrix(model), labels), len(labels)
    size = min(n, _PIXELS)
    pixels = (np.argsort(order) * size // n)[positions]
    links = graph.adjacency.tocoo()
    image = np.bincount(pixels[links.row] * size + pixels[links.col], minlength=size * size)
    (ax,) = canvas.panels(ax, 1, (5.6, 5.6))
    # A root keeps single links visible beside dense blocks.
    shades = np.sqrt(image.reshape(size, size))
    darkest = np.quantile(shades[shades > 0], 0.98) if image.any() else 1
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=darkest, extent=(0, n, n, 0))
    for axis in ax.xaxis, ax.yaxis:
        starts, sizes = _mark_communities(labels[order], axis)
    for start, side in zip(starts, sizes, strict=True):
        box = canvas.pyplot().Rectangle((start, start), side, side, fill=False, color="#d55e00")
        ax.add_patch(box).set_linewidth(0.7)
    ax.spines[:].set(visible=True, color=canvas.GREY)
    ax.set_xlabel("Nodes, by main community")
    return ax


def _node_order(shares: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """By main community, then by falling share of it."""
    main = shares.max(axis=1).toarray().ravel()
    return np.lexsort((-main, labels, labels < 0))


def _mark_communities(labels: np.ndarray, axis: Any) -> tuple[np.ndarray, np.ndarray]:
    """Number the runs of sorted labels that have room, and return all runs' starts and sizes."""
    found, starts, sizes = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    roomy = sizes >= _LEAST_LABELLED * len(labels) * np.char.str_len(found.astype(str))
    axis.set_ticks((starts + sizes / 2)[roomy], found[roomy])
    axis.set_tick_params(length=0)
    return starts, sizes


def _named_bars(
    model: "CommunityModel", shares: sparse.csr_array, nodes: list[Any], ax: Any
) -> Any:
    if not 1 <= len(nodes) <= _MAX_NAMED:
        raise ValueError(f"Give 1 to {_MAX_NAMED} nodes, or none for all; not {len(nodes):,}.")
    positions = positions_of(model.labels_.index, nodes)
    if (positions < 0).any():
        raise ValueError(f"The model has no node {nodes[positions.argmin()]!r:.60}.")
    (ax,) = canvas.panels(ax, 1, (7, 1 + 0.24 * len(nodes)))
    values = shares[positions].toarray()
    lefts = values.cumsum(axis=1) - values
    for i in np.flatnonzero(values.any(axis=0)).tolist():
        rows = np.flatnonzero(values[:, i])
        bars = ax.barh(rows, values[rows, i], left=lefts[rows, i], color=canvas.colour(i))
        numbers = [str(i) if share >= 0.06 else "" for share in values[rows, i]]
        ax.bar_label(bars, numbers, label_type="center", fontsize="small")
    canvas.label_rows(ax, nodes)
    canvas.as_percent(ax.xaxis)
    ax.set(xlim=(0, 1), xlabel="Share of each community")
    return ax
