"""Make a corpus to fit a model to, or bring new documents into a model's columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.collocations import learn_phrases
from latent_tensor.data.corpus import Corpus, Summary
from latent_tensor.data.counting import WordCounts, apply_tokenizer, count_words, move_columns
from latent_tensor.data.counts import as_counts, row_totals
from latent_tensor.data.documents import TEXT, Documents, as_documents
from latent_tensor.data.phrases import check_phrases, count_with_phrases, tokens_with_phrases
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.pruning import choose_language, find_stop_words, is_among, prune
from latent_tensor.data.scripts import refuse_unspaced
from latent_tensor.data.tokens import find_words, split_pieces

# Per reason for dropping, how often each word that it dropped occurs.
Dropped = dict[str, np.ndarray]


def as_corpus(
    X: Any, preparation: TextPreparation | None = None, *, n_jobs: int | None = -1
) -> Corpus:
    """Turn texts, token lists, bags of words or counts into a corpus to fit a model to.

    A `Corpus` stays as it is, unless it was made from text and `preparation` differs both from the
    default and from its own.
    """
    if isinstance(X, Corpus) and (
        X.preparation is None or preparation in (None, TextPreparation(), X.preparation)
    ):
        corpus = _rechecked(X, n_jobs)
    else:
        corpus = prepare(_documents_of(X, n_jobs), preparation, n_jobs)

    shape = corpus.counts.shape
    if shape[0] == 0:
        raise ValueError(f"There are no documents: 0 sample(s) (shape={shape}).")
    if shape[1] == 0 and corpus.preparation is None:
        raise ValueError(
            f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if corpus.counts.nnz == 0:
        relaxable = corpus.summary.stop_words + corpus.summary.rare_words
        advice = " Relax language, min_documents or max_share."
        raise ValueError(
            f"The documents have no words to count. {corpus.summary}"
            + (advice if relaxable + corpus.summary.common_words else "")
        )
    return corpus


def prepare(
    documents: Documents, preparation: TextPreparation | None, n_jobs: int | None
) -> Corpus:
    """Count and prune. The result may have no words, which only a fit objects to."""
    if documents.is_counts:
        return _corpus(documents, documents.content, documents.vocabulary, None, {}, n_jobs)
    preparation = preparation or TextPreparation()
    if preparation.phrases is True:
        counted, preparation = learn_phrases(documents.content, preparation, n_jobs)
    else:
        check_phrases(documents.content, preparation)
        counted = _count(documents.content, preparation, n_jobs)
    words, tokens = counted.words, counted.tokens
    if documents.content.type == TEXT and preparation.tokenizer is None:
        refuse_unspaced(words, tokens)
    if preparation.language == "auto":
        preparation = replace(preparation, language=choose_language(counted))
    stop = find_stop_words(words, preparation)
    rare, common = prune(counted, ~stop, len(documents), preparation)
    preparation = replace(
        preparation, common_words=sorted(words.filter(pa.array(common)).to_pylist())
    )

    kept = np.flatnonzero(~(stop | rare | common))
    kept = kept[pc.sort_indices(words.take(kept)).to_numpy()]
    columns = np.full(len(words), -1)
    columns[kept] = np.arange(len(kept))
    counts = as_counts(counted.select(columns, len(kept), n_jobs), n_jobs)
    vocabulary = words.take(kept).to_numpy(zero_copy_only=False)
    dropped = {"stop": tokens[stop], "rare": tokens[rare], "common": tokens[common]}
    return _corpus(documents, counts, vocabulary, preparation, dropped, n_jobs)


def align(
    X: Any,
    vocabulary: np.ndarray | None,
    n_words: int,
    preparation: TextPreparation | None,
    *,
    n_jobs: int | None = -1,
) -> Corpus:
    """Count new documents in a fitted model's columns: by word where both sides name them.

    Nothing is pruned and no language is guessed, so a row never depends on the other documents.
    """
    if isinstance(X, Corpus) and X.preparation is not None:
        if vocabulary is None and X.counts.shape[1] == n_words:
            X = X.counts if X.source is None else replace(X.source, content=X.counts)
        elif X.preparation == preparation and np.array_equal(X.vocabulary, vocabulary):  # type: ignore[arg-type]
            return _rechecked(X, n_jobs)
    documents = _documents_of(X, n_jobs)
    if documents.is_counts and (vocabulary is None or documents.vocabulary is None):
        counts, dropped = _by_position(documents, n_words)
    elif vocabulary is None:
        raise ValueError(
            "This model was fitted on counts without words, so it cannot read text. Pass counts "
            "with the same columns, or fit it on text or on counts with named columns."
        )
    else:
        counts, dropped = _by_word(documents, vocabulary, preparation or TextPreparation(), n_jobs)
    return _corpus(documents, as_counts(counts, n_jobs), vocabulary, preparation, dropped, n_jobs)


def document_tokens(document: Any, preparation: TextPreparation | None) -> list[str]:
    """One text's or token list's tokens in order, as counted, before any is dropped."""
    preparation = preparation or TextPreparation()
    documents = as_documents([document])
    if documents.is_counts:
        if documents.content.shape[1]:
            raise ValueError("Counts have no order of words. Pass a text or a list of tokens.")
        return []
    if preparation.phrases:
        return tokens_with_phrases(documents.content, preparation)
    content = documents.content.chunk(0)
    if content.type == TEXT and preparation.tokenizer is None:
        return find_words(split_pieces(content).flatten(), preparation.min_length)[0].to_pylist()
    if content.type == TEXT and preparation.tokenizer is not None:
        content = apply_tokenizer(preparation.tokenizer, content.to_pylist())
    return [token for token in content.flatten().to_pylist() if token]


def _count(
    content: pa.ChunkedArray, preparation: TextPreparation, n_jobs: int | None
) -> WordCounts:
    count = count_with_phrases if preparation.phrases else count_words
    return count(content, preparation, n_jobs)


def _documents_of(X: Any, n_jobs: int | None) -> Documents:
    if not isinstance(X, Corpus):
        return as_documents(X, n_jobs)
    if X.source is not None and not X.source.is_counts:
        return X.source
    open_ended = X.source is not None and X.source.open_ended
    return Documents(as_counts(X.counts, n_jobs), X.index, X.metadata, X.vocabulary, open_ended)


def _rechecked(corpus: Corpus, n_jobs: int | None) -> Corpus:
    """Its matrix is the user's to change, and kernels do not check bounds."""
    return replace(corpus, counts=as_counts(corpus.counts, n_jobs))


