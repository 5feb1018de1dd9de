import pickle
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.decomposition import FastICA
from sklearn.utils.estimator_checks import check_estimator

import latent_tensor as lt
from latent_tensor.datasets import make_sources
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.metrics import amari_error
from latent_tensor.models.ica import likelihood
from latent_tensor.models.ica.scores import fit_scores
from latent_tensor.models.ica.start import leave_saddles
from latent_tensor.models.panels import Panels

pytestmark = pytest.mark.filterwarnings("error")
TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def planted():
    return make_sources(5000, 4)


def error(planted, **options):
    return amari_error(lt.ICA(**options).fit(planted.data).components_, planted.mixing)


def as_panels(sources):
    whitening = lt.whiten(np.cov(sources.T, bias=True), sources.shape[1]).matrix
    return Panels.of(sources, sources.mean(axis=0), whitening, Cpu()), whitening


def test_amari_error_is_zero_for_a_scaled_permutation_and_one_for_an_even_mixture():
    assert amari_error([[0, -3], [1e-9, 0]], np.eye(2)) == 0
    assert amari_error([[1, 1], [5, -5]], np.eye(2)) == pytest.approx(1)
    assert amari_error([[1, 0.1], [0.1, 1]], np.eye(2)) == pytest.approx(0.1)


@pytest.mark.parametrize(
    "kinds, share",
    [("laplace", 0.9), ("uniform", 0.7), ("exponential", 0.5), ("sparse", 0.2), ("student", 1.1)],
)
def test_error_is_below_a_share_of_fastica(kinds, share):
    cases = [make_sources(5000, 8, kinds=kinds, random_state=seed) for seed in range(3)]
    peer = FastICA(random_state=0)
    theirs = [amari_error(peer.fit(case.data).components_, case.mixing) for case in cases]
    assert sum(map(error, cases)) < share * sum(theirs)


@pytest.mark.parametrize("refine", [False, True])
def test_error_falls_fourfold_when_the_sample_grows_sixteenfold(refine):
    small, large = (error(make_sources(n, 8), refine=refine) for n in (4000, 64_000))
    assert large < small / 2.5 and large < (0.003 if refine else 0.012)


def test_no_seed_stays_at_an_even_mixture_of_two_peaked_sources():
    case = make_sources(2000, 2, kinds="bimodal")
    assert max(error(case, random_state=seed) for seed in range(50)) < 0.04


def test_only_the_evenly_mixed_pair_is_turned():
    panels, whitening = as_panels(make_sources(5000, 3, kinds="uniform").sources)
    truth = np.linalg.inv(whitening)
    assert not leave_saddles(panels, truth.copy())
    vectors = truth @ np.array([[1, 0, 1], [0, 2**0.5, 0], [-1, 0, 1]]) / 2**0.5
    assert leave_saddles(panels, vectors)
    assert amari_error(vectors.T @ whitening.T, np.eye(3)) < 1e-9


@pytest.mark.parametrize("refine", [False, True])
def test_skewed_sources_without_kurtosis_are_separated(refine, planted):
    rng = np.random.default_rng(0)
    sources = (rng.random((10_000, 4)) < 0.2113) + rng.normal(0, 0.1, (10_000, 4))
    model = lt.ICA(refine=refine).fit(sources @ planted.mixing.T)
    assert amari_error(model.components_, planted.mixing) < 0.02


def test_gradient_matches_differences_of_the_loss(planted):
    panels, rng = as_panels(planted.data)[0], np.random.default_rng(0)
    unmixing = likelihood.moved(np.eye(4), rng.normal(0, 0.3, (4, 4)))
    weights, step = fit_scores(panels, unmixing), rng.normal(0, 1e-3, (4, 4))
    here, ahead, behind = (
        likelihood.Point(panels, likelihood.moved(unmixing, sign * step), weights, False)
        for sign in (0, 1, -1)
    )
    change = (ahead.loss(weights) - behind.loss(weights)) / 2
    assert change == pytest.approx(np.vdot(here.gradient, step), rel=0.02)


def test_sources_are_standardised_and_give_the_data_back(planted):
    data = planted.data + 7
    data.flags.writeable = False
    model = lt.ICA()
    sources = model.fit_transform(data)
    np.testing.assert_allclose([sources.mean(0), sources.std(0) - 1], 0, atol=1e-9)
    np.testing.assert_allclose(model.inverse_transform(sources), data, atol=1e-9)
    assert model.converged_ and model.notes_ == []


def test_units_offsets_and_seeds_change_neither_sources_nor_their_order_and_signs(planted):
    expected = lt.ICA().fit_transform(planted.data)
    for seed, units in enumerate([1e-30, 1e30, np.array([1e6, 1, 1e-6, 1e-12])]):
        found = lt.ICA(random_state=seed).fit_transform((planted.data + 100) * units)
        assert (found - expected).std(axis=0).max() < 0.01


