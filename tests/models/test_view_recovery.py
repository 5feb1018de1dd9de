import tracemalloc

import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score

import latent_tensor as lt
from latent_tensor.datasets import make_views
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.metrics import match_topics
from latent_tensor.models.views.fitting import Design
from latent_tensor.models.views.reading import read_views, split_views
from latent_tensor.models.views.refine import Climber


def error(model, planted):
    found = np.hstack([model.probabilities_, model.means_, model.weights_[:, None]])
    truth = np.hstack([*planted.means, planted.weights[:, None]])
    return np.sqrt(np.mean((found[match_topics(truth, found)[0]] - truth) ** 2))


def with_gaps(views, share):
    rng = np.random.default_rng(1)
    return [np.where(rng.random(view.shape) < share, np.nan, view) for view in views]


def correlated_views(n_samples=1500):
    """Each view's columns share a noise that is larger than the classes' distances."""
    planted, rng = (
        make_views(n_samples, 3, n_labels=[], n_columns=[5] * 3),
        np.random.default_rng(1),
    )
    return [view + 4 * rng.standard_normal((n_samples, 1)) for view in planted.views], planted


def design_of(views, n_classes):
    return Design(read_views(split_views(views), None), n_classes, Cpu())


@pytest.mark.parametrize("n_classes", [1, 5, 11, 20])
def test_a_pass_matches_dense_features(n_classes):
    planted = make_views(700, 3, n_labels=[2, 3, 6], n_columns=[2, 1])
    design = design_of(with_gaps(planted.views, 0.4), n_classes)
    sample, rng = design.sample([]), np.random.default_rng(0)
    hot = [np.eye(len(view.labels) + 1)[view.values] for view in design.views[:3]]
    values = design.standardised
    features = np.nan_to_num(
        np.hstack([np.ones((700, 1)), *hot, values * 0 + 1, values, values**2])
    )
    table = rng.standard_normal((sample.size, n_classes))
    score, sums = sample.expect(table)
    assert score == pytest.approx(special.logsumexp(features @ table, axis=1).sum())
    assert np.allclose(sums, features.T @ special.softmax(features @ table, axis=1))
    assert np.allclose(sample.gram_times(table), features.T @ features @ table)


def test_scores_are_the_densities_of_what_each_row_holds():
    views, planted = correlated_views()
    views += [planted.classes % 2, planted.views[0][:, 0] + 50]
    model = lt.MultiViewMixture(3).fit(views)
    assert list(model.covariances_) == [0, 1, 2]
    few = with_gaps([view[:12] for view in views], 0.4)
    scores = np.tile(np.log(model.weights_), (12, 1))
    for i, k in np.ndindex(12, 3):
        for v in (0, 1, 2, 4):
            x, mean = np.atleast_1d(few[v][i]), model.means_[v].to_numpy()[k]
            spread = model.covariances_[v][k] if v < 3 else model.variances_[v].to_numpy()[[k]]
            if (seen := ~np.isnan(x)).any():
                normal = stats.multivariate_normal(mean[seen], spread[seen][:, seen])
                scores[i, k] += normal.logpdf(x[seen])
        if not np.isnan(few[3][i]):
            scores[i, k] += np.log(model.probabilities_.loc[k, (3, int(few[3][i]))])
    assert np.allclose(model.score_samples(few), special.logsumexp(scores, axis=1))
    assert np.allclose(model.predict_proba(few), special.softmax(scores, axis=1))


@pytest.mark.parametrize(
    ("shape", "gaps"),
    [
        ({"n_labels": [8, 8, 8]}, 0),
        ({"n_labels": [2] * 20}, 0),
        ({"n_labels": [5] * 4, "n_columns": [4, 4]}, 0.2),
    ],
)
def test_the_error_of_moments_alone_falls_with_the_sample(shape, gaps):
    errors = []
    for n_samples in (3000, 48_000):
        planted = make_views(n_samples, 3, **shape)
        model = lt.MultiViewMixture(3, refine=False).fit(with_gaps(planted.views, gaps))
        errors.append(error(model, planted))
    assert errors[1] < min(errors[0] / 2, 0.02)


def test_moments_alone_find_each_class_its_own_variance():
    planted = make_views(40_000, 2, n_labels=[], n_columns=[3] * 3)
    views = [
        x + (x - mean[planted.classes]) * planted.classes[:, None]
        for x, mean in zip(planted.views, planted.means, strict=True)
    ]
    model = lt.MultiViewMixture(2, refine=False).fit(views)
    assert np.allclose(model.variances_, [[1], [4]], rtol=0.2)


