import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import latent_tensor as lt
from latent_tensor import MultiViewMixture
from latent_tensor.datasets import make_views

PLANTED = make_views(600, 2, n_labels=[3, 2, 4], n_columns=[1, 2])
A, B, C, X, Y = PLANTED.views


def survey():
    answers = np.array(["no", "maybe", "yes"], object)[A]
    answers[::7] = None
    return pd.DataFrame({"vote": answers, "owns": B > 0, "code": 100 * C - 5, "age": X[:, 0]})


@pytest.fixture(scope="module")
def model():
    return MultiViewMixture(2).fit(survey())


def test_tables_carry_the_views_names_and_labels(model):
    table = model.probabilities_
    assert list(table["vote"]) == ["maybe", "no", "yes"] and list(table["owns"]) == [False, True]
    assert list(table["code"]) == [-5, 95, 195, 295] and list(model.means_) == [("age", 0)]
    assert all(np.allclose(table[view].sum(axis=1), 1) for view in ("vote", "owns", "code"))
    assert model.weights_[0] > model.weights_[1] and not model.notes_
    assert model.bic(survey()) - model.aic(survey()) == pytest.approx(17 * (np.log(600) - 2))


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: x.astype(float),
        lambda x: x.astype(str),
        lambda x: x[:, None],
        lambda x: [(i, "a") for i in x],
        lambda x: [[1, "1", 2.5][i] for i in x],
        lambda x: pd.Categorical(x, [2, 7, 0, 1]),
        lambda x: pd.Series(x, dtype="Int8"),
        lambda x: pd.to_datetime(x, unit="D"),
        pd.get_dummies,
        lambda x: sparse.csr_matrix(np.eye(3)[x]),
    ],
)
def test_every_spelling_of_labels_gives_the_same_fit(spell, tmp_path):
    expected, views = MultiViewMixture().fit([A, B, C]).score([A, B, C]), [spell(A), B, C]
    MultiViewMixture().fit(views).save(tmp_path / "model.lt")
    model = lt.load(tmp_path / "model.lt")
    assert model.score(views) == pytest.approx(expected, abs=1e-5)
    assert model.probabilities_[0].shape == (2, 3)


def test_every_spelling_of_a_gap_is_marginalised(model):
    rows = survey()[1:5]
    total = sum(np.exp(model.score_samples(rows.assign(code=x))) for x in (-5, 95, 195, 295))
    for gap in (None, np.nan, pd.NA, "unseen", 12):
        assert np.allclose(model.score_samples(rows.assign(code=gap)), np.log(total))
    masked = [rows.vote, rows.owns, np.ma.masked_all(4, int), rows.age]
    assert np.allclose(model.score_samples(masked), np.log(total))
    assert np.allclose(model.predict_proba({name: [None] for name in rows}), model.weights_)


def test_named_views_are_found_in_any_order_and_others_by_position(model):
    frame, expected = survey(), model.predict_proba(survey())
    for same in (frame.iloc[:, ::-1], frame.assign(id=1), frame.to_numpy(), dict(frame)):
        assert np.array_equal(model.predict_proba(same), expected)
    assert np.array_equal(model.predict_proba(frame.assign(owns=B.astype(float))), expected)
    with pytest.raises(ValueError, match="lacks the view 'age'"):
        model.predict(frame.drop(columns="age"))


def test_the_rule_for_kinds_and_its_override():
    frame = survey().assign(whole=np.round(X[:, 0] * 30), scale=np.where(A > 0, C, np.nan))
    assert list(MultiViewMixture().fit(frame).means_) == [("age", 0), ("whole", 0)]
    chosen = MultiViewMixture(categorical=["vote", "scale"]).fit(frame)
    assert [view for view, _ in chosen.means_] == ["owns", "code", "age", "whole"]
    with pytest.warns(UserWarning, match="View 'id' has 600 labels"):
        MultiViewMixture(1).fit(frame.assign(id=range(600)))


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (0.01, 1e4)])
def test_units_and_offsets_change_nothing(scale, offset):
    plain = MultiViewMixture().fit(PLANTED.views)
    moved = MultiViewMixture().fit([A, B, C, X, (Y * scale + offset).astype(np.float32)])
    assert np.allclose((moved.means_[4] - offset) / scale, plain.means_[4], atol=0.01)
    assert np.allclose(moved.variances_[4] / scale**2, plain.variances_[4], rtol=0.02)


