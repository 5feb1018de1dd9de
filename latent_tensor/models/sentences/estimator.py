"""The sentence embedding's estimator."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data.documents import TEXT
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.threads import Workers
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.progress import progress_bar
from latent_tensor.models.sentences.fitting import distinct, learn_filters, sample
from latent_tensor.models.sentences.overlap import overlap_features, vector_features
from latent_tensor.models.sentences.pooling import pool_filters, pool_stems
from latent_tensor.models.sentences.reading import Sentences, read_pairs, read_sentences
from latent_tensor.models.sentences.words import describe_words
from latent_tensor.tensors.format import check_cells

MAX_FILTERS, MAX_LENGTH, MAX_DIMENSIONS, MAX_BUCKETS = 256, 16, 512, 2**16
_FILTER_SCALE = 0.5  # so that the filters give about a quarter of a sentence's squared norm
_COORDINATE_SCALE = 0.3  # by cross-validation on the training split of the MSR paraphrases


class SentenceEmbedding(TransformerMixin, MomentModel):
    """Vectors for sentences, learnt without labels or outside data (Huang and Anandkumar 2016).

    A sentence is a signal of word vectors. Its own vector holds the peaks of each convolutional
    filter's response, of either sign, and then the weights of its words, hashed by their stems.

    Args:
        filter_length: In words.
        n_dimensions: Of a word's vector. A corpus of lower rank gets fewer.
        n_buckets: The columns for hashed stems.
        refine: False gives the pure moment estimator.

    Attributes:
        components_: (filters, filter_length, dimensions), of unit norm, the strongest first.
        vocabulary_: The words seen in `fit`, sorted.
        word_vectors_: (words, dimensions). An unseen word's is 0.
        word_weights_: (words,), below 1 and higher for rarer words. An unseen word's is 1.
        n_buckets_: As at the time of the fit.
    """

    _SAVED: ClassVar = {
        "components_": "flk",
        "vocabulary_": None,
        "word_vectors_": "wk",
        "word_weights_": "w",
        "n_buckets_": None,
    }

    def __init__(
        self,
        n_filters: int = 32,
        filter_length: int = 3,
        *,
        n_dimensions: int = 32,
        n_buckets: int = 512,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_filters = n_filters
        self.filter_length = filter_length
        self.n_dimensions = n_dimensions
        self.n_buckets = n_buckets
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn word vectors and filters from texts or lists of tokens. Copies count once."""
        return self._tell(self._fit(read_sentences(X)))

    def fit_transform(self, X: Any, y: None = None) -> np.ndarray:
        """Reads `X` once, so it may be a generator."""
        return self._tell(self._fit(sentences := read_sentences(X)))._embed(sentences)

    def transform(self, X: Any) -> np.ndarray:
        """(sentences, 2 × filters + buckets), float32. An empty or missing sentence gives zeros."""
        return self._embed(read_sentences(X, self._known()))

    def pair_features(
        self, first: Any, second: Any, *, overlap: bool = True, coordinates: bool = False
    ) -> pd.DataFrame:
        """A row of features for each pair of sentences, for a classifier of paraphrases.

        They do not depend on which sentence is first. The columns `embedding_…` compare the two
        vectors, u and v.

        Args:
            overlap: Add the columns `overlap_…`, which compare the words themselves.
            coordinates: Add |u − v| and u × v, coordinate by coordinate. They are many and weak,
                and so are scaled down for a penalised classifier: do not standardise them.
        """
        pairs = read_pairs(first, second, self._known())
        u, v = np.split(self._embed(pairs), 2)
        cut = 2 * len(self.components_)
        features = vector_features("embedding_filters", u[:, :cut], v[:, :cut])
        features |= vector_features("embedding_stems", u[:, cut:], v[:, cut:])
        if overlap:
            found = overlap_features(pairs, self._look_up(pairs)[0])
            features |= {f"overlap_{name}": column for name, column in found.items()}
        if coordinates:
            for kind, table in ("difference", abs(u - v)), ("product", u * v):
                names = f"embedding_{kind}_" + self.get_feature_names_out()
                features |= dict(zip(names, _COORDINATE_SCALE * table.T, strict=True))
        return pd.DataFrame(features, pairs.index[: len(u)], dtype=float)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of a vector's coordinates."""
        check_is_fitted(self)
        filters = range(len(self.components_))
        names = [f"filter{i}_{side}" for side in ("high", "low") for i in filters]
        return np.array(names + [f"bucket{i}" for i in range(self.n_buckets_)], object)

    def _fit(self, sentences: Sentences) -> list[str]:
        n_filters = as_count(self.n_filters, "n_filters", most=MAX_FILTERS)
        shape = n_filters, as_count(self.filter_length, "filter_length", most=MAX_LENGTH)
        rank = as_count(self.n_dimensions, "n_dimensions", most=MAX_DIMENSIONS)
        n_buckets = as_count(self.n_buckets, "n_buckets", most=MAX_BUCKETS)
        refine, rng = self._flag("refine"), as_generator(self.random_state)
        if not len(sentences.ids):
            raise ValueError(f"None of the {len(sentences)} sentences has a word to learn from.")
        with open_cpu(self.n_jobs) as cpu, progress_bar("Phrases", self.progress) as bar:
            rows = distinct(sentences, rng)
            weights, vectors = describe_words(sentences.count(sentences.ids)[rows], rank, rng)
            some = sample(sentences, rows, n_filters)
            filters, notes = learn_filters(
                some, vectors, shape, refine, rng, cpu.workers, bar.update
            )
        self.components_, self.n_buckets_ = filters, n_buckets
        self.vocabulary_ = pd.Index(sentences.words.to_pandas())
        self.word_vectors_, self.word_weights_ = vectors, weights
        if n_empty := np.count_nonzero(np.diff(sentences.starts) == 0):
            notes.append(f"{n_empty:,} of the sentences are missing or have no words.")
        return notes

    def _known(self) -> pa.Array:
        check_is_fitted(self)
        return pa.array(self.vocabulary_, TEXT)

    def _look_up(self, sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the vectors of their words."""
        places = pc.index_in(self._known(), sentences.words).fill_null(-1).to_numpy()
        known, rows = np.flatnonzero(places >= 0), np.full(len(sentences.words), -1)
        rows[places[known]] = known
        weights, vectors = self.word_weights_[rows], self.word_vectors_.take(rows, axis=0)
        weights[rows < 0], vectors[rows < 0] = 1, 0
        return weights, vectors

    def _embed(self, sentences: Sentences) -> np.ndarray:
        shape = len(sentences), 2 * len(self.components_) + self.n_buckets_
        check_cells(shape, "The embedding")
        (weights, vectors), out = self._look_up(sentences), np.zeros(shape, np.float32)
        with Workers(self.n_jobs) as workers:
            pool_filters(sentences, vectors, _FILTER_SCALE * self.components_, out, workers)
        pool_stems(sentences, weights, self.n_buckets_, out)
        return out

    def _check_loaded(self) -> None:
        as_count(self.n_buckets_, "n_buckets", most=MAX_BUCKETS)
        words = self.vocabulary_
        if not (self.components_.size and isinstance(words, pd.Index) and words.is_unique):
            raise ValueError("it has no filters or no distinct words")
        if words.inferred_type != "string" or len(words) != len(self.word_vectors_):
            raise ValueError("its words are not strings, one for each vector")
        as_count(len(self.components_), "n_filters", most=MAX_FILTERS)
        as_count(self.components_.shape[1], "filter_length", most=MAX_LENGTH)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
