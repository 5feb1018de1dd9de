"""Choosing the number of topics: "auto" and the sweep."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latent_tensor as lt
from latent_tensor.data.counts import as_counts
from latent_tensor.datasets import make_topics
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.metrics import match_topics
from latent_tensor.models.topics import start
from latent_tensor.models.topics.choice import choose_n_topics
from latent_tensor.models.topics.sweep import _hold_out, sweep_topics
from latent_tensor.moments import WeightedDocuments, WordMoments


def choose(counts):
    counts = as_counts(counts)
    return choose_n_topics(counts, WeightedDocuments(counts, Cpu()))


@pytest.mark.parametrize("k", [5, 20, 60])
@pytest.mark.parametrize(
    ("per_topic", "length", "zipf", "skew"),
    [(60, 80, 0, 0), (400, 12, 0.7, 0.5), (50, 300, 1, 0.8)],
    ids=["plain", "short", "long"],
)
def test_auto_finds_the_planted_number(k, per_topic, length, zipf, skew):
    shares = np.arange(1.0, k + 1) ** -skew
    planted = make_topics(per_topic * k, 2500, k, length=length, zipf=zipf, shares=shares)
    assert choose(planted.counts) == pytest.approx(k, rel=0.1)


def test_auto_counts_topics_that_fade_into_noise_without_a_gap():
    planted = make_topics(36_000, 4000, 60, length=10, zipf=1, shares=np.geomspace(1, 8, 60))
    assert choose(planted.counts) == pytest.approx(60, rel=0.1)


def test_auto_looks_beyond_its_first_block():
    assert choose(make_topics(6000, 2500, 110).counts) == pytest.approx(110, rel=0.1)


@pytest.mark.parametrize(
    ("n_documents", "n_words", "length"), [(2000, 500, 40), (300, 5000, 20), (200, 200, 500)]
)
def test_auto_says_that_noise_is_noise(n_documents, n_words, length):
    noise = make_topics(n_documents, n_words, 1, length=length, word_concentration=5, zipf=0.7)
    with pytest.warns(UserWarning, match="no more than by chance"):
        model = lt.TopicModel().fit(noise.counts)
    assert model.topics()["flag"].tolist() == ["junk"]


def test_auto_gives_the_fit_of_the_number_that_it_chose(themed_texts):
    model = lt.TopicModel().fit(themed_texts[0])
    assert (model.n_topics, model.n_topics_, model.notes_) == ("auto", 3, [])
    given = lt.TopicModel(3).fit(themed_texts[0])
    np.testing.assert_array_equal(model.components_, given.components_)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_auto_gives_a_valid_model_for_any_small_corpus(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(10 ** rng.uniform(-1.5, 2), rng.integers(1, 30, 2))
    counts[0, 0] += 2
    model = lt.TopicModel().fit(counts)
    assert 1 <= len(model.topics()) <= min(counts.shape)
    np.testing.assert_allclose(model.transform(counts).sum(axis=1), 1)


def test_auto_gives_a_readable_number_for_news(corpora):
    assert 10 <= choose(lt.read_corpus(corpora / "bbc.csv.gz").counts) <= 40


def test_fewer_topics_from_a_wider_whitening_are_those_of_their_own():
    moments, rng = WordMoments(make_topics(2000, 300, 4).counts), np.random.default_rng(0)
    own, shared = (
        start.WhitenedMoments(moments, rank, rng, 10).estimate(4, rng)[0] for rank in (4, 12)
    )
    assert match_topics(own.topics.T, shared.topics.T)[1].max() < 1e-3


def test_a_sweep_whitens_once_and_prefers_the_planted_number(monkeypatch):
    ranks, whiten = [], start.whiten
    monkeypatch.setattr(start, "whiten", lambda *args: ranks.append(args[1]) or whiten(*args))
    counts = make_topics(1500, 400, 6).counts
    sweep = sweep_topics(counts, [9, 3, 6, 6, 12])
    assert ranks == [12]
    assert sweep.table.index.tolist() == [3, 6, 9, 12] and sweep.best == 6
    assert sweep.table.columns.tolist() == ["perplexity", "coherence", "exclusivity"]
    assert sweep.spectrum[5] > 3 * sweep.spectrum[6]
    alone = lt.TopicModel(6).fit(counts[:1000]).perplexity(counts[1000:])
    assert sweep.table["perplexity"][6] == pytest.approx(alone, rel=0.05)
    pd.testing.assert_frame_equal(sweep_topics(counts, [3, 6, 9, 12], n_jobs=1).table, sweep.table)


def test_no_copy_of_a_held_out_document_is_trained_on():
    counts = make_topics(100, 300, 3).counts
    parts = _hold_out(sparse.vstack([counts] * 3, "csr"), np.random.default_rng(0))
    train, held_out = ({row.tobytes() for row in part.toarray()} for part in parts)
    assert (len(train), len(held_out), train & held_out) == (90, 10, set())


@pytest.mark.parametrize(
    ("n_documents", "sizes", "message"),
    [
        (50, 10, "must list"),
        (50, [], "must list"),
        (50, range(10**12), "must list"),
        (50, [2, 60], "Ask for fewer"),
        (5, [2], "needs 10"),
    ],
)
def test_bad_sweeps_are_refused(n_documents, sizes, message):
    with pytest.raises(ValueError, match=message):
        sweep_topics(make_topics(n_documents, 100, 2).counts, sizes)
