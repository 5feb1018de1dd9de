"""What a reader asks of fitted topics: tables, examples, names, findings and a report."""

import copy
import os
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data import Corpus
from latent_tensor.metrics.coherence import exclusivity
from latent_tensor.models.display import Displayed
from latent_tensor.models.topics import names, tables
from latent_tensor.models.topics.correlation import topic_correlations
from latent_tensor.models.topics.examples import representative_documents
from latent_tensor.models.topics.flags import flag_topics
from latent_tensor.models.topics.ranking import word_scores

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel


class TopicPresentation(Displayed):
    """The half of `TopicModel` that learns nothing."""

    components_: np.ndarray
    vocabulary_: np.ndarray | None
    names_: list[str]
    shares_: np.ndarray
    prior_: np.ndarray
    coherence_: np.ndarray
    junk_: np.ndarray

    @abstractmethod
    def prepare(self, X: Any) -> Corpus:
        """New documents as counts in this model's columns."""

    @abstractmethod
    def _proportions(self, counts: sparse.csr_array) -> np.ndarray: ...

    @property
    def n_topics_(self) -> int:
        """How many topics there are."""
        return len(self.components_)

    def topics(self, n_words: int = 10) -> pd.DataFrame:
        """A row for each topic.

        The columns are `name`, `share`, probable `words`, `distinctive` words, `coherence`,
        `exclusivity`, and a `flag` that is empty, "junk" or, say, "duplicate of 3".
        """
        words, topics = self._words(), self.components_
        columns = {
            "name": self.names_,
            "share": self.shares_,
            "words": tables.word_lists(topics, words, n_words),
            "distinctive": tables.word_lists(
                word_scores(topics, self.shares_, "relevance"), words, n_words
            ),
            "coherence": self.coherence_,
            "exclusivity": exclusivity(topics),
            "flag": flag_topics(topics, self.shares_, self.junk_),
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(topics), name="topic"))

    def top_words(
        self, n_words: int = 10, by: str = "probability", weight: float | None = None
    ) -> pd.DataFrame:
        """`topic`, `word` and `probability` for each topic's first words.

        Args:
            by: "probability", or "relevance" or "frex", which favour words that other topics lack.
            weight: From 0, for the most distinctive words, to 1, for the most probable. It is 0.3
                for relevance and 0.5 for FREX unless given.
        """
        words = self._words()
        scores = word_scores(self.components_, self.shares_, by, weight)
        return tables.word_table(self.components_, scores, words, n_words)

    def representative(self, X: Any, n: int = 3) -> pd.DataFrame:
        """`topic`, `document`, `share` and `text` of the `n` documents that show each topic best.

        Very short documents and near copies are passed over. Counts have None for their text.
        """
        corpus = self.prepare(X)
        return representative_documents(corpus, self._proportions(corpus.counts), n)

    def correlations(self, X: Any) -> pd.DataFrame:
        """(topics, topics) correlations in these documents, beyond what summing to 1 forces."""
        counts = self.prepare(X).counts
        values = topic_correlations(self._proportions(counts)[np.diff(counts.indptr) > 0])
        return pd.DataFrame(values, self.names_, self.names_)

    def rename(self, new_names: Mapping[int | str, str]) -> Self:
        """Name topics, given by number or by their present name, in place."""
        check_is_fitted(self)
        if not hasattr(new_names, "items"):
            raise ValueError(f"rename takes a dict such as {{0: 'sport'}}, not {new_names!r:.60}.")
        changes = {names.locate(topic, self.names_): name for topic, name in new_names.items()}
        self.names_ = names.complete([changes.get(i, old) for i, old in enumerate(self.names_)])
        return self

    def merge(self, topics: Iterable[int | str], name: str | None = None) -> Self:
        """A new model in which these topics are one, numbered again by falling share.

        Without a `name` it takes that of the largest named part. Its coherence is its parts' mean.
        """
        check_is_fitted(self)
        listed = topics if isinstance(topics, Iterable) and not isinstance(topics, str) else ()
        parts = sorted({names.locate(topic, self.names_) for topic in listed})
        if len(parts) < 2:
            raise ValueError(f"merge takes a list of two or more topics, not {topics!r:.60}.")
        groups = [parts, *([i] for i in range(self.n_topics_) if i not in parts)]
        groups.sort(key=lambda group: -self.shares_[group].sum())

        def added(values: np.ndarray) -> np.ndarray:
            return np.array([values[group].sum(axis=0) for group in groups])

        def name_of(group: list[int]) -> str | None:
            own = (self.names_[i] for i in group if not names.is_numbered(self.names_[i]))
            return name if group is parts and name is not None else next(own, None)

        merged = copy.copy(self)
        merged.names_ = names.complete([name_of(group) for group in groups])
        merged.shares_, merged.prior_ = added(self.shares_), added(self.prior_)
        merged.components_ = added(self.components_ * self.shares_[:, None])
        merged.components_ /= merged.shares_[:, None]
        merged.coherence_ = added(self.coherence_ * self.shares_) / merged.shares_
        merged.junk_ = added(~self.junk_) == 0
        return merged

    def stability(self, X: Any, n_resamples: int = 5) -> pd.DataFrame:
        """Each topic's `stability` in refits to resamples of `X`, and whether it is `stable`."""
        from latent_tensor.models.topics.stability import topic_stability

        return topic_stability(self._model(), X, n_resamples=n_resamples)

    def prevalence(
        self,
        X: Any,
        *,
        by: Any = None,
        time: Any = None,
        cluster: Any = None,
        period: str | float = "auto",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each topic's `share` by group and over time, with an interval from `low` to `high`.

        `by`, `time` and `cluster` each name a column of `X`, or give a value for each document.
        """
        from latent_tensor.models.topics.prevalence import topic_prevalence

        return topic_prevalence(
            self._model(), X, by=by, time=time, cluster=cluster, period=period, level=level
        )

    def report(
        self,
        path: str | os.PathLike[str],
        documents: Any = None,
        *,
        by: Any = None,
        time: Any = None,
        cluster: Any = None,
        period: str | float = "auto",
        title: str | None = None,
    ) -> None:
        """Write one HTML file that works offline. Examples and trends need the `documents`."""
        from latent_tensor.report.topics import write_topic_report

        write_topic_report(
            self._model(),
            path,
            documents,
            by=by,
            time=time,
            cluster=cluster,
            period=period,
            title=title,
        )

    def to_pyldavis(self, X: Any) -> dict[str, Any]:
        """The keyword arguments of `pyLDAvis.prepare`, which keep this model's order of topics."""
        from latent_tensor.report.export import to_pyldavis

        return to_pyldavis(self._model(), X)

    def _overview(self) -> tuple[str, pd.DataFrame]:
        table, summary = self.topics(), self._model().summary_
        columns = {
            "share": table["share"].map("{:.1%}".format),
            "name": ["" if names.is_numbered(name) else f"{name}:" for name in self.names_],
            "words": table["words"],
            "flag": [flag and f"[{flag}]" for flag in table["flag"]],
        }
        return f"Topics: {len(table):,}. Documents: {summary.documents:,}.", pd.DataFrame(columns)

    def _model(self) -> "TopicModel":
        check_is_fitted(self)
        return cast("TopicModel", self)

    def _words(self) -> np.ndarray:
        check_is_fitted(self)
        n_words = self.components_.shape[1]
        return np.arange(n_words) if self.vocabulary_ is None else self.vocabulary_
