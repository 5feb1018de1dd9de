"""Many cores, on a planted corpus of 100 million tokens."""

import numpy as np

import latent_tensor as lt
from benchmarks.timing import median_seconds
from latent_tensor.datasets import make_topics
from latent_tensor.kernels.threads import count_threads

N_DOCUMENTS, N_WORDS, N_TOPICS = 1_000_000, 30_000, 100


def threads(options):
    train, one = make_topics(N_DOCUMENTS, N_WORDS, N_TOPICS, length=100, zipf=0.7).counts, None
    lt.TopicModel(5).fit(train[:500])
    for n_threads in (n for n in (1, 2, 4, 8, 16, 32, 64) if n <= count_threads(-1)):
        model = lt.TopicModel(N_TOPICS, n_jobs=n_threads)
        seconds = median_seconds(model.fit, train, repeats=1 if n_threads < 8 else 3)
        one = one or (seconds, model.components_)
        same = np.array_equal(model.components_, one[1])
        yield {
            "Threads": n_threads,
            "Seconds": seconds,
            "Speed-up": one[0] / seconds,
            "Identical": same,
        }