def test_result_is_identical_for_any_number_of_threads():
    data = make_sources(40_000, 12).data
    one, three = (lt.ICA(n_jobs=n_jobs).fit(data) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one.components_, three.components_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rank_of_single_precision_data_with_a_large_mean(dtype):
    case = make_sources(5000, 4, 9)
    data = (case.data * 0.1 + 1e4).astype(np.float32).astype(dtype)
    model = lt.ICA().fit(data)
    assert amari_error(model.components_, case.mixing) < 0.015
    np.testing.assert_allclose(model.transform(data).std(axis=0), 1, atol=1e-4)


def test_constant_and_dependent_columns_add_no_source(planted):
    data = np.c_[planted.data, np.zeros(5000), np.full(5000, 0.1), planted.data[:, :2].sum(axis=1)]
    model = lt.ICA().fit(data)
    assert model.n_components_ == 4 and not model.components_[:, 4:6].any()
    with pytest.warns(UserWarning, match="rank 4.*n_components=9"):
        np.testing.assert_allclose(lt.ICA(9).fit_transform(data), model.transform(data))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spelling, offset", [("%.6g", 0), ("%.6g", 300), ("%.4f", 0)])
def test_dependent_columns_that_were_saved_as_text_add_no_source(spelling, offset, dtype):
    data = np.char.mod(spelling, make_sources(500, 3, 8).data + offset).astype(dtype)
    assert lt.ICA().fit(data).n_components_ == 3


def test_a_small_difference_of_whole_numbers_is_a_source():
    starts, lengths = np.random.default_rng(0).integers([[10_000], [2]], size=(2, 500))
    assert lt.ICA().fit(np.c_[starts, starts + lengths]).n_components_ == 2


@pytest.mark.parametrize("count, size", [(1, 200), (1, 1e12), (50, 20), (400, 200)])
def test_gross_outliers_are_left_out(planted, count, size):
    data = planted.data.copy()
    data[:count] += np.random.default_rng(0).normal(0, size, (count, 4))
    with pytest.warns(UserWarning, match="left out .* of the 5,000 samples"):
        model = lt.ICA().fit(data)
    assert amari_error(model.components_, planted.mixing) < 1.3 * error(planted)
    assert np.mean(np.argsort(model.score_samples(data))[:count] < count) > 0.95


def test_the_rare_peaks_of_sources_are_kept(planted):
    rng = np.random.default_rng(0)
    peaks = rng.standard_normal((5000, 4)) + 100 * (rng.random((5000, 4)) < 0.002)
    for sources in peaks, rng.standard_cauchy((5000, 4)):
        model = lt.ICA().fit(sources @ planted.mixing.T)
        assert amari_error(model.components_, planted.mixing) < 0.01 and model.notes_ == []


def test_one_far_sample_among_equal_ones_is_the_only_source():
    assert lt.ICA().fit(np.eye(500, 1) * [1, 2]).n_components_ == 1


def test_slow_sources_that_correlate_are_found_better_than_uncorrelated_ones_can_be():
    rng = np.random.default_rng(0)
    sources = rng.uniform(-1, 1, (60, 3)).repeat(50, axis=0) + rng.normal(0, 0.01, (3000, 3))
    free, tied = (lt.ICA(refine=refine).fit(sources).components_ for refine in (True, False))
    assert amari_error(free, np.eye(3)) < 0.7 * amari_error(tied, np.eye(3))


@pytest.mark.parametrize("unit, offset", [(1, 1e3), (1e-25, 0), (1e25, 0), (1e20, 1e-20)])
def test_wide_single_precision_data_give_sources_of_unit_variance(unit, offset):
    case = make_sources(1000, 3, 130, noise=0.1)
    data = (unit * case.data).astype(np.float32)
    data[:, 0] += np.float32(offset)
    sources = lt.ICA(3).fit_transform(np.vstack([data, data if offset > 1 else -data]))
    np.testing.assert_allclose(sources.std(axis=0), 1, atol=1e-4)


def test_an_average_reference_costs_one_source():
    hum = 50 * np.sin(np.arange(5000))[:, None]
    volts = (1e-5 * (make_sources(5000, 16).data + hum)).astype(np.float32)
    assert lt.ICA().fit(volts - volts.mean(axis=1, keepdims=True)).n_components_ == 15


@pytest.mark.parametrize(
    "n_samples, width, noise", [(300, 1500, 0), (300, 1500, 0.5), (3000, 40, 0.5), (2050, 2050, 1)]
)
def test_few_sources_are_found_in_many_features(n_samples, width, noise):
    case = make_sources(n_samples, 3, width, noise=noise)
    model = lt.ICA(3 if noise else None).fit(case.data)
    assert amari_error(model.components_, case.mixing) < 0.08
    assert model.noise_variance_ == pytest.approx(noise**2, rel=0.05)
    np.testing.assert_allclose(model.components_ @ model.mixing_, np.eye(3), atol=1e-8)


@pytest.mark.parametrize("refine", [False, True])
def test_gaussian_sources_are_counted_and_the_rest_still_found(refine):
    case = make_sources(5000, 5, kinds=["laplace", "uniform", "gaussian", "gaussian", "gaussian"])
    with pytest.warns(UserWarning, match="3 of the 5 sources cannot be told from Gaussian"):
        sources = lt.ICA(refine=refine).fit_transform(case.data)
    assert lt.metrics.match_directions(case.sources.T[:2], sources.T)[1].min() > 0.99
    assert error(make_sources(5000, 3, kinds=["laplace", "uniform", "gaussian"])) < 0.03


def test_too_few_samples_and_passes_are_noted(planted, monkeypatch):
    with pytest.warns(UserWarning, match="4 samples are too few to separate 3"):
        assert np.isfinite(lt.ICA().fit(planted.data[:4]).score(planted.data))
    monkeypatch.setattr(likelihood, "MAX_PASSES", 1)
    with pytest.warns(UserWarning, match="still changing"):
        assert not lt.ICA().fit(planted.data).converged_


def test_score_is_near_the_true_log_density_of_new_samples():
    case = make_sources(20_000, 3, kinds="laplace")
    truth = stats.laplace(0, 0.5**0.5).logpdf(case.sources[10_000:]).sum(axis=1).mean()
    truth -= np.linalg.slogdet(case.mixing)[1]
    assert truth - 0.05 < lt.ICA().fit(case.data[:10_000]).score(case.data[10_000:]) < truth


@pytest.mark.parametrize("size", [1, 2])
def test_density_integrates_to_one(size):
    model = lt.ICA(size).fit(make_sources(2000, 2, kinds="laplace").sources @ [[2, 1], [0, 1]])
    grid = np.stack(np.meshgrid(*[np.arange(-15, 15, 0.1)] * 2), axis=2).reshape(-1, 2)
    assert np.exp(model.score_samples(grid)).sum() * 0.01 == pytest.approx(1, abs=0.01)


def test_refinement_raises_the_likelihood_of_unseen_digits():
    data = load_digits().data
    assert lt.ICA().fit(data).n_components_ == 61
    with pytest.warns(UserWarning, match="cannot be told from Gaussian"):
        pure, refined = (lt.ICA(12, refine=refine).fit(data[::2]) for refine in (False, True))
    assert refined.score(data[1::2]) > pure.score(data[1::2])


def test_refusals_name_the_cause_and_leave_the_model_as_it_was(planted):
    model = lt.ICA().fit(planted.data)
    before = pickle.dumps(model)
    for data, message in [
        (np.ones((9, 2)), "constant"),
        (np.array([[0, 1], [np.nan, 2], [1, 0]]), "NaN.*row 1"),
        (np.ones((1, 2)), "1 sample"),
        (np.zeros((2100, 2100), np.float32), "at most 2,048"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(data)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="each of the 4 sources"):
        model.inverse_transform(np.ones((2, 3)))
    with pytest.raises(ValueError, match="n_components"):
        lt.ICA(0).fit(planted.data)


def test_a_saved_model_keeps_its_columns_and_results(planted, tmp_path):
    frame = pd.DataFrame(planted.data, columns=list("abcd"))
    model = lt.ICA(3).fit(frame)
    model.save(tmp_path / "model.lt")
    loaded = lt.load(tmp_path / "model.lt").set_output(transform="pandas")
    assert list(loaded.transform(frame)) == ["ica0", "ica1", "ica2"]
    np.testing.assert_array_equal(loaded.score_samples(frame), model.score_samples(frame))


def test_the_first_file_format_opens():
    model = lt.load(TESTS / "storage" / "ica_v1.lt")
    np.testing.assert_allclose(model.transform([[1, 2, 3]]), [[0.43465, 6.59893]], atol=1e-4)
    assert model.score([[1, 2, 3]]) == pytest.approx(-36.5954, abs=1e-3)


def test_scikit_learns_checks_pass():
    with warnings.catch_warnings(action="ignore"):
        checks = check_estimator(lt.ICA())
    assert {check["status"] for check in checks} <= {"passed", "skipped"}


def test_recipe_recovers_its_planted_sources():
    assert runpy.run_path(TESTS.parent / "models/ica/recipe.py")["correlations"].min() > 0.999
