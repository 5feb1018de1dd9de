"""Each kind of data as the smallest problem that has the same answer."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from latent_tensor.decompose.multilinear.dense import DenseProblem
from latent_tensor.decompose.multilinear.listed import ListedProblem
from latent_tensor.decompose.multilinear.missing import MissingProblem
from latent_tensor.decompose.multilinear.projected import ImplicitProblem, SparseProblem
from latent_tensor.decompose.multilinear.refining import Problem
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors import CP, Format, SparseTensor, Tucker
from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.modes import multiply
from latent_tensor.tensors.target import Target

Lift = Callable[[np.ndarray], np.ndarray]

# A block is formed whole if it has this few cells, or is no larger than its list of entries.
_SMALL_CELLS, _CELLS_PER_ENTRY = 2**18, 8
_FORMAT_CELLS = 2**23
_FEW_OBSERVED = 0.15  # a share of the cells, up to which the observed entries are fitted as a list


def as_problem(
    target: Target, only_listed: bool, rng: np.random.Generator, device: Cpu
) -> tuple[Problem, float, list[Lift]]:
    """The problem, the scale of its core, and each mode's map from its factor to the data's."""
    tensor, scale, gaps = target.tensor, target.scale, target.missing
    lifts: list[Lift] = [np.asarray] * len(target.shape)
    if (observed := _observed(target, only_listed)) is not None:
        observed, lifts = _without_empty_slices(observed)
        if observed.n_entries <= _FEW_OBSERVED * observed.size:
            return ListedProblem(observed, rng, device), scale, lifts
        gaps = observed.with_values(np.ones(observed.n_entries)).to_dense() == 0
        tensor, gaps = observed.to_dense(), gaps if gaps.any() else None
    elif isinstance(tensor, SparseTensor):
        tensor, lifts = _without_empty_slices(tensor)
        if tensor.size <= max(_SMALL_CELLS, _CELLS_PER_ENTRY * tensor.n_entries):
            gaps = None if gaps is None else tensor.with_values(gaps * 1.0).to_dense()
            tensor = tensor.to_dense()
    elif isinstance(tensor, Format):
        if isinstance(tensor, CP | Tucker):
            tensor, lifts = in_own_bases(tensor, target.norm or 1.0, device)
            scale *= target.norm or 1.0
        if isinstance(tensor, Format) and tensor.size <= _FORMAT_CELLS:
            tensor = tensor.to_dense()
    weight = 0.0 if math.isnan(target.norm) else (target.norm * (target.scale / scale)) ** 2
    problem: DenseProblem | SparseProblem
    if isinstance(tensor, np.ndarray):
        weight = weight if tensor is target.tensor else frobenius(tensor) ** 2
        problem = DenseProblem(tensor, weight, rng, device)
    elif isinstance(tensor, SparseTensor):
        problem = SparseProblem(tensor, weight, rng, device)
    else:
        return ImplicitProblem(tensor, weight, rng, device), scale, lifts
    return problem if gaps is None else MissingProblem(problem, np.flatnonzero(gaps)), scale, lifts


def _observed(target: Target, only_listed: bool) -> SparseTensor | None:
    """The observed entries, where they come as a list or are few."""
    tensor, gaps = target.tensor, target.missing
    if only_listed and gaps is not None:
        return SparseTensor(tensor.indices[~gaps], tensor.values[~gaps], tensor.shape)
    if isinstance(tensor, np.ndarray) and gaps is not None and gaps.mean() >= 1 - _FEW_OBSERVED:
        return SparseTensor(np.argwhere(~gaps), tensor[~gaps], tensor.shape)
    return tensor if only_listed else None


def _without_empty_slices(tensor: SparseTensor) -> tuple[SparseTensor, list[Lift]]:
    if not tensor.n_entries:
        tensor = SparseTensor([[0] * tensor.order], [0.0], tensor.shape)
    used = [np.bincount(column) > 0 for column in tensor.indices.T]
    lifts: list[Lift] = [
        partial(_spread, np.flatnonzero(x), n) for x, n in zip(used, tensor.shape, strict=True)
    ]
    columns = [(x.cumsum() - 1)[column] for x, column in zip(used, tensor.indices.T, strict=True)]
    shape = [int(x.sum()) for x in used]
    return SparseTensor(np.column_stack(columns), tensor.values, shape), lifts


def _spread(rows: np.ndarray, size: int, factor: np.ndarray) -> np.ndarray:
    spread = np.zeros((size, factor.shape[1]))
    spread[rows] = factor
    return spread


def in_own_bases(
    tensor: CP | Tucker, norm: float, device: Cpu
) -> tuple[CP | np.ndarray, list[Lift]]:
    """The tensor over its norm, in orthonormal bases of its factors."""
    bases, triangles = zip(*(np.linalg.qr(f.astype(float)) for f in tensor.factors), strict=True)
    lifts: list[Lift] = [basis.__matmul__ for basis in bases]
    if isinstance(tensor, CP):
        return CP(tensor.weights.astype(float) / norm, triangles), lifts
    return multiply(tensor.core, triangles, device) / norm, lifts
