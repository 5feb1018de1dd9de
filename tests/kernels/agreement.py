"""Checks that a device computes what the CPU does, at sizes that the caller picks."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from latent_tensor.decompose.multilinear import truncated_modes
from latent_tensor.decompose.polyadic.partial import PartialLeastSquares
from latent_tensor.decompose.polyadic.starts import random_start
from latent_tensor.decompose.polyadic.sweeps import Descent
from latent_tensor.decompose.polyadic.updates import LeastSquares
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.products import TILE
from latent_tensor.models.communities.memberships import fetch_table, to_sparse
from latent_tensor.tensors import CP, SparseTensor, mode_products
from latent_tensor.tensors.target import as_target


class RowByRow(Cpu):
    """The CPU ends non-negative passes for 64 rows together, and a GPU for each alone."""

    def solve_rows(self, gram, products, current, nonnegative, out):
        rows = (slice(i, i + 1) for i in range(len(out)))
        return sum(Cpu.solve_rows(gram, products[i], current[i], nonnegative, out[i]) for i in rows)


def agree(device, compute, tolerance):
    for found, expected in zip(compute(device), compute(RowByRow()), strict=True):
        assert_allclose(found, expected, tolerance, tolerance * abs(np.asarray(expected)).max())


def uneven_graph(n_rows, n_columns):
    """Its first row is full and its second empty."""
    rng = np.random.default_rng(0)
    weights = rng.random((n_rows, n_columns), np.float32)
    weights[1:] *= rng.random((n_rows - 1, n_columns)) < 0.3
    weights[1] = 0
    return sparse.csr_array(weights)


def check_graph_products(device, size):
    matrix = uneven_graph(size, size)

    def compute(device):
        rows, draws = device.rows(matrix), np.random.default_rng(0).random((3, size, TILE))
        source, current, previous = device.xp.asarray(draws, np.float32)
        rows.step(source, current, previous, (2, -0.5, -1))
        parts = rows.times(slice(0, 2), source[:, :3]), rows.times(slice(1, size), source[:, :3])
        return map(device.to_host, (previous, rows @ source[:, 0], *parts))

    agree(device, compute, 1e-5)


def check_memberships(device, n_nodes, n_others, k):
    matrix = uneven_graph(n_nodes, 2 * n_others)

    def compute(device):
        rng = np.random.default_rng(0)
        weights = rng.standard_normal((n_nodes + n_others, k), np.float32) + 1
        weights[:, 0] = 0.1
        table = device.keep_largest(device.xp.asarray(weights), 8)
        rates = rng.random((2, k, k), np.float32) + 0.1
        rows = device.rows(matrix)
        new, flows = rows.update_memberships(table[:n_nodes], table[n_nodes:], rates, 0.5)
        return *(to_sparse(fetch_table(device, x), k).toarray() for x in (table, new)), flows

    agree(device, compute, 1e-4)


def check_cp_sweeps(device, shape, rank, kind, nonnegative):
    """`kind` is "dense", "sparse", "gaps" or "listed"."""
    rng = np.random.default_rng(0)
    array, kept = rng.random(shape), rng.random(shape) < 0.7
    listed = SparseTensor(np.argwhere(kept), array[kept], shape)
    target = as_target({"dense": array, "gaps": np.where(kept, array, np.nan)}.get(kind, listed))
    start = random_start(shape, rank, nonnegative, rng)

    def compute(device):
        if kind in ("gaps", "listed"):
            problem = PartialLeastSquares(target, kind == "listed", nonnegative, device)
        else:
            problem = LeastSquares(target, nonnegative, device)
        descent = Descent(problem, start).run(2, 0)
        measured = problem.measure([*map(device.xp.asarray, descent.factors)])
        return descent.losses, measured, CP(None, descent.factors).to_dense()

    agree(device, lambda device: map(np.nan_to_num, compute(device)), 1e-9)


def check_compression(device, shape, rank, noise):
    rng = np.random.default_rng(0)
    array = CP(None, random_start(shape, rank, False, rng)).to_dense()
    array += noise * array.std() * rng.standard_normal(shape)

    def compute(device):
        ranks, rng = [rank] * len(shape), np.random.default_rng(0)
        core, bases = truncated_modes(device.hold(array), ranks, rng, device)
        return [mode_products(device.to_host(core), bases)]

    agree(device, compute, 1e-7)
