"""Run the GPU's kernels and shards in Numba's simulator, which must be chosen before any import."""

import threading

import numpy as np
from numba.cuda.simulator.kernelapi import FakeCUDAModule
from oracles import check_description, check_products, check_sweeps, random_counts

from latent_tensor.kernels import cuda
from latent_tensor.kernels.threads import Workers

exchanged = {}


def shuffle(self, mask, value, lane_mask):
    """The simulator has no warp shuffles. A block that shuffles is a single warp."""
    lane = threading.current_thread().threadIdx.x
    exchanged[lane] = value
    self.syncthreads()
    value = exchanged[lane ^ lane_mask]
    self.syncthreads()
    return value


class Simulated(cuda.Cuda):
    def __init__(self, n_bytes):
        super().__init__(np, Workers(1))
        self.n_bytes = n_bytes

    def memory(self):
        return self.n_bytes

    def to_host(self, array):
        return array.copy()


if __name__ == "__main__":
    FakeCUDAModule.shfl_xor_sync = shuffle
    cuda._LEAST_BLOCKS, cuda._THREADS, cuda._CACHED_DOCUMENTS, cuda._PIECE = 1, 8, 2, 3
    roomy, cramped, counts = Simulated(10**9), Simulated(1200), random_counts(4, 7, seed=1)
    assert isinstance(cramped.shards(counts, 16), cuda._Streamed)
    assert len(list(cramped.shards(counts, 16))) > 1
    for device in (roomy, cramped):
        with np.errstate(over="ignore"):
            check_description(device, counts)
        for width in (1, 5, 8):
            check_products(device, counts, width)
    check_sweeps(cramped, counts, 11)
    check_sweeps(roomy, counts[:2], 3, word_discount=0, n_steps=2)
    check_sweeps(roomy, counts[:2, :3], 133)
    print("simulated")
