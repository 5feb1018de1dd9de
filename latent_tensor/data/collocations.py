"""Learn which runs of words are phrases."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latent_tensor.data.counting import WordCounts, map_documents, merge_tallies
from latent_tensor.data.documents import TEXT
from latent_tensor.data.phrases import Phrases, compile_phrases
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.pruning import choose_language, find_stop_words, usual_minimum
from latent_tensor.data.sequences import Sequence, read_sequence
from latent_tensor.kernels.threads import map_blocks

# Normalised pointwise mutual information: 0 for independent words, 1 for inseparable ones.
LEAST_NPMI = 0.5
# Fewer meetings than this may be chance, however rare the two words.
LEAST_DOCUMENTS = 5


def learn_phrases(
    content: pa.ChunkedArray, preparation: TextPreparation, n_jobs: int | None
) -> tuple[WordCounts, TextPreparation]:
    """Counts with the common phrases as tokens, and the preparation that lists them.

    One round pairs words. A second pairs the results, which gives phrases of three and four.
    """
    sequences = map_documents(
        lambda block: read_sequence(block, preparation.min_length),
        content,
        preparation.tokenizer,
        n_jobs,
    )
    plain = merge_tallies(map_blocks(Sequence.tally, sequences, n_jobs))
    if preparation.language == "auto":
        preparation = replace(preparation, language=choose_language(plain))
    is_copy, n_distinct = plain.copies()
    del plain
    least = max(LEAST_DOCUMENTS, 2 * usual_minimum(n_distinct), preparation.min_documents or 0)
    ends = np.cumsum([len(sequence.starts) - 1 for sequence in sequences])
    originals = np.split(~is_copy, ends[:-1])

    blocks = map_blocks(_originals, list(zip(sequences, originals, strict=True)), n_jobs)
    found = _strong_pairs(blocks, preparation, least, False, n_jobs)
    blocks = map_blocks(Phrases([pair.split() for pair in found], " ").join, blocks, n_jobs)
    found += _strong_pairs(blocks, preparation, least, True, n_jobs)

    listed = tuple(sorted(set(found)))
    phrases = compile_phrases(listed, content.type == TEXT and preparation.tokenizer is None)
    tallies = map_blocks(lambda sequence: phrases.join(sequence).tally(), sequences, n_jobs)
    return merge_tallies(tallies), replace(preparation, phrases=listed)


def _originals(block: tuple[Sequence, np.ndarray]) -> Sequence:
    """Without copies, and without given tokens that a listed phrase could not spell."""
    sequence, is_original = block
    sizes = np.diff(sequence.starts)
    kept = np.repeat(is_original, sizes)
    unfit = pc.match_substring_regex(sequence.words, r"[\s\pZ\p{Cc}]|^\PL*$")
    counted = sequence.counted & ~np.asarray(unfit)
    starts = np.concatenate([[0], np.cumsum(sizes[is_original])])
    return Sequence(sequence.words, counted, sequence.ids[kept], sequence.follows[kept], starts)


def _strong_pairs(
    blocks: list[Sequence],
    preparation: TextPreparation,
    least: int,
    longer: bool,
    n_jobs: int | None,
) -> list[str]:
    """Neighbours, neither a stop word, that meet in `least` documents and far above chance."""
    merged = pa.concat_arrays([block.words for block in blocks]).dictionary_encode()
    words, everywhere = merged.dictionary, merged.indices.to_numpy().astype(np.int64)
    positions = np.split(everywhere, np.cumsum([len(block.words) for block in blocks])[:-1])
    uses = np.concatenate([np.bincount(block.ids, None, len(block.words)) for block in blocks])
    tokens = np.bincount(everywhere, uses, len(words))
    eligible = (tokens >= least) & ~find_stop_words(words, preparation)
    is_phrase = np.asarray(pc.match_substring(words, " "))

    def pairs(item: tuple[Sequence, np.ndarray]) -> np.ndarray:
        block, position = item
        usable = (block.counted & eligible[position])[block.ids]
        at = np.flatnonzero(usable[:-1] & usable[1:] & block.follows[1:])
        left, right = position[block.ids[at]], position[block.ids[at + 1]]
        wanted = (left != right) & ((is_phrase[left] | is_phrase[right]) == longer)
        documents = np.repeat(np.arange(len(block.starts) - 1), np.diff(block.starts))
        return _count_pairs((left << 32 | right)[wanted], documents[at[wanted]])

    parts = np.hstack(map_blocks(pairs, list(zip(blocks, positions, strict=True)), n_jobs))
    keys, which = np.unique(parts[0], return_inverse=True)
    common = np.bincount(which, parts[2], len(keys)) >= least
    keys, together = keys[common], np.bincount(which, parts[1], len(common))[common]
    left, right, total = keys >> 32, keys & (2**32 - 1), tokens.sum()
    information = np.log(together * total / (tokens[left] * tokens[right]))
    strong = information >= LEAST_NPMI * np.log(total / together)
    sides = (words.take(side[strong]) for side in (left, right))
    return pc.binary_join_element_wise(*sides, pa.scalar(" ", TEXT)).to_pylist()


def _count_pairs(keys: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Three rows: the distinct keys, how often each occurs, and in how many documents."""
    encoded = pa.array(keys).dictionary_encode()
    ids, distinct = encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
    meetings = np.sort(documents << 32 | ids)
    once = meetings[np.diff(meetings, prepend=-1) > 0] & (2**32 - 1)
    return np.array([distinct, *(np.bincount(each, None, len(distinct)) for each in (ids, once))])
