import math
import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

import latent_tensor as lt
from latent_tensor.datasets import make_network
from latent_tensor.storage import read_archive, write_archive
from latent_tensor.tensors.networks import batches
from latent_tensor.tensors.networks.chain import TensorRing
from latent_tensor.tensors.networks.norms import norm_by_roots
from latent_tensor.tensors.networks.pairs import contraction_order, outline, plan
from latent_tensor.tensors.networks.train import TensorTrain


def by_einsum(network):
    numbers = {m: m for m in range(network.order)}
    operands = []
    for array, legs in network.nodes:
        operands += [array, [numbers.setdefault(leg, len(numbers)) for leg in legs]]
    return np.einsum(*operands, list(range(network.order)))


def any_network(shape, rng):
    """With hyperedges, shared modes, parallel bonds, legs of size one, islands and scalars."""
    n_cores = rng.integers(1, 7)
    sizes = dict(enumerate(shape)) | {bond: rng.integers(1, 4) for bond in "abcd"[: n_cores - 1]}
    legs = [[] for _ in range(n_cores)]
    for leg in sizes:
        count = min(n_cores, rng.choice([1, 1, 2]) + isinstance(leg, str))
        for core in rng.choice(n_cores, count, replace=False):
            legs[core].insert(rng.integers(len(legs[core]) + 1), leg)
    return lt.TensorNetwork([rng.standard_normal([sizes[x] for x in each]) for each in legs], legs)


def grid(side, rank):
    cells = np.arange(side**2).reshape(side, side).tolist()
    lines = [*cells, *zip(*cells, strict=True)]
    return make_network([2] * side**2, {pair: rank for line in lines for pair in pairwise(line)})


@pytest.mark.parametrize("seed", range(30))
def test_every_reading_of_any_graph_matches_einsum(seed, monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK_NUMBERS", 64)
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 4, 1 + seed % 6))
    network, other = any_network(shape, rng), any_network(shape, rng)
    dense, close = by_einsum(network), {"rtol": 1e-9, "atol": 1e-10}
    np.testing.assert_allclose(network.to_dense(), dense, **close)
    assert not any(np.shares_memory(network.to_dense(), core) for core in network.cores)
    assert network.norm() == pytest.approx(np.linalg.norm(dense))
    assert norm_by_roots(network.nodes, network.output) == pytest.approx(np.linalg.norm(dense))
    assert network.inner(other) == pytest.approx(np.vdot(dense, by_einsum(other)))
    for n in 0, 1, 101:
        indices = rng.integers(shape, size=(n, len(shape)))
        np.testing.assert_allclose(network.at(indices), dense[tuple(indices.T)], **close)
    vectors, mode = [rng.standard_normal((size, 21)) for size in shape], rng.integers(len(shape))
    if len(shape) > 1:
        wanted = lt.tensors.contract(dense, vectors, mode)
        np.testing.assert_allclose(network.contract(vectors, mode), wanted, **close)


def fixed_formats(shape):
    draw, ranks = np.random.default_rng(0).standard_normal, [1, *[2] * (len(shape) - 1), 1]
    return [
        lt.CP(draw(3), [draw((n, 3)) for n in shape]),
        lt.Tucker(draw([2] * len(shape)), [draw((n, 2)) for n in shape]),
        TensorTrain([draw((ranks[m], n, ranks[m + 1])) for m, n in enumerate(shape)]),
        TensorRing([draw((2, n, 2)) for n in shape]),
        lt.hierarchical_tucker(draw(shape), 2),
    ]


@pytest.mark.parametrize("shape", [(3,), (3, 2), (3, 1, 4, 2)])
def test_each_format_converts_and_has_an_inner_product(shape):
    network = any_network(shape, np.random.default_rng(0))
    for tensor in fixed_formats(shape):
        tensor = replace(tensor, labels=[range(5, 5 + n) for n in shape], history=(0.5,))
        converted, dense = lt.TensorNetwork.from_format(tensor), tensor.to_dense()
        np.testing.assert_allclose(by_einsum(converted), dense, atol=1e-12)
        assert converted.labels[0].equals(tensor.labels[0]) and converted.error == 0.5
        assert all(m in converted.legs[m] for m in range(len(shape)))
        for other in tensor, dense, lt.SparseTensor.from_dense(dense):
            assert network.inner(other) == pytest.approx(np.vdot(by_einsum(network), dense))


