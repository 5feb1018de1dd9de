"""The estimator's interface."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sparse as pydata
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import latent_tensor as lt
from latent_tensor.datasets import make_topics
from latent_tensor.kernels import device
from latent_tensor.models.topics import inference


@pytest.fixture(scope="module")
def counts():
    return make_topics(1500, 200, 4, length=40).counts


@pytest.fixture(scope="module")
def model(themed_texts):
    return lt.TopicModel(3).fit(themed_texts[0])


def fit_topics(counts):
    return lt.TopicModel(4, n_jobs=2).fit(counts).components_


@pytest.mark.parametrize("refine", [True, False])
def test_results_are_identical_at_any_n_jobs(refine):
    counts = make_topics(12_000, 3000, 24).counts
    one, *others = (lt.TopicModel(24, refine=refine, n_jobs=n).fit(counts) for n in (1, 2, 7))
    for other in others:
        for name in ("components_", "prior_", "coherence_"):
            np.testing.assert_array_equal(getattr(other, name), getattr(one, name))
        np.testing.assert_array_equal(other.transform(counts[:3000]), one.transform(counts[:3000]))


def test_fits_work_from_threads(counts):
    with ThreadPoolExecutor(4) as pool:
        for topics in pool.map(fit_topics, [counts] * 4):
            np.testing.assert_array_equal(topics, fit_topics(counts))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_work_after_a_fork(counts, themed_texts):
    inputs = [
        counts,
        [f"{a} {b}" for a, b in zip(themed_texts[0], themed_texts[0][4:], strict=False)],
    ]
    expected = [fit_topics(each) for each in inputs]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_equal(pool.map_async(fit_topics, inputs).get(60), expected)


def test_shards_give_the_topics_of_the_whole(counts, monkeypatch):
    whole = fit_topics(counts)
    monkeypatch.setattr(device, "MAX_SHARD_DOCUMENTS", 400)
    np.testing.assert_allclose(fit_topics(counts), whole, atol=1e-5)


def test_every_form_of_counts_gives_the_same_topics_and_stays_untouched(counts):
    frozen = sparse.csr_array(counts, dtype=np.uint8, copy=True)
    frozen.indices = frozen.indices.astype(np.int64)
    for array in frozen.data, frozen.indices, frozen.indptr:
        array.flags.writeable = False
    bags = [list(zip(row.nonzero()[0], row[row > 0], strict=True)) for row in counts.toarray()]
    used = counts[:, : counts.indices.max() + 1]
    for given in counts.toarray(), counts.tocsc(), pydata.COO.from_scipy_sparse(counts), frozen:
        np.testing.assert_array_equal(fit_topics(given), fit_topics(counts))
    np.testing.assert_array_equal(fit_topics(iter(bags)), fit_topics(used))


def test_themes_come_out_as_topics(model, themed_texts):
    texts, labels = themed_texts
    assert len(set(zip(labels, model.transform(texts).argmax(axis=1), strict=True))) == 3
    table = model.topics(12)
    assert table.columns.tolist() == [
        "name",
        "share",
        "words",
        "distinctive",
        "coherence",
        "exclusivity",
        "flag",
    ]
    assert table["share"].sum() == pytest.approx(1) and table["share"].is_monotonic_decreasing
    assert table["coherence"].min() > 0.3
    pets = table["words"][table["words"].str.contains("puppy")].item()
    assert {"cat", "dog", "vet"} < set(pets.split(", ")) and "moon" not in pets
    assert model.top_words(2).shape == (6, 3)


def test_empty_missing_and_one_word_documents_keep_their_rows(themed_texts):
    texts = pd.Series(["", None, np.nan, "cat", *themed_texts[0]], index=np.arange(304)[::-1] * 2)
    model = lt.TopicModel(3)
    proportions = model.fit_transform(texts)
    pd.testing.assert_frame_equal(proportions, model.transform(texts))
    assert proportions.index.equals(texts.index)
    np.testing.assert_allclose(proportions.sum(axis=1), 1)
    np.testing.assert_allclose(proportions[:3], [model.prior_ / model.prior_.sum()] * 3, rtol=1e-6)
    assert (model.summary_.empty_documents, model.summary_.one_word_documents) == (3, 1)


def test_a_document_scores_the_same_alone_and_in_a_batch(counts):
    model = lt.TopicModel(4).fit(counts)
    np.testing.assert_array_equal(model.transform(counts[[7]])[0], model.transform(counts)[7])
    assert model.perplexity(counts[[7] * 50]) == pytest.approx(model.perplexity(counts[[7]]))


def test_proportions_are_near_their_limit(counts, monkeypatch):
    model = lt.TopicModel(4).fit(counts)
    quick = model.transform(counts)
    monkeypatch.setattr(inference, "_STEPS", 500)
    assert abs(model.transform(counts) - quick).sum(axis=1).mean() / 2 < 0.002


def test_unseen_words_are_ignored_and_named_columns_matched(model):
    expected = model.transform(["cat cat moon"])
    np.testing.assert_array_equal(model.transform(["cat zebra cat moon"]), expected)
    assert model.prepare(["cat zebra cat moon"]).summary.unseen_share == 0.25
    named = pd.DataFrame({"moon": [1], "zebra": [4], "cat": [2]})
    np.testing.assert_array_equal(model.transform(named), expected)
    assert model.transform([]).shape == (0, 3)


def test_each_word_gets_its_topic(model, counts):
    table = model.word_topics("The cat, the dog, a zebra and the Moon")
    assert table["word"].tolist() == ["the", "cat", "the", "dog", "zebra", "and", "the", "moon"]
    cat, moon = model.transform(["cat", "moon"]).argmax(axis=1)
    assert table.dropna()["topic"].tolist() == [cat, cat, moon]
    assert model.word_topics("").empty and model.word_topics([]).empty
    unnamed, row = lt.TopicModel(4).fit(counts), counts[[3]]
    for given in row, row.toarray()[0], list(zip(row.indices, row.data, strict=True)):
        assert unnamed.word_topics(given)["word"].tolist() == row.indices.tolist()


def test_pandas_output_and_pickling(model, themed_texts):
    copy = pickle.loads(pickle.dumps(model)).set_output(transform="pandas")
    proportions = copy.transform(themed_texts[0])
    assert proportions.columns.tolist() == ["topic_0", "topic_1", "topic_2"]
    np.testing.assert_array_equal(proportions, model.transform(themed_texts[0]))


def test_unspaced_text_needs_a_tokenizer():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list(pool), 30)) for pool in ["猫狗鱼鸟马牛", "山河湖海云雨"] * 20]
    with pytest.raises(ValueError, match="tokenizer"):
        lt.TopicModel(2).fit(texts)
    topics = lt.TopicModel(2, tokenizer=list).fit(texts).top_words(6).groupby("topic")["word"]
    assert {frozenset(words) for _, words in topics} == {
        frozenset("猫狗鱼鸟马牛"),
        frozenset("山河湖海云雨"),
    }


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.filterwarnings("ignore:Only")
def test_a_toy_corpus_is_separated(repeats):
    texts = [
        "cat dog pet",
        "dog pet fur cat",
        "pet cat fur",
        "bank loan rate",
        "loan rate tax bank",
        "tax bank rate",
    ]
    main = lt.TopicModel(2).fit_transform(texts * repeats).argmax(axis=1)[:6]
    assert main.tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_small_corpus_gives_a_valid_model(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, [12, 50][seed % 2], 2)
    counts = rng.poisson(10 ** rng.uniform(-1.5, 3), shape) * (rng.random(shape[1]) < 0.8)
    counts[0, 0] += 2
    n_topics = rng.integers(1, min(counts.any(axis=1).sum(), shape[1]) + 1)
    model = lt.TopicModel(n_topics, refine=seed % 3 > 0, concentration=seed % 5).fit(counts)
    assert model.components_.shape == (n_topics, shape[1]) and model.components_.min() > 0
    np.testing.assert_allclose(model.components_.sum(axis=1), 1)
    np.testing.assert_allclose(model.transform(counts).sum(axis=1), 1)
    assert np.isfinite([*model.prior_, *model.coherence_, model.diagnostics_.residual]).all()


def test_progress_is_shown_only_when_wanted(counts, capsys):
    lt.TopicModel(4).fit(counts)
    assert capsys.readouterr() == ("", "")
    lt.TopicModel(4, progress=True).fit(counts)
    assert "passes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "documents", "message"),
    [
        ({"n_topics": 5}, np.ones((9, 4)), "more than the 4 words"),
        ({"n_topics": 5}, np.ones((4, 9)), "more than the 4 documents"),
        ({"n_topics": 0}, np.ones((4, 9)), "n_topics"),
        ({"n_topics": 2.5}, np.ones((4, 9)), "n_topics"),
        ({"n_topics": 2}, np.eye(4), "No document has two words"),
        ({"n_topics": 2}, np.full((4, 9), 0.5), "counts are needed"),
        ({"n_topics": 2}, "one string", "one string"),
        ({"n_topics": 2, "device": "gpu"}, np.ones((4, 9)), "'cpu' or 'cuda'"),
        ({"n_topics": 2, "refine": "no"}, np.ones((4, 9)), "refine"),
        ({"n_topics": 2, "random_state": "x"}, np.ones((4, 9)), "random_state"),
    ],
)
def test_bad_requests_are_refused(settings, documents, message):
    model = lt.TopicModel(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(documents)
    with pytest.raises(NotFittedError):
        model.topics()


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([lt.TopicModel(2)])
def test_scikit_learn_conventions(estimator, check):
    try:
        check(estimator)
    except (ValueError, AssertionError) as error:
        if "holds fractions" not in f"{error} {error.__cause__}":
            raise
        pytest.skip("this check feeds fractions, which are not counts")


def test_words_that_occur_once_keep_their_topics():
    texts = ["apple pear plum", "dog cat mouse", "red blue green"]
    model = lt.TopicModel(3).fit(texts)
    assert sorted(model.transform(texts).argmax(axis=1)) == [0, 1, 2]
    assert model.transform(texts).max(axis=1).min() > 0.7
