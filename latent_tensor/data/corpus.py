"""Counts that are ready for a model, and the account of how they were made."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.documents import Documents
from latent_tensor.data.preparation import TextPreparation


@dataclass(frozen=True)
class Summary:
    """What was kept and what was dropped. Tokens are occurrences; words are distinct.

    Empty and one-word documents are those left with no token and with one. Unseen words are those
    of new documents that a model lacks, apart from stop words and those it found too common.
    """

    documents: int
    words: int
    tokens: int
    empty_documents: int
    one_word_documents: int
    language: str | None = None
    stop_tokens: int = 0
    stop_words: int = 0
    rare_tokens: int = 0
    rare_words: int = 0
    common_tokens: int = 0
    common_words: int = 0
    unseen_tokens: int = 0
    unseen_words: int = 0
    unseen_share: float = 0.0

    def __str__(self) -> str:
        sizes = (self.documents, "document"), (self.words, "word"), (self.tokens, "token")
        sentences = [", ".join(_amount(*size) for size in sizes) + "."]
        dropped = [
            f"{_amount(words, kind)} ({_amount(tokens, 'token')})"
            for words, kind, tokens in [
                (self.stop_words, f"{(self.language or '').title()} stop word", self.stop_tokens),
                (self.rare_words, "rare word", self.rare_tokens),
                (self.common_words, "very common word", self.common_tokens),
                (self.unseen_words, "unseen word", self.unseen_tokens),
            ]
            if words
        ]
        if dropped:
            sentences.append(f"Dropped {', '.join(dropped)}.")
        if self.unseen_tokens:
            sentences.append(f"The unseen share is {self.unseen_share:.1%}.")
        if self.empty_documents or self.one_word_documents:
            empty = _amount(self.empty_documents, "empty document")
            sentences.append(f"Kept {empty} and {self.one_word_documents:,} of one word.")
        return " ".join(sentences)


def _amount(number: int, noun: str) -> str:
    return f"{number:,} {noun.strip()}{'' if number == 1 else 's'}"


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents as counts of words.

    Attributes:
        counts: (documents, words) CSR with sorted int32 indices and positive whole float32 data.
            It may share memory with the matrix it came from: do not write to it.
        vocabulary: The word of each column, or None where columns have no names.
        index: A label for each document.
        metadata: A table's other columns, on `index`.
        preparation: How text was counted, with the language settled; None for counts.
        summary: What was kept and dropped.
        source: The documents before preparation, which another model counts in its own way.
    """

    counts: sparse.csr_array
    vocabulary: np.ndarray | None
    index: pd.Index
    metadata: pd.DataFrame | None
    preparation: TextPreparation | None
    summary: Summary
    source: Documents | None = None

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __repr__(self) -> str:
        return f"<Corpus: {self.summary}>"
