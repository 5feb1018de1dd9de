"""GPU kernels for tables of memberships, on the CPU's rules in `kernels.memberships`."""

from numba import cuda, float32, float64, int64

from latent_tensor.kernels import memberships
from latent_tensor.kernels.cuda.launching import ALL_LANES, WARP, calling
from latent_tensor.kernels.device import Array
from latent_tensor.kernels.memberships import MAX_SLOTS, SLOT, insert, normalise, settle


@calling(memberships)
def keep_largest(weights: Array, packed: Array) -> None:
    """Fill a zeroed table with the largest positive weights of each row, a thread a row."""
    node, table = cuda.grid(1), packed.view(SLOT)
    if node < len(weights):
        for community in range(weights.shape[1]):
            insert(table, node, community, weights[node, community])
        normalise(table, node)


@calling(memberships)
def update_memberships(
    indptr: Array,
    indices: Array,
    data: Array,
    tables: tuple[Array, Array, Array],
    rates: Array,
    discount: float,
    units: float,
    flows: Array,
) -> None:
    """A warp takes a node, and each lane some of its links.

    Flows are added as whole `units`, which makes their sum independent of the order.
    """
    own, neighbours, table = tables[0].view(SLOT), tables[1].view(SLOT), tables[2].view(SLOT)
    node, n_own = cuda.blockIdx.x, 0
    if node >= len(own):
        return
    counts = cuda.local.array(MAX_SLOTS, float64)
    while n_own < own.shape[1] and own[node, n_own].share > 0:
        counts[n_own] = 0
        n_own += 1
    for entry in range(indptr[node] + cuda.threadIdx.x, indptr[node + 1], WARP):
        view, other = indices[entry] // len(neighbours), indices[entry] % len(neighbours)
        rate, n_held = float32(0), 0
        while n_held < own.shape[1] and neighbours[other, n_held].share > 0:
            b, held = neighbours[other, n_held].community, neighbours[other, n_held].share
            for slot in range(n_own):
                rate += own[node, slot].share * rates[view, own[node, slot].community, b] * held
            n_held += 1
        for place in range(n_held if n_own else 0):
            b, held = neighbours[other, place].community, neighbours[other, place].share
            for slot in range(n_own):
                a = own[node, slot].community
                flow = own[node, slot].share * rates[view, a, b] * (held * data[entry] / rate)
                counts[slot] += flow
                if view == 0:
                    cuda.atomic.add(flows, (a, b), int64(flow * units + 0.5))
    for slot in range(n_own):
        for bit in range(5):
            counts[slot] += cuda.shfl_xor_sync(ALL_LANES, counts[slot], 1 << bit)
    if cuda.threadIdx.x == 0:
        settle(own, node, counts[:n_own], discount, table)
