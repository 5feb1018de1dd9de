"""From a partition to mixed memberships and a full connectivity matrix, by EM."""

from functools import reduce

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import split_rows
from latent_tensor.kernels.memberships import update_memberships
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.communities.likelihood import relative_rates
from latent_tensor.models.communities.links import Links, indicator
from latent_tensor.models.communities.memberships import (
    empty_table,
    largest_of_dense,
    largest_of_sparse,
    to_sparse,
)

_PASSES, _PLACING_PASSES = 5, 50
# Half a link is taken from each count: exp ψ(n) ≈ n − ½ is variational Bayes under a sparse
# prior, and it lets a share die unless it explains links that the connectivity cannot.
_DISCOUNT = 0.5
_ENTRIES_PER_RUN, _MAX_RUNS, _MAX_FLOW_CELLS = 2**15, 32, 2**24


def mix(
    device: Cpu, links: Links, labels: np.ndarray, assortative: bool, n_slots: int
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
    table = largest_of_sparse(sparse.csr_array(members + suggested), n_slots)
    for _ in range(_PASSES):
        table, flows = _update(links.neighbours, table, table, flows, device.workers)
        flows = (flows + flows.T) / 4 if links.mutual else flows
    return table, flows


def place(
    device: Cpu, neighbours: sparse.csr_array, table: np.ndarray, flows: np.ndarray
) -> np.ndarray:
    """The memberships of new nodes, whose rows of `neighbours` are links to those of `table`."""
    own = _guess(device, neighbours, to_sparse(table, len(flows)), flows, table.shape[1])
    for _ in range(_PLACING_PASSES):
        own = _update(neighbours, own, table, flows, device.workers)[0]
    return own


def _guess(
    device: Cpu,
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
    shape = neighbours.shape[0], len(flows)
    return largest_of_dense(device, lambda rows: ends[rows] @ near, shape, n_slots)


def _update(
    neighbours: sparse.csr_array,
    own: np.ndarray,
    others: np.ndarray,
    flows: np.ndarray,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray]:
    """One step for the rows of `neighbours`, which has one or two views of the `others`."""
    n_views, rates = neighbours.shape[1] // len(others), relative_rates(flows)
    both = np.ascontiguousarray(np.stack([rates, rates.T][:n_views]), np.float32)
    table = empty_table(*own.shape)

    def step(run: slice) -> np.ndarray:
        found = np.zeros(rates.shape)
        rows = neighbours.indptr[run.start : run.stop + 1], neighbours.indices, neighbours.data
        update_memberships(*rows, own[run], others, both, _DISCOUNT, table[run], found)
        return found

    # The runs depend on the data alone, since the sum of their flows depends on them.
    n_runs = min(_MAX_RUNS, 1 + neighbours.nnz // _ENTRIES_PER_RUN, _MAX_FLOW_CELLS // rates.size)
    runs = split_rows(neighbours.indptr, max(n_runs, 1))
    return table, reduce(np.add, workers.map(step, runs))
