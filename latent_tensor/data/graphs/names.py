"""What the names of an edge table's columns say."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import Any


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SOURCES = _words("source src from origin sender follower citing head subject")
TARGETS = _words(
    "target tgt trg dst dest destination to receiver recipient followee followed cited tail object"
)
WEIGHTS = "weight", "value", "strength", "count", "frequency", "freq", "rating", "w", "wt"
TIMES = _words("time timestamp ts t date datetime year month day epoch unixtime createdat")
# A table is bipartite by its header if it pairs two of these kinds of node.
KINDS = (
    _words(
        "user customer client buyer author actor person member student reviewer voter patient "
        "employee director developer player reader listener"
    ),
    _words(
        "item product movie film book song track album video game article paper document doc "
        "recipe repo repository business"
    ),
    _words("group event club course project tag topic category genre keyword word term skill"),
    _words("gene protein"),
    _words("disease"),
    _words("drug"),
    _words("plant"),
    _words("pollinator"),
)
ROW_NUMBERS = _words("index unnamed0 edge id row") | {""}
LABELS = _words("label name title")
# Words that make a row a header where nothing else can tell.
VOCABULARY = SOURCES.union(
    TARGETS,
    WEIGHTS,
    TIMES,
    LABELS,
    *KINDS,
    _words("id node vertex start end parent child friend neighbor neighbour left right home away"),
)


def key(name: Any) -> str:
    """A name without case, punctuation and a closing "node" or "id": FromNodeId is "from"."""
    letters = re.sub(r"[\W_]", "", str(name)[:100].casefold())
    return re.sub(r"(?<=..)(node)?(id|name)?s?$", "", letters) if letters != "ts" else letters


def _kind(name: Any) -> int | None:
    return next((i for i, kind in enumerate(KINDS) if {key(name), key(name) + "s"} & kind), None)


def two_kinds(first: Any, second: Any) -> bool:
    """Whether two names are plainly those of different kinds of node, as user and item are."""
    return len({_kind(first), _kind(second)} - {None}) == 2


def twins(first: str, second: str) -> bool:
    """As node1 and node2, or gene_a and gene_b."""
    ends = first[-1:] + second[-1:]
    return len(first) > 1 and first[:-1] == second[:-1] and ends in ("12", "ab")


def named_ends(names: Sequence[Any]) -> tuple[int, int] | None:
    """The columns called source and target, or the like."""
    keys = list(map(key, names))
    for sources, targets in ({"source"}, {"target"}), ({"from"}, {"to"}), (SOURCES, TARGETS):
        found = [[i for i, k in enumerate(keys) if k in side] for side in (sources, targets)]
        if all(found):
            return found[0][0], found[1][0]
    return None


def likely_ends(names: Sequence[Any]) -> tuple[int, int] | None:
    """Columns named as a pair, or else the first two that are no row number, time or weight."""
    if ends := named_ends(names):
        return ends
    keys = list(map(key, names[:100]))
    for i, j in permutations(range(len(keys)), 2):
        if twins(keys[i], keys[j]) or (keys[i], keys[j]) == ("u", "v"):
            return i, j
    if len(keys) > 2 and {"source", "target"} & set(keys):
        return None
    others = [i for i, k in enumerate(keys) if k not in TIMES.union(WEIGHTS) or len(k) == 1]
    if len(others) > 2 and keys[others[0]] in ROW_NUMBERS:
        others = others[1:]
    if len(others) < 2:
        return None
    i, j = others[:2]
    # Users come before items, whichever column is first.
    swapped = two_kinds(names[i], names[j]) and _kind(names[j]) == 0
    return (j, i) if swapped else (i, j)


def named_weight(names: Sequence[Any]) -> int | None:
    """The column with the most usual name for a weight."""
    keys = list(map(key, names))
    usual = (keys.index(name) for name in WEIGHTS if name in keys)
    return next(usual, next((i for i, k in enumerate(keys) if k.endswith("weight")), None))


def describes_nodes(names: Sequence[Any]) -> bool:
    """Whether the names are those of a table of nodes, as Gephi's Id and Label are."""
    keys = list(map(key, names))
    return keys[0] in ("id", "node") and keys[1] in LABELS and not named_ends(names)


def is_usual(name: Any) -> bool:
    """Whether a name is one that columns often have, and nodes seldom."""
    stems = key(name), key(name) + "s", key(key(name)[:-1]) if key(name)[-1:] in "12ab" else ""
    return any(len(stem) > 1 and stem in VOCABULARY for stem in stems)
