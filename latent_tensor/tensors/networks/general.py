"""Any graph of cores."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from latent_tensor.tensors.algebra import finite
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.factors import nodes_of
from latent_tensor.tensors.networks.pairs import Legs, Node, holders, leg_sizes, outline
from latent_tensor.tensors.networks.train import TensorTrain

_EDGES_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class TensorNetwork(Network):
    """Cores, with a name for each of their axes. Axes of one name are joined, as in `einsum`.

    Attributes:
        cores: Arrays of any order, scalars too.
        legs: For each core, the names of its axes. The integers 0, 1, … are the tensor's modes,
            and strings are bonds, which are summed over. Any number of cores may share a name.
        frontier: Where a search made the network, the parameters and error of the best it met.
    """

    cores: Sequence[np.ndarray]
    legs: Sequence[Legs]
    frontier: tuple[tuple[int, float], ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        cores = [finite(x, f"Core {i}") for i, x in enumerate(self.cores)]
        if len(cores) != len(self.legs):
            raise ValueError(
                f"{len(cores)} cores need as many lists of legs, not {len(self.legs)}."
            )
        legs = tuple(_as_legs(names, cores[i].shape, i) for i, names in enumerate(self.legs))
        frontier = tuple((int(count), float(error)) for count, error in self.frontier)
        vars(self).update(cores=tuple(cores), legs=legs, frontier=frontier)
        _check_joints(self.nodes)
        super().__post_init__()

    @classmethod
    def from_format(cls, tensor: Any) -> Self:
        """The same tensor, from CP, Tucker or any network. Core m holds mode m in a fixed format.

        The arrays are shared, and the labels and the record of the fit are kept.
        """
        nodes = nodes_of(tensor)
        if nodes is None:
            raise ValueError(
                f"A CP, Tucker or network format is needed, not {type(tensor).__name__}. To find "
                "a network for data, use search_structure."
            )
        if isinstance(tensor, TensorTrain):  # whose outer axes join nothing
            cores = [tensor.cores[0][0], *tensor.cores[1:]]
            cores[-1] = cores[-1][..., 0]
            legs = [(f"r{m}", m, f"r{m + 1}")[m == 0 :] for m in range(tensor.order)]
            nodes = [Node(x, names[: x.ndim]) for x, names in zip(cores, legs, strict=True)]
        return cls(
            [node.array for node in nodes],
            [node.legs for node in nodes],
            frontier=getattr(tensor, "frontier", ()),
            labels=tensor.labels,
            history=tensor.history,
            converged=tensor.converged,
        )

    @property
    def nodes(self) -> list[Node]:
        return list(map(Node, self.cores, self.legs))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        sizes = leg_sizes(outline(self.nodes))
        return tuple(sizes[m] for m in range(sum(isinstance(leg, int) for leg in sizes)))

    @property
    def rank(self) -> dict[str, int]:
        """The size of each bond."""
        sizes = leg_sizes(outline(self.nodes))
        return {leg: size for leg, size in sizes.items() if isinstance(leg, str)}

    @property
    def edges(self) -> dict[tuple[int, ...], int]:
        """The numbers of cores that a bond joins, and its rank. Parallel bonds multiply."""
        edges: dict[tuple[int, ...], int] = {}
        cores = holders(self.legs)
        for bond, rank in self.rank.items():
            if len(ends := tuple(cores[bond])) > 1:
                edges[ends] = edges.get(ends, 1) * rank
        return dict(sorted(edges.items()))

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values = {"legs": self.legs, "frontier": self.frontier}
        return values, {f"core{i}": core for i, core in enumerate(self.cores)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        legs, cores = values["legs"], [arrays[f"core{i}"] for i in range(len(arrays))]
        # A file holds a scalar as a list of one.
        cores = [core.reshape(()) if legs[i] == [] else core for i, core in enumerate(cores)]
        return cls(cores, legs, frontier=values["frontier"])

    def _details(self) -> str:
        edges = [f"{brief(ends)}: {rank}" for ends, rank in self.edges.items()]
        if len(edges) > _EDGES_SHOWN:
            edges[_EDGES_SHOWN - 2 :] = [f"… {len(edges) - _EDGES_SHOWN + 2} more"]
        counts = f"n_cores={len(self.cores)}, n_parameters={self.n_parameters}"
        return f"{counts}, edges={{{', '.join(edges)}}}"


def _as_legs(names: Any, shape: tuple[int, ...], core: int) -> Legs:
    if isinstance(names, str | set) or not np.iterable(names):
        raise ValueError(f"Core {core} needs a tuple of legs, such as (0, 'a'); not {names!r:.40}.")
    legs = tuple(_as_leg(name) for name in names)
    if len(legs) != len(shape) or 0 in shape:
        raise ValueError(
            f"Core {core} has shape {brief(shape)} and the legs {legs!r:.100}. It needs a leg for "
            "each axis, and no empty axis."
        )
    if len(set(legs)) < len(legs):
        raise ValueError(f"Core {core} has a leg twice in {legs!r:.100}. Take that diagonal first.")
    return legs


def _as_leg(name: Any) -> int | str:
    if isinstance(name, str):
        return str(name)
    if isinstance(name, numbers.Integral) and not isinstance(name, bool) and int(name) >= 0:
        return int(name)
    raise ValueError(f"A leg is a mode's number from 0 up, or a bond's name; not {name!r:.40}.")


def _check_joints(nodes: list[Node]) -> None:
    cores = holders([node.legs for node in nodes])
    for leg, (first, *others) in cores.items():
        size = nodes[first].array.shape[nodes[first].legs.index(leg)]
        for core in others:
            if (other := nodes[core].array.shape[nodes[core].legs.index(leg)]) != size:
                raise ValueError(
                    f"Leg {leg!r:.40} has size {size} on core {first}, and {other} on core {core}."
                )
        if isinstance(leg, str) and not others and size > 1:
            raise ValueError(
                f"The bond {leg!r:.40} is on core {first} alone. Is it misspelt? An open leg needs "
                "the number of its mode."
            )
    n_modes = sum(isinstance(leg, int) for leg in cores)
    if lacking := [m for m in range(max(1, n_modes)) if m not in cores]:
        raise ValueError(f"No core holds mode {lacking[0]}. Number the open legs 0, 1, … in full.")
