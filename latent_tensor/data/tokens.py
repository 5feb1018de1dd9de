"""The built-in tokenizer.

Text is cut at white space, which is cheap, and only the distinct pieces go through the rules that
find words in them. There are about ten times fewer of those than tokens.
"""

import html
import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# A tag with a space in it needs an attribute's "=", so that "x<y and y>z" stays text.
MARKUP = (
    r"<(?:(?:script|style)[^<>]*>(?:[^<]|<[^/s])*</(?:script|style)"
    r"|[!?](?:--|doctype|xml)[^<>]*"
    r"|/?[a-z][\w:-]*(?:(?:\s+[\w:-]+)+\s*=[^<>]*|\s*/?))>"
)
LINK = (
    r"(?:https?|ftps?|file)://\S*|\bwww\.\S+|(?:mailto:)?[\w.+-]+@[\w-]+\.[\w.-]+"
    r"|[\w.-]+\.(?:com|org|net|edu|gov|io|ly|co|be|uk|de|fr)/\S*"
)
BLANK_LINE = r"\n[ \t\r]*\n|\r[ \t]*\r"
COLOUR_CODE = r"\x1b\[[0-9;]*m"
ENTITY = re.compile(r"&#?\w{1,31};")
ASCII_RUN = re.compile(r"[\x00-\x7f]+")
# It stands between the parts of a Persian word.
NON_JOINER = "\u200c"
# Elided French, Italian and Catalan words before an apostrophe; English clitics after one.
CLITIC = (
    r"^(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu|(?:a|da|de|ne|que|su)ll|un|quest)'"
    r"|(?:'(?:s|d|m|ll|re|ve))+$"
)
# Apostrophes, invisible characters, Arabic's stretching stroke, and signs that NFKC spells out.
SPELLINGS = {
    **dict.fromkeys("’‘ʼ´", "'"),
    **dict.fromkeys("\u00ad\u200d\u200e\u200f\ufe0e\ufe0f\ufeff\u0640", ""),
    **dict.fromkeys("™℠№¹²³", " "),
}


def fold(text: str) -> str:
    """Give one spelling to a word, whatever its case and Unicode form."""
    for old, new in SPELLINGS.items():
        text = text.replace(old, new)
    # Lower-casing İ leaves a combining dot after the i.
    return unicodedata.normalize("NFKC", text).lower().replace("i\u0307", "i")


def split_pieces(texts: pa.Array, mark_gaps: bool = False) -> pa.Array:
    """For each text, the list of what stands between white space once markup is gone.

    With `mark_gaps`, markup and blank lines each leave a piece of punctuation.
    """
    gap, filling = (f"{MARKUP}|{BLANK_LINE}", " . ") if mark_gaps else (MARKUP, " ")
    texts = pc.replace_substring_regex(pc.ascii_lower(texts), gap, filling)
    return pc.ascii_split_whitespace(texts)


def find_words(pieces: pa.Array, min_length: int) -> tuple[pa.Array, np.ndarray]:
    """The words in the pieces, in order, and the position of the piece that holds each."""
    pieces = pc.ascii_trim(pieces, "\"'(),.:!?")
    lists = pc.ascii_split_whitespace(_rewrite_unless_plain(pieces, _separate_words))
    words = _rewrite_unless_plain(lists.flatten(), _strip_clitics)
    keep = pc.and_(
        pc.greater_equal(pc.utf8_length(words), min_length),
        pc.utf8_is_alpha(pc.utf8_slice_codeunits(words, 0, 1)),
    )
    return words.filter(keep), pc.list_parent_indices(lists).filter(keep).to_numpy()


def fold_pieces(pieces: pa.Array) -> pa.Array:
    """The pieces, punctuation and all, in the spelling of the words that they hold."""
    return _rewrite_unless_plain(pieces, lambda unusual: _folded(unusual)[0])


def _rewrite_unless_plain(strings: pa.Array, rewrite: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Most strings are ASCII letters alone, which no rule changes."""
    unusual = pc.and_(pc.invert(pc.ascii_is_alpha(strings)), pc.not_equal(strings, ""))
    if not unusual.true_count:
        return strings
    return pc.replace_with_mask(strings, unusual, rewrite(strings.filter(unusual)))


def _folded(pieces: pa.Array) -> tuple[pa.Array, str]:
    """With entities decoded and `fold` applied: each piece, and all of them as lines."""
    lines = "\n".join(pieces.to_numpy(zero_copy_only=False))
    lines = ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\n", " "), lines)
    lines = fold(lines)
    return pa.array(lines.split("\n"), pieces.type), lines


def _separate_words(pieces: pa.Array) -> pa.Array:
    folded, lines = _folded(pieces)
    unlinked = pc.replace_substring_regex(folded, f"{LINK}|{COLOUR_CODE}", " ")
    return pc.replace_substring_regex(unlinked, _separator(lines), " ")


def _separator(text: str) -> str:
    """A pattern for all but letters, marks, digits and single joiners.

    It lists the characters in use, since compiling Unicode's whole classes takes longer than all
    the other work on one document.
    """
    others = set(ASCII_RUN.sub("", text))
    letters = "".join(letter for letter in others if unicodedata.category(letter)[0] in "LMN")
    return f"[^a-z0-9'_{NON_JOINER}{letters}]+|''+|__+"


def _strip_clitics(words: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_trim(words, "'_" + NON_JOINER), CLITIC, "")
