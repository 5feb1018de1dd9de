"""The settings that turn text into counts. They are saved with a model."""

import reprlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self

from latent_tensor.data.stopwords import language_name

Tokenizer = Callable[[str], Iterable[str]]


def missing_tokenizer(text: str) -> list[str]:
    """Stands for a custom tokenizer that a saved model could not hold."""
    raise ValueError(
        "This model was fitted with a custom tokenizer, which a file cannot hold. Load it with "
        "lt.load(path, tokenizer=...), or pass lists of tokens or counts."
    )


def _checked_phrases(phrases: Any) -> bool | tuple[str, ...]:
    if phrases is None or isinstance(phrases, bool):
        return bool(phrases)
    listed = list(phrases) if isinstance(phrases, Iterable) else [None]
    if isinstance(phrases, str) or not all(isinstance(phrase, str) for phrase in listed):
        raise ValueError(
            f"phrases must be True, False or a list such as ['new york'], not {phrases!r:.60}."
        )
    return tuple(sorted({" ".join(str(phrase).split()) for phrase in listed} - {""}))


@dataclass(frozen=True, kw_only=True)
class TextPreparation:
    """How text and token lists become counts. Counts themselves are never pruned.

    Attributes:
        language: Whose stop words to drop: a name or code, "auto" to choose by the text's own
            words, or None for no list.
        stop_words: More words to drop, in any letter case.
        min_documents: Drop words found in fewer documents. None suits the corpus's size.
        max_share: Drop words found in a greater share of the documents. None is one half where
            the corpus can spare them; 1 keeps all.
        max_words: Keep at most this many words, those found in the most documents.
        min_length: The fewest characters in a word of the built-in tokenizer.
        tokenizer: A function from a text to its tokens, in place of the built-in one.
        phrases: Runs of words to count as one token, such as "new york". True learns the common
            ones, and a fitted model's preparation lists them.
        common_words: A result, not a setting: the words that `max_share` dropped, so that they
            do not count as unseen in new documents.
    """

    language: str | None = "auto"
    stop_words: Collection[str] = ()
    min_documents: int | None = None
    max_share: float | None = None
    max_words: int | None = 100_000
    min_length: int = 2
    tokenizer: Tokenizer | None = None
    phrases: bool | Collection[str] = False
    common_words: Collection[str] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        settled: dict[str, Any] = {"common_words": tuple(self.common_words)}
        language = str(self.language).lower()
        if language != "auto":
            settled["language"] = None if language == "none" else language_name(language)
        else:
            settled["language"] = language

        words = list(self.stop_words) if isinstance(self.stop_words, Iterable) else [None]
        if isinstance(self.stop_words, str) or not all(isinstance(word, str) for word in words):
            raise ValueError(
                f"stop_words must be a list of words, not {self.stop_words!r:.60}. "
                "A language's list is chosen with language=."
            )
        settled["stop_words"] = tuple(sorted(set(map(str, words))))
        settled["phrases"] = _checked_phrases(self.phrases)

        for name in ("min_documents", "max_words", "min_length"):
            value = getattr(self, name)
            if value is None and name != "min_length":
                continue
            if not isinstance(value, Integral) or value < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
            settled[name] = int(value)
        if self.max_share is not None:
            if not isinstance(self.max_share, Real) or not 0 < self.max_share <= 1:
                raise ValueError(
                    f"max_share must be above 0 and at most 1, not {self.max_share!r}."
                )
            settled["max_share"] = float(self.max_share)
        if self.tokenizer is not None and not callable(self.tokenizer):
            raise ValueError(f"tokenizer must be a function, not {self.tokenizer!r:.60}.")

        for name, value in settled.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        """Learnt phrases run to thousands, of which it shows the first few."""
        shown = {each.name: repr(getattr(self, each.name)) for each in fields(self) if each.repr}
        shown["phrases"] = reprlib.repr(self.phrases)
        return f"TextPreparation({', '.join(map('='.join, shown.items()))})"

    def to_json(self) -> dict[str, Any]:
        """The settings as plain values. Of a tokenizer, only the fact that there is one."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)} | {
            "stop_words": list(self.stop_words),
            "common_words": list(self.common_words),
            "phrases": self.phrases if isinstance(self.phrases, bool) else list(self.phrases),
            "tokenizer": self.tokenizer is not None,
        }

    @classmethod
    def from_json(cls, settings: dict[str, Any], tokenizer: Tokenizer | None = None) -> Self:
        """Restore `to_json`. Without the custom tokenizer that it had, it refuses raw text."""
        unknown = sorted(set(settings) - {setting.name for setting in fields(cls)})
        if unknown:
            raise ValueError(f"Unknown settings of text preparation: {', '.join(unknown)}.")
        if tokenizer is None and settings.get("tokenizer"):
            tokenizer = missing_tokenizer
        return cls(**{**settings, "tokenizer": tokenizer})
