"""The sweep that every alternating fit of a train shares.

Cores are replaced and never written to, so a product of cores is good while they are the same
objects.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.gauge import shift_left, shift_right

Cores = list[np.ndarray]
Value = TypeVar("Value")


def sweep(
    cores: Cores, solve: Callable[[Cores, int], np.ndarray], forward: bool, solved: bool = False
) -> None:
    """Replace each core by `solve(cores, mode)`, carrying the centre from one end to the other.

    `solved` spares the first core, on which the sweep before ended.
    """
    modes = range(len(cores))[:: 1 if forward else -1]
    for mode in modes:
        if mode != modes[0] or not solved:
            cores[mode] = solve(cores, mode)
        if mode != modes[-1]:
            (shift_right if forward else shift_left)(cores, mode)


def resized(cores: Cores, ranks: Sequence[int], rng: np.random.Generator) -> Cores:
    """Cut bonds to these ranks, or widen them by random directions of no weight.

    The centre is at the start, before and after.
    """
    if all(len(core) == rank for core, rank in zip(cores, ranks, strict=False)):
        return cores
    cores = list(cores)
    for mode in range(len(cores) - 1):
        shift_right(cores, mode, rank=ranks[mode + 1])
    for mode, core in enumerate(cores):
        cores[mode] = wide = np.zeros((ranks[mode], core.shape[1], ranks[mode + 1]))
        wide[: len(core), :, : core.shape[2]] = core
        wide[len(core) :] = rng.standard_normal(wide[len(core) :].shape)
    for mode in range(len(cores) - 1, 0, -1):
        shift_left(cores, mode)
    return cores


def n_free(shape: Sequence[int], ranks: Any) -> int:
    """The degrees of freedom of a train."""
    sizes = zip(map(int, ranks), shape, map(int, ranks[1:]), strict=False)
    return 1 + sum((left * size - right) * right for left, size, right in sizes)


def check_size(shape: Sequence[int], ranks: Sequence[int]) -> None:
    """Refuse cores past the limit, before they are allocated."""
    check_cells(max(zip(ranks, shape, ranks[1:], strict=False), key=math.prod), "A core")


class Partial(Generic[Value]):
    """Folds `step(value, core, depth)` over cores, from the last value that still holds."""

    def __init__(self, first: Value, step: Callable[[Value, np.ndarray, int], Value]) -> None:
        self._cores: Cores = []
        self._values, self._step = [first], step

    def __call__(self, cores: Sequence[np.ndarray]) -> Value:
        for depth, core in enumerate(cores):
            if depth == len(self._cores) or self._cores[depth] is not core:
                del self._cores[depth:], self._values[depth + 1 :]
                self._values.append(self._step(self._values[depth], core, depth))
                self._cores.append(core)
        return self._values[len(cores)]
