"""Whole decompositions and community fits on a GPU, against the CPU's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import needs_gpu

import latent_tensor as lt
from latent_tensor.cli.main import main
from latent_tensor.datasets import make_communities, make_cp
from latent_tensor.metrics import best_match_f1

pytestmark = needs_gpu


def symmetric(size, order, rank, noise):
    rng = np.random.default_rng(0)
    array = lt.CP(1 + rng.random(rank), [rng.standard_normal((size, rank))] * order).to_dense()
    return array + noise * array.std() * lt.tensors.sym(rng.standard_normal(array.shape)).to_dense()


def listed(array, share):
    kept = np.random.default_rng(0).random(array.shape) < share
    return lt.SparseTensor(np.argwhere(kept), array[kept], array.shape)


def check_same_fit(function, tensor, rank, **settings):
    cpu, gpu, again = (
        function(tensor, rank, device=name, **settings) for name in ("cpu", "cuda", "cuda")
    )
    assert all(type(part) is np.ndarray for part in (gpu.weights, *gpu.factors))
    for first, second in zip(gpu.factors, again.factors, strict=True):
        assert_array_equal(first, second)
    assert gpu.error == pytest.approx(cpu.error, rel=0.005, abs=1e-6)
    assert_allclose(gpu.weights, cpu.weights, rtol=0.01, atol=1e-6 * abs(cpu.weights[0]))


@pytest.mark.parametrize(
    ("planting", "rank", "settings"),
    [
        ((30, 3, 10, 0.01), 10, {}),
        ((30, 3, 10, 0.01), 10, {"simultaneous": False}),
        ((12, 3, 20, 0), 20, {}),
        ((10, 4, 14, 0.01), 14, {}),
        ((10, 3, 4, 0), 7, {}),
    ],
)
def test_power_method_finds_the_cpus_components(planting, rank, settings):
    check_same_fit(lt.power_method, symmetric(*planting), rank, **settings)


@pytest.mark.parametrize("order", [2, 3])
def test_symmetric_cp_finds_the_cpus_components(order):
    array = symmetric(60, order, 5, 0.01)
    check_same_fit(lt.cp, array, 5, symmetric=True)
    check_same_fit(lt.cp, listed(array, 1), 5, symmetric=True)
    check_same_fit(lt.cp, array, 5, symmetric=True, start=lt.cp(array, 5, symmetric=True))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("shape", [(40, 30), (40, 50, 30), (3000, 6, 7), (9, 8, 1, 7, 10)])
def test_dense_cp_finds_the_cpus_components(shape, noise):
    check_same_fit(lt.cp, make_cp(shape, 5, noise=noise).tensor * 1e100, 5)


def test_cp_of_high_rank_searches_its_core_on_the_card():
    check_same_fit(lt.cp, make_cp((130, 130, 130), 105, noise=0.01).tensor, 105)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("kind", ["dense", "sparse", "gaps", "listed"])
def test_every_kind_of_cp_finds_the_cpus_components(kind, nonnegative):
    rng = np.random.default_rng(0)
    array = lt.CP(None, [rng.random((size, 3)) ** 3 for size in (40, 50, 30)]).to_dense()
    array += 0.01 * array.std() * rng.standard_normal(array.shape)
    gaps = np.where(rng.random(array.shape) < 0.2, np.nan, array)
    data = {"dense": array, "sparse": listed(array, 1), "gaps": gaps, "listed": listed(array, 0.2)}
    unlisted = "missing" if kind == "listed" else "zero"
    check_same_fit(lt.cp, data[kind], 3, nonnegative=nonnegative, unlisted=unlisted)


def test_what_a_gpu_cannot_hold_is_an_error():
    import cupy

    planted, pool = make_cp((120, 120, 120), 2), cupy.get_default_memory_pool()
    for function in lt.cp, lt.power_method:
        with pytest.raises(ValueError, match="to_dense"):
            function(planted.truth, 2, device="cuda")
    pool.free_all_blocks()
    pool.set_limit(size=planted.tensor.nbytes // 2)
    try:
        with pytest.raises(MemoryError):
            lt.cp(planted.tensor, 2, device="cuda")
    finally:
        pool.set_limit(size=0)


@pytest.mark.parametrize(
    ("planting", "settings"),
    [
        ({}, {}),
        ({}, {"n_communities": 6, "refine": False}),
        ({"n_nodes": 120, "n_communities": 3}, {"n_communities": 3, "exact": True}),
        ({"directed": True, "weighted": True}, {"n_communities": 6}),
        ({"bipartite": True}, {"n_communities": 6}),
        ({"connectivity": 1.02 - np.eye(6), "mean_degree": 60}, {"n_communities": 6}),
        ({"n_nodes": 30_000, "n_communities": 170, "between": 0.001}, {"n_communities": 170}),
    ],
)
def test_communities_repeat_themselves_and_are_the_cpus(planting, settings):
    graph = make_communities(**{"n_nodes": 3000, "n_communities": 6} | planting).graph
    cpu, gpu, again = (
        lt.CommunityModel(device=name, **settings).fit(graph) for name in ("cpu", "cuda", "cuda")
    )
    pd.testing.assert_frame_equal(gpu.memberships_, again.memberships_, check_exact=True)
    assert (gpu.n_communities_, gpu.assortative_) == (cpu.n_communities_, cpu.assortative_)
    assert best_match_f1(cpu.communities(), gpu.communities()) > 0.97


def test_a_random_graph_has_no_structure_on_the_card():
    graph = make_communities(1000, 4, between=1.0).graph
    with pytest.warns(UserWarning, match="no community structure"):
        assert not lt.CommunityModel(device="cuda").fit(graph).structured_


def test_new_nodes_are_placed_as_on_the_cpu():
    graph = make_communities(3000, 6).graph
    model, rows = lt.CommunityModel(6).fit(graph), graph.adjacency[:500]
    expected = model.transform(rows)
    assert_allclose(model.set_params(device="cuda").transform(rows), expected, atol=2e-3)


def test_the_commands_take_the_card(tmp_path, capsys):
    sources, targets, _ = make_communities(500, 3).graph.edge_positions()
    np.savetxt(edges := tmp_path / "edges.txt", np.column_stack([sources, targets]), "%d")
    np.save(tensor := tmp_path / "tensor.npy", symmetric(10, 3, 3, 0.01))
    for command in (
        ["communities", edges, "-k", 3, "--out", tmp_path / "fit"],
        ["apply", tmp_path / "fit", edges],
        ["decompose", tensor, "--rank", 3],
        ["decompose", tensor, "--rank", 3, "--method", "power"],
    ):
        assert not main([*map(str, command), "--device", "cuda"]), capsys.readouterr().err
        assert len(capsys.readouterr().out.splitlines()) >= 3
