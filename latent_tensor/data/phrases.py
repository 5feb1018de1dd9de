"""Count listed phrases as single tokens."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from latent_tensor.data.counting import WordCounts, map_documents, merge_tallies
from latent_tensor.data.documents import TEXT
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.sequences import Sequence, read_sequence


class Phrases:
    """A trie of phrases, which all tokens of a block walk at once."""

    def __init__(self, phrases: Collection[list[str]], joiner: str = "_") -> None:
        words: dict[str, int] = {}
        steps: dict[tuple[int, int], int] = {}
        ends = {}
        for number, phrase in enumerate(phrases):
            state = 0
            for word in phrase:
                step = state, words.setdefault(word, len(words))
                state = steps.setdefault(step, len(steps) + 1)
            ends[state] = number
        self._words = pa.array(list(words), TEXT)
        self._tokens = pa.array([joiner.join(phrase) for phrase in phrases], TEXT)
        self._steps = pa.array([state << 32 | word for state, word in steps], pa.int64())
        self._ends = np.full(len(steps) + 1, -1)
        self._ends[list(ends)] = list(ends.values())

    def join(self, sequence: Sequence) -> Sequence:
        """Read from the left, and take the longest phrase that starts at each free token."""
        lengths, numbers = self._longest(sequence)
        starts = np.flatnonzero(lengths)
        starts = starts[_from_the_left(starts, starts + lengths[starts])]
        ids = sequence.ids.copy()
        ids[starts] = len(sequence.words) + numbers[starts]
        inside = np.zeros(len(ids) + 1, np.int8)
        inside[starts + 1] += 1
        inside[starts + lengths[starts]] -= 1
        kept = np.flatnonzero(np.cumsum(inside[:-1], dtype=np.int8) == 0)
        return Sequence(
            pa.concat_arrays([sequence.words, self._tokens]),
            np.concatenate([sequence.counted, np.ones(len(self._tokens), bool)]),
            ids[kept],
            sequence.follows[kept],
            np.searchsorted(kept, sequence.starts),
        )

    def _longest(self, sequence: Sequence) -> tuple[np.ndarray, np.ndarray]:
        """The length and the number of the longest phrase from each token; length 0 for none."""
        words = pc.index_in(sequence.words, self._words).fill_null(-1).to_numpy()[sequence.ids]
        goes_on = np.append((sequence.follows & (words >= 0))[1:], False)[: len(words)]
        lengths, numbers = np.zeros((2, len(words)), np.int32)
        at = np.flatnonzero(goes_on & (words >= 0))
        states, length = np.zeros(len(at), np.int64), 0
        while len(at):
            steps = pc.index_in(pa.array(states << 32 | words[at + length]), self._steps)
            states = steps.fill_null(-1).to_numpy().astype(np.int64) + 1
            whole = np.flatnonzero(self._ends[states] >= 0)
            lengths[at[whole]], numbers[at[whole]] = length + 1, self._ends[states[whole]]
            alive = (states > 0) & goes_on[at + length]
            at, states, length = at[alive], states[alive], length + 1
        return lengths, numbers


def _from_the_left(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The spans met by going from each to the first that begins after it: a path in a graph."""
    from scipy.sparse.csgraph import breadth_first_order

    n = len(starts)
    links = np.ones(n), np.searchsorted(starts, stops), np.minimum(np.arange(n + 2), n)
    graph = sparse.csr_matrix(links, shape=(n + 1, n + 1))
    return breadth_first_order(graph, 0, return_predecessors=False)[:-1]


def check_phrases(content: pa.ChunkedArray, preparation: TextPreparation) -> None:
    """Refuse a listed phrase that no document could hold."""
    listed, built_in = _listing(content, preparation)
    for phrase, words in zip(listed, _spell(listed, built_in), strict=True):
        if not words:
            raise ValueError(
                f"The phrase {phrase!r:.60} can never be found. A phrase is two or more words with "
                "spaces or hyphens between them, and without numbers or other punctuation."
            )


def count_with_phrases(
    content: pa.ChunkedArray, preparation: TextPreparation, n_jobs: int | None
) -> WordCounts:
    """As `count_words`, with the preparation's phrases as tokens."""
    phrases = compile_phrases(*_listing(content, preparation))
    return merge_tallies(
        map_documents(
            lambda block: phrases.join(read_sequence(block, preparation.min_length)).tally(),
            content,
            preparation.tokenizer,
            n_jobs,
        )
    )


def tokens_with_phrases(content: pa.ChunkedArray, preparation: TextPreparation) -> list[str]:
    """The tokens of one document, in order."""
    [sequence] = map_documents(
        lambda block: read_sequence(block, preparation.min_length),
        content,
        preparation.tokenizer,
        1,
    )
    joined = compile_phrases(*_listing(content, preparation)).join(sequence)
    return joined.words.take(joined.ids[joined.counted[joined.ids]]).to_pylist()


@lru_cache(maxsize=4)
def compile_phrases(listed: tuple[str, ...], built_in: bool) -> Phrases:
    """Kept, since thousands of phrases take longer to compile than a document does to count."""
    return Phrases([words for words in _spell(listed, built_in) if words])


def _listing(
    content: pa.ChunkedArray, preparation: TextPreparation
) -> tuple[tuple[str, ...], bool]:
    listed = () if isinstance(preparation.phrases, bool) else tuple(preparation.phrases)
    return listed, content.type == TEXT and preparation.tokenizer is None


def _spell(listed: tuple[str, ...], built_in: bool) -> list[list[str]]:
    """Each phrase's words as documents spell them; none where it is not one run of several."""
    if not (built_in and listed):
        return [phrase.split() if " " in phrase else [] for phrase in listed]
    sequence = read_sequence(pa.array(listed, TEXT), 1)
    words, follows = sequence.words.take(sequence.ids).to_pylist(), sequence.follows.tolist()
    spans = zip(listed, sequence.starts[:-1].tolist(), sequence.starts[1:].tolist(), strict=True)
    return [
        words[start:stop]
        if stop - start >= max(2, len(phrase.split())) and all(follows[start + 1 : stop])
        else []
        for phrase, start, stop in spans
    ]
