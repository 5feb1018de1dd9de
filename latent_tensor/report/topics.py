"""The report on a topic model. Its size is bounded whatever the number of documents."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data import Corpus
from latent_tensor.metrics import top_words
from latent_tensor.models.topics.examples import representative_documents
from latent_tensor.report.arrangement import bubble_map, neighbours
from latent_tensor.report.covariates import covariate_data
from latent_tensor.report.labels import excerpt, given_name, shorten
from latent_tensor.report.page import Page, Target, significant
from latent_tensor.report.words import word_data

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel

_EXAMPLES, _NEIGHBOURS, _NAME_LENGTH = 4, 4, 80
_EXCERPT_LENGTH, _ALL_EXCERPTS_LENGTH = 480, 1_000_000
_WORDS_COMPARED = 300


def write_topic_report(
    model: "TopicModel",
    file_or_path: Target,
    documents: Any = None,
    *,
    by: Any = None,
    time: Any = None,
    cluster: Any = None,
    period: str | float = "auto",
    proportions: np.ndarray | pd.DataFrame | None = None,
    title: str | None = None,
) -> None:
    """Write one offline HTML page: a map, words, and with `documents` examples and trends.

    Args:
        by, time, cluster, period: As for `TopicModel.prevalence`.
        proportions: `model.transform(documents)`, where it is already at hand.
    """
    table = model.topics(1)
    has_covariates = by is not None or time is not None
    if documents is None and (has_covariates or proportions is not None):
        raise ValueError("A model holds no documents. Give them too: report(path, documents, ...).")
    if cluster is not None and not has_covariates:
        raise ValueError("cluster widens the intervals of by or time, so give one of those too.")
    corpus = None if documents is None else model.prepare(documents)
    affinity = _word_overlap(model.components_, model.shares_)
    data = {
        "examples": None,
        "groups": None,
        "trend": None,
        "map": bubble_map(affinity, model.shares_),
        "neighbours": neighbours(affinity, _NEIGHBOURS),
        "names": [shorten(given_name(*pair) or "", _NAME_LENGTH) for pair in table["name"].items()],
        "flags": table["flag"].tolist(),
        **{name: significant(table[name], 4) for name in ("share", "coherence", "exclusivity")},
        "tokens": model.summary_.tokens,
        **word_data(model),
    }
    if corpus is not None:
        data |= covariate_data(model, corpus, by, time, cluster, period)
        data["examples"] = _examples(model, corpus, proportions)
    summary = model.summary_
    facts = [
        (f"{len(table):,}", "topic" if len(table) == 1 else "topics"),
        (f"{summary.documents:,}", "documents"),
        (f"{summary.words:,}", "words"),
        (f"{summary.tokens:,}", "tokens"),
    ]
    source = f"Fitted to {summary}"
    if corpus is not None and len(corpus) != summary.documents:
        source += f" Examples and trends come from {len(corpus):,} documents."
    scripts = "charts.js", "topics.js"
    page = Page("topics", title or "Topics", facts, model.notes_, source, scripts, data)
    page.write(file_or_path)


def _word_overlap(topics: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Cosines between topics in the words that each has most beyond the corpus's.

    Over all words, the vaguest topic would be every other's nearest.
    """
    excess = np.maximum(topics - shares @ topics, 0)
    columns = top_words(excess, _WORDS_COMPARED)
    values = np.sqrt(np.take_along_axis(excess, columns, axis=1))
    starts = np.arange(len(topics) + 1) * columns.shape[1]
    profiles = sparse.csr_array((values.ravel(), columns.ravel(), starts), topics.shape)
    products = (profiles @ profiles.T).toarray()
    norms = np.sqrt(np.maximum(np.diag(products), 1e-30))
    return products / np.outer(norms, norms)


def _examples(model: "TopicModel", corpus: Corpus, proportions: Any) -> list[list[Any]]:
    """For each topic, the label, share and opening of its best documents."""
    values = np.asarray(model.transform(corpus) if proportions is None else proportions)
    shape = len(corpus), model.n_topics_
    if values.shape != shape:
        raise ValueError(f"proportions must be (documents, topics), {shape}; not {values.shape}.")
    length = min(_EXCERPT_LENGTH, _ALL_EXCERPTS_LENGTH // (_EXAMPLES * model.n_topics_))
    examples: list[list[Any]] = [[] for _ in range(model.n_topics_)]
    for row in representative_documents(corpus, values, _EXAMPLES).itertuples():
        label, text = shorten(row.document, _NAME_LENGTH), excerpt(row.text or "", length)
        examples[row.topic].append([label, round(row.share, 3), text])
    return examples
