"""What the steps around a fit cost: counting, new documents, size, choosing k, the command."""

import os
import subprocess
import sys
import tempfile

from sklearn.feature_extraction.text import CountVectorizer

import latent_tensor as lt
from benchmarks import corpora, peers
from benchmarks.processes import gigabytes
from benchmarks.timing import median_seconds, timed
from latent_tensor.data import as_corpus
from latent_tensor.datasets import make_topics
from latent_tensor.models.topics.sweep import sweep_topics


def text(options):
    for name in ("bbc", "news", "short", "imdb"):
        texts = corpora.texts(name)
        ours = median_seconds(lambda x: as_corpus(x, n_jobs=options.cores), texts)
        vectorizer = CountVectorizer(stop_words="english", min_df=5, max_df=0.5)
        theirs = median_seconds(vectorizer.fit_transform, texts, repeats=1 if name == "imdb" else 3)
        yield {
            "Corpus": name,
            "Ours, s": ours,
            "CountVectorizer, s": theirs,
            "Ratio": theirs / ours,
        }


def transform(options):
    """Held-out documents, under models fitted briefly to 10,000 others."""
    for name in options.corpora:
        yield _transform(name, corpora.split(corpora.counts(name)), options.cores)


def _transform(name, data, cores):
    n_topics, train, new = corpora.TOPICS[name], data.train[:10_000], data.shown + data.hidden
    model = lt.TopicModel(n_topics, n_jobs=cores).fit(train)
    ours = median_seconds(model.transform, new, repeats=5)

    sampler = peers.tomotopy_model(train, n_topics, 0)
    sampler.train(50, cores)
    documents = [sampler.make_doc(tokens) for tokens in peers.token_lists(new)]
    sampling = timed(lambda: sampler.infer(documents, workers=cores))[0]

    # With good topics its documents converge soonest; and on few documents one process may win.
    variational = peers.sklearn_model(n_topics, 0, cores, n_passes=1).fit(train[:200])
    variational.exp_dirichlet_component_ = model.components_
    sklearn = min(
        median_seconds(variational.set_params(n_jobs=n).transform, new) for n in {1, cores}
    )
    times = {"Ours, s": ours, "tomotopy, s": sampling, "scikit-learn, s": sklearn}
    return {
        "Corpus": name,
        "Documents": new.shape[0],
        **times,
        "Ratio": min(sampling, sklearn) / ours,
    }


def size(options):
    def fit(name, counts, n_topics, repeats=3):
        model = lt.TopicModel(n_topics, n_jobs=options.cores)
        seconds = median_seconds(model.fit, counts, repeats=repeats)
        sizes = {"Documents": counts.shape[0], "k": n_topics}
        return model, {"Corpus": name, **sizes, "Seconds": seconds, "Passes": model.n_iter_}

    imdb = corpora.split(corpora.counts("imdb")).train
    planted = make_topics(200_000, 20_000, 50, length=100, zipf=0.7).counts
    for name, counts in ("imdb", imdb), ("planted", planted):
        for part in counts[::10], counts:
            yield fit(name, part, 50)[1] | {"Perplexity": ""}
    news = corpora.split(corpora.counts("news"))
    model, row = fit("news", news.train, 500, repeats=1)
    yield row | {"Perplexity": lt.metrics.completion_perplexity(model.components_, *news[1:])}


def sweep(options):
    """Eight fits with their held-out scores, against a single one of tomotopy's."""
    train = corpora.split(corpora.counts("news")).train
    sizes = range(10, 90, 10)
    ours = median_seconds(lambda: sweep_topics(train, sizes, n_jobs=options.cores))
    separate = sum(timed(lt.TopicModel(k, n_jobs=options.cores).fit, train)[0] for k in sizes)
    theirs = timed(peers.tomotopy_model(train, 50, 0).train, 1000, options.cores)[0]
    yield {
        "Sweep, s": ours,
        "Eight fits, s": separate,
        "tomotopy at k=50, s": theirs,
        "Share of tomotopy's time": ours / theirs,
    }


def auto(options):
    """What choosing the number of topics adds to a fit."""
    for name in corpora.TOPICS:
        counts, repeats = corpora.counts(name), 1 if name == "imdb" else 3
        model = lt.TopicModel(n_jobs=options.cores)
        chosen = median_seconds(model.fit, counts, repeats=repeats)
        given = lt.TopicModel(model.n_topics_, n_jobs=options.cores)
        yield {
            "Corpus": name,
            "k": model.n_topics_,
            "Flagged": int((model.topics()["flag"] != "").sum()),
            "Auto, s": chosen,
            "That k given, s": median_seconds(given.fit, counts, repeats=repeats),
        }


def command(options):
    """Whole processes. The first finds no compiled kernels."""
    with tempfile.TemporaryDirectory() as folder:

        def run(name, n_topics):
            arguments = [
                *corpora.paths(name),
                "-k",
                n_topics,
                "--out",
                folder,
                "--jobs",
                options.cores,
            ]
            return _measure(["topics", *map(str, arguments)], {"NUMBA_CACHE_DIR": folder})

        runs = {"bbc, k=20, first ever": run("bbc", 20)}
        runs["bbc, k=20"] = sorted(run("bbc", 20) for _ in range(3))[1]
        runs["imdb, k=100"] = run("imdb", 100)
    runs["--help"] = _measure(["--help"], {})
    for name, (seconds, peak) in runs.items():
        yield {"Command": name, "Seconds": seconds, "Peak memory, GB": peak}


def _measure(arguments, variables):
    """Through a small launcher, since a child's peak memory starts at its parent's."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", launcher, sys.executable, "-m", "latent_tensor", *arguments]
    seconds, peak = map(float, subprocess.check_output(line, env=os.environ | variables).split())
    return seconds, gigabytes(peak)