def test_an_inner_product_checks_what_it_is_given():
    network = replace(make_network((2, 2), {(0, 1): 2}), labels=[["a", "b"], [0, 1]])
    trace = pytest.approx(np.trace(network.to_dense()))
    assert network.inner(sparse.eye(2)) == trace == network.inner(np.eye(2, dtype=bool))
    assert network.inner(lt.SparseTensor([], [], (2, 2))) == 0
    for other, cause in [
        (np.ones((2, 3)), "equal shapes"),
        (np.full((2, 2), 1j), "real numbers"),
        ([[1, np.nan], [0, 0]], "NaN"),
        (replace(network, labels=[["b", "a"], [0, 1]]), "labels differ"),
        (lt.tensors.implicit(np.eye(2)), "dense first"),
    ]:
        with pytest.raises(ValueError, match=cause):
            network.inner(other)


@pytest.mark.parametrize(
    "powers", [(150, 0, 0, 0), (-40, -40, -35, -35), (300, 300, -300, -150), (-160, -160, 160, 160)]
)
def test_the_scale_of_the_cores_changes_no_digit(powers):
    plain = make_network((3, 4, 3, 2), {(0, 1): 2, (1, 2): 3, (2, 3): 2, (0, 3): 2})
    scaled = replace(plain, cores=[x * 10.0**p for x, p in zip(plain.cores, powers, strict=True)])
    dense, vectors = plain.to_dense(), [np.ones((n, 2)) for n in plain.shape]
    for read in [
        lambda x: x.norm(),
        lambda x: x.to_dense(),
        lambda x: x.at(np.argwhere(dense).repeat(4, axis=0)),
        lambda x: x.contract(vectors, 1),
        lambda x: x.inner(plain),
        lambda x: x.inner(dense * 1e-140) * 1e140,
    ]:
        np.testing.assert_allclose(read(scaled) / 10.0 ** sum(powers), read(plain), rtol=1e-11)


@pytest.mark.parametrize("scale", [1e-200, 1])
def test_two_networks_that_nearly_cancel_have_their_distance_as_a_norm(scale):
    train = TensorTrain(np.random.default_rng(0).standard_normal((30, 1, 4, 1)))
    difference = lt.TensorNetwork.from_format((train * (1 + 1e-11) - train) * scale)
    assert difference.norm() / scale == pytest.approx(1e-11 * train.norm(), rel=1e-3)


def test_entries_of_one_call_may_span_the_range_of_a_float():
    network = lt.TensorNetwork([[1e100, 1e-100]] * 4, [[0], [1], [2], [3]])
    found = network.at([[0, 0, 0, 1], [1, 1, 1, 0], [0] * 4, [1] * 4])
    np.testing.assert_allclose(found, [1e200, 1e-200, np.inf, 0])


@pytest.mark.parametrize("edges", [pairwise(range(1100)), [tuple(range(1100))]])
def test_a_network_of_1100_modes_has_a_norm_and_entries(edges):
    network = make_network([2] * 1100, dict.fromkeys(edges, 2))
    halved = {max(ends) for ends in network.edges}  # one core for each sum of two terms
    cores = [np.full(x.shape, 0.5 if i in halved else 1) for i, x in enumerate(network.cores)]
    ones = replace(network, cores=cores)
    assert ones.norm() == 2.0**550 and ones.size == 2**1100 and len(repr(ones)) < 300
    assert ones.at(np.eye(3, 1100, dtype=int)).tolist() == [1, 1, 1]


def test_entries_take_memory_by_the_block():
    network, indices = grid(3, 4), np.random.default_rng(0).integers(2, size=(20_000, 9))
    tracemalloc.start()
    network.at(indices)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # the middle core alone would take 40 MB


def test_orders_keep_products_near_the_width_of_the_graph():
    def widest(network):
        nodes = outline(network.nodes)
        twins = [(tuple(x if x == legs[0] else x + "'" for x in legs), s) for legs, s in nodes]
        return max(math.prod(shape) for _, shape in plan((*nodes, *twins), ()).products)

    assert widest(make_network([40] * 20, dict.fromkeys(pairwise(range(20)), 30))) <= 40 * 30**2
    assert widest(grid(5, 3)) <= 2 * 9**6


