"""Moments, cumulants and cross-moments against einsum and scipy.stats."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import latent_tensor as lt
from latent_tensor.moments import cross_moment, cumulant, moment, samples

KINDS = ["raw", "central", "cumulant"]


def build(data, order, kind, **options):
    if kind == "cumulant":
        return cumulant(data, order, **options)
    return moment(data, order, central=kind == "central", **options)


def oracle(views, kind, weights=None):
    shares = np.ones(len(views[0])) if weights is None else weights
    shares, views = shares / shares.sum(), [view.astype(float) for view in views]
    if kind != "raw":
        views = [view - shares @ view for view in views]
    operands = [x for m, view in enumerate(views) for x in (view, [9, m])]
    dense = np.einsum(shares, [9], *operands, range(len(views)))
    if kind == "cumulant" and len(views) == 4:
        pair = oracle(views[:2], "raw", weights)
        dense -= sum(np.einsum(f"{p}->ijkl", pair, pair) for p in ("ij,kl", "ik,jl", "il,jk"))
    return dense


def check(tensor, dense):
    """The array, every contraction and a projection."""
    rng, order = np.random.default_rng(0), dense.ndim
    close = {"rtol": 0, "atol": 1e-10 * max(abs(dense).max(), 1)}
    np.testing.assert_allclose(tensor.to_dense(), dense, **close)
    choices = [[rng.standard_normal((size, 2)) for size in dense.shape]]
    if len(set(dense.shape)) == 1:
        choices.append([choices[0][0]] * order)
    for factors in choices:
        for mode in range(order):
            operands = [x for m in range(order) if m != mode for x in (factors[m], [m, 9])]
            expected = np.einsum(dense, range(order), *operands, [mode, 9])
            np.testing.assert_allclose(tensor.contract(factors, mode), expected, **close)
        expected = dense
        for factor in factors:
            expected = np.tensordot(expected, factor, (0, 0))
        np.testing.assert_allclose(tensor.project(*factors).to_dense(), expected, **close)


def skewed(n_rows, width, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(n_rows, width)) * (rng.random((n_rows, width)) < density)


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("density", [1, 0.6, 0.05])
@pytest.mark.parametrize("weighted", [False, True])
def test_moments_match_einsum(order, kind, density, weighted):
    data = skewed(60, 7, density)
    weights = skewed(60, 1, 0.8, seed=1)[:, 0] if weighted else None
    tensor = build(data if density == 1 else sparse.csr_array(data), order, kind, weights=weights)
    dense = oracle([data] * order, kind, weights)
    check(tensor, dense)
    check(tensor.materialise(), dense)
    assert tensor.materialise().norm() == pytest.approx(np.linalg.norm(dense))
    np.testing.assert_allclose(tensor.means[0], np.average(data, 0, weights))


@pytest.mark.parametrize("widths", [(3, 40), (4, 1, 30), (30, 2, 3, 4), (2, 3, 2, 2, 9)])
@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("form", [np.asarray, sparse.coo_matrix])
def test_cross_moments_match_einsum(widths, kind, form):
    views = [skewed(50, width, 0.02 if width > 8 else 1, seed) for seed, width in enumerate(widths)]
    weights = np.arange(50.0)
    given = [form(view) if view.shape[1] > 8 else view for view in views]
    tensor = cross_moment(given, central=kind == "central", weights=weights)
    check(tensor, oracle(views, kind, weights))
    check(tensor.materialise(), oracle(views, kind, weights))


@pytest.mark.parametrize("widths", [(261, 261), (131, 131, 131), (3, 258, 2), (1, 1, 1, 1)])
def test_arrays_are_right_across_the_kernel_s_panels_and_blocks(widths):
    data = {width: skewed(531, width, seed=width) for width in widths}
    views, vectors = [data[w] for w in widths], [skewed(w, 1, seed=m) for m, w in enumerate(widths)]
    expected = views[0].T @ np.prod(
        [x @ u for x, u in zip(views, vectors, strict=True)][1:], axis=0
    )
    dense = cross_moment(views).to_dense()
    np.testing.assert_allclose(lt.tensors.Dense(dense).contract(vectors, 0), expected / 531)


def test_a_cumulant_projected_differently_in_each_mode_stays_implicit_and_right():
    data, bases = skewed(6, 8), [skewed(8, r, seed=r) for r in (3, 4, 5, 6)]
    projected = cumulant(data, 4).project(*bases)
    assert type(projected) is type(cumulant(data, 4))
    dense = oracle([data] * 4, "cumulant")
    check(projected, np.einsum("ijkl,ia,jb,kc,ld->abcd", dense, *bases, optimize=True))


def test_pairs_multiply_on_either_side_whether_wide_or_narrow():
    for width in (5, 600):
        x, y = skewed(20, width), skewed(20, width + 1, seed=1)
        pair, dense = cross_moment([x, y], central=True), oracle([x, y], "central")
        np.testing.assert_allclose(pair @ y.T, dense @ y.T, atol=1e-11)
        np.testing.assert_allclose(x[0] @ pair, x[0] @ dense, atol=1e-11)


def test_diagonals_match_scipy_stats():
    data = skewed(500, 3)
    variances = np.diag(cumulant(data, 2))
    np.testing.assert_allclose(variances, stats.moment(data, 2))
    np.testing.assert_allclose(np.einsum("iii->i", cumulant(data, 3)), stats.moment(data, 3))
    kurtoses = np.einsum("iiii->i", cumulant(data, 4)) / variances**2
    np.testing.assert_allclose(kurtoses, stats.kurtosis(data))


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_merged_batches_equal_the_whole(order, kind):
    data, weights = skewed(90, 4, 0.7) * np.arange(1, 91)[:, None] / 50, 1 + np.arange(90) % 3
    weights[:30] = 1
    first = build(data[:30], order, kind)
    second = build(sparse.csr_array(data[30:31]), order, kind, weights=weights[30:31])
    third = pickle.loads(pickle.dumps(build(data[31:], order, kind, weights=weights[31:])))
    dense = oracle([np.repeat(data, weights, axis=0)] * order, kind)
    check(first.merge(second, third), dense)
    check(third.merge(first.materialise()).merge(second), dense)
    assert first.merge(second, third).weight == weights.sum()


def test_merged_materialised_cross_moments_do_not_grow():
    x, y = skewed(400, 3), skewed(400, 5, seed=1) + np.arange(400)[:, None] / 100
    batches = [
        cross_moment([x[i : i + 40], y[i : i + 40], x[i : i + 40]], central=True).materialise()
        for i in range(0, 400, 40)
    ]
    total = batches[0].merge(*batches[1:])
    assert len(pickle.dumps(total)) == len(pickle.dumps(batches[0]))
    check(total, oracle([x, y, x], "central"))


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_float32_with_a_large_mean_keeps_its_cumulants(order, form):
    data = skewed(300, 20, 0.01).astype(np.float32)
    data[:, 0] = 1e4 + 0.01 * skewed(300, 1)[:, 0]
    column, unit = data[:, :1].astype(float) - 1e4, np.eye(20, 1)
    expected = pytest.approx(oracle([column] * order, "cumulant").item(), rel=1e-7)
    whole = cumulant(form(data), order)
    first, *rest = (cumulant(form(part), order).materialise() for part in np.split(data, 5))
    for tensor in (whole, first.merge(*rest)):
        assert tensor.to_dense().flat[0] == expected
        assert tensor.contract([unit] * order, 0)[0, 0] == expected
        assert tensor.project(unit).to_dense().item() == expected


def test_whitening_detects_constant_and_dependent_columns():
    data = 1e4 + skewed(1000, 3)
    data = np.column_stack([data, data[:, 0] - data[:, 1], np.full(1000, 0.1)])
    covariance = cumulant(data, 2)
    assert not covariance.to_dense()[-1].any()
    whitening = lt.whiten(covariance, 5)
    np.testing.assert_allclose(covariance.project(whitening), np.eye(3), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_threads_and_chunks_change_nothing(form, monkeypatch):
    monkeypatch.setattr(samples, "_CHUNK", 64)
    monkeypatch.setattr(samples, "_LEAST_WORK", 64)
    data, vectors = skewed(301, 6, 0.1), [skewed(6, 2)] * 3
    one, three = (
        cumulant(form(data[:99]), 3, n_jobs=n).merge(cumulant(form(data[99:]), 3)) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.to_dense(), three.to_dense())
    np.testing.assert_array_equal(one.contract(vectors, 0), three.contract(vectors, 0))
    check(three, oracle([data] * 3, "central"))


def test_wide_sparse_data_stay_sparse_and_their_array_is_refused():
    data = sparse.random_array((5000, 100_000), density=1e-5, rng=0)
    tracemalloc.start()
    tensor = cumulant(data, 4)
    images = tensor.contract([np.ones((100_000, 1))] * 4, 0)
    for form in (tensor.to_dense, tensor.materialise):
        with pytest.raises(ValueError, match="past the limit"):
            form()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e7
    sums = data.sum(axis=1)
    assert images.sum() == pytest.approx(stats.kurtosis(sums) * sums.var() ** 2)


def test_any_real_dtype_layout_or_container_gives_the_same_moment():
    data = (skewed(40, 4) * 40).clip(0, 255).astype(np.uint8)
    twice = sparse.csr_array(data / 2)
    twice = sparse.csr_array((twice.data.repeat(2), twice.indices.repeat(2), 2 * twice.indptr))
    frame = pd.DataFrame(data)
    forms = [data, data.tolist(), np.asfortranarray(data, "f2"), data.repeat(2, 1)[:, ::2], twice]
    forms += [frame, frame.astype({0: "Int64", 1: float}), frame.astype(pd.SparseDtype(int, 0))]
    for form in forms:
        for kind in KINDS[:2]:
            np.testing.assert_allclose(build(form, 3, kind), oracle([data] * 3, kind))
    assert twice.nnz == 2 * np.count_nonzero(data)
    check(moment(data > 20, 2), oracle([data > 20] * 2, "raw"))
    check(cumulant(data[:, 0], 4), oracle([data[:, :1]] * 4, "cumulant"))


def test_column_names_come_back_on_the_factors():
    frame = pd.DataFrame(skewed(200, 3), columns=["age", "pay", "rent"])
    tensor = cross_moment([frame, frame[["pay"]], skewed(200, 2)])
    assert [list(each) for each in tensor.labels] == [["age", "pay", "rent"], ["pay"], [0, 1]]
    found = lt.power_method(2 * cumulant(frame, 3).merge(cumulant(frame, 3).materialise()), 1)
    assert list(found.labels[0]) == ["age", "pay", "rent"]


FRAME = pd.DataFrame({"a": [1.0, 2, 4], "b": [0.0, 1, 1]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: moment([[1, 2], [3, np.nan]], 2), "NaN.*row 1 and column 1"),
        (lambda: moment(sparse.csr_array([[0, np.inf]]), 2), "row 0 and column 1"),
        (lambda: moment([1, np.nan], 2, weights=[1, 0]), "NaN"),
        (lambda: moment(pd.Series([1, None], dtype="Int64"), 2), "missing value"),
        (lambda: cross_moment([[1, 2], [np.inf, 1]]), "View 1 holds"),
        (lambda: moment(np.ma.masked_equal([1, 2], 2), 2), "masked"),
        (lambda: moment([[1j]], 2), "real numbers"),
        (lambda: moment(FRAME.assign(c="x"), 2), "column 'c'"),
        (lambda: moment(np.empty((0, 3)), 2), "at least one"),
        (lambda: moment(pd.DataFrame(), 2), "at least one"),
        (lambda: moment(np.ones((2, 2, 2)), 2), "samples, features"),
        (lambda: cumulant(FRAME, 5), "order"),
        (lambda: moment(FRAME, 2, weights=[1, 2]), "as many weights"),
        (lambda: moment(FRAME, 2, weights=[1, -1, 1]), "negative"),
        (lambda: moment(FRAME, 2, weights=[0, 0, 0]), "all zero"),
        (lambda: moment(FRAME, 2, weights=[1e308] * 3), "Rescale"),
        (lambda: moment(FRAME * 1e150, 3).to_dense(), "too large"),
        (lambda: moment(sparse.csr_array(([1.0], [7], [0, 1]), (1, 2)), 2), "indices"),
        (lambda: cross_moment([FRAME, FRAME[1:]]), r"\[3, 2\] rows"),
        (lambda: cross_moment([FRAME, FRAME[::-1]]), "different orders"),
        (lambda: cross_moment(FRAME.to_numpy()), "list of 2"),
        (lambda: moment(FRAME, 2).merge(cumulant(FRAME, 2)), "one kind and shape"),
        (lambda: moment(FRAME, 2).merge(moment(FRAME[["b", "a"]], 2)), "'a' and 'b'"),
        (lambda: moment(FRAME, 3).project(np.eye(3)), "as many rows"),
        (lambda: moment(FRAME, 3) @ np.eye(2), "order 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_fourth_cumulant_unmixes_independent_sources():
    rng = np.random.default_rng(0)
    sources = np.column_stack([rng.laplace(size=20_000), rng.uniform(-2, 2, (20_000, 2))])
    mixing = rng.standard_normal((3, 6))
    data = 100 + sources @ mixing
    whitening = lt.whiten(cumulant(data, 2), 3)
    found = whitening.undo(lt.power_method(cumulant(data, 4).project(whitening), 3).factors[0])
    cosines = mixing @ found / np.outer(*map(np.linalg.norm, (mixing, found), (2, 2), (1, 0)))
    assert abs(cosines).max(axis=1).min() > 0.999


def test_cross_moments_of_categorical_views_give_their_latent_classes():
    rng, shares = np.random.default_rng(0), [0.7, 0.3]
    classes = rng.choice(2, 20_000, p=shares)
    means = [rng.dirichlet(np.full(width, 0.3), 2) for width in (8, 11, 15)]
    views = [sparse.csr_array(rng.multinomial(1, mean[classes])) for mean in means]
    pairs = [cross_moment([views[a], views[b]]) for a, b in ((0, 1), (0, 2), (1, 2))]
    found = lt.decompose.multiview_power_method(cross_moment(views), 2, pairs)
    np.testing.assert_allclose(found.weights, shares, atol=0.02)
    for factor, mean in zip(found.factors, means, strict=True):
        np.testing.assert_allclose(factor.T, mean, atol=0.03)
