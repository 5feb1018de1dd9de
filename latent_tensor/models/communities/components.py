"""What follows from a graph's connected components. No community of like nodes spans two."""

import numpy as np
from scipy import sparse

from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.merging import FRAGMENT_SHARE

_LEAST_NODES = 3  # for a component to be a community
# An island is a component that is a clique, or has at most this many nodes and this share of all.
_ISLAND_NODES, _ISLAND_SHARE = 100, 0.02


def find_islands(links: Links) -> np.ndarray:
    """Which nodes are on islands. None is in a connected graph, or one of nothing but pairs."""
    sizes, _, cliques = _census(links)
    islands = cliques | (sizes <= min(_ISLAND_NODES, _ISLAND_SHARE * links.n_nodes))
    return islands[links.components] & (sizes.max() >= _LEAST_NODES and len(sizes) > 1)


def n_solid_components(links: Links) -> int:
    """Cliques, and components with more links than nodes. A random graph has at most one."""
    sizes, n_links, cliques = _census(links)
    return int(((n_links > sizes) | (cliques & (sizes >= _LEAST_NODES))).sum())


def _census(links: Links) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each component's nodes and links, and whether it is a clique."""
    sizes = np.bincount(links.components)
    n_links = np.bincount(links.components, np.diff(links.undirected.indptr)) / 2
    return sizes, n_links, n_links == sizes * (sizes - 1) / 2


def add_islands(links: Links, islands: np.ndarray, mainland: np.ndarray, most: int) -> np.ndarray:
    """The `mainland`'s labels, and one for each of the largest islands. Fragments get −1."""
    sizes = np.bincount(links.components[islands], minlength=links.components.max() + 1)
    inland = np.bincount(mainland)
    typical = float(sizes @ sizes + inland @ inland) / links.n_nodes
    largest = np.argsort(-sizes, kind="stable")[: max(most - len(inland), 0)]
    largest = largest[sizes[largest] >= max(_LEAST_NODES, FRAGMENT_SHARE * typical)]
    numbers = np.full(len(sizes), -1, np.int32)
    numbers[largest] = len(inland) + np.arange(len(largest))
    labels = numbers[links.components]
    labels[~islands] = mainland
    return labels


def within_components(links: Links, labels: np.ndarray, keep_all: bool) -> np.ndarray:
    """A community keeps to its heaviest component, and its other nodes get the label −1."""
    parts, sizes = links.components, np.bincount(links.components)
    if len(sizes) == 1:
        return labels
    homes = sparse.csr_array((links.degrees * (labels >= 0), (labels.clip(0), parts))).argmax(
        axis=1
    )
    least = 0 if keep_all else min(_LEAST_NODES, sizes[homes].max())
    return np.where((homes[labels] == parts) & (sizes[parts] >= least), labels, -1)
