import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets, mixture
from sklearn.metrics import adjusted_rand_score

import latent_tensor as lt
from latent_tensor.datasets import make_gaussians

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
KINDS = ["full", "tied", "diag", "spherical"]
SMALL = make_gaussians(600, 4, 3, separation=4, covariance_type="full", variation=0.5)


def fit(data, k=3, kind="full", **options):
    return lt.GaussianMixture(k, covariance_type=kind, **options).fit(data)


def test_the_moments_error_falls_with_the_sample_for_unequal_variances():
    errors = []
    for n in (2000, 128_000):
        planted = make_gaussians(n, 6, 4, variation=0.5, random_state=1)
        model = fit(planted.data, 4, "spherical", refine=False)
        order = cdist(planted.means, model.means_).argmin(axis=1)
        parts = "weights", "means", "covariances"
        errors.append(
            [abs(getattr(model, f"{x}_")[order] - getattr(planted, x)).max() for x in parts]
        )
    assert np.all(np.divide(*errors) > 2.5) and max(errors[1]) < 0.1


@pytest.mark.parametrize(
    ("kind", "d", "k", "separation"),
    [("spherical", 30, 15, 0.9), ("diag", 5, 12, 3), ("full", 2, 12, 15), ("full", 12, 6, 1.2)],
)
def test_the_fit_is_as_likely_as_em_from_the_truth(kind, d, k, separation):
    planted = make_gaussians(4000, d, k, separation=separation, covariance_type=kind, variation=0.5)
    spreads = planted.covariances
    truth = mixture.GaussianMixture(
        k,
        covariance_type=kind,
        init_params="random_from_data",
        weights_init=planted.weights,
        means_init=planted.means,
        precisions_init=np.linalg.inv(spreads) if kind == "full" else 1 / spreads,
    ).fit(planted.data)
    assert fit(planted.data, k, kind).score(planted.data) > truth.score(planted.data) - 1e-4


def test_a_rare_cluster_outside_the_search_sample_is_found():
    planted = make_gaussians(60_000, 3, 4, separation=8, weights=[1, 1, 1, 3e-4])
    assert cdist(planted.means, fit(planted.data, 4, "diag").means_).min(axis=1).max() < 1.5


def test_a_thousand_columns_need_no_covariance_matrix():
    planted = make_gaussians(150, 1100, 3, separation=0.5)
    model = fit(planted.data, 3, "diag")
    assert adjusted_rand_score(planted.labels, model.predict(planted.data)) == 1


def test_long_parallel_clusters_are_told_apart():
    rng, labels = np.random.default_rng(0), np.arange(1000) % 2
    data = rng.standard_normal((1000, 3)) * [30, 30, 1] + np.outer(labels, [0, 0, 8])
    data = data @ np.linalg.qr(rng.standard_normal((3, 3)))[0]
    assert adjusted_rand_score(labels, fit(data, 2).predict(data)) > 0.99


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine])
def test_real_classes_are_found(load):
    data, labels = load(return_X_y=True)
    assert adjusted_rand_score(labels, lt.GaussianMixture(3).fit_predict(data)) > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_members_mean_what_scikit_learns_do(kind):
    ours = fit(SMALL.data, 3, kind, reg_covar=0)
    theirs = mixture.GaussianMixture(
        3, covariance_type=kind, reg_covar=0, means_init=ours.means_, tol=1e-9, random_state=0
    ).fit(SMALL.data)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        found, expected = (getattr(model, name)(SMALL.data) for model in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-2)
    assert np.all(np.diff(ours.weights_) <= 0)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_model(kind):
    model = fit(SMALL.data, 3, kind)
    again = fit(model.sample(10_000)[0], 3, kind)
    np.testing.assert_allclose(again.weights_, model.weights_, atol=0.02)
    np.testing.assert_allclose(again.covariances_, model.covariances_, atol=0.2)


@pytest.mark.parametrize("kind", KINDS)
def test_units_and_origin_do_not_matter(kind):
    scale = np.full(4, 1e-30) if kind == "spherical" else np.array([1e-30, 1, 7, 1e30])
    plain, moved = fit(SMALL.data, 4, kind), fit(data := (SMALL.data + 100) * scale, 4, kind)
    np.testing.assert_allclose(moved.means_ / scale - 100, plain.means_, atol=1e-6)
    assert moved.score(data) + np.log(scale).sum() == pytest.approx(plain.score(SMALL.data))


def test_threads_do_not_change_the_result_nor_the_fit_the_data():
    data = make_gaussians(6000, 20, 4, separation=0.7).data
    data.flags.writeable = False
    one, three = (fit(data, 4, n_jobs=n) for n in (1, 3))
    assert np.array_equal(one.covariances_, three.covariances_)


def test_float32_with_a_large_mean_keeps_its_variances():
    model = fit((SMALL.data / 20 + 1e4).astype(np.float32))
    np.testing.assert_allclose(model.covariances_ * 400, fit(SMALL.data).covariances_, atol=0.01)


