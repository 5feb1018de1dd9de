"""`TopicModel`: checks input, calls the method, and presents the result."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data import (
    Corpus,
    Documents,
    Summary,
    TextPreparation,
    align,
    as_corpus,
    document_tokens,
)
from latent_tensor.data.preparation import Tokenizer
from latent_tensor.data.sampling import sample_rows
from latent_tensor.kernels.devices import open_device
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.metrics.coherence import mean_npmi, top_words
from latent_tensor.metrics.perplexity import predictive_perplexity, split_tokens
from latent_tensor.models.topics import checks, names, saving, tables
from latent_tensor.models.topics.fitting import COHERENCE_DOCUMENTS, fit_topics
from latent_tensor.models.topics.flags import find_junk
from latent_tensor.models.topics.inference import infer_proportions, infer_single_topic
from latent_tensor.models.topics.presentation import TopicPresentation
from latent_tensor.models.topics.seeding import SeedWords, checked_seed_words, find_seeds
from latent_tensor.models.topics.start import MomentDiagnostics
from latent_tensor.storage import replacing, write_archive

_NO_STRUCTURE = (
    "Words meet in these documents no more than by chance, so one topic was fitted. They may be "
    "noise, or too few or too short. Set n_topics to fit more anyway."
)
_ALL_JUNK = (
    "No topic's words meet more than chance allows, so all are flagged as junk. The documents may "
    "be noise, or too few or too short."
)


class TopicModel(TopicPresentation, TransformerMixin, BaseEstimator):
    """Latent Dirichlet allocation from word moments, refined by likelihood.

    Args:
        n_topics: How many topics, or "auto" to read that from the spectrum of word pairs.
        seed_words: Names for some topics, each with words to steer it: {"sport": ["goal"]}.
        refine: False gives the pure moment estimator.
        concentration: α₀ of the moments; 0 is the mixture with a single topic in each document.
            It hardly matters with `refine`, which learns the prior.
        preparation: How text becomes counts.
        tokenizer: A function from a text to its tokens; short for that setting of `preparation`.
        device: "cpu" or "cuda".
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed of the eigensolver's and the power method's starts.
        progress: Whether to show a bar. None shows one on a terminal.

    Attributes:
        components_: (topics, words); rows sum to 1 and come in order of falling share.
        vocabulary_: The word of each column, or None for counts without names.
        n_topics_: How many topics there are.
        names_: Each topic's name: topic_0, topic_1, … unless it was given one.
        shares_: Each topic's share of the tokens.
        prior_: The Dirichlet prior on a document's proportions.
        coherence_: Each topic's NPMI in the training documents.
        junk_: Whether those words meet there no more than chance allows.
        summary_: What preparation kept and dropped.
        diagnostics_: The spectrum and residual of the moment step.
        notes_: What a reader should know about this fit. Each is also a warning.
        n_iter_: Passes of refinement; 0 where the moment estimate stands.
    """

    summary_: Summary
    preparation_: TextPreparation | None
    diagnostics_: MomentDiagnostics
    notes_: list[str]
    n_iter_: int
    n_features_in_: int

    def __init__(
        self,
        n_topics: int | str = "auto",
        *,
        seed_words: SeedWords | None = None,
        refine: bool = True,
        concentration: float = 1.0,
        preparation: TextPreparation | None = None,
        tokenizer: Tokenizer | None = None,
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: int | np.random.Generator | None = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.seed_words = seed_words
        self.refine = refine
        self.concentration = concentration
        self.preparation = preparation
        self.tokenizer = tokenizer
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn topics from texts, token lists, bags of words, counts or a `Corpus`."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: None = None) -> np.ndarray | pd.DataFrame:
        """`fit`, then `transform`, reading the documents once."""
        corpus = self._fit(X)
        return self._labelled(self._proportions(corpus.counts), X, corpus.index)

    def transform(self, X: Any) -> np.ndarray | pd.DataFrame:
        """Topic proportions (documents, topics); the prior's mean for an empty document.

        Labelled documents (pandas or a `Corpus`) give a DataFrame on their index.
        """
        corpus = self.prepare(X)
        return self._labelled(self._proportions(corpus.counts), X, corpus.index)

    def prepare(self, X: Any) -> Corpus:
        """New documents as counts in this model's columns. Its `summary` has the unseen share."""
        check_is_fitted(self)
        n_words = self.components_.shape[1]
        return align(X, self.vocabulary_, n_words, self.preparation_, n_jobs=self.n_jobs)

    def perplexity(self, X: Any) -> float:
        """Of half of each document's tokens, given the other half. Lower is better."""
        shown, hidden = split_tokens(self.prepare(X).counts)
        return predictive_perplexity(self.components_, self._proportions(shown), hidden)

    def score(self, X: Any, y: None = None) -> float:
        """The mean log probability of a hidden token, −log `perplexity`. Higher is better."""
        return -float(np.log(self.perplexity(X)))

    def word_topics(self, document: Any) -> pd.DataFrame:
        """The likeliest `topic` of each `word` in one document, and its `probability`.

        A text or token list gives a row for each token in order, with no topic for those that the
        model lacks. A row of counts or a bag gives a row for each distinct word.
        """
        if isinstance(document, Iterator) or (
            isinstance(document, pd.Series) and document.dtype.kind not in "biuf"
        ):
            document = list(document)
        if isinstance(document, pd.Series):
            batch = document.to_frame().T
        elif sparse.issparse(document) and document.ndim == 1:
            batch = document.reshape(1, -1)
        else:
            batch = document if getattr(document, "ndim", 1) == 2 else [document]
        corpus = self.prepare(batch)
        if len(corpus) != 1:
            raise ValueError(f"word_topics takes one document, not {len(corpus)}.")
        if corpus.source is not None and corpus.source.is_counts:
            columns = corpus.counts.indices
            words = self._words()[columns]
        else:
            words = np.array(document_tokens(document, self.preparation_), object)
            columns = pd.Index(self._words(), dtype=object).get_indexer(words)
        proportions = self._proportions(corpus.counts)[0]
        return tables.assignment_table(self.components_, proportions, words, columns)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `transform`, which are `names_`."""
        check_is_fitted(self)
        return np.array(self.names_, object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `latent_tensor.load` opens."""
        check_is_fitted(self)
        with replacing(path) as file:
            write_archive(saving.to_archive(self), file)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        # scikit-learn's word for input that must be whole numbers.
        tags.input_tags.categorical = True
        return tags

    def _fit(self, X: Any) -> Corpus:
        seed_words, rng = checked_seed_words(self.seed_words), as_generator(self.random_state)
        n_topics = checks.size(self.n_topics, len(seed_words))
        if self.refine not in (True, False):
            raise ValueError(f"refine must be True or False, not {self.refine!r}.")
        if seed_words and not self.refine:
            raise ValueError("seed_words steer the refinement, so they need refine=True.")
        with open_device(self.device, self.n_jobs) as device:
            corpus = as_corpus(X, self._preparation(X), n_jobs=self.n_jobs)
            counts = corpus.counts
            checks.fits_in(counts, n_topics or len(seed_words))
            seeds = find_seeds(seed_words, corpus) if seed_words else None
            fit = fit_topics(
                device, counts, n_topics, self.concentration, self.refine, rng, self.progress, seeds
            )
        top, rows = top_words(fit.topics), sample_rows(len(corpus), COHERENCE_DOCUMENTS)
        self.coherence_ = mean_npmi(top, counts, rows, self.n_jobs)
        sample = counts if len(rows) == len(corpus) else counts[rows]
        self.junk_ = find_junk(fit.topics, fit.shares, top, sample)
        seeded = dict(zip(fit.seeded, seed_words, strict=True))
        self.names_ = names.complete([seeded.get(topic) for topic in range(len(top))])
        self.components_, self.shares_, self.prior_ = fit.topics, fit.shares, fit.prior
        self.diagnostics_, self.n_iter_ = fit.diagnostics, fit.n_passes
        self.vocabulary_, self.n_features_in_ = corpus.vocabulary, counts.shape[1]
        self.preparation_, self.summary_ = corpus.preparation, corpus.summary
        self.notes_ = fit.diagnostics.notes(n_topics or 0) + (seeds.notes if seeds else [])
        if n_topics is None and len(top) == 1:
            self.notes_.append(_NO_STRUCTURE)
        elif len(top) > 1 and self.junk_.all():
            self.notes_.append(_ALL_JUNK)
        for note in self.notes_:
            warnings.warn(note, stacklevel=3)
        return corpus

    def _preparation(self, X: Any) -> TextPreparation | None:
        checks.preparation(self.preparation)
        if self.tokenizer is None:
            return self.preparation
        given = self.preparation or (X.preparation if isinstance(X, Corpus) else None)
        return replace(given or TextPreparation(), tokenizer=self.tokenizer)

    def _proportions(self, counts: sparse.csr_array) -> np.ndarray:
        with open_device(self.device, self.n_jobs) as device:
            if self.prior_.any():
                return infer_proportions(device, counts, self.components_, self.prior_)
            return infer_single_topic(device, counts, self.components_, self.shares_)

    def _labelled(self, values: np.ndarray, X: Any, index: pd.Index) -> np.ndarray | pd.DataFrame:
        if isinstance(X, pd.Series | pd.DataFrame | Corpus | Documents | dict):
            return pd.DataFrame(values, index, self.get_feature_names_out(), copy=False)
        return values
