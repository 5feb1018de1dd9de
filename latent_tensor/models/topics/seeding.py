"""Seed words: find them in the vocabulary, start a topic from each set, and hold it there."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data import Corpus, document_tokens
from latent_tensor.kernels.device import TINY, Array, Shard
from latent_tensor.metrics.coherence import top_words
from latent_tensor.models.topics import names
from latent_tensor.models.topics.start import Estimate
from latent_tensor.moments import WeightedDocuments

SeedWords = Mapping[str, Iterable[str | int]]

_HOLD = 0.7  # the share of a seed word's tokens that is handed to its topic before each pass
# A document that is dense in seeds gets up to this share of its length as a prior for their topic.
_DRAW = 0.3
# One without seeds keeps this share of its count of the topic, which must so explain it well.
# A topic that the moments did not find keeps less, or it would take what the others leave.
_KEEP, _KEEP_NEW = 0.7, 0.15
# A topic is already about the seeds if its most typical words hold a third of them, or enough.
_LEADING, _ENOUGH = 25, 4


@dataclass(frozen=True)
class Seeds:
    """The seeded topics' names, the columns of their words, and what to say of missing words."""

    names: list[str]
    columns: list[np.ndarray]
    notes: list[str]


def checked_seed_words(seed_words: Any) -> dict[str, list[str | int]]:
    """The parameter as plain names and lists."""
    if seed_words is None:
        return {}
    wanted = "seed_words must give each name a list of words, as in {'sport': ['goal', 'match']}"
    if not isinstance(seed_words, Mapping):
        raise ValueError(f"{wanted}; not {seed_words!r:.60}.")
    checked = {}
    for name, words in seed_words.items():
        listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else []
        if not listed or not all(isinstance(word, str | numbers.Integral) for word in listed):
            raise ValueError(f"{wanted}; {name!r} has {words!r:.60}.")
        if not isinstance(name, str) or not name.strip() or names.is_numbered(name):
            raise ValueError(f"{wanted}; {name!r} cannot be the name of a seeded topic.")
        checked[name] = [str(word) if isinstance(word, str) else int(word) for word in listed]
    return checked


def find_seeds(seed_words: dict[str, list[str | int]], corpus: Corpus) -> Seeds:
    """Look each word up as it is, then as the corpus's text was read. A number is a column."""
    used = np.bincount(corpus.counts.indices, minlength=corpus.counts.shape[1]) > 0
    vocabulary = pd.Index(() if corpus.vocabulary is None else corpus.vocabulary, dtype=object)

    def column(word: str | int) -> int:
        if isinstance(word, str):
            tokens = document_tokens(word, corpus.preparation)
            found = vocabulary.get_indexer([word, " ".join(tokens), "_".join(tokens)])
            word = next(iter(found[found >= 0]), -1)
        return word if 0 <= word < len(used) and used[word] else -1

    reason = "They may be absent, too rare or too common, or stop words."
    if corpus.vocabulary is None:
        reason = "These counts have no words, so give the numbers of columns."
    columns, notes = [], []
    for name, words in seed_words.items():
        found = np.array([column(word) for word in words])
        missing = ", ".join(repr(word) for word, i in zip(words, found, strict=True) if i < 0)
        if (found < 0).all():
            raise ValueError(
                f"The vocabulary has none of the seed words of {name!r}: {missing}. {reason}"
            )
        if missing:
            notes.append(f"The vocabulary lacks seed words of {name!r}: {missing}. {reason}")
        columns.append(np.unique(found[found >= 0]))
    return Seeds(list(seed_words), columns, notes)


class Steering:
    """Seeds at work in one fit.

    Attributes:
        start: The moments' estimate, in which each set of seeds has taken a topic.
        topics: The column of each seeded topic.
    """

    def __init__(self, documents: WeightedDocuments, seeds: Seeds, start: Estimate) -> None:
        device, xp = documents.device, documents.device.xp
        member = np.zeros((documents.n_words, len(seeds.columns)), np.float32)
        for seed, columns in enumerate(seeds.columns):
            member[columns, seed] = 1
        self._words = xp.asarray(np.flatnonzero(member.any(axis=1)))
        member = xp.asarray(member / np.maximum(member.sum(axis=1, keepdims=True), 1))
        self._member = member[self._words]

        lengths = xp.maximum(documents.lengths, 1).astype(np.float32)[:, None]
        affinity = _affinity(documents, member, lengths)
        contexts = documents.word_sums(documents.weights[:, None] * affinity**2 / lengths)
        contexts /= contexts.sum(axis=0)

        frequencies = documents.word_totals / np.float32(documents.n_tokens)
        on_host = map(device.to_host, (start.topics.T, start.shares, frequencies))
        self.topics, known = _assign(seeds, *on_host)
        keep = xp.asarray(np.where(known, _KEEP, _KEEP_NEW), np.float32)
        self._priors, self._kept = _DRAW * lengths * affinity, 1 - (1 - keep) * (1 - affinity)
        self._columns = xp.asarray(self.topics)
        topics = start.topics.copy()
        kept = xp.asarray(known, np.float32) / 2
        topics[:, self._columns] = kept * topics[:, self._columns] + (1 - kept) * contexts
        self.start = Estimate(topics, start.shares)

    def hold(self, table: Array) -> Array:
        """Move the seed words' counts towards their topics, and return the change in its sums."""
        before = table[self._words]
        after = (1 - _HOLD) * before
        after[:, self._columns] += _HOLD * before.sum(axis=1, keepdims=True) * self._member
        table[self._words] = after
        return (after - before).sum(axis=0)

    def draw(self, shard: Shard) -> None:
        """Bend the counts that the next sweep of these documents reads."""
        counts = shard.current[:, self._columns] * self._kept[shard.rows]
        shard.current[:, self._columns] = counts + self._priors[shard.rows]


def _assign(
    seeds: Seeds, topics: np.ndarray, shares: np.ndarray, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each set's topic, and whether it is about its seeds already. If not, it is a small one."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    typical = topics * np.log((topics + TINY) / (frequencies + TINY))
    leading = top_words(typical, _LEADING)
    gains = np.array(
        [
            typical[:, columns].clip(0).sum(axis=1)
            * (np.isin(leading, columns).sum(axis=1) >= min(len(columns) / 3, _ENOUGH))
            for columns in seeds.columns
        ]
    )
    sets, chosen = linear_sum_assignment(gains, maximize=True)
    known = gains[sets, chosen] > 0
    spare = [topic for topic in np.argsort(shares, kind="stable") if topic not in chosen[known]]
    chosen[~known] = spare[: (~known).sum()]
    return chosen, known


def _affinity(documents: WeightedDocuments, member: Array, lengths: Array) -> Array:
    """(documents, seeds) from 0 to 1: near 1 where seeds are denser than around a typical one."""
    xp = documents.device.xp
    # A common seed is the likeliest to have other senses, and must not drown the rest.
    member = member / xp.sqrt(xp.maximum(documents.word_totals, 1))[:, None]
    found = xp.concatenate([shard.times(member) for shard in documents.shards])
    density = found / lengths
    weights = documents.weights[:, None] * found
    typical = (weights * density).sum(axis=0) / weights.sum(axis=0)
    return 1 - 1 / (1 + (density / typical) ** 2)