def test_distant_clusters_and_outliers_do_not_raise_the_floor():
    expected = fit(SMALL.data).covariances_
    apart = fit(SMALL.data + 1e4 * SMALL.means[SMALL.labels])
    np.testing.assert_allclose(apart.covariances_, expected, atol=0.02)
    with pytest.warns(UserWarning, match="1 of the 4 components have too few samples"):
        model = fit(np.vstack([SMALL.data, [1e6, 0, 0, 0]]), 4)
    np.testing.assert_allclose(model.covariances_[:3], expected, atol=0.02)


@pytest.mark.parametrize("kind", ["full", "spherical"])
def test_a_code_for_missing_blurs_no_other_value(kind):
    with pytest.warns(UserWarning, match="too few samples"):
        model = fit(np.vstack([SMALL.data, [999_999_999, 0, 0, 0]]), 4, kind)
    np.testing.assert_allclose(
        model.covariances_[:3], fit(SMALL.data, 3, kind).covariances_, atol=0.02
    )


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_new_digits_score_as_the_old_and_fall_into_their_classes(kind):
    data, labels = datasets.load_digits(return_X_y=True)
    with pytest.warns(UserWarning, match="rank 61|too few"):
        model = fit(data[::2], 10, kind)
    assert model.score(data[1::2]) > model.score(data[::2]) - 30
    assert adjusted_rand_score(labels, model.predict(data)) > 0.5


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_binary_noise_takes_no_component(kind):
    data = np.c_[SMALL.data, np.random.default_rng(0).random((600, 3)) < [0.5, 0.2, 0.03]]
    assert adjusted_rand_score(SMALL.labels, fit(data, 3, kind).predict(data)) > 0.95


def test_components_of_fewer_samples_than_features_still_explain_new_ones():
    data = make_gaussians(200, 50, 3).data
    with pytest.warns(UserWarning, match="too few samples"):
        assert fit(data[:100]).score(data[100:]) > -120  # the truth scores −72


def test_overlapping_clusters_on_a_line_are_split():
    for seed in range(4):
        data = make_gaussians(1000, 1, 4, separation=3, variation=0.8, random_state=seed).data
        peer = mixture.GaussianMixture(4, n_init=3, random_state=0).fit(data)
        assert fit(data, 4).score(data) > peer.score(data) - 1e-3


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_constant_and_dependent_columns_lower_the_rank(kind, refine):
    data = np.c_[SMALL.data, SMALL.data[:, 0] - SMALL.data[:, 1], np.full(600, 1e20)]
    with pytest.warns(UserWarning, match="rank 4 in 6 columns"):
        model = fit(data, 3, kind, refine=refine)
    assert adjusted_rand_score(SMALL.labels, model.predict(data)) > 0.95


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SMALL.data[:, :2], "data's rank, 2"),
        (np.random.default_rng(0).standard_normal((500, 8)), "means' rank"),
    ],
)
def test_the_pure_method_says_why_it_falls_short(data, cause):
    with pytest.warns(UserWarning, match=cause):
        model = fit(data, refine=False)
    assert model.n_identified_ < len(model.means_) == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("data", [np.ones((9, 2)), np.eye(3), np.eye(2, 30).repeat(4, axis=0)])
def test_degenerate_data_give_a_valid_model_and_a_note(data, kind):
    with pytest.warns(UserWarning, match="rank|too few"):
        model = fit(data, 3, kind)
    assert model.weights_.sum() == pytest.approx(1) and np.isfinite(model.score(data))
    np.testing.assert_allclose(model.predict_proba(data + 1e200).sum(axis=1), 1)


def test_an_early_stop_is_told():
    with pytest.warns(UserWarning, match="did not converge"):
        assert not fit(SMALL.data, max_iter=1).converged_


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"n_components": 0}, SMALL.data, "n_components"),
        ({"n_components": 5}, np.eye(4, 2), "only 4 samples"),
        ({"covariance_type": "round"}, SMALL.data, "covariance_type"),
        ({"reg_covar": -1}, SMALL.data, "reg_covar"),
        ({}, np.eye(3, 10_000), "past the limit"),
        ({}, np.full((9, 2), np.nan), "NaN"),
        ({}, np.eye(3) * 1e200, "Rescale"),
        ({}, np.eye(3) * 1e-200, "Rescale"),
    ],
)
def test_a_refused_fit_names_the_cause_and_keeps_the_model(options, data, message):
    model = fit(SMALL.data)
    before = model.score(SMALL.data)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(data)
    assert model.score(SMALL.data) == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_scores_the_same(kind, tmp_path):
    frame = pd.DataFrame(SMALL.data, columns=list("abcd"))
    model = fit(frame, 3, kind)
    model.save(tmp_path / "m.lt")
    for copy in (lt.load(tmp_path / "m.lt"), pickle.loads(pickle.dumps(model))):
        assert copy.bic(frame) == model.bic(frame) and list(copy.feature_names_in_) == list("abcd")
    model.covariances_ = -model.covariances_
    model.save(tmp_path / "m.lt")
    with pytest.raises(ValueError, match="positive definite"):
        lt.load(tmp_path / "m.lt")


def test_the_first_file_format_opens():
    model = lt.load(Path(__file__).parents[1] / "storage" / "gaussian_mixture_v1.lt")
    assert model.score(datasets.load_iris().data) == pytest.approx(-180.186 / 150, abs=1e-4)
