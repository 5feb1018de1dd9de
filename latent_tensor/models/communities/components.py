"""What follows from a graph's connected components. No community of like nodes spans two."""

import numpy as np
from scipy import sparse

from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.merging import FRAGMENT_SHARE

_LEAST_NODES = 3  # for a component to be a community
# An island is a component with at most this many nodes and this share of them all.
_ISLAND_NODES, _ISLAND_SHARE = 100, 0.02


def find_islands(links: Links) -> np.ndarray:
    """Which nodes are on islands. None is, where the graph is nothing but pairs."""
    sizes = np.bincount(links.components)
    small = sizes <= min(_ISLAND_NODES, _ISLAND_SHARE * links.n_nodes)
    return small[links.components] & (sizes.max() >= _LEAST_NODES)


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