def test_refinement_finds_more_classes_than_the_moments_can_show():
    planted = make_views(6000, 7, n_labels=[2] * 15)
    with pytest.warns(UserWarning, match="rank condition fails"):
        pure = lt.MultiViewMixture(7, refine=False).fit(planted.views)
    model = lt.MultiViewMixture(7).fit(planted.views)
    assert pure.weights_.shape == (7,) and pure.weights_.sum() == pytest.approx(1)
    assert error(model, planted) < 0.02 and not model.notes_


def test_correlation_within_a_view_is_not_taken_for_classes():
    views, planted = correlated_views()
    truth = np.log(planted.weights)[:, None] + sum(
        np.array([stats.multivariate_normal(mean, np.eye(5) + 16).logpdf(view) for mean in means])
        for view, means in zip(views, planted.means, strict=True)
    )
    best, found = truth.argmax(axis=0), lt.MultiViewMixture(3).fit_predict(views)
    scores = [adjusted_rand_score(planted.classes, each) for each in (best, found)]
    assert scores[1] > scores[0] - 0.05
    assert not lt.MultiViewMixture(3).fit(planted.views).covariances_


def test_digits_are_fitted_as_well_as_by_ten_random_starts():
    pixels, rng = load_digits().data > 7, np.random.default_rng(0)
    design = design_of(pixels, 10)
    climber = Climber(sample := design.sample([]), sample.prior(10), rng)
    starts = (sample.sums(rng.dirichlet(np.ones(10), len(sample.weights))) for _ in range(10))
    best = max((climber.ascend(x + climber.prior) for x in starts), key=lambda x: x.score)
    scores = design.profiles(sample, best.parameters[0], []).scores(design.views, Cpu())
    model = lt.MultiViewMixture(10).fit(pixels)
    assert model.score(pixels) > special.logsumexp(scores, axis=1).mean() - 1e-3


def test_tight_classes_keep_their_variances():
    planted = make_views(900, 3, n_labels=[], n_columns=[1] * 4, separation=1e4)
    assert np.allclose(lt.MultiViewMixture(3).fit(planted.views).variances_, 1, atol=0.3)


def test_rounded_measurements_collapse_no_class():
    model = lt.MultiViewMixture(6).fit(load_iris().data)
    assert model.variances_.to_numpy().min() > 0.99 * 0.1**2 / 12


def test_binary_noise_read_as_numbers_takes_no_class():
    planted = make_views(900, 3, n_labels=[], n_columns=[1] * 6, separation=3)
    noise = np.random.default_rng(0).random((3, 900)) < [[0.5], [0.2], [0.03]]
    found = lt.MultiViewMixture(3, categorical=False).fit_predict([*planted.views, *noise])
    assert adjusted_rand_score(planted.classes, found) > 0.9


def test_a_crowd_with_few_answers_each_beats_its_majority():
    rng = np.random.default_rng(0)
    truth, skills = rng.integers(3, size=2000), rng.uniform(0, 0.9, 30)
    votes = np.where(
        rng.random((2000, 30)) < skills, truth[:, None], rng.integers(3, size=(2000, 30))
    )
    votes = np.where(rng.random((2000, 30)).argsort(axis=1) < 5, votes, np.nan)
    majority = (votes[:, :, None] == np.arange(3)).sum(axis=1).argmax(axis=1)
    found = lt.MultiViewMixture(3).fit_predict(votes)
    assert adjusted_rand_score(truth, found) > adjusted_rand_score(truth, majority) + 0.1


@pytest.mark.filterwarnings("ignore:The rank condition")
def test_many_labels_take_memory_in_proportion():
    planted = make_views(60_000, 2, n_labels=[12_000, 6, 6], concentration=1)
    tracemalloc.start()
    model = lt.MultiViewMixture(2, refine=False).fit(planted.views)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2 and model.probabilities_[0].shape[1] > 10_000


def test_a_rare_label_does_not_overrule_the_other_views():
    planted = make_views(2000, 2, n_labels=[4] * 6 + [700], concentration=1)
    model = lt.MultiViewMixture(2).fit([view[:1000] for view in planted.views])
    rare = model.probabilities_[6].to_numpy()
    assert np.median(rare.max(axis=0) / rare.min(axis=0)) < 100


def test_more_classes_than_the_data_hold_get_a_note():
    with pytest.warns(UserWarning, match="do not tell 5 classes apart"):
        model = lt.MultiViewMixture(5).fit(make_views(2000, 2, n_labels=[3] * 5).views)
    assert model.weights_.sum() == pytest.approx(1)
