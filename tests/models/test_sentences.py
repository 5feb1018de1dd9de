import copy
import pickle
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import latent_tensor as lt
from latent_tensor.models.sentences.fitting import random_filters
from latent_tensor.models.sentences.reading import read_sentences

SAVED = Path(__file__).parents[1] / "storage" / "sentence_embedding_v1.lt"


def small(**changes):
    return lt.SentenceEmbedding(4, n_dimensions=6, n_buckets=64).set_params(**changes)


@pytest.fixture(scope="module")
def texts():
    return lt.datasets.make_sentences(100).sentences


@pytest.fixture(scope="module")
def model(texts):
    return small().fit(texts)


def detection(model, planted):
    """For each planted phrase, the AUROC of the filter that follows it best."""
    peaks = model.transform(planted.paraphrases)[:, : 2 * model.n_filters].T
    best = [peaks[np.corrcoef(truth, peaks)[0, 1:].argmax()] for truth in planted.contents.T]
    return np.array(list(map(roc_auc_score, planted.contents.T, best)))


@pytest.mark.parametrize("refine", [False, True])
def test_learnt_filters_detect_planted_phrases_and_random_ones_do_not(refine):
    planted = lt.datasets.make_sentences()
    model = lt.SentenceEmbedding(refine=refine).fit(planted.sentences)
    assert detection(model, planted).min() > 0.99
    model.components_ = random_filters(model.components_.shape, np.random.default_rng(0))
    assert detection(model, planted).max() < 0.99


def test_the_pure_estimate_nears_the_phrases_as_the_sample_grows():
    def error(n_sentences):
        planted = lt.datasets.make_sentences(n_sentences, n_phrases=4)
        model = lt.SentenceEmbedding(8, refine=False).fit(planted.sentences)
        rows = [model.vocabulary_.get_indexer(phrase.split()) for phrase in planted.phrases]
        truth = model.word_vectors_[rows].reshape(4, -1)
        products = abs(truth @ model.components_.reshape(8, -1).T).max(axis=1)
        return 1 - np.mean(products / np.linalg.norm(truth, axis=1))

    assert error(1000) < 0.7 * error(30)


