"""Least-squares steps min ‖S A x − S y‖, with a random map S that knows nothing of the train.

Each mode keeps one map, so its fibres y are sketched once. A is the product of the other cores.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.decompose.trains.exact import Steps, measured_loss
from latent_tensor.decompose.trains.sampled import n_rows, solved
from latent_tensor.decompose.trains.sweeps import Cores
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.sketching.count import CountSketch
from latent_tensor.sketching.projection_maps import draw_train_map
from latent_tensor.tensors.modes import unfold
from latent_tensor.tensors.networks.pairs import Node, contract_nodes
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.target import Target

# S y, and the function from cores to S A.
Sketch = tuple[np.ndarray, Callable[[Cores], np.ndarray]]

MAX_MAP_CELLS = 2**27  # in a Gaussian map, or in the A that it or a sparse-sign map is applied to
_SIGNS = 4  # in each column of a sparse-sign map
_BLOCK_CELLS = 2**22
_SETTLED = 0.995  # of the squared error


class SketchedSteps(Steps):
    """`kind` is one of `MAPS`."""

    def __init__(
        self,
        target: Target,
        kind: str,
        n_samples: int | None,
        rng: np.random.Generator,
        device: Cpu,
    ) -> None:
        self._target, self._draw, self._n_samples = target, MAPS[kind], n_samples
        self._rng, self._device, self._sketches = rng, device, dict[int, Sketch]()

    def solve(self, cores: Cores, mode: int) -> np.ndarray:
        shape = cores[mode].shape
        if mode not in self._sketches:
            length = n_rows(self._n_samples, len(cores), shape[0] * shape[2])
            self._sketches[mode] = self._draw(self._target.tensor, cores, mode, length, self._rng)
        fibres, sketch = self._sketches[mode]
        design = sketch(cores).reshape(len(fibres), -1)
        return solved(design.T @ design, fibres.T @ design, shape)

    def loss(self, cores: Cores, centre: int) -> float:
        return measured_loss(self._target, cores, centre, self._device)

    def settled(self, before: float, after: float) -> bool:
        return after > _SETTLED * before


def _gaussian(tensor: Any, cores: Cores, mode: int, length: int, rng: Any) -> Sketch:
    matrix = rng.standard_normal((length, _n_fibres(tensor, cores, mode, length)))
    return _by_matrix(matrix, tensor, mode)


def _sparse_sign(tensor: Any, cores: Cores, mode: int, length: int, rng: Any) -> Sketch:
    sizes = _n_fibres(tensor, cores, mode, _SIGNS), -(-length // _SIGNS)
    matrix = CountSketch(*sizes, n_repetitions=_SIGNS, random_state=rng, n_jobs=1)
    return _by_matrix(matrix, tensor, mode)


def _train(tensor: Any, cores: Cores, mode: int, length: int, rng: Any) -> Sketch:
    """A rank as high as the order holds the map's variance to a few times a Gaussian map's."""
    others = [m for m in range(len(cores)) if m != mode]
    drawn = draw_train_map([tensor.shape[m] for m in others], length, len(cores), rng)
    legs = [("row", ("map", j), m, ("map", j + 1)) for j, m in enumerate(others)]
    nodes = list(map(Node, drawn, legs))
    if isinstance(tensor, SparseTensor):
        fibres = np.zeros((tensor.shape[mode], length))
        step = 1 + _BLOCK_CELLS // (length * len(cores) ** 2)
        for start in range(0, tensor.n_entries, step):
            indices, values = (x[start : start + step] for x in (tensor.indices, tensor.values))
            slices = [
                Node(array[:, :, indices[:, m]], (row, left, "entry", right))
                for array, (row, left, m, right) in zip(drawn, legs, strict=True)
            ]
            columns = contract_nodes([*slices, Node(values, ("entry",))], ("entry", "row"))
            np.add.at(fibres, indices[:, mode], columns)
        fibres = fibres.T
    else:
        whole = Node(tensor, tuple(range(len(cores))))
        step = 1 + _BLOCK_CELLS * 8 // tensor.size
        parts = ([Node(x[i : i + step], y) for x, y in nodes] for i in range(0, length, step))
        fibres = np.vstack([contract_nodes([whole, *part], ("row", mode)) for part in parts])
    return fibres, lambda cores: contract_nodes(
        [*nodes, *_nodes(cores, mode)], ("row", *_open_bonds(cores, mode))
    )


def _by_matrix(matrix: Any, tensor: Any, mode: int) -> Sketch:
    fibres = matrix @ unfold(tensor, mode).T

    def sketch(cores: Cores) -> np.ndarray:
        legs = (*(m for m in range(len(cores)) if m != mode), *_open_bonds(cores, mode))
        return matrix @ contract_nodes(_nodes(cores, mode), legs).reshape(matrix.shape[1], -1)

    return fibres.toarray() if sparse.issparse(fibres) else fibres, sketch


def _nodes(cores: Cores, mode: int) -> list[Node]:
    return [Node(x, (("bond", m), m, ("bond", m + 1))) for m, x in enumerate(cores) if m != mode]


def _open_bonds(cores: Cores, mode: int) -> list[tuple[str, int]]:
    return [("bond", m) for m in (mode, mode + 1) if 0 < m < len(cores)]


def _n_fibres(tensor: Any, cores: Cores, mode: int, width: int) -> int:
    left, size, right = cores[mode].shape
    n_fibres = math.prod(tensor.shape) // size
    if n_fibres * max(width, left * right) > MAX_MAP_CELLS:
        raise ValueError(
            f"This sketch needs more than {MAX_MAP_CELLS:,} numbers for the fibres of mode {mode}. "
            "Use sketch='leverage' or 'train', or none."
        )
    return n_fibres


MAPS = {"gaussian": _gaussian, "sparse-sign": _sparse_sign, "train": _train}
