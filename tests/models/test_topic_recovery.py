"""The estimator against planted truth and real data."""

import numpy as np
import pytest
from scipy import sparse

import latent_tensor as lt
from latent_tensor.datasets import make_topics
from latent_tensor.metrics import match_topics
from latent_tensor.models.topics.start import to_topics


def distances(truth, counts=None, **settings):
    model = lt.TopicModel(len(truth.topics), **settings)
    model.fit(truth.counts if counts is None else counts)
    return match_topics(truth.topics, model.components_[:, : truth.topics.shape[1]])[1]


@pytest.mark.parametrize("alpha", [0.1, 1, 7])
def test_exact_moments_give_back_the_planted_topics_and_prior(alpha):
    truth = make_topics(
        1, 60, 6, concentration=alpha, shares=np.arange(1, 7), word_concentration=0.3
    )
    a, mu, eye = truth.prior, truth.topics, np.eye(6)
    # The raw moments of a Dirichlet, carried to words, and corrected as `WordMoments` corrects.
    pairs = (np.outer(a, a) + np.diag(a)) / (alpha * (alpha + 1))
    later = a + eye[:, None, :] + eye[None, :, :]
    triples = pairs[:, :, None] * later / (alpha + 2)
    e1, e2 = truth.shares @ mu, mu.T @ pairs @ mu
    e3 = np.einsum("abc,ai,bj,ck->ijk", triples, mu, mu, mu, optimize=True)
    mixed = sum(np.einsum(f"{modes}->ijk", e2, e1) for modes in ("ij,k", "ik,j", "jk,i"))
    second = (alpha + 1) * e2 - alpha * np.outer(e1, e1)
    third = (alpha + 1) / 2 * ((alpha + 2) * e3 - alpha * mixed) + alpha**2 * np.einsum(
        "i,j,k", e1, e1, e1
    )

    whitening = lt.whiten(second, 6, scale=e1**-0.25)
    found = lt.power_method(
        lt.tensors.Projected(lt.tensors.DenseSymmetric(third), whitening.matrix), 6
    )
    estimate = to_topics(whitening.undo(found.factors[0]), e1)
    order, errors = match_topics(truth.topics, estimate.topics.T)
    assert errors.max() < 1e-6
    np.testing.assert_allclose(alpha * estimate.shares[order], truth.prior, rtol=1e-6)


@pytest.mark.parametrize("alpha", [0, 0.5, 2])
def test_moment_error_halves_when_the_sample_grows_fourfold(alpha):
    sizes = [2000, 8000, 32_000, 128_000]
    planted = (
        make_topics(n, 100, 4, length=20, concentration=alpha, word_concentration=0.2)
        for n in sizes
    )
    errors = [distances(truth, refine=False, concentration=alpha).mean() for truth in planted]
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_topic_with_half_a_percent_is_found(seed):
    truth = make_topics(10_000, 1000, 10, shares=[0.995 / 9] * 9 + [0.005], random_state=seed)
    model = lt.TopicModel(10).fit(truth.counts)
    order, errors = match_topics(truth.topics, model.components_)
    assert order[-1] == 9 and errors[-1] < 0.15
    assert model.shares_[-1] == pytest.approx(0.005, rel=0.3)


def test_refinement_beats_the_moments_and_learns_the_prior():
    truth = make_topics(4000, 1000, 8, shares=np.arange(1, 9))
    model = lt.TopicModel(8).fit(truth.counts)
    order, errors = match_topics(truth.topics, model.components_)
    assert errors.mean() < 0.6 * distances(truth, refine=False).mean()
    np.testing.assert_allclose(model.prior_[order], truth.prior, rtol=0.3)
    assert abs(model.transform(truth.counts)[:, order] - truth.proportions).sum(axis=1).mean() < 0.2
    assert model.notes_ == []


@pytest.mark.parametrize("alpha", [0.3, 1])
def test_heavily_overlapping_topics_keep_the_unbiased_moment_estimate(alpha):
    truth = make_topics(5000, 50, 5, concentration=alpha, word_concentration=1.0)
    model = lt.TopicModel(5).fit(truth.counts)
    assert match_topics(truth.topics, model.components_)[1].mean() < 0.03
    assert model.prior_.sum() == pytest.approx(alpha, rel=0.3)


