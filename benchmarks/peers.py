"""Other packages. Converting counts to a package's own input is never on the clock."""

import warnings

import numpy as np

from benchmarks.timing import timed

TOMOTOPY_STOPS = (25, 50, 100, 150, 200, 300, 400, 500, 600, 700, 800, 900, 1000)

warnings.filterwarnings("ignore", "The training result may differ")


def token_lists(counts):
    names = np.array([str(word) for word in range(counts.shape[1])], object)
    entries = (np.split(array, counts.indptr[1:-1]) for array in (counts.indices, counts.data))
    return [
        np.repeat(names[words], repeats.astype(int)).tolist()
        for words, repeats in zip(*entries, strict=True)
        if len(words)
    ]


def tomotopy_model(counts, n_topics, seed):
    import tomotopy

    model = tomotopy.LDAModel(k=n_topics, eta=0.05, seed=seed)
    for tokens in token_lists(counts):
        model.add_doc(tokens)
    return model


def fit_tomotopy(counts, n_topics, seed, cores):
    """Seconds so far and topics, at each of several numbers of iterations."""
    model, elapsed = tomotopy_model(counts, n_topics, seed), 0.0
    for n_more in np.diff([0, *TOMOTOPY_STOPS]).tolist():
        elapsed += timed(model.train, n_more, cores)[0]
        topics = np.zeros((n_topics, counts.shape[1]))
        columns = [int(word) for word in model.used_vocabs]
        topics[:, columns] = [model.get_topic_word_dist(topic) for topic in range(n_topics)]
        yield elapsed, topics


def sklearn_model(n_topics, seed, cores, n_passes=10):
    from sklearn.decomposition import LatentDirichletAllocation

    return LatentDirichletAllocation(n_topics, max_iter=n_passes, n_jobs=cores, random_state=seed)


def fit_sklearn(counts, n_topics, seed, cores):
    seconds, model = timed(sklearn_model(n_topics, seed, cores).fit, counts)
    yield seconds, model.components_


def fit_gensim(counts, n_topics, seed, cores):
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore
    from threadpoolctl import threadpool_limits

    bags = list(Sparse2Corpus(counts, documents_columns=False))
    words = {word: str(word) for word in range(counts.shape[1])}
    with threadpool_limits(1):  # its workers are processes, and BLAS threads would fight them
        seconds, model = timed(
            lambda: LdaMulticore(
                bags, n_topics, words, cores, passes=10, eval_every=None, random_state=seed
            )
        )
    yield seconds, model.get_topics()


FITTERS = {"tomotopy": fit_tomotopy, "scikit-learn": fit_sklearn, "gensim": fit_gensim}
