"""The words of a `.pomdp` file, in which line breaks only end comments."""

from bisect import bisect_right
from pathlib import Path
from typing import NoReturn

import numpy as np

from latent_tensor.data.readers.files import open_text

MAX_CHARACTERS = 2**27
KEYWORDS = {"discount", "values", "states", "actions", "observations", "start", "t", "o", "r"}


class Tokens:
    """A cursor over words and colons, whose errors name the line."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.position = path, 0
        self.comments: list[str] = []
        self._words: list[str] = []
        self._ends: list[int] = []  # of each line's words
        with open_text(path, encoding) as stream:
            text = stream.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"{path} is past the limit of {MAX_CHARACTERS:,} characters.")
        for line in text.split("\n"):
            content, _, comment = line.partition("#")
            if comment:
                self.comments.append(comment)
            self._words += content.replace(":", " : ").split()
            self._ends.append(len(self._words))

    def peek(self, ahead: int = 0) -> str:
        """A coming word, or "" past the end."""
        position = self.position + ahead
        return self._words[position] if position < len(self._words) else ""

    def take(self) -> str:
        if not (word := self.peek()):
            self.fail("the file ends within an entry")
        self.position += 1
        return word

    def skip(self, word: str) -> bool:
        """Pass this word, in any letter case, if it comes next."""
        found = self.peek().lower() == word
        self.position += found
        return found

    def keyword(self) -> str:
        """The opening of an entry, in lower case and without its colon."""
        keyword = (word := self.take()).lower()
        if keyword == "start" and self.peek().lower() in ("include", "exclude"):
            keyword += f" {self.take().lower()}"
        if word.lower() not in KEYWORDS or not self.skip(":"):
            hint = "Has the entry above too many numbers?" if _is_number(word) else ""
            self.fail(f"expected 'T:', 'O:' or 'R:', not {word!r:.40}. {hint}".rstrip(". "))
        return keyword

    def until_keyword(self) -> list[str]:
        """The words before the next entry."""
        words = []
        while self.peek() and self.peek(1) != ":":
            if self.peek().lower() == "start" and self.peek(1).lower() in ("include", "exclude"):
                break
            words.append(self.take())
        return words

    def numbers(self, count: int) -> np.ndarray:
        """Exactly so many finite numbers."""
        words = self._words[self.position : self.position + count]
        try:
            numbers = np.array([float(word) for word in words])
        except ValueError:
            numbers = np.empty(0)
        if len(numbers) == count and np.isfinite(numbers).all():
            self.position += count
            return numbers
        good = next((i for i, word in enumerate(words) if not _is_number(word)), len(words))
        found = f"{words[good]!r:.40}" if good < len(words) else "the end"
        wanted = "a number" if count == 1 else f"number {good + 1} of {count}"
        hint = ". Write decimal points, and spaces between numbers" * ("," in found)
        self.fail(f"expected {wanted}, not {found}{hint}", self.position + good)

    def fail(self, cause: str, position: int | None = None) -> NoReturn:
        """Blame the line of a word: by default the last one taken."""
        position = min(self.position - 1 if position is None else position, len(self._words) - 1)
        line = bisect_right(self._ends, position) + 1
        raise ValueError(f"{self.path}, line {line}: {cause}{'' if cause[-1] == '?' else '.'}")


def _is_number(word: str) -> bool:
    try:
        return bool(np.isfinite(float(word)))
    except ValueError:
        return False