@pytest.mark.parametrize("length", [1, 2, 3, 5])
def test_filter_columns_are_the_extremes_over_all_windows(model, texts, length):
    model = copy.copy(model)
    model.components_ = filters = random_filters((4, length, 6), np.random.default_rng(0))
    vectors = dict(zip(model.vocabulary_, model.word_vectors_, strict=True))
    sentences = [texts[0], f"unseen {texts[1]}", texts[2].split()[0]]
    for sentence, vector in zip(sentences, model.transform(sentences), strict=True):
        steps = [vectors.get(word, np.zeros(6)) for word in sentence.split()]
        padded = np.pad(steps, [(length // 2, length), (0, 0)])
        sums = np.array([np.tensordot(filters, padded[t : t + length]) for t in range(len(steps))])
        assert np.allclose(2 * vector[:8], np.hstack([sums, -sums]).max(axis=0).clip(0), atol=1e-5)


def test_a_sentence_has_the_same_vector_alone_and_in_a_batch(model, texts):
    batch = [*texts * 6, "A new word, and 12 more"]
    alone = np.vstack([model.transform([text]) for text in batch[-3:]])
    assert np.array_equal(model.transform(batch)[-3:], alone)


def test_unseen_names_and_numbers_still_count(model):
    a, b, c, d = model.transform(["Okafor 1998", "okafor, 1998!", "Okafor 1999", "Lindqvist 1998"])
    assert np.array_equal(a, b)
    assert a @ a == 2
    assert a @ c == a @ d == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The fee isn't $1,520.15, or 4.4%.", "the fee isn't 1,520.15 or 4.4"),
        ("A 3-year-old's B2B plan at 10:30", "a 3 year old b2b plan at 10:30"),
        ("See<br />https://example.org/2020/a @name #tag", "see name tag"),
        (unicodedata.normalize("NFD", "Café STRAßE İzmir"), "café straße izmir"),
        ("हिन्दी भाषा १२ كتاب", "हिन्दी भाषा १२ كتاب"),
        ("?! …", ""),
    ],
)
def test_stop_words_and_numbers_stay_in_order(text, words):
    read = read_sentences([text])
    assert read.words.take(read.ids).to_pylist() == words.split()


def test_containers_row_order_copies_and_threads_change_nothing(model, texts):
    expected = model.transform(texts)
    for given in iter(texts), pd.Series(texts), [text.split() for text in texts]:
        assert np.array_equal(small(n_jobs=1).fit_transform(given), expected)
    reordered = small(n_jobs=3).fit(texts[::-1] + texts[:1] * 500)
    assert np.array_equal(reordered.transform(texts), expected)


def test_one_endless_repetition_leaves_the_filters_unharmed():
    planted = lt.datasets.make_sentences()
    spam = planted.phrases[0].split()[:1] * 60_000
    model = lt.SentenceEmbedding().fit([*planted.sentences, " ".join(spam)])
    assert detection(model, planted).min() > 0.99


def test_empty_and_missing_sentences_keep_their_rows(model, texts):
    given = pd.Series([None, *texts, "", np.nan], range(7, 110))
    with pytest.warns(UserWarning, match="3 of the sentences"):
        table = small().set_output(transform="pandas").fit_transform(given)
    assert table.index.equals(given.index)
    assert np.array_equal(table[1:-2], model.transform(texts))
    assert not table.iloc[[0, -2, -1]].any(axis=None)
    for nothing in [], [None], [[], []], ["..."]:
        assert np.array_equal(model.transform(nothing), np.zeros((len(nothing), 72)))


@pytest.mark.parametrize("tiny", [["word"], ["a b", "b a"] * 9, ["one two", "three"]])
def test_too_little_text_gives_a_note_and_a_valid_model(tiny):
    with pytest.warns(UserWarning, match="too few words"):
        vectors = lt.SentenceEmbedding().fit_transform(tiny)
    assert np.isfinite(vectors).all()
    assert vectors.any(axis=1).all()


@pytest.mark.parametrize("n_words", [1, 2])
def test_sentences_shorter_than_a_filter_give_unit_filters(n_words):
    rng = np.random.default_rng(0)
    model = small().fit(rng.choice(list("abcdefghijklmnopqrst"), (200, n_words)).tolist())
    assert np.allclose(np.linalg.norm(model.components_, axis=(1, 2)), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "given", "message"),
    [
        ({}, "one string", "one string"),
        ({}, np.ones((3, 4)), "no order"),
        ({}, ["", None], "has a word"),
        ({}, ["我们今天去公园散步然后回家吃饭"] * 3, "no spaces"),
        ({"n_filters": 10**6}, ["a b"], "n_filters"),
        ({"n_buckets": 0}, ["a b"], "n_buckets"),
        ({"refine": "no"}, ["a b"], "refine"),
    ],
)
def test_a_refused_fit_says_why_and_changes_nothing(model, texts, changes, given, message):
    again = copy.deepcopy(model).set_params(**changes)
    with pytest.raises(ValueError, match=message):
        again.fit(given)
    assert np.array_equal(again.transform(texts), model.transform(texts))


def test_unspaced_scripts_work_as_tokens():
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = small().fit([["我们", "今天", "散步"], ["今天", "吃饭"]])
    assert model.vocabulary_.tolist() == ["今天", "吃饭", "我们", "散步"]


def test_it_works_as_a_scikit_learn_transformer(model, themed_texts):
    texts, labels = themed_texts
    with pytest.raises(NotFittedError):
        clone(model).transform(texts)
    pipeline = make_pipeline(clone(model), LogisticRegression()).fit(texts[:200], labels[:200])
    assert pickle.loads(pickle.dumps(pipeline)).score(texts[200:], labels[200:]) == 1


def test_a_saved_model_gives_the_same_vectors(model, texts, tmp_path):
    model.save(tmp_path / "model.lt")
    assert np.array_equal(lt.load(tmp_path / "model.lt").transform(texts), model.transform(texts))


def test_a_batch_with_too_many_words_is_split_to_the_same_vectors(model, texts, monkeypatch):
    expected = model.transform(texts[:9])
    monkeypatch.setattr("latent_tensor.models.sentences.pooling._MOST_PRODUCTS", 1)
    assert np.array_equal(model.transform(texts[:9]), expected)


def test_a_file_of_format_1_opens():
    vector = lt.load(SAVED).transform(["The dog saw Okafor in 1998"])[0]
    assert np.allclose(
        vector, [0.384, 0.366, 0.0, 0.299, 0.0, 0.0, 0.631, 1.0, 0.0, 0.631, 0.631, 0.0], atol=1e-3
    )
