import runpy
from itertools import permutations
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from benchmarks import graphs
from latent_tensor.metrics import (
    best_match_f1,
    match_memberships,
    membership_recovery,
    overlapping_nmi,
)

SCORES = [overlapping_nmi, best_match_f1]


def slow_nmi(truth, found, n):
    def h(*counts):
        return -sum(count * log(count / n) for count in counts if count)

    def conditional(a, b):
        agreeing, disagreeing = h(len(a & b), n - len(a | b)), h(len(a - b), len(b - a))
        if agreeing < disagreeing:
            return h(len(a), n - len(a))
        return agreeing + disagreeing - h(len(b), n - len(b))

    entropies = [sum(h(len(a), n - len(a)) for a in side) for side in (truth, found)]
    left = sum(min(conditional(a, b) for b in found) for a in truth)
    right = sum(min(conditional(b, a) for a in truth) for b in found)
    return (sum(entropies) - left - right) / 2 / max(entropies)


def slow_f1(truth, found):
    scores = np.array([[2 * len(a & b) / (len(a) + len(b)) for b in found] for a in truth])
    return (scores.max(axis=0).mean() + scores.max(axis=1).mean()) / 2


@pytest.mark.parametrize("seed", range(40))
def test_scores_match_a_loop_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    truth, found = (
        [set(rng.choice(80, size, replace=False)) for size in rng.choice([1, 2, 9, 30, 60], 4)]
        for _ in range(2)
    )
    assert overlapping_nmi(truth, found, range(80)) == pytest.approx(slow_nmi(truth, found, 80))
    assert best_match_f1(truth, found) == pytest.approx(slow_f1(truth, found))


def test_communities_without_a_common_node_can_still_inform():
    truth, found = [set(range(70))], [{99}]
    assert overlapping_nmi(truth, found, range(100)) == pytest.approx(slow_nmi(truth, found, 100))
    assert overlapping_nmi(found, truth, range(100)) > 0


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    "cover",
    [[], [[]], [["a"]], [[1, 2, 3]], [[1, 2], [1, 2], [2, 3], []], [[i] for i in range(3000)]],
)
def test_a_cover_against_itself_scores_one(score, cover):
    assert score(cover, cover[::-1]) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("score", SCORES)
def test_finding_nothing_scores_zero(score):
    assert score([[1, 2], [3]], []) == score([], [["a"]]) == 0


@pytest.mark.parametrize("score", SCORES)
def test_every_form_of_a_cover_scores_the_same(score):
    truth, labels = [[0, 1, 2], [2, 3, 4, 5]], np.array([7, 7, 3, 3, 3, -1])
    matrix = labels[:, None] == [7, 3]
    forms = [
        labels,
        labels.tolist(),
        {4: "b", 0: "a", 1: "a", 2: "b", 3: "b", 5: None},
        pd.Series(labels, dtype="category")[::-1],
        matrix,
        sparse.csr_matrix(matrix),
        pd.DataFrame(matrix)[::-1],
        pd.DataFrame(matrix).astype(pd.SparseDtype(float, 0))[::-1],
        (np.array(nodes) for nodes in ([1, 0, 0], [], [2, 3, 4])),
    ]
    expected = score(truth, [{0, 1}, {2, 3, 4}])
    assert 0 < expected < 1
    assert [score(truth, form) for form in forms] == pytest.approx([expected] * len(forms))


def test_long_and_mixed_ids_stay_distinct():
    big = 2**63
    assert best_match_f1([[big - 1], [big + 1], []], [[big - 2], [big + 2]]) == 0
    assert best_match_f1([["7", 7, (0, 7)]], [[(0, 7)]]) == 0.5


def test_partial_truth_is_scored_on_the_stated_nodes():
    truth, found = [set("ab"), set("cd")], [set("abx"), set("cdy"), set("z")]
    assert overlapping_nmi(truth, found) == pytest.approx(slow_nmi(truth, found, 7))
    assert overlapping_nmi(truth, found, "abcdxyzuv") == pytest.approx(slow_nmi(truth, found, 9))
    assert [score(truth, found, set("abcd")) for score in SCORES] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [["1", "2"]]), "No node is shared"),
        (([[1, 2]], [[1]], ["1", "2"]), "No node is shared"),
        (([[1, 2]], [[1]], [5, 6]), "nothing to score"),
        ((np.eye(3), np.eye(4)), "3 nodes"),
        ((np.eye(2), np.full((2, 2), 0.5)), "only 0 and 1"),
        (([[1]], {"red": [1, 2]}), "one label"),
        (([[1]], pd.Series([0, 1], [5, 5])), "two rows"),
    ],
)
def test_covers_that_cannot_be_compared_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        overlapping_nmi(*arguments)


def noisy_memberships(seed, n_found):
    rng = np.random.default_rng(seed)
    truth = rng.dirichlet(np.full(4, 0.3), 60)
    found = truth @ rng.dirichlet(np.full(n_found, 0.2), 4) + rng.normal(0, 0.3, (60, n_found))
    return truth, found.clip(0)


@pytest.mark.parametrize("n_found", [2, 4, 5])
def test_matching_is_the_best_of_all_pairings(n_found):
    truth, found = noisy_memberships(n_found, n_found)
    table = np.pad(np.corrcoef(truth.T, found.T)[:4, 4:], [(0, 0), (0, max(0, 4 - n_found))])
    best = max(table[range(4), list(p)].sum() for p in permutations(range(table.shape[1]), 4))
    order, correlations = match_memberships(sparse.csr_array(truth), pd.DataFrame(found)[::-1])
    assert correlations.sum() == pytest.approx(best)
    assert (order == -1).sum() == max(0, 4 - n_found)
    np.testing.assert_allclose(correlations, table[range(4), order])


def test_a_constant_column_correlates_with_nothing():
    truth = noisy_memberships(0, 1)[0]
    assert not match_memberships(truth, np.full((60, 4), 0.1))[1].any()


@pytest.mark.parametrize("seed", range(8))
def test_recovery_matches_a_test_of_each_pair(seed):
    truth, found = noisy_memberships(seed, 2 + seed // 2)
    pairs = [
        (i, abs(a - b).mean())
        for i, a in enumerate(truth.T)
        for b in found.T
        if stats.pearsonr(a, b, alternative="greater").pvalue <= 0.01
    ]
    expected = len(dict(pairs)) / 4, sum(error for _, error in pairs) / 4
    assert pairs and membership_recovery(truth, found) == pytest.approx(expected)
    assert membership_recovery(truth, truth[:, ::-1]) == pytest.approx((1, 0))


@pytest.mark.parametrize("name", ["fb_ego_0", "fb_ego_348", "amazon_small", "cora"])
def test_scores_on_real_graphs_agree_with_the_reference_scorer(corpora, name):
    file = corpora.parents[1] / "yardstick" / "communities.py"
    if not file.exists():
        pytest.skip("there is no reference scorer beside the data")
    reference = runpy.run_path(file)
    links, truth = reference["load"](corpora.parent / "graphs" / name)
    ours, communities = graphs.load(name)
    assert not (ours != links).nnz and best_match_f1(truth, communities) == 1
    found = (links @ truth[:, ::2] > 1).astype(float)
    lists = [[np.flatnonzero(column) for column in side.T.toarray()] for side in (truth, found)]
    for score in SCORES:
        expected = reference[score.__name__](truth, found)
        assert score(truth, found) == pytest.approx(expected, abs=1e-12)
        assert score(*lists, nodes=range(links.shape[0])) == pytest.approx(expected, abs=1e-12)
