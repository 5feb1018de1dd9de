import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_network
from latent_tensor.decompose.networks import savings
from latent_tensor.decompose.networks.entries import Entries
from latent_tensor.decompose.networks.sweeps import Sweeps
from latent_tensor.decompose.networks.web import as_web, with_arrays
from latent_tensor.kernels.cpu import Cpu

SHAPE = (3, 4, 5, 2, 4)
LOOPS = {(0, 1): 2, (1, 2): 3, (0, 5): 2, (2, 5): 2, (3, 5): 2, (1, 4): 2, (4, 5): 2}


def dense(nodes):
    return lt.TensorNetwork(*zip(*nodes, strict=True)).to_dense()


@pytest.mark.parametrize("count", [None, 3, 25, 400])
def test_entries_and_their_gradients_match_the_whole_array(count):
    rng, nodes = np.random.default_rng(0), as_web(make_network(SHAPE, LOOPS).nodes).nodes
    indices = None if count is None else rng.integers(SHAPE, size=(count, 5))
    places = ... if count is None else tuple(indices.T)
    entries = Entries(SHAPE, indices, Cpu())
    tape = entries.forward(nodes, entries.steps(nodes))
    np.testing.assert_allclose(tape.predicted, dense(nodes)[places], atol=1e-10)
    slope = rng.standard_normal(tape.predicted.shape)
    for core, gradient in enumerate(entries.backward(tape, slope, range(6))):
        arrays = [node.array for node in nodes]
        arrays[core] = rng.standard_normal(gradient.shape)  # the tensor is linear in each core
        change = dense(with_arrays(nodes, arrays))[places]
        assert np.vdot(gradient, arrays[core]) == pytest.approx(np.vdot(slope, change))


def test_the_gauge_keeps_the_tensor_and_gives_the_singular_values_of_a_tree():
    nodes = make_network(SHAPE, LOOPS).nodes
    np.testing.assert_allclose(dense(as_web(nodes).nodes), dense(nodes), atol=1e-10)
    tree = as_web(make_network(SHAPE, {(0, 1): 2, (1, 2): 3, (2, 3): 2, (2, 4): 2}).nodes)
    for _ in range(2):
        tree = as_web(tree.nodes, tree.weights)
    values = np.linalg.svdvals(dense(tree.nodes).reshape(12, -1))[:3]
    np.testing.assert_allclose(tree.weights["1-2"], values / np.linalg.norm(values))


@pytest.mark.parametrize("shape", [SHAPE, (13, 9, 12, 10, 11)])
def test_a_sweep_ends_on_a_least_squares_solution_and_knows_its_loss(shape):
    array = np.random.default_rng(0).standard_normal(shape)
    array /= np.linalg.norm(array)
    nodes = as_web(make_network(shape, LOOPS).nodes).nodes
    sweeps = Sweeps(array, nodes, Entries(shape, None, Cpu()).steps(nodes), Cpu())
    for _ in range(4):
        loss, found = sweeps.sweep(), dense(sweeps.nodes)
        assert loss == pytest.approx(((array - found) ** 2).sum())
        assert np.vdot(array - found, found) == pytest.approx(0, abs=1e-10)


def test_a_core_is_split_where_it_hides_a_narrow_bond_and_merged_where_that_saves():
    planted = make_network((6,) * 4, {(0, 1): 5, (1, 2): 2, (2, 3): 5})
    whole = savings.joined(as_web(planted.nodes), range(4))
    best = max(savings.splits(whole, 0, 1e-20), key=lambda saving: saving.size)
    assert best.size == 6**4 - 2 * 72
    np.testing.assert_allclose(dense(best.nodes), planted.to_dense(), atol=1e-9)
    assert savings.merged(as_web(planted.nodes)).n_parameters == 2 * 72