def test_single_topic_mixture_assigns_documents():
    truth = make_topics(2000, 200, 4, length=15, concentration=0)
    model = lt.TopicModel(4, refine=False, concentration=0).fit(truth.counts)
    order = match_topics(truth.topics, model.components_)[0]
    assert abs(model.transform(truth.counts)[:, order] - truth.proportions).mean() < 0.001
    np.testing.assert_allclose(model.transform(np.zeros((1, 200)))[0], model.shares_)


def test_two_word_documents_are_fitted_from_pairs_and_say_so():
    truth = make_topics(100_000, 200, 4, length=2, concentration=0.2)
    with pytest.warns(UserWarning, match="word pairs"):
        assert distances(truth).max() < 0.15


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("nuisance", ["burst", "burst in a document", "copies", "short copies"])
def test_bursts_and_copies_leave_the_topics_unharmed(nuisance, refine):
    truth = make_topics(2000, 500, 6)
    counts = sparse.hstack([truth.counts, sparse.csr_array((2000, 30))]).tocsr()
    extra = np.zeros((3000 if "copies" in nuisance else 1, 530))
    if "burst" in nuisance:
        extra[0] = counts[[0]].toarray() * (nuisance != "burst")
        extra[0, -1] = 60_000
    else:
        extra[:, -4 if "short" in nuisance else -30 :] = 1
    harmed = distances(truth, sparse.vstack([counts, sparse.csr_array(extra)]), refine=refine)
    assert harmed.max() < distances(truth, refine=refine).max() + 0.01


@pytest.mark.parametrize("refine", [True, False])
def test_fewer_real_topics_than_asked_gives_a_valid_model_and_a_note(refine):
    truth = make_topics(3000, 400, 3)
    with pytest.warns(UserWarning, match="Only 3 of the 10"):
        model = lt.TopicModel(10, refine=refine).fit(truth.counts)
    np.testing.assert_allclose(model.components_.sum(axis=1), np.ones(10))
    # The real topics are split, not mixed: each lies 0.9 from the others.
    assert match_topics(truth.topics, model.components_)[1].max() < 0.4


@pytest.mark.filterwarnings("ignore:Only")
def test_three_hundred_topics_score_finitely():
    counts = make_topics(600, 500, 20, length=40).counts
    model = lt.TopicModel(300).fit(counts[:500])
    assert model.components_.shape == (300, 500)
    assert np.isfinite([model.perplexity(counts[500:]), *model.coherence_]).all()


def test_five_topics_of_the_bbc_are_its_sections(corpora):
    corpus = lt.read_corpus(corpora / "bbc.csv.gz")
    main = lt.TopicModel(5).fit_transform(corpus).idxmax(axis=1)
    table = corpus.metadata.groupby(["label", main]).size().unstack(fill_value=0)
    assert table.idxmax(axis=1).nunique() == 5
    assert table.max(axis=1).sum() / len(corpus) > 0.88


@pytest.mark.parametrize("nuisance", ["boilerplate", "books"])
def test_boilerplate_and_books_take_no_topic_from_short_texts(nuisance):
    truth = make_topics(3000, 500, 5, length=12, concentration=0.2)
    counts = sparse.hstack([truth.counts, sparse.csr_array((3000, 3))])
    extra = np.zeros((100 if nuisance == "boilerplate" else 3, 503))
    if nuisance == "boilerplate":
        extra[:, -3:] = 1
    else:
        extra[:, :500] = np.random.default_rng(0).poisson(60, (3, 500))
    harmed = distances(truth, sparse.vstack([counts, sparse.csr_array(extra)]))
    assert harmed.max() < distances(truth).max() + 0.03


def test_kinds_of_document_that_take_turns_get_equal_priors():
    truth = make_topics(9000, 200, 2, length=20, concentration=0)
    first, second = (np.flatnonzero(column)[:4000] for column in truth.proportions.T)
    prior = lt.TopicModel(2).fit(truth.counts[np.column_stack([first, second]).ravel()]).prior_
    assert prior[0] == pytest.approx(prior[1], rel=0.2)
