"""The public corpora, as the count matrices that every contender gets. See datasets/README.md."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

import latent_tensor as lt

TOPICS = {
    "news": 50,
    "nips": 50,
    "imdb": 100,
    "short": 30,
    "kos": 20,
    "bbc": 20,
    "ap": 40,
    "gnad": 15,
}
HEADLINE = ["news", "nips", "short", "imdb"]
FILES = {
    "news": ["20news.jsonl.gz"],
    "nips": ["docword.nips.txt.gz"],
    "imdb": ["imdb_labelled.csv.gz", "imdb_unlabelled.csv.gz"],
    "short": ["imdb_labelled.csv.gz"],
    "kos": ["docword.kos.txt.gz"],
    "bbc": ["bbc.csv.gz"],
    "ap": ["ap.ldac.gz"],
    "gnad": ["gnad_de.csv.gz"],
}
MIN_DOCUMENTS = {"news": 10, "imdb": 20, "short": 10, "bbc": 5}
ARTEFACTS = ["email", "ax", "br"]  # a placeholder, encoded images and markup


class Split(NamedTuple):
    train: sparse.csr_array
    shown: sparse.csr_array
    hidden: sparse.csr_array


def data_folder():
    if "LATENT_TENSOR_DATA" not in os.environ:
        raise SystemExit("Set LATENT_TENSOR_DATA to the folder that datasets/README.md describes.")
    return Path(os.environ["LATENT_TENSOR_DATA"])


def paths(name):
    return [data_folder() / "corpora" / file for file in FILES[name]]


def texts(name):
    tables = (
        pd.read_json(p, lines=True) if name == "news" else pd.read_csv(p) for p in paths(name)
    )
    found = [text for table in tables for text in table["text"]]
    return [" ".join(text.split()[:20]) for text in found] if name == "short" else found


def counts(name):
    if name not in MIN_DOCUMENTS:
        return lt.read_corpus(paths(name)).counts
    vectorizer = CountVectorizer(
        stop_words=[*ENGLISH_STOP_WORDS, *ARTEFACTS],
        token_pattern=r"\b[^\W\d_]{3,}\b",
        min_df=MIN_DOCUMENTS[name],
        max_df=0.5,
    )
    return vectorizer.fit_transform(texts(name))


def split(matrix):
    """A tenth of the documents, up to 2,000, is held out, and its tokens are dealt into halves."""
    rng, matrix = np.random.default_rng(0), sparse.csr_array(matrix, dtype=float)
    held_out, rest = np.split(rng.permutation(matrix.shape[0]), [min(2000, matrix.shape[0] // 10)])
    train = matrix[np.sort(rest)]
    words = train.sum(axis=0) > 0
    test = matrix[held_out][:, words]
    drawn = rng.binomial(test.data.astype(int), 0.5)
    halves = (
        sparse.csr_array((half, test.indices, test.indptr), test.shape, float, copy=True)
        for half in (drawn, test.data - drawn)
    )
    parts = Split(train[:, words], *halves)
    for part in parts:
        part.eliminate_zeros()
        part.sort_indices()
    return parts