def test_constant_and_empty_views_change_nothing():
    views = [A, B, C, np.full(600, 0.3), ["a"] * 600, [None] * 600, np.full((600, 2), np.nan)]
    model = MultiViewMixture().fit(views)
    assert np.allclose(model.weights_, MultiViewMixture().fit([A, B, C]).weights_, atol=5e-3)
    assert np.isfinite(model.score(model.sample(5)[0]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_tiny_and_degenerate_samples_give_a_valid_mixture(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(1, 14))
    table = rng.integers(rng.integers(1, 4, 5), size=(n_rows, 5)) * rng.choice([1, 0.3], 5)
    table[1:][rng.random((n_rows - 1, 5)) < 0.3] = np.nan
    model = MultiViewMixture(min(n_rows, 4), refine=seed % 3 > 0).fit(table)
    assert np.allclose(model.predict_proba(table).sum(axis=1), 1)
    assert np.isfinite(model.score(table)) and model.weights_.sum() == pytest.approx(1)


def test_threads_change_nothing_and_the_data_stay_as_they_were():
    views = make_views(12_000, 3, n_labels=[3] * 12, n_columns=[4]).views
    for view in views:
        view.flags.writeable = False
    one, three = (MultiViewMixture(3, n_jobs=n).fit(views).predict_proba(views) for n in (1, 3))
    assert np.array_equal(one, three)


def test_samples_follow_the_model(model):
    views, classes = model.sample(20_000)
    found = pd.crosstab(classes, views["vote"], normalize="index")
    assert np.allclose(found, model.probabilities_["vote"], atol=0.03)
    assert np.allclose(pd.Series(views["age"]).groupby(classes).var(), model.variances_.T, rtol=0.1)


def test_it_works_as_a_scikit_learn_estimator(model):
    assert pickle.loads(pickle.dumps(model)).score(survey()) == model.score(survey())
    with pytest.raises(NotFittedError):
        clone(model).predict(survey())
    search = GridSearchCV(MultiViewMixture(), {"n_components": [1, 2]}, cv=2).fit(survey())
    assert search.best_params_ == {"n_components": 2}


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ([A, B], {}, "three views or more"),
        ([A, B, C[1:]], {}, r"\[599, 600\] rows"),
        (np.column_stack([A, B, C]).tolist(), {}, "A list holds views"),
        (A, {}, "2-D array"),
        ([A, B, X * np.inf], {}, "infinity"),
        ([A, B, X * 1j], {}, "real numbers"),
        ([A, B, survey()], {}, "categorical view of its own"),
        ([A, B, [{}] * 600], {}, "hashable"),
        ([A, B, Y], {"categorical": True}, "one-hot"),
        (survey(), {"categorical": ["votes"]}, "names 'votes'"),
        (survey()[["age", "age", "vote"]], {}, "comes twice"),
        (survey()[:3], {"n_components": 4}, "n_samples = 3"),
        (survey(), {"n_components": 10**6}, "from 1 to 256"),
        (np.full((5, 3), np.nan), {}, "Every value is missing"),
    ],
)
def test_bad_input_is_refused_and_the_fit_is_kept(model, views, options, message):
    kept = pickle.loads(pickle.dumps(model)).set_params(**options)
    with pytest.raises(ValueError, match=message):
        kept.fit(views)
    assert kept.score(survey()) == model.score(survey())


def test_a_saved_model_opens_whole(model, tmp_path):
    model.save(tmp_path / "model.lt")
    loaded = lt.load(tmp_path / "model.lt")
    pd.testing.assert_frame_equal(loaded.probabilities_, model.probabilities_)
    assert np.array_equal(loaded.score_samples(survey()), model.score_samples(survey()))
    loaded._centres[0] = loaded._centres[0][:, :2]
    loaded.save(tmp_path / "model.lt")
    with pytest.raises(ValueError, match="damaged"):
        lt.load(tmp_path / "model.lt")


@pytest.mark.parametrize("damage", ["weights", "covariances"])
def test_a_file_that_holds_no_distribution_is_refused(damage, tmp_path):
    model = lt.load(Path(__file__).parents[1] / "storage" / "multi_view_mixture_v1.lt")
    if damage == "weights":
        model.weights_ = 5 * model.weights_
    else:
        model._spreads[3] = model._spreads[3] + 99 * (1 - np.eye(2))
    model.save(tmp_path / "model.lt")
    with pytest.raises(ValueError, match=f"its {damage} are not"):
        lt.load(tmp_path / "model.lt")


def test_the_first_file_format_still_opens():
    model = lt.load(Path(__file__).parents[1] / "storage" / "multi_view_mixture_v1.lt")
    row = {"vote": ["yes"], "owns": [True], "age": [0.5], "place": [[0.1, -0.2]]}
    assert model.score(row) == pytest.approx(-7.0381798) and list(model.covariances_) == ["place"]
