import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import latent_tensor as lt
from latent_tensor.datasets import make_sequences

Model = lt.HiddenMarkovModel


def true_model(planted):
    return Model.from_probabilities(planted.start, planted.transitions, planted.emissions)


@pytest.fixture(scope="module")
def planted():
    return make_sequences(60, 3, 4, length=12)


@pytest.fixture(scope="module")
def texts(planted):
    return ["".join("abcd"[i] for i in each) for each in planted.sequences]


@pytest.fixture(scope="module")
def model(texts):
    return Model(3).fit(texts)


@pytest.mark.parametrize("n_states", [1, 3, 9])
def test_inference_equals_enumeration(n_states):
    truth = make_sequences(1, n_states, 3, concentration=1)
    model, sequences = true_model(truth), [[0, 2, None, 1], [1], [2, 2, 0]]

    def enumerated(sequence):
        paths = np.array(list(product(range(n_states), repeat=len(sequence))))
        joint = truth.start[paths[:, 0]] * truth.transitions[paths[:, :-1], paths[:, 1:]].prod(1)
        for t, symbol in enumerate(sequence):
            joint *= 1 if symbol is None else truth.emissions[paths[:, t], symbol]
        return paths, joint, np.array([np.bincount(x, joint) for x in paths.T]) / joint.sum()

    best, decoded = model.decode(sequences)
    for i, sequence in enumerate(sequences):
        paths, joint, smoothed = enumerated(sequence)
        filtered = [enumerated(sequence[: t + 1])[2][-1] for t in range(len(sequence))]
        assert model.score_samples(sequences)[i] == pytest.approx(np.log(joint.sum()))
        assert np.allclose(model.predict_proba(sequences)[i], smoothed)
        assert np.allclose(model.filter(sequences)[i], filtered)
        assert (decoded[i] == paths[joint.argmax()]).all()
        assert best[i] == pytest.approx(np.log(joint.max()))


def test_a_long_sequence_does_not_underflow():
    model = Model.from_probabilities([0.5, 0.5], np.eye(2), [[0.5, 0.5, 0], [0.25, 0.25, 0.5]])
    sequence = np.r_[2, np.zeros(50_000, int)]
    assert model.score(sequence) == pytest.approx(50_001 * np.log(0.25))
    assert np.allclose(model.predict_proba(sequence), [0, 1]) and model.predict(sequence).all()


def test_an_impossible_sequence_scores_minus_infinity_and_has_no_states():
    model = Model.from_probabilities([1, 0], np.eye(2), np.eye(2))
    assert model.score_samples([[0, 0], [0, 1], [7]]).tolist() == [0, -np.inf, -np.inf]
    for method in model.filter, model.predict_proba, model.predict:
        with pytest.raises(ValueError, match="sequence 1 probability 0"):
            method([[0, 0], [0, 1]])


def test_every_spelling_of_the_sequences_gives_one_model(planted, model):
    table = np.array(planted.sequences)
    spellings = [
        pd.DataFrame(table * 1000 - 5),
        (tuple((x, "t") for x in row) for row in table.tolist()),
        [[], *table.astype(float)],
    ]
    for spelling in spellings:
        assert np.array_equal(clone(model).fit(spelling).transitions_, model.transitions_)
    assert list(model.emissions_.columns) == list("abcd")


def test_a_flat_list_is_one_sequence_where_that_is_clear(model):
    assert model.predict("abc").tolist() == model.predict(["a", "b", "c"]).tolist()
    assert [len(x) for x in model.predict(["abc", "", "d"])] == [3, 0, 1]
    weather = ["sun", "sun", "rain"] * 10
    with pytest.raises(ValueError, match="symbols, or sequences of characters"):
        Model().fit(weather)
    words = Model().fit(pd.Series(weather, dtype="category"))
    assert words.filter(weather).shape == (30, 2)
    ended = Model(1).fit([[*"abba", "<end>"]])
    assert len(ended.score_samples(["ab", "ba"])) == 2 and len(ended.predict(["a", "<end>"])) == 2
    assert list(Model(1).fit([[1, "1", (1,)]]).symbols_) == [1, "1", (1,)]