def _by_position(documents: Documents, n_words: int) -> tuple[sparse.csr_array, Dropped]:
    counts, width = documents.content, documents.content.shape[1]
    if width == n_words:
        return counts, {}
    if not documents.open_ended:
        raise ValueError(
            f"X has {width} features, but TopicModel is expecting {n_words} features as input. "
            "Counts without named columns must have the columns that the model was fitted on."
        )
    beyond = counts.indices >= n_words
    ids = np.unique(counts.indices[beyond], return_inverse=True)[1]
    known = counts[:, : min(width, n_words)]
    entries = known.data, known.indices, known.indptr
    unseen = np.bincount(ids, counts.data[beyond])
    return sparse.csr_array(entries, shape=(len(documents), n_words)), {"unseen": unseen}


def _by_word(
    documents: Documents, vocabulary: np.ndarray, preparation: TextPreparation, n_jobs: int | None
) -> tuple[sparse.csr_array, Dropped]:
    known = pa.array(vocabulary, TEXT)
    if documents.is_counts:
        words, given = pa.array(documents.vocabulary, TEXT), documents.content
        if words.equals(known):
            return given, {}
        tokens = np.bincount(given.indices, given.data, len(words))
        columns = _find_columns(words, known)
        counts = move_columns(given, columns, len(known))
    else:
        counted = _count(documents.content, preparation, n_jobs)
        words, tokens = counted.words, counted.tokens
        columns = _find_columns(words, known)
        if documents.content.type == TEXT and preparation.tokenizer is None:
            refuse_unspaced(words, tokens, known)
        counts = counted.select(columns, len(known), n_jobs)

    words, tokens = words.filter(pa.array(columns < 0)), tokens[columns < 0]
    stop, common = find_stop_words(words, preparation), is_among(words, preparation.common_words)
    unseen = ~(stop | common)
    return counts, {"stop": tokens[stop], "common": tokens[common], "unseen": tokens[unseen]}


def _find_columns(words: pa.Array, vocabulary: pa.Array) -> np.ndarray:
    """Each word's position in the vocabulary, or -1. Hashes the words, which may be few."""
    found = pc.index_in(vocabulary, words).fill_null(-1).to_numpy()
    columns = np.full(len(words), -1)
    columns[found[found >= 0]] = np.flatnonzero(found >= 0)
    return columns


def _corpus(
    documents: Documents,
    counts: sparse.csr_array,
    vocabulary: np.ndarray | None,
    preparation: TextPreparation | None,
    dropped: Dropped,
    n_jobs: int | None,
) -> Corpus:
    lengths = row_totals(counts, n_jobs)
    figures: dict[str, Any] = {}
    for reason, tokens in dropped.items():
        figures[f"{reason}_tokens"] = int(tokens.sum())
        figures[f"{reason}_words"] = int(np.count_nonzero(tokens))
    kept, unseen = int(lengths.sum()), figures.get("unseen_tokens", 0)
    summary = Summary(
        documents=counts.shape[0],
        words=counts.shape[1],
        tokens=kept,
        empty_documents=int(np.count_nonzero(lengths == 0)),
        one_word_documents=int(np.count_nonzero(lengths == 1)),
        language=preparation.language if preparation else None,
        unseen_share=unseen / max(kept + unseen, 1),
        **figures,
    )
    index, metadata = documents.index, documents.metadata
    return Corpus(counts, vocabulary, index, metadata, preparation, summary, documents)
