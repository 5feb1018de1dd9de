"""Topic shares by group and over time, with intervals."""

import numbers
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.counts import row_totals
from latent_tensor.data.covariates import Cells, find_cells
from latent_tensor.kernels.threads import map_blocks
from latent_tensor.models.topics.intervals import cell_means

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel

MAX_ROWS = 20_000_000
_BLOCK_DOCUMENTS = 8192
# What a token tells about a contrast of topics, as a share of what its own topic would. Distinct
# topics of real text have about 0.1 or more; those beyond what the text supports, near 0.
_FAINT = 0.02


def topic_prevalence(
    model: "TopicModel",
    X: Any,
    *,
    by: Any = None,
    time: Any = None,
    cluster: Any = None,
    period: str | float = "auto",
    level: float = 0.95,
) -> pd.DataFrame:
    """The mean share of each topic in the documents of each group and period.

    Args:
        X: Documents. A `Corpus` from `model.prepare` is not counted again.
        by: A column of `X`, or a label for each document. A Series is aligned by its index.
        time: Likewise, of dates or numbers.
        cluster: Likewise, of authors or whatever else makes documents alike.
        period: From "hour" to "decade" for dates, or a step for numbers.
        level: The intervals' coverage.

    Returns:
        `group` and `period` where asked for, `topic`, `name`, `share`, `low`, `high` and
        `n_documents`. Its `attrs` hold the `period`, and counts of what was `missing`.
    """
    corpus = model.prepare(X)
    filled = np.diff(corpus.counts.indptr) > 0
    cells = find_cells(
        corpus.index, corpus.metadata, filled, by=by, time=time, cluster=cluster, period=period
    )
    counts = corpus.counts if len(cells.rows) == len(corpus) else corpus.counts[cells.rows]
    scores = topic_scores(model, counts)
    table = prevalence_table(scores, cells, list(model.get_feature_names_out()), level)
    table.attrs["missing"]["words"] = int(np.count_nonzero(~filled))
    for role, n in cells.missing.items():
        if n:
            fate = "each is its own cluster" if role == "cluster" else "they are left out"
            given = {"by": by, "time": time, "cluster": cluster}[role]
            name = repr(given) if isinstance(given, str) else role
            message = f"{n:,} of {len(corpus):,} documents have no value for {name}: {fate}."
            warnings.warn(message, stacklevel=2)
    return table


def topic_scores(model: "TopicModel", counts: sparse.csr_array) -> np.ndarray:
    """An unbiased estimate of each document's proportions θ, (documents, topics).

    Posterior means lean towards the prior, and so would their mean over any number of documents.
    But word frequencies f have the expectation θΦ at every length, so f·W has the expectation θ if
    ΦW = I. Of all such W, D⁻¹Φᵀ(ΦD⁻¹Φᵀ)⁻¹ varies least, for D the words' overall probabilities.
    A row sums to 1, but is noisy and may have negative entries: only means are of use.

    Between topics that are all but copies, the inverse would only magnify error. In those
    directions, the posterior means stand.
    """
    roots, spreads = np.sqrt(model.shares_), np.sqrt(model.shares_ @ model.components_)
    scaled = model.components_ * roots[:, None] / spreads
    information, directions = np.linalg.eigh(scaled @ scaled.T)
    faint = information < _FAINT
    clear, unclear = directions[:, ~faint], directions[:, faint]
    inverse = clear / information[~faint] @ clear.T * roots
    weights = (scaled.T @ inverse / spreads[:, None]).astype(np.float32)
    fallback = (unclear / roots[:, None]) @ (unclear.T * roots)
    lengths = np.maximum(row_totals(counts, model.n_jobs), 1)[:, None]
    scores = np.empty((counts.shape[0], len(roots)), np.float32)

    def score(start: int) -> None:
        rows = slice(start, start + _BLOCK_DOCUMENTS)
        scores[rows] = counts[rows] @ weights / lengths[rows]

    map_blocks(score, range(0, len(scores), _BLOCK_DOCUMENTS), model.n_jobs)
    if unclear.size:
        scores += np.asarray(model.transform(counts), np.float32) @ fallback.astype(np.float32)
    return scores


def prevalence_table(
    scores: np.ndarray, cells: Cells, names: Sequence[str], level: float = 0.95
) -> pd.DataFrame:
    """The table of `topic_prevalence`, from scores or proportions of the documents `cells.rows`."""
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; not {level!r}.")
    n_cells, n_topics = len(cells.table), len(names)
    if n_cells * n_topics > MAX_ROWS:
        raise ValueError(
            f"{n_cells:,} groups and periods by {n_topics:,} topics are above the limit of "
            f"{MAX_ROWS:,} rows. Choose fewer groups or a longer period."
        )
    means, lows, highs = cell_means(scores, cells.cells, cells.clusters, level)
    shares = _nearest_distributions(means)
    table = cells.table.take(np.repeat(np.arange(n_cells), n_topics)).reset_index(drop=True)
    topics = np.tile(np.arange(n_topics), n_cells)
    table = table.assign(
        topic=topics,
        name=pd.Index(names).take(topics),
        share=shares.ravel(),
        low=np.clip(lows, 0, shares).ravel(),
        high=np.clip(highs, shares, 1).ravel(),
        n_documents=np.repeat(np.bincount(cells.cells), n_topics),
    )
    table.attrs = {"period": cells.period, "missing": dict(cells.missing)}
    return table


def _nearest_distributions(rows: np.ndarray) -> np.ndarray:
    """Project onto the simplex: lower a row's entries by one amount, but none below 0."""
    excess = np.cumsum(np.sort(rows)[:, ::-1], axis=1) - 1
    amounts = (excess / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(rows - amounts, 0)
