"""Time and quality of topics: ours, each of its halves, and the peers, under one scorer."""

import warnings

import numpy as np

import latent_tensor as lt
from benchmarks import corpora, peers
from benchmarks.timing import timed
from latent_tensor.data import as_corpus
from latent_tensor.kernels.devices import open_device
from latent_tensor.metrics import coherence, completion_perplexity, diversity
from latent_tensor.models.topics.refine import refine_topics
from latent_tensor.models.topics.regularisation import SMOOTHING
from latent_tensor.models.topics.start import Estimate
from latent_tensor.moments import WeightedDocuments


def fit_whole(counts, n_topics, seed, cores):
    return lt.TopicModel(n_topics, random_state=seed, n_jobs=cores).fit(counts).components_


def fit_moments(counts, n_topics, seed, cores):
    model = lt.TopicModel(n_topics, refine=False, random_state=seed, n_jobs=cores)
    return model.fit(counts).components_


def fit_from_random(counts, n_topics, seed, cores):
    with open_device("cpu", cores) as device:
        documents = WeightedDocuments(as_corpus(counts, n_jobs=cores).counts, device)
        noise = np.random.default_rng(seed).exponential(size=(counts.shape[1], n_topics))
        topics = noise * documents.word_totals[:, None]
        start = Estimate(topics / topics.sum(axis=0), np.full(n_topics, 1 / n_topics))
        return refine_topics(documents, start).counts.T + SMOOTHING


OURS = {
    "latent_tensor": fit_whole,
    "moments alone": fit_moments,
    "refinement from a random start": fit_from_random,
}


def topics(options):
    warnings.filterwarnings("ignore", "Only .* topics stand clear")
    for name in options.corpora:
        yield from _compare(name, corpora.split(corpora.counts(name)), options)


def _compare(name, data, options):
    n_topics, cores = corpora.TOPICS[name], options.cores
    fit_whole(data.train[:500], n_topics, 0, cores)  # loads the compiled kernels

    def perplexity(found):
        return completion_perplexity(found, data.shown, data.hidden)

    def medians(runs):
        scores = [
            (seconds, perplexity(found), coherence(found, data.train).mean(), diversity(found))
            for seconds, found in runs
        ]
        return np.median(scores, axis=0).tolist()

    def row(method, scores):
        figures = dict(zip(("Seconds", "Perplexity", "NPMI", "Diversity"), scores, strict=True))
        return {"Corpus": name, "Method": method, **figures, "× our time": scores[0] / ours[0]}

    ours = None
    for method, fit in OURS.items():
        scores = medians([timed(fit, data.train, n_topics, s, cores) for s in range(options.seeds)])
        ours = ours or scores
        yield row(method, scores)

    for peer in options.peers:
        seeds = range(options.tomotopy_seeds if peer == "tomotopy" else 1)
        runs = [list(peers.FITTERS[peer](data.train, n_topics, seed, cores)) for seed in seeds]
        stops = list(zip(*runs, strict=True))
        yield row(peer, medians(stops[-1]))
        if peer == "tomotopy":
            for n_iterations, stop in zip(peers.TOMOTOPY_STOPS, stops, strict=True):
                if np.median([perplexity(found) for _, found in stop]) <= ours[1]:
                    yield row(f"tomotopy at our perplexity ({n_iterations})", medians(stop))
                    break
            else:
                yield row("tomotopy at our perplexity (never)", [float("nan")] * 4)
