"""CP and Tucker tensors as graphs of cores."""

from typing import Any

import numpy as np

from latent_tensor.tensors.cp import CP
from latent_tensor.tensors.format import Format
from latent_tensor.tensors.networks.pairs import Node
from latent_tensor.tensors.tucker import Tucker


def nodes_of(tensor: Any) -> list[Node] | None:
    """The nodes of a network, CP or Tucker tensor, or else None."""
    if isinstance(tensor, CP):
        bonds, centre = ["r"] * tensor.order, Node(np.asarray(tensor.weights, float), ("r",))
    elif isinstance(tensor, Tucker):
        bonds = [f"r{m}" for m in range(tensor.order)]
        centre = Node(np.asarray(tensor.core, float), tuple(bonds))
    else:
        return getattr(tensor, "nodes", None) if isinstance(tensor, Format) else None
    factors = enumerate(tensor.factors)
    return [*(Node(np.asarray(x, float), (m, bonds[m])) for m, x in factors), centre]
