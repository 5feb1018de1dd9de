"""Sentence embeddings: paraphrases, planted phrases, and costs beside TF-IDF with an SVD."""

import copy

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from threadpoolctl import threadpool_limits

import latent_tensor as lt
from benchmarks.corpora import data_folder, paths
from benchmarks.timing import median_seconds, timed
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.refine import alternate
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.sentences.fitting import random_filters
from latent_tensor.models.sentences.reading import read_sentences

# `pair_features` gives DEFAULT, and with overlap=False EMBEDDINGS.
EMBEDDINGS = "embedding_filters|embedding_stems"
DEFAULT = f"{EMBEDDINGS}|overlap"
# A row's columns, whether its filters are random, and the rows to compare it with.
FEATURES = {
    "random filters alone": ("embedding_filters", True, []),
    "filters alone": ("embedding_filters", False, ["always yes", "random filters alone"]),
    "stems alone": ("embedding_stems", False, []),
    "embeddings, random filters": (EMBEDDINGS, True, []),
    "**embeddings**": (
        EMBEDDINGS,
        False,
        ["always yes", "stems alone", "embeddings, random filters"],
    ),
    "overlap alone": ("overlap", False, []),
    "both, random filters": (DEFAULT, True, []),
    "**both**": (DEFAULT, False, ["overlap alone", "both, random filters"]),
    "embeddings, coordinates=True": ("embedding", False, ["**embeddings**"]),
    "both, coordinates=True": ("", False, ["**both**"]),
}
MEASURES, RESAMPLES = ("accuracy", "F1", "AUROC"), 2000


def paraphrases(options):
    """The MSR test split, with the default calls in bold. Only the training split is learnt from.

    The official splits share some sentences, though no pair, so those rows are scored without too.
    """
    train, test = _pairs("train"), _pairs("test")
    seen = [*train.sentence1, *train.sentence2]
    learnt = lt.SentenceEmbedding(n_jobs=options.cores).fit(seen)
    fresh = np.flatnonzero(~(test.sentence1.isin(seen) | test.sentence2.isin(seen)))
    control = _with_filters(learnt, _random(learnt, 0))
    tables = [
        [model.pair_features(x.sentence1, x.sentence2, coordinates=True) for x in (train, test)]
        for model in (learnt, control)
    ]
    # The split itself, and then resamples that every row shares.
    draws, truth = _resamples(np.arange(len(test))), test.label.to_numpy(bool)
    labels, fresh_draws = truth[draws], _resamples(fresh)
    results = {"always yes": _measure(labels, np.ones(draws.shape))}
    yield _row("always yes", results["always yes"])
    for name, (columns, random, others) in FEATURES.items():
        known, new = (table.filter(regex=f"^({columns})") for table in tables[random])
        scores = _classifier(known, train.label).decision_function(new)
        results[name] = _measure(labels, scores[draws])
        yield _row(name, results[name])
        for other in others:
            yield _row(f"… less {other}", results[name] - results[other], "+")
        if name.startswith("**"):
            unshared = _measure(truth[fresh_draws], scores[fresh_draws])
            yield _row(f"… on the {len(fresh):,} pairs of unseen sentences", unshared)


def phrases(options):
    """How many of 8 planted phrases some coordinate detects with an AUROC above 0.99."""
    for n_filters in 8, 16, 32:
        found = {}
        for seed in range(options.seeds):
            planted = lt.datasets.make_sentences(random_state=seed)
            pure, refined = (
                lt.SentenceEmbedding(n_filters, refine=refine, random_state=seed)
                .set_params(n_jobs=options.cores)
                .fit(planted.sentences)
                for refine in (False, True)
            )
            read, start = read_sentences(planted.sentences), _random(pure, seed)
            signals = Signals.pack(pure.word_vectors_[read.ids], np.diff(read.starts), 3)
            models = {
                "random": _with_filters(pure, start),
                "random, refined": _with_filters(
                    pure, alternate(signals, start, Workers(options.cores)).filters
                ),
                "moments": pure,
                "moments, refined": refined,
            }
            for name, model in models.items():
                peaks = model.transform(planted.paraphrases).T[: 2 * n_filters]
                best = [_measure(truth, peaks)[2].max() for truth in planted.contents.T]
                found.setdefault(name, []).append(np.sum(np.array(best) > 99))
        yield {"filters": n_filters} | {name: float(np.mean(x)) for name, x in found.items()}


