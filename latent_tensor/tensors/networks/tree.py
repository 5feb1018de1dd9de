"""The hierarchical Tucker format, and the tree of modes that it follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.algebra import finite
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.pairs import Node

Nested: TypeAlias = "tuple[int | Nested, ...]"

MAX_DEPTH = 200


@dataclass(frozen=True)
class Tree:
    """Node m is the leaf of mode m. The others follow, each after its children; the root is last.

    Attributes:
        children, modes: Of each node, the nodes just below it and the modes below it.
        walk: The nodes from left to right, each after its children.
    """

    nested: Nested
    children: list[tuple[int, ...]]
    modes: list[tuple[int, ...]]
    walk: list[int]

    @classmethod
    def of(cls, given: Any, order: int) -> Self:
        """From nested tuples of modes; None halves the modes again and again."""
        children: list[tuple[int, ...]] = [()] * order
        modes: list[tuple[int, ...]] = [(m,) for m in range(order)]
        walk: list[int] = []

        def visit(part: Any, depth: int) -> tuple[Any, int]:
            if depth > MAX_DEPTH:
                raise ValueError(f"A tree may be nested at most {MAX_DEPTH} deep.")
            if not isinstance(part, tuple | list | range):
                walk.append(as_count(part, "A mode in the tree", 0, order - 1))
                return walk[-1], walk[-1]
            if len(part) == 1 and (depth or isinstance(part[0], tuple | list | range)):
                return visit(part[0], depth + 1)
            found = [visit(each, depth + 1) for each in part]
            children.append(tuple(number for _, number in found))
            modes.append(tuple(m for child in children[-1] for m in modes[child]))
            walk.append(len(modes) - 1)
            return tuple(each for each, _ in found), walk[-1]

        nested = visit(_halved(range(order)) if given is None else given, 0)[0]
        is_whole = sorted(modes[-1]) == list(range(order)) and all(children[order:])
        if not isinstance(nested, tuple) or not is_whole:
            raise ValueError(
                f"A tree is nested tuples with each of the {order} modes once, such as "
                f"((0, 1), (2, 3)) for four; not {given!r:.100}."
            )
        return cls(nested, children, modes, walk)


@dataclass(frozen=True, repr=False, eq=False)
class HierarchicalTucker(Network):
    """A basis for each mode, and for each group of modes a basis made from those of its parts.

    Attributes:
        cores: A (size, rank) leaf for each mode. Then, for each tuple of `tree` in the order in
            which their brackets close, an array of shape (*its parts' ranks, its own rank). The
            last is the root, which has no rank of its own.
        tree: Nested tuples of modes, such as ((0, 1), (2, 3)). By default it is balanced.
    """

    cores: Sequence[np.ndarray]
    tree: Any = None

    def __post_init__(self) -> None:
        cores = tuple(finite(core, f"Core {i}") for i, core in enumerate(self.cores))
        order = (len(cores) + 1) // 2 if self.tree is None else _n_leaves(self.tree)
        layout = Tree.of(self.tree, max(1, order))
        if len(cores) != len(layout.children):
            raise ValueError(
                f"The tree {layout.nested!s:.100} needs {len(layout.children)} cores, not "
                f"{len(cores)}: one for each mode, and then one for each tuple."
            )
        for i, (core, parts) in enumerate(zip(cores, layout.children, strict=True)):
            ranks = tuple(cores[part].shape[-1] for part in parts) or core.shape[:1]
            own = core.shape[-1:] if i < len(cores) - 1 else ()
            if core.shape != (*ranks, *own) or not core.size or not core.ndim:
                wanted = [*map(str, ranks if parts else ["size"]), *["rank"] * (i < len(cores) - 1)]
                raise ValueError(f"Core {i} needs shape ({', '.join(wanted)}), not {core.shape}.")
        vars(self).update(cores=cores, tree=layout.nested)
        super().__post_init__()

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(core) for core in self.cores[: len(self._layout.modes[-1])])

    @property
    def nodes(self) -> list[Node]:
        legs = (
            (*(f"r{part}" for part in parts), f"r{i}") if parts else (i, f"r{i}")
            for i, parts in enumerate(self._layout.children)
        )
        return [Node(x, names[: x.ndim]) for x, names in zip(self.cores, legs, strict=True)]

    @property
    def rank(self) -> dict[tuple[int, ...], int]:
        """The size of the basis of each group of modes, single modes first."""
        groups = zip(self._layout.modes, self.cores[:-1], strict=False)
        return {modes: core.shape[-1] for modes, core in groups}

    @cached_property
    def _layout(self) -> Tree:
        return Tree.of(self.tree, _n_leaves(self.tree))

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"tree": self.tree}, {f"core{i}": core for i, core in enumerate(self.cores)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls([arrays[f"core{i}"] for i in range(len(arrays))], values["tree"])

    def _details(self) -> str:
        tree = f"tree={self.tree}, " if self.order <= 12 else ""
        return f"{tree}rank={brief(tuple(self.rank.values()))}"


def _halved(modes: range) -> Nested:
    if len(modes) <= 2:
        return tuple(modes)
    return _halved(modes[: len(modes) // 2]), _halved(modes[len(modes) // 2 :])


def _n_leaves(tree: Any, depth: int = 0) -> int:
    if depth > MAX_DEPTH or not isinstance(tree, tuple | list | range):
        return 1
    return sum(_n_leaves(part, depth + 1) for part in tree)
