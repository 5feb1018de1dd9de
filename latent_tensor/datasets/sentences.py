"""Sentences that hold planted phrases among random words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_PHRASES_IN_A_SENTENCE = 2


@dataclass(frozen=True, repr=False)
class PlantedSentences:
    """Texts, and the truth behind them.

    Attributes:
        sentences: The texts.
        paraphrases: For each, a text with the same phrases in new places among new words.
        phrases: The planted runs of words.
        contents: (sentences, phrases), True where a phrase was planted.
    """

    sentences: list[str]
    paraphrases: list[str]
    phrases: list[str]
    contents: np.ndarray

    def __repr__(self) -> str:
        return f"<PlantedSentences: {len(self.sentences)} sentences, {len(self.phrases)} phrases>"


def make_sentences(
    n_sentences: int = 2000,
    n_words: int = 30,
    n_phrases: int = 8,
    *,
    phrase_length: int = 3,
    n_fillers: int = 8,
    random_state: Any = 0,
) -> PlantedSentences:
    """Shuffle two phrases and `n_fillers` single words into each sentence.

    Phrases and fillers come from the same words, so only their order marks a phrase. The phrases
    do not depend on how many sentences are drawn.
    """
    n_sentences = as_count(n_sentences, "n_sentences")
    n_words = as_count(n_words, "n_words", most=len(_SYLLABLES) ** 2)
    n_phrases = as_count(n_phrases, "n_phrases", _PHRASES_IN_A_SENTENCE)
    phrase_length = as_count(phrase_length, "phrase_length", most=n_words)
    n_fillers = as_count(n_fillers, "n_fillers", 0)
    rng = as_generator(random_state)
    words = rng.choice([a + b for a in _SYLLABLES for b in _SYLLABLES], n_words, replace=False)
    phrases = [" ".join(rng.choice(words, phrase_length, replace=False)) for _ in range(n_phrases)]
    ranks = rng.permuted(np.tile(np.arange(n_phrases), (n_sentences, 1)), axis=1)
    contents = ranks < _PHRASES_IN_A_SENTENCE
    planted = np.array(phrases)[contents.nonzero()[1].reshape(n_sentences, -1)]

    def draw() -> list[str]:
        parts = np.hstack([planted, rng.choice(words, (n_sentences, n_fillers))])
        return [" ".join(row) for row in rng.permuted(parts, axis=1).tolist()]

    return PlantedSentences(draw(), draw(), phrases, contents)
