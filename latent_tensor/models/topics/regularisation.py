"""How far refinement departs from plain inference, chosen from the corpus itself.

The constants were set together on eight public corpora and on planted ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.data.sampling import sample_rows
from latent_tensor.moments import WeightedDocuments

# The pseudo-count of every word in every topic of a result.
SMOOTHING = 0.04
# Word-topic cells for each token at which data count as fully scarce.
_SCARCE = 0.25
_MIDDLING_LENGTH = 40
# Tokens for each distinct word: of a fully bursty document, and of a corpus with evidence enough.
_BURSTY, _ENOUGH_REPEATS = 1.5, 3
_SAMPLE_ENTRIES = 50_000


def small_sample(counts: sparse.csr_array) -> np.ndarray:
    """Enough rows for one statistic."""
    return sample_rows(counts.shape[0], counts.shape[0] * _SAMPLE_ENTRIES / counts.nnz)


def measure_doubt(counts: sparse.csr_array, documents: WeightedDocuments, n_topics: int) -> float:
    """From 0, for plentiful data that follow the model, to 1, for scarce data or most real text.

    Real documents repeat their words more than topics can explain: under any k topics,
    Σ p(two tokens are both w) / p(w) over the words w is at most k.
    """
    rows, to_host = small_sample(counts), documents.device.to_host
    frequencies = to_host(documents.word_totals) / documents.n_tokens
    n_words = np.count_nonzero(frequencies)
    sample = counts[rows]
    repeats = sample.power(2) - sample
    lengths = to_host(documents.lengths[rows])
    weights = to_host(documents.weights[rows]) * (lengths > 1)
    # The floor keeps one rare word from deciding.
    by_document = repeats @ (1 / np.maximum(frequencies, 0.1 / n_words))
    repetition = weights @ (by_document / np.maximum(lengths * (lengths - 1), 1))
    misfit = repetition / (weights.sum() or 1) / n_topics - 1
    scarcity = n_topics * n_words / documents.n_tokens / _SCARCE
    return float(min(1, max(misfit, scarcity)))


@dataclass(frozen=True)
class Regularisation:
    """What the sweeps add to plain collapsed inference. It fades with `measure_doubt`.

    Attributes:
        trust: How far the first prior follows the start's shares, from 0 (flat) to 1.
        blend: The weight of the corpus's word frequencies in the start, which is noisy.
        smoothing: The pseudo-count during sweeps. More than the result's keeps rare words mobile.
        discount: How many times a token is taken out of its document's counts. Above 1, it also
            takes out the token's pull on its neighbours.
        word_discount: The same for its word's counts. Where most words occur once or twice, taking
            a token out would leave nothing to learn from.
        contrast: Above 0, topics that are spread thinly over many documents keep their prior and
            the others lose some, which gathers general words in the former. Documents in which
            no word recurs cannot tell the two apart, and get the reverse.
        max_concentration: A limit on α₀ in sweeps. Expected counts are smoother than real ones, so
            the learnt prior runs high, and a high one lets topics over-sharpen.
        pull: How hard common words are drawn to the topics that favour them. In long documents
            the likelihood hardly cares where such words go, and readers do.
    """

    trust: float
    blend: float
    smoothing: float
    discount: float
    word_discount: float
    contrast: float
    max_concentration: float
    pull: float

    @classmethod
    def choose(cls, documents: WeightedDocuments, n_topics: int, doubt: float) -> "Regularisation":
        """From the length of documents, and how often words recur in one and in the corpus."""
        n_tokens, weights = documents.n_tokens, documents.weights
        length = n_tokens / float(weights @ (documents.lengths > 0))
        in_document = n_tokens / float(weights @ documents.distinct)
        in_corpus = n_tokens / int((documents.word_totals > 0).sum())

        per_topic = length / n_topics
        longness = doubt * length**2 / (length**2 + _MIDDLING_LENGTH**2)
        bursts = doubt * min(1.0, (in_document - 1) / (_BURSTY - 1))
        evidence = float(np.clip((in_corpus - 1) / (_ENOUGH_REPEATS - 1), 0, 1))
        discount = 1.25 + 0.07 * doubt + 0.5 * longness / max(per_topic, 1)
        return cls(
            trust=1 - doubt,
            blend=0.05 + bursts,
            smoothing=SMOOTHING + 0.01 * doubt + 0.1 * longness,
            discount=discount * (0.5 + 0.5 * evidence),
            word_discount=evidence,
            contrast=1.7 * bursts - 0.35 * doubt,
            max_concentration=max(4.0, 3 / per_topic) / doubt**0.5 * max(evidence, 0.1),
            pull=bursts * per_topic**3 / (per_topic**3 + 6),
        )

    def working_prior(self, prior: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The prior to sweep with, from the learnt one and the topics' sizes."""
        spread = prior / sizes
        prior = prior * (spread / spread.max()) ** self.contrast
        return prior * min(1, self.max_concentration / prior.sum())