def costs(options):
    """Seconds, and a linear classifier's accuracy where the texts have classes."""
    for name, texts, labels in _texts():
        half = len(texts) // 2
        for method, model in {
            "ours, 576": lt.SentenceEmbedding(n_jobs=options.cores),
            **{f"TF-IDF + SVD, {n}": _peer(n) for n in (100, 576)},
        }.items():
            with threadpool_limits(options.cores):
                if method.startswith("ours"):
                    model.fit(texts[:200]).transform(texts[:2])
                row = {"texts": name, "fitted on": half, "method": method}
                row["fit s"] = timed(model.fit, texts[:half])[0]
                row["transform s"] = median_seconds(model.transform, texts[half:])
                row["one text ms"] = 1e3 * median_seconds(model.transform, texts[-1:], repeats=9)
                row["accuracy"] = "" if labels is None else _accuracy(model, texts, labels, half)
            yield row


def _texts():
    pairs = _pairs("train")
    yield "MSR", [*pairs.sentence1, *pairs.sentence2], None
    for name in "bbc", "gnad", "short":
        table = pd.read_csv(paths(name)[0]).sample(frac=1, random_state=0)[:20_000]
        texts = [" ".join(text.split(maxsplit=20)[:20]) for text in table["text"]]
        yield f"{name}, 20 words", texts, table["label"].to_numpy()


def _peer(n_components):
    return make_pipeline(
        TfidfVectorizer(sublinear_tf=True, dtype=np.float32),
        TruncatedSVD(n_components, n_iter=2, random_state=0),
    )


def _accuracy(model, texts, labels, half):
    vectors = normalize(model.transform(texts))
    classifier = LogisticRegression(C=3, max_iter=500).fit(vectors[:half], labels[:half])
    return 100 * classifier.score(vectors[half:], labels[half:])


def _pairs(split):
    path = data_folder() / "paraphrase" / f"msrp_{split}.csv.gz"
    return pd.read_csv(path, keep_default_na=False)


def _random(model, seed):
    return random_filters(model.components_.shape, np.random.default_rng(seed))


def _with_filters(model, filters):
    model = copy.copy(model)
    model.components_ = filters
    return model


def _resamples(rows):
    return np.vstack([rows, np.random.default_rng(0).choice(rows, (RESAMPLES, len(rows)))])


def _classifier(features, labels):
    """As in the docs, with nothing tuned. Centring only speeds the solver up."""
    steps = StandardScaler(with_std=False), LogisticRegression(max_iter=1000)
    return make_pipeline(*steps).fit(features, labels)


def _measure(labels, scores):
    """Accuracy, F1 and AUROC in percent, for each row of scores. A score above 0 says yes."""
    yes, n_true = scores > 0, labels.sum(axis=-1)
    f1 = 2 * (yes & labels).sum(axis=1) / (yes.sum(axis=1) + n_true)
    wins = (rankdata(scores, axis=1) * labels).sum(axis=1) - n_true * (n_true + 1) / 2
    auroc = wins / (n_true * (scores.shape[1] - n_true))
    return 100 * np.array([(yes == labels).mean(axis=1), f1, auroc])


def _row(name, results, sign=""):
    """Each measure with its 95% interval."""
    low, high = np.percentile(results[:, 1:], [2.5, 97.5], axis=1)
    cells = zip(MEASURES, results[:, 0], low, high, strict=True)
    return {"features": name} | {
        measure: f"{x:{sign}.1f} ({a:{sign}.1f} to {b:{sign}.1f})" for measure, x, a, b in cells
    }
