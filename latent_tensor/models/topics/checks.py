"""The checks of settings and sizes that a fit and a sweep share."""

import numbers
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.data import TextPreparation

MAX_TOPICS = 2000
MAX_CELLS = 2**31  # topics × words


def size(n_topics: Any, n_seeded: int) -> int | None:
    """A model's number of topics, or None for "auto"."""
    if isinstance(n_topics, str) and n_topics.lower() == "auto":
        return None
    if not _is_size(n_topics):
        raise ValueError(
            f"n_topics must be 'auto' or a whole number from 1 to {MAX_TOPICS:,}, not {n_topics!r}."
        )
    if n_topics < n_seeded:
        raise ValueError(f"seed_words names {n_seeded} topics, more than n_topics={n_topics}.")
    return int(n_topics)


def sizes(n_topics: Any) -> list[int]:
    """A sweep's numbers of topics, rising."""
    listed = list(islice(n_topics, MAX_TOPICS + 1)) if isinstance(n_topics, Iterable) else []
    if not listed or not all(map(_is_size, listed)):
        raise ValueError(
            f"n_topics must list whole numbers from 1 to {MAX_TOPICS:,}, as [10, 20, 30] does; "
            f"not {n_topics!r:.60}."
        )
    return sorted(set(map(int, listed)))


def preparation(given: Any) -> TextPreparation | None:
    """The setting of that name."""
    if not isinstance(given, TextPreparation | None):
        raise ValueError(f"preparation must be a TextPreparation, not {given!r:.60}.")
    return given


def fits_in(counts: sparse.csr_array, n_topics: int) -> None:
    """Refuse more topics than these counts, or memory, have room for."""
    n_words, n_filled = counts.shape[1], np.count_nonzero(np.diff(counts.indptr))
    # scikit-learn's checks look for the bracketed words.
    for n, kind in (n_words, "words (n_features"), (n_filled, "documents with words (n_samples"):
        if n_topics > n:
            raise ValueError(f"{n_topics} topics are more than the {n} {kind}={n}). Ask for fewer.")
    if n_topics * n_words > MAX_CELLS:
        raise ValueError(
            f"{n_topics:,} topics of {n_words:,} words are above the limit of {MAX_CELLS:,} "
            "probabilities. Count fewer words, or ask for fewer topics."
        )


def _is_size(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and 1 <= int(value) <= MAX_TOPICS
