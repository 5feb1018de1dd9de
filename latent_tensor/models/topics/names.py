"""Topics' names, and the reading of a topic given by number or by name."""

import numbers
import re
from collections import Counter
from collections.abc import Sequence

_NUMBERED = re.compile(r"topic_\d+")


def complete(given: Sequence[str | None]) -> list[str]:
    """Checked names for all topics. One without a name of its own is called by its number."""
    names = [f"topic_{i}" if name is None else name for i, name in enumerate(given)]
    for topic, name in enumerate(names):
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"A topic's name must be text that is not empty, not {name!r:.60}.")
        if is_numbered(name) and name != f"topic_{topic}":
            raise ValueError(f"The name {name!r} is kept for the topic of that number.")
    name, n_uses = Counter(names).most_common(1)[0]
    if n_uses > 1:
        raise ValueError(f"Two topics would be called {name!r}. To make them one, use merge.")
    return [str(name) for name in names]


def is_numbered(name: str) -> bool:
    """Whether this is the name of a topic that nobody has named."""
    return _NUMBERED.fullmatch(name) is not None


def locate(topic: int | str, names: list[str]) -> int:
    """The number of a topic."""
    if isinstance(topic, str) and topic in names:
        return names.index(topic)
    if isinstance(topic, numbers.Integral) and 0 <= topic < len(names):
        return int(topic)
    raise ValueError(
        f"There is no topic {topic!r:.60}. Give a number from 0 to {len(names) - 1}, or one of "
        "the model's names_."
    )