def test_an_unseen_symbol_is_rare_and_a_gap_is_free(model):
    seen, unseen, gap = model.score_samples([["a", "b"], ["a", "?"], ["a", None]])
    assert -np.inf < unseen < seen - 2 and gap == pytest.approx(model.score("a"))
    with pytest.raises(ValueError, match="knows none of these symbols"):
        model.score(np.arange(50) % 4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize(
    "X", ["a", "aaaaaaaa", [[1], [2], [1]], ["ab", "ba", ""], [[0, None, 9, 9], [None]], range(70)]
)
def test_rows_sum_to_one_on_degenerate_data(X, refine):
    model = Model(3, refine=refine).fit(X)
    for table in model.start_, model.transitions_, model.emissions_.to_numpy():
        assert (table > 0).all() and np.allclose(table.sum(axis=-1), 1)
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([], "no sequences"),
        ([[None]], "no symbols"),
        (np.zeros((9, 1)), "One column"),
        ([np.zeros((9, 1))], "not a table"),
        ([[1, 2], 3], "Some items"),
        ([{1, 2}], "needs an order"),
        ([[[1], [2]]], "hashable"),
        (np.linspace(0, 1, 500), "measurements"),
        (5, "not int"),
    ],
)
def test_bad_input_names_its_cause_and_fits_nothing(X, cause):
    with pytest.raises(ValueError, match=cause):
        (model := Model()).fit(X)
    with pytest.raises(NotFittedError):
        model.score("ab")


def test_samples_follow_the_model(model):
    symbols, states = model.sample(30_000)
    shown = pd.crosstab(states, symbols, normalize="index")
    moved = pd.crosstab(states[:-1], states[1:], normalize="index")
    assert np.allclose(shown, model.emissions_, atol=0.03)
    assert np.allclose(moved, model.transitions_, atol=0.03)
    firsts = np.concatenate(model.sample([1] * 3000)[1])
    assert np.allclose(np.bincount(firsts, minlength=3) / 3000, model.start_, atol=0.03)


def test_a_saved_or_pickled_model_scores_the_same(model, tmp_path):
    model.save(tmp_path / "model.lt")
    for copy in lt.load(tmp_path / "model.lt"), pickle.loads(pickle.dumps(model)):
        assert copy.score("ab?d") == model.score("ab?d")


def test_the_first_format_still_opens():
    model = lt.load(Path(__file__).parents[1] / "storage" / "hidden_markov_model_v1.lt")
    assert model.predict("aaabbb").tolist() == [0, 0, 0, 1, 1, 1]
    assert model.score("a") == pytest.approx(np.log(0.5 * 0.9 + 0.5 * 0.2))


def in_logs(truth, sequence, join):
    """The textbook recursions: log p(steps so far, state) and log p(later steps | state)."""
    with np.errstate(divide="ignore"):
        start, moves, shown = map(np.log, (truth.start_, truth.transitions_, truth.emissions_.T))
    shown = shown.to_numpy()[sequence]
    forward, backward = [start + shown[0]], [np.zeros(len(start))]
    for t in range(1, len(sequence)):
        forward.append(join.reduce(forward[-1][:, None] + moves) + shown[t])
        backward.append(join.reduce(moves + shown[-t] + backward[-1], axis=1))
    return np.array(forward), np.array(backward[::-1])


@pytest.mark.parametrize(
    "transitions",
    [np.eye(2), [[0.999, 0.001], [0, 1]], [[0, 1], [1, 0]], [[0.9, 0.1], [0.3, 0.7]]],
)
def test_long_sequences_are_exact_even_where_a_faded_state_comes_back(transitions):
    model = Model.from_probabilities([0.6, 0.4], transitions, [[0.8, 0.2], [0.1, 0.9]])
    sequence = (np.random.default_rng(0).random(4500) < np.repeat([0.9, 0.2, 0.2], 1500)) * 1
    forward, backward = in_logs(model, sequence, np.logaddexp)
    assert model.score(sequence) == pytest.approx(np.logaddexp.reduce(forward[-1]))
    assert np.allclose(model.filter(sequence), softmax(forward, axis=1))
    assert np.allclose(model.predict_proba([[0], sequence])[1], softmax(forward + backward, axis=1))
    forward, backward = in_logs(model, sequence, np.maximum)
    score, path = model.decode(sequence)
    assert score == pytest.approx(forward[-1].max())
    assert np.array_equal(path, (forward + backward).argmax(axis=1))
