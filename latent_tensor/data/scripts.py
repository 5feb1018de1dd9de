"""Notice text in a script that puts no spaces between words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Each with a mean token length, in characters, that words stay below and whole clauses pass.
UNSPACED_SCRIPTS = {
    r"[\p{Han}\p{Hiragana}\p{Katakana}]": 4.0,
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]": 8.0,
}
# Below this share of the characters, such text is a quotation, and pruned as rare words.
TOLERATED_SHARE = 0.2


def find_unspaced_script(words: pa.Array, tokens: np.ndarray) -> str | None:
    """The pattern of a script whose "words", used `tokens` times each, are whole clauses."""
    if pc.string_is_ascii(words).false_count == 0:
        return None
    characters = pc.utf8_length(words).to_numpy() * tokens
    for script, longest_mean in UNSPACED_SCRIPTS.items():
        found = pc.match_substring_regex(words, script).to_numpy(zero_copy_only=False)
        floor = max(TOLERATED_SHARE * characters.sum(), longest_mean * tokens[found].sum())
        if characters[found].sum() > floor:
            return script
    return None


def refuse_unspaced(
    words: pa.Array, tokens: np.ndarray, vocabulary: pa.Array | None = None
) -> None:
    """Raise for unspaced text, unless it is merely foreign to a model's `vocabulary`."""
    script = find_unspaced_script(words, tokens)
    if script is None:
        return
    if vocabulary is not None:
        known = pc.match_substring_regex(vocabulary, script).true_count
        if known < TOLERATED_SHARE * len(vocabulary):
            return
    raise ValueError(
        "The text has no spaces between its words, as in Chinese, Japanese or Thai. Put spaces "
        "between them, pass lists of tokens, or give tokenizer= a function that splits a text."
    )
