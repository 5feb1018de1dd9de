"""Users' words, ids and names, at a length that fits."""

import re
from typing import Any

import numpy as np


def shorten(value: object, length: int) -> str:
    """As text on one line, ending in an ellipsis where it was cut."""
    text = " ".join(str(value)[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def excerpt(text: str, length: int) -> str:
    """A document's opening, to the end of a word. A <br> is a space, like other line breaks."""
    opening = shorten(re.sub(r"(?i)<br ?/?>", " ", text[: 4 * length]), length)
    return re.sub(r" \S{0,20}…$", " …", opening)


def model_words(model: Any) -> np.ndarray:
    """A topic model's words, or its column numbers where the counts had no names."""
    return np.arange(model.n_features_in_) if model.vocabulary_ is None else model.vocabulary_


def given_name(topic: int, name: str) -> str | None:
    """The name that a user gave a topic, if any."""
    return None if name == f"topic_{topic}" else name
