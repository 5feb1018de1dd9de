"""A topic model as the input of other programs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from latent_tensor.report.labels import model_words

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel


def to_pyldavis(model: "TopicModel", X: Any) -> dict[str, Any]:
    """The keyword arguments of `pyLDAvis.prepare`, which then neither sorts nor counts from 1."""
    corpus = model.prepare(X)
    if not corpus.counts.nnz:
        raise ValueError("These documents have none of the model's words.")
    return {
        "topic_term_dists": model.components_.astype(float),
        "doc_topic_dists": np.array(model.transform(corpus), float),
        "doc_lengths": corpus.counts.sum(axis=1, dtype=np.int64),
        "vocab": [str(word) for word in model_words(model)],
        "term_frequency": corpus.counts.sum(axis=0, dtype=np.int64),
        "sort_topics": False,
        "start_index": 0,
    }
