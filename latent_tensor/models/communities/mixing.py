"""From a partition to mixed memberships and a full connectivity matrix, by EM."""

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Array, Device, Rows
from latent_tensor.models.communities.likelihood import relative_rates
from latent_tensor.models.communities.links import Links, indicator
from latent_tensor.models.communities.memberships import (
    fetch_table,
    largest_of_dense,
    largest_of_sparse,
    send_table,
    to_sparse,
)

_PASSES, _PLACING_PASSES = 5, 50
# Half a link is taken from each count: exp ψ(n) ≈ n − ½ is variational Bayes under a sparse
# prior, and it lets a share die unless it explains links that the connectivity cannot.
_DISCOUNT = 0.5


def mix(
    device: Device, links: Links, labels: np.ndarray, assortative: bool, n_slots: int
) -> tuple[np.ndarray, np.ndarray]:
    """A table of memberships, and the flows between communities. Label −1 gets no membership.

    EM starts half from a node's own label and half from what its neighbours' labels suggest.
    """
    members = sparse.diags_array(labels >= 0, dtype=float) @ indicator(labels.clip(0))
    flows = links.flows(labels, members.shape[1])
    if assortative:
        suggested = sparse.diags_array(1 / links.degrees) @ (links.undirected @ members)
    else:
        guess = _guess(device, links.neighbours, members, flows, n_slots)
        suggested = to_sparse(guess, len(flows))
    table = send_table(device, largest_of_sparse(sparse.csr_array(members + suggested), n_slots))
    rows = device.rows(links.neighbours)
    for _ in range(_PASSES):
        table, flows = _update(rows, len(links.views), table, table, flows)
        flows = (flows + flows.T) / 4 if links.mutual else flows
    return fetch_table(device, table), flows


def place(
    device: Device, neighbours: sparse.csr_array, table: np.ndarray, flows: np.ndarray
) -> np.ndarray:
    """The memberships of new nodes, whose rows of `neighbours` are links to those of `table`."""
    own = _guess(device, neighbours, to_sparse(table, len(flows)), flows, table.shape[1])
    rows, n_views = device.rows(neighbours), neighbours.shape[1] // len(table)
    own, table = send_table(device, own), send_table(device, table)
    for _ in range(_PLACING_PASSES):
        own = _update(rows, n_views, own, table, flows)[0]
    return fetch_table(device, own)


def _guess(
    device: Device,
    neighbours: sparse.csr_array,
    members: sparse.csr_array,
    flows: np.ndarray,
    n_slots: int,
) -> np.ndarray:
    """For each row, the communities at the near end of links like its own."""
    n_views = neighbours.shape[1] // members.shape[0]
    near = np.vstack([flows.T, flows][:n_views]) + 1e-9
    near /= near.sum(axis=1, keepdims=True)
    ends = neighbours @ sparse.block_diag([members] * n_views, format="csr")
    ends, near = device.rows(ends.astype(np.float32)), device.xp.asarray(near, np.float32)
    shape = neighbours.shape[0], len(flows)
    return largest_of_dense(device, lambda rows: ends.times(rows, near), shape, n_slots)


def _update(
    neighbours: Rows, n_views: int, own: Array, others: Array, flows: np.ndarray
) -> tuple[Array, np.ndarray]:
    """One step for the rows of `neighbours`, which has one or two views of the `others`."""
    rates = relative_rates(flows)
    both = np.ascontiguousarray(np.stack([rates, rates.T][:n_views]), np.float32)
    return neighbours.update_memberships(own, others, both, _DISCOUNT)
