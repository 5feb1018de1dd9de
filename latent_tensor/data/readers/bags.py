"""Files of counts: UCI bag-of-words, LDA-C and Matrix Market, and their vocabularies."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.counts import as_counts, check_shape, from_triples
from latent_tensor.data.documents import Documents, as_vocabulary
from latent_tensor.data.readers.files import naming, open_text


def read_counts(path: Path, format: str, vocabulary: Path | None, encoding: str) -> Documents:
    """Counts with the words of the vocabulary file that is given, or that lies beside them."""
    vocabulary = vocabulary or _find_vocabulary(path)
    words = None if vocabulary is None else _read_vocabulary(vocabulary, encoding)
    with open_text(path, encoding) as stream, naming(path):
        counts = {"uci": _uci, "ldac": _ldac, "mtx": _matrix_market}[format](stream)
    if words is not None and len(words) != counts.shape[1]:
        if format == "ldac" and len(words) > counts.shape[1]:
            counts.resize(counts.shape[0], len(words))
        elif format == "mtx" and len(words) == counts.shape[0]:
            counts = as_counts(counts.T)
        else:
            raise ValueError(
                f"{path} counts {counts.shape[1]:,} words, but {vocabulary} lists {len(words):,}. "
                "Name the file with its words, one a line, with vocabulary= or --vocabulary."
            )
    return Documents(counts, pd.RangeIndex(counts.shape[0]), None, words, format == "ldac")


def _find_vocabulary(path: Path) -> Path | None:
    name = path.name.removesuffix(".gz")
    stem = Path(name).stem
    usual = [f"{name}.vocab", f"{stem}.vocab", f"{stem}.vocab.txt", f"vocab.{stem}.txt"]
    if name.startswith("docword"):
        usual.insert(0, name.replace("docword", "vocab", 1))
    beside = (
        path.with_name(candidate + ending)
        for candidate in [*usual, "vocab.txt", "vocabulary.txt"]
        for ending in ("", ".gz")
    )
    return next(filter(Path.is_file, beside), None)


def _read_vocabulary(path: Path, encoding: str) -> np.ndarray:
    with open_text(path, encoding) as stream, naming(path):
        return as_vocabulary(word for line in stream if (word := line.strip()))


def read_numbers(lines: Iterable[str], width: int, expected: str) -> np.ndarray:
    """Lines of `width` numbers each."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            numbers = np.loadtxt(lines, comments="%", ndmin=2)
    except UnicodeError:
        raise
    except ValueError as error:
        raise ValueError(f"Expected {expected}, but {str(error).split(';')[0]}") from None
    if numbers.size and numbers.shape[1] != width:
        raise ValueError(f"Expected {expected}, but lines have {numbers.shape[1]} numbers.")
    return numbers.reshape(-1, width)


def _sizes(stream: IO[str], size: int, expected: str) -> list[int]:
    """The first whole numbers of a file, on one line or several."""
    fields: list[str] = []
    while len(fields) < size and (line := stream.readline()):
        fields += line.partition("%")[0].split()
    if len(fields) != size or not all(field.isdecimal() for field in fields):
        raise ValueError(f"Expected {expected} at the top. Check format= or --format.")
    check_shape(int(fields[0]), int(fields[1]))
    return [int(field) for field in fields]


def _entries(stream: IO[str], width: int) -> sparse.csr_array:
    """Sizes, then an entry a line, numbered from 1."""
    n_documents, n_words, n_entries = _sizes(
        stream, 3, "the numbers of documents, words and entries"
    )
    entries = read_numbers(stream, width, "a document, a word and a count on each line")
    if len(entries) != n_entries:
        raise ValueError(
            f"The header promises {n_entries:,} entries, but there are {len(entries):,}. "
            "Copy the file again, or correct its header."
        )
    values = entries[:, 2] if width == 3 else np.ones(len(entries))
    return from_triples(entries[:, 0] - 1, entries[:, 1] - 1, values, (n_documents, n_words))


def _uci(stream: IO[str]) -> sparse.csr_array:
    return _entries(stream, 3)


def _matrix_market(stream: IO[str]) -> sparse.csr_array:
    match next(filter(str.strip, iter(stream.readline, "")), "").lower().split():
        case ["%%matrixmarket", "matrix", "coordinate", field, "general"] if field != "complex":
            return _entries(stream, 2 if field == "pattern" else 3)
        case ["%%matrixmarket", "matrix", "array", _, "general"]:
            n_documents, n_words = _sizes(stream, 2, "the numbers of documents and words")
            values = read_numbers(stream, 1, "a count on each line")
            return as_counts(values.reshape(n_words, n_documents).T)
    raise ValueError(
        "Expected a first line like '%%MatrixMarket matrix coordinate integer general'. "
        "Save real counts as a general matrix, or check format= or --format."
    )


def _ldac(stream: IO[str]) -> sparse.csr_array:
    lengths, pairs = [], []
    for number, line in enumerate(stream, 1):
        if fields := line.split():
            if fields[0] != str(len(fields) - 1) or line.count(":") != len(fields) - 1:
                raise ValueError(
                    f"Line {number} is not a number of words followed by that many id:count "
                    "pairs. Correct it, or check format= or --format."
                )
            lengths.append(len(fields) - 1)
            pairs.append(" ".join(fields[1:]))
    lines = (
        pair for line in pairs for pair in line.replace(" ", "\n").replace(":", " ").split("\n")
    )
    ids, values = read_numbers(lines, 2, "pairs of id:count").T
    if not np.isfinite(ids).all():
        raise ValueError("A word id is not a whole number.")
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return from_triples(rows, ids, values, (len(lengths), int(ids.max(initial=-1)) + 1))
