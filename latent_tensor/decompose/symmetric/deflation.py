"""Power steps from many starts on what a fit leaves of a symmetric tensor."""

import math
from dataclasses import dataclass, replace

import numpy as np

from latent_tensor.decompose.symmetric.orthogonal import NEGLIGIBLE
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors import Contractible, Symmetric
from latent_tensor.tensors.contraction import contracted
from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.symmetric import PackedSymmetric
from latent_tensor.tensors.target import Target

_RESTARTS, _RESTART_STEPS = 16, 12
_SETTLED = 1e-6  # 1 − |cosine| between two steps; the joint refinement does the rest
_SAME_CLUSTER, _IN_SPAN = 0.8, 1e-3  # a cosine and a sine
# A share of the old vector in each step, which stops the cycles of a non-orthogonal tensor.
_SHIFT = 0.25


@dataclass(frozen=True)
class Remainder(Symmetric):
    """`tensor` / `scale` − Σᵢ weights[i] · vectors[:, i]^⊗order, in NumPy's float64.

    `total` is the squared norm of the first term, or NaN where that is not known.
    """

    tensor: Contractible
    scale: float
    total: float
    weights: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, target: Target, device: Cpu) -> "Remainder":
        """The whole of a symmetric target, scaled to a norm of about one."""
        size, scale = target.shape[0], target.norm
        dense = isinstance(target.tensor, np.ndarray)
        tensor = PackedSymmetric(target.tensor, device) if dense else target.on(device)
        whole = cls(tensor, 1.0, math.nan, np.zeros(0), np.zeros((size, 0)))
        if math.isnan(scale):
            scale = frobenius(whole.along(np.random.default_rng(0).standard_normal((size, 1))))
        scale = scale or 1.0
        return replace(whole, scale=scale, total=(target.norm / scale) ** 2)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    def without(self, weights: np.ndarray, vectors: np.ndarray) -> "Remainder":
        """The whole tensor less these components."""
        return replace(self, weights=weights, vectors=vectors)

    def along(self, vectors: np.ndarray) -> np.ndarray:
        images = contracted(self.tensor, [vectors] * self.order, 0) / self.scale
        if len(self.weights):
            overlaps = raised(self.vectors.T @ vectors, self.order - 1)
            images -= (self.vectors * self.weights) @ overlaps
        return images


def raised(array: np.ndarray, exponent: int) -> np.ndarray:
    """By multiplication, which is many times quicker than `**` above two."""
    return math.prod([array] * (exponent - 1), start=array)


def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The inner product of each pair of columns."""
    return np.einsum("ij,ij->j", first, second)


def unit(vectors: np.ndarray, otherwise: np.ndarray | float = 0.0) -> np.ndarray:
    """Columns of length one, and `otherwise` in place of zeros."""
    lengths = np.sqrt(dots(vectors, vectors))
    if lengths.all():
        return vectors / lengths
    return np.where(lengths > 0, vectors / (lengths + (lengths == 0)), otherwise)


def climb(tensor: Symmetric, vectors: np.ndarray, max_iter: int) -> tuple[np.ndarray, np.ndarray]:
    """T(v, …, v) and v for each unit column, after power steps of its own."""
    settled = False
    for step in range(max_iter + 1):
        images = tensor.along(vectors)
        weights = dots(images, vectors)
        if settled or step == max_iter:
            break
        moved = unit(images + _SHIFT * weights * vectors, vectors)
        settled, vectors = abs(dots(moved, vectors)).min() > 1 - _SETTLED, moved
    return weights, vectors


def cluster_heads(
    tensor: Symmetric, n_wanted: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The heaviest ends of many starts, one for each cluster; at most `n_wanted`, falling."""
    starts = unit(rng.standard_normal((tensor.dimension, _RESTARTS + 2 * (n_wanted - 1))))
    weights, vectors = climb(tensor, starts, _RESTART_STEPS)
    left, heads = abs(weights), list[int]()
    while len(heads) < n_wanted and left.max() >= 0:
        heads.append(int(left.argmax()))
        left[abs(vectors[:, heads[-1]] @ vectors) > _SAME_CLUSTER] = -1
    return weights[heads], vectors[:, heads]


def one_at_a_time(
    tensor: Remainder, rank: int, max_iter: int, rng: np.random.Generator
) -> np.ndarray:
    """The robust power method: take the best restart on to convergence, subtract it, repeat.

    It ends at a vector in the span of the earlier ones, which may be no more than their error.
    """
    span = tensor.vectors
    for _ in range(rank):
        weight, vector = climb(tensor, cluster_heads(tensor, 1, rng)[1], max_iter)
        novel = vector - span @ (span.T @ vector)
        faint = abs(weight[0]) < NEGLIGIBLE * abs(tensor.weights).max(initial=0)
        if faint or frobenius(novel) < _IN_SPAN:
            break
        span = np.hstack([span, unit(novel)])
        weights, vectors = np.append(tensor.weights, weight), np.hstack([tensor.vectors, vector])
        tensor = tensor.without(weights, vectors)
    return tensor.vectors
