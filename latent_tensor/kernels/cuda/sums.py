"""GPU kernels that sum over the entries of sparse rows, in order: a thread takes part of a row."""

from numba import cuda, float32, int64, uint64

from latent_tensor.kernels.device import Array

COLUMNS_PER_THREAD = 4


@cuda.jit(cache=True)
def multiply(indptr: Array, indices: Array, data: Array, source: Array, target: Array) -> None:
    """target = X·source. A thread sums four columns of a row, so neighbours read neighbours."""
    width = target.shape[1]
    stride = (width + COLUMNS_PER_THREAD - 1) // COLUMNS_PER_THREAD
    thread = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
    row, k0 = thread // stride, uint64(thread % stride)
    if row >= target.shape[0]:
        return
    # Columns past the end repeat the thread's first.
    k1 = uint64(k0 + uint64(stride)) if k0 + stride < width else k0
    k2 = uint64(k0 + uint64(2 * stride)) if k0 + 2 * stride < width else k0
    k3 = uint64(k0 + uint64(3 * stride)) if k0 + 3 * stride < width else k0
    a = b = c = d = float32(0)
    for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
        at, count = uint64(indices[entry]), data[entry]
        a += count * source[at, k0]
        b += count * source[at, k1]
        c += count * source[at, k2]
        d += count * source[at, k3]
    target[row, k0], target[row, k1], target[row, k2], target[row, k3] = a, b, c, d


@cuda.jit(cache=True)
def sum_products(indptr: Array, places: Array, values: Array, source: Array, target: Array) -> None:
    """Σ value · z in float64, where z is the product of the rows `places[entry]` of `source`."""
    thread = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
    row, column = thread // target.shape[1], uint64(thread % target.shape[1])
    if row >= target.shape[0]:
        return
    total = 0.0
    for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
        term = values[entry]
        for m in range(places.shape[1]):
            term *= source[places[entry, m], column]
        total += term
    target[row, column] = total


@cuda.jit(cache=True)
def sum_squares(indptr: Array, places: Array, source: Array, target: Array) -> None:
    """Σ z zᵀ for the same z, flattened, with zeros above the diagonal."""
    thread, rank = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x, source.shape[1]
    row, cell = thread // target.shape[1], thread % target.shape[1]
    if row >= target.shape[0]:
        return
    r, s, total = uint64(cell // rank), uint64(cell % rank), 0.0
    if s <= r:
        for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            term = 1.0
            for m in range(places.shape[1]):
                term *= source[places[entry, m], r] * source[places[entry, m], s]
            total += term
    target[row, cell] = total
