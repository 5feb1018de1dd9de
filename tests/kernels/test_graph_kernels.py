"""The kernels for graphs, against dense arithmetic on small random ones."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import xlogy

from latent_tensor.kernels.memberships import pair_rates, update_memberships
from latent_tensor.kernels.partitions import group_nodes, move_nodes, reassign_nodes
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.communities.levels import Level
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.memberships import empty_table, largest_of_sparse, to_sparse

N, K = 40, 5


@pytest.fixture(params=["undirected", "directed", "bipartite"])
def case(request):
    """Links, their arcs as a dense matrix, and labels."""
    rng = np.random.default_rng(0)
    matrix = np.triu(rng.random((N, N)) < 0.3, 1) * rng.integers(1, 5, (N, N)).astype(np.float32)
    sides = np.arange(N) % 2 == 1 if request.param == "bipartite" else None
    if request.param == "directed":
        arcs = matrix = np.where(rng.random((N, N)) < 0.7, matrix, matrix.T)
    else:
        matrix = (matrix + matrix.T) * (True if sides is None else sides[:, None] != sides)
        arcs = matrix / 2 if sides is None else matrix * ~sides[:, None]
    links = Links(sparse.csr_array(matrix), request.param == "directed", sides)
    return links, arcs.astype(float), rng.permutation(N).astype(np.int32) % K


def masses(arcs, labels):
    members = np.eye(labels.max() + 1)[labels]
    flows = members.T @ arcs @ members
    return flows, np.column_stack([np.diag(flows), flows.sum(1), flows.sum(0), members.sum(0)])


def test_flows_and_collapsed_levels_equal_dense_products(case):
    links, arcs, labels = case
    flows, totals = masses(arcs, labels)
    np.testing.assert_allclose(links.flows(labels, K), flows)
    np.testing.assert_allclose(links.flows(labels - 1, K - 1), flows[1:, 1:])
    level = Level.of(links).collapse(labels, Workers(1))
    np.testing.assert_allclose(level.masses, totals)
    np.testing.assert_allclose(level.to_dense(), (flows + flows.T) * (1 - np.eye(K)))
    twice = level.collapse(np.arange(K, dtype=np.int32) % 2, Workers(1))
    np.testing.assert_allclose(twice.masses, masses(arcs, labels % 2)[1])


def test_moves_raise_the_likelihood_by_what_they_report(case):
    links, arcs, labels = case

    def objective():
        inside, sent, received, sizes = masses(arcs, labels)[1].T
        expected = 0.6 * sent * received / arcs.sum()
        rate = np.maximum(inside / np.maximum(expected, 1e-9), 1)
        return (xlogy(inside, rate) - expected * (rate - 1) + 0.2 * xlogy(sizes, sizes)).sum()

    level, before, totals = Level.of(links), objective(), masses(arcs, labels)[1]
    gain = move_nodes(*level.csr, level.masses, labels, totals, 0.6, 0.2)
    assert gain > 1 and gain == pytest.approx(objective() - before)
    assert len(set(labels)) == K
    np.testing.assert_allclose(totals, masses(arcs, labels)[1], atol=1e-9)


def test_groups_are_connected_and_stay_within_a_community(case):
    links, arcs, labels = case
    groups = group_nodes(*Level.of(links).csr, links.degrees, labels, np.arange(N, dtype=np.int32))
    assert len(set(groups)) < N and (labels[groups] == labels).all()
    within = (arcs + arcs.T) * (groups[:, None] == groups)
    assert sparse.csgraph.connected_components(within)[0] == len(set(groups))


def test_reassignment_equals_trying_every_block_for_each_node_in_turn(case):
    links, arcs, labels = case
    rng = np.random.default_rng(1)
    logs, priors, expected = rng.normal(size=(K, K)), rng.normal(size=K), labels.copy()
    logs = logs + logs.T if links.mutual else logs
    for node in range(N):
        if (expected == expected[node]).sum() > 1:
            trials = [np.where(np.arange(N) == node, block, expected) for block in range(K)]
            scores = [(arcs * logs[np.ix_(x, x)]).sum() + priors[x].sum() for x in trials]
            expected = trials[np.argmax(scores)]
    rates = logs if links.mutual else np.vstack([logs.T, logs])
    rows = links.neighbours
    assert reassign_nodes(rows.indptr, rows.indices, rows.data, labels, rates, priors) > 0
    np.testing.assert_array_equal(labels, expected)


def random_table(n_slots):
    weights = np.random.default_rng(2).normal(size=(N, K)) + 2 * np.eye(K)[np.arange(N) % K] + 1
    return weights, largest_of_sparse(sparse.csr_array(weights), n_slots)


def test_a_table_keeps_the_largest_positive_weights_in_falling_order():
    weights, table = random_table(3)
    kept = np.where(weights >= np.sort(weights)[:, [-3]], weights, 0).clip(0)
    np.testing.assert_allclose(
        to_sparse(table, K).toarray(), kept / kept.sum(1, keepdims=True), rtol=1e-5
    )
    assert (np.diff(table["share"]) <= 0).all()


@pytest.mark.parametrize("discount", [0.0, 0.5])
def test_an_em_step_equals_the_sum_over_all_links_and_pairs_of_communities(case, discount):
    links, arcs, _ = case
    table, rates = random_table(4)[1], np.random.default_rng(3).random((K, K)) + 0.1
    rates = rates + rates.T if links.mutual else rates
    shares = to_sparse(table, K).toarray()
    joint = np.einsum("ia,ab,jb->ijab", shares, rates, shares)
    np.testing.assert_allclose(
        pair_rates(table, rates, np.arange(N), np.arange(N)[::-1].copy()),
        np.fliplr(joint.sum((2, 3))).diagonal(),
        rtol=1e-5,
    )
    joint *= (arcs / joint.sum((2, 3)))[:, :, None, None]
    counts = joint.sum((1, 3)) + joint.sum((0, 2))
    counts = (counts - np.minimum(discount, counts.max(1, keepdims=True) / 2)).clip(0)

    rows, result, flows = links.neighbours, empty_table(N, 4), np.zeros((K, K))
    both = np.stack([rates, rates.T][: len(links.views)]).astype(np.float32)
    csr = rows.indptr, rows.indices, rows.data
    update_memberships(*csr, table, table, both, discount, result, flows)
    np.testing.assert_allclose(
        to_sparse(result, K).toarray(), counts / counts.sum(1, keepdims=True), atol=2e-4
    )
    np.testing.assert_allclose(flows / (1 + links.mutual), joint.sum((0, 1)), rtol=1e-4)