def test_a_step_past_the_limit_is_refused_before_any_is_taken():
    nodes = (((0, "a"), (2**16, 2)), (("a", 1), (2, 2**16)))
    with pytest.raises(ValueError, match="A step of the contraction"):
        contraction_order(nodes, (0, 1))


def test_the_order_is_the_same_in_every_process():
    code = (
        "from latent_tensor.tensors.networks.pairs import plan;"
        "legs = [tuple(str(x % 24) for x in (i, i + 1, i + 7)) for i in range(24)];"
        "print(plan(tuple((x, (4, 4, 4)) for x in legs), ()).steps)"
    )
    env = os.environ | {"PYTHONHASHSEED": "1"}
    exec(code.replace("print(", "steps = ("), found := {})
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=env)
    assert printed.strip() == str(found["steps"])


def test_edges_are_those_planted():
    edges = {(0, 1, 3): 2, (1, 2): 4, (2, 3): 1}
    network = make_network((3, 4, 5), edges)
    assert network.edges == edges and network.rank == {"0-1-3": 2, "1-2": 4, "2-3": 1}
    assert repr(network) == f"TensorNetwork(shape=(3, 4, 5), n_cores=4, n_parameters=60, {edges=})"
    parallel = lt.TensorNetwork([np.ones((5, 2, 3)), np.ones((3, 2))], [(0, "a", "b"), ("b", "a")])
    assert parallel.edges == {(0, 1): 6}
    assert lt.TensorNetwork.from_format(fixed_formats((3, 3, 3))[2]).edges == {(0, 1): 2, (1, 2): 2}
    for bad in {(0, 0): 2}, {(0, 1): 2, (1, 0): 2}, {(0, 7): 2}, {(0, 1): 0}, [(0, 1)]:
        with pytest.raises(ValueError, match="must"):
            make_network((3, 3), bad)


@pytest.mark.parametrize(
    ("cores", "legs", "cause"),
    [
        ([], [], "No core holds mode 0"),
        ([np.ones(2)], [], "as many lists"),
        ([np.ones(2)], [0], "tuple of legs"),
        ([np.ones((2, 2))], ["ab"], "tuple of legs"),
        ([np.ones((2, 2))], [(0,)], "a leg for each axis"),
        ([np.ones((2, 0))], [(0, 1)], "no empty axis"),
        ([np.ones((2, 2))], [(0, 0)], "twice"),
        ([np.ones((2, 2))], [(0, 2)], "No core holds mode 1"),
        ([np.ones((2, 2))], [(0, 1.0)], "A leg is"),
        ([np.ones((2, 2))] * 2, [(0, "a"), ("A", 1)], "misspelt"),
        ([np.ones((2, 3))] * 2, [(0, "a"), ("a", 1)], "size 3 on core 0, and 2 on core 1"),
        ([[1, np.nan]], [(0,)], "NaN"),
        ([[1j]], [(0,)], "real"),
    ],
)
def test_a_faulty_network_is_refused_with_its_cause(cores, legs, cause):
    with pytest.raises(ValueError, match=cause):
        lt.TensorNetwork(cores, legs)


def test_a_saved_network_comes_back_whole_and_a_damaged_one_is_refused(tmp_path):
    cores, legs = [np.ones((2, 3)), np.eye(3), 2.5], ((0, "0"), ("0", 1), ())
    lt.TensorNetwork(cores, legs, frontier=[(4, 0.5)]).save(path := tmp_path / "x.lt")
    found = lt.load(path)
    assert found.legs == legs and found.frontier == ((4, 0.5),)
    assert (found.to_dense() == 2.5).all()
    for damage in [
        lambda x: x.arrays.pop("core1"),
        lambda x: x.arrays.update(core2=np.ones(2)),
        lambda x: x.values["parts"]["legs"][0].reverse(),
        lambda x: x.values["parts"].update(frontier=[1]),
    ]:
        damage(archive := read_archive(path))
        with (tmp_path / "y.lt").open("wb") as file:
            write_archive(archive, file)
        with pytest.raises(ValueError, match="is damaged"):
            lt.load(tmp_path / "y.lt")
