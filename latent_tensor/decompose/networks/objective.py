"""What a network is fitted to: a loss on some or all entries of a tensor."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from latent_tensor.decompose.networks.entries import Entries
from latent_tensor.decompose.networks.web import Web, as_web, with_arrays
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.runtime import read_only
from latent_tensor.tensors import SparseTensor, implicit
from latent_tensor.tensors.format import check_cells, frobenius
from latent_tensor.tensors.networks.pairs import Node
from latent_tensor.tensors.target import Target

# From the predicted and the observed entries: a value from 0 up, and its gradient in the former.
Loss: TypeAlias = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]

_MAX_HALVINGS, _LEAST_ASIDE = 40, 50
# In losses of zeros: the most that a caller's loss counts for, and how far below 0 it may round.
_WALL, _ROUNDING = 100.0, 1e-9


class Objective:
    """The squared error, or a caller's `loss`. Losses are shares of that of a tensor of zeros.

    Attributes:
        observed: The whole array or, where `is_partial`, the values of the `entries`.
        is_plain: Whether this is the squared error of a whole array.
        scale: What a network that fits `observed` is multiplied by to fit the caller's data.
    """

    def __init__(
        self, entries: Entries, observed: np.ndarray, loss: Loss | None, scale: float
    ) -> None:
        self.entries, self.observed = entries, read_only(observed)
        self.loss, self.scale = loss, scale
        self.is_partial = entries.indices is not None
        self.is_plain = loss is None and not self.is_partial
        self.total = 0.0  # until it is known, a loss must be finite
        self.total = self._evaluate(np.zeros(observed.shape))[0]

    @classmethod
    def of(cls, target: Target, unlisted: str, loss: Loss | None, device: Cpu) -> Self:
        """For the squared error, the values get a norm of one. A `loss` sees them as they were."""
        indices, values = _observations(target, target.lists_observed(unlisted))
        norm = (frobenius(values) or 1.0) if loss is None else 1 / target.scale
        return cls(Entries(target.shape, indices, device), values / norm, loss, norm * target.scale)

    def parted(self, share: float, rng: np.random.Generator) -> "list[Objective] | None":
        """A partial one on most of its entries, and on a share set aside; None if too few."""
        aside, whole = rng.random(self.entries.count) < share, self.entries
        if aside.sum() < _LEAST_ASIDE:
            return None
        parts = [
            Objective(
                Entries(whole.shape, whole.indices[x], whole.device),
                self.observed[x],
                self.loss,
                self.scale,
            )
            for x in (~aside, aside)
        ]
        return parts if all(part.total for part in parts) else None

    def judge(self, predicted: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and its gradient."""
        value, slope = self._evaluate(predicted)
        if self.loss is None:  # in place, as a fresh array costs more than the arithmetic
            return value / self.total, np.divide(slope, self.total / 2, out=slope)
        return value / self.total, slope / self.total

    def loss_of(self, web: Web) -> float:
        tape = self.entries.forward(web.nodes, self.entries.steps(web.nodes))
        return self._evaluate(tape.predicted)[0] / self.total

    def step_along(self, predicted: np.ndarray, direction: np.ndarray) -> tuple[float, float]:
        """A good multiple of the direction to add, and the loss that it saves."""
        loss, slope = self.judge(predicted)
        descent = float(np.vdot(slope, direction))
        if descent == 0:
            return 0.0, 0.0
        if self.loss is None:
            step = -descent * self.total / (2 * float(np.vdot(direction, direction)))
            return step, -descent * step / 2
        step, best = -2 * loss / descent, (0.0, 0.0)
        for _ in range(_MAX_HALVINGS):
            gain = loss - self.judge(predicted + step * direction)[0]
            if 0 < best[1] > gain:
                break
            best, step = max(best, (step, gain), key=lambda pair: pair[1]), step / 2
        return best

    def rank_one(self, rng: np.random.Generator) -> Web:
        """A vector for each mode, by least-squares steps on the gradient at zero."""
        entries, zeros = self.entries, np.zeros(self.observed.shape)
        nodes = [Node(rng.normal(1, 0.2, n), (m,)) for m, n in enumerate(entries.shape)]
        if self.is_plain:  # exact sweeps take those steps themselves
            return as_web(scaled(nodes, entries.count**-0.5))
        steps, slope = entries.steps(nodes), self.judge(zeros)[1]

        def gradient(vectors: list[Node], slope: np.ndarray, mode: int) -> np.ndarray:
            return entries.backward(entries.forward(vectors, steps), slope, [mode])[0]

        for mode in range(len(nodes)):
            image = gradient(nodes, slope, mode)
            if self.is_partial:  # else a few entries would draw all the weight
                squares = with_arrays(nodes, (node.array**2 for node in nodes))
                masses = gradient(squares, np.ones(entries.count), mode)
                image = image / (masses + 0.1 * masses.mean() + 1e-300)
            if length := frobenius(image):
                # A little noise keeps alive the entries that vanish by chance.
                image = image * (len(image) ** 0.5 / length) + rng.normal(0, 1e-3, len(image))
                nodes[mode] = Node(image, (mode,))
        step = self.step_along(zeros, entries.forward(nodes, steps).predicted)[0]
        return as_web(scaled(nodes, step))

    def _evaluate(self, predicted: np.ndarray) -> tuple[float, np.ndarray]:
        """The unscaled loss; and its gradient, or for the squared error the residual."""
        if self.loss is None:
            residual = np.subtract(predicted, self.observed, order="C")
            return float(np.vdot(residual, residual)), residual
        with np.errstate(all="ignore"):
            value, slope = _checked(self.loss(read_only(predicted), self.observed), predicted.shape)
        is_finite = math.isfinite(value) and np.isfinite(slope).all()
        if value < -_ROUNDING * self.total or not (is_finite or self.total):
            raise ValueError(f"loss must be from 0 up, with a finite gradient; it gave {value}.")
        if self.total and (not is_finite or value > _WALL * self.total):  # a step went too far
            return _WALL * self.total, np.zeros(slope.shape)
        return max(value, 0.0), slope


def scaled(nodes: Sequence[Node], factor: float) -> list[Node]:
    """The nodes of a multiple of their tensor. They share the factor, so that none overflows."""
    share = abs(factor) ** (1 / len(nodes))
    shares = [math.copysign(share, factor)] + [share] * (len(nodes) - 1)
    return with_arrays(nodes, (node.array * x for node, x in zip(nodes, shares, strict=True)))


def _observations(target: Target, only_listed: bool) -> tuple[np.ndarray | None, np.ndarray]:
    """The indices and values of the observed entries; or None and the whole array."""
    tensor, missing = target.tensor, target.missing
    if only_listed:
        kept = slice(None) if missing is None else ~missing
        return tensor.indices[kept], tensor.values[kept]
    if not isinstance(tensor, np.ndarray):
        check_cells(
            target.shape, "Unless unlisted='missing', a network's fit needs an array, and one"
        )
        if isinstance(tensor, SparseTensor) and missing is not None:
            missing = tensor.with_values(missing.astype(float)).to_dense() > 0
        tensor = (tensor if hasattr(tensor, "to_dense") else implicit(tensor)).to_dense()
    return (None, tensor) if missing is None else (np.argwhere(~missing), tensor[~missing])


def _checked(result: Any, shape: tuple[int, ...]) -> tuple[float, np.ndarray]:
    if not isinstance(result, tuple | list) or len(result) != 2 or np.shape(result[1]) != shape:
        raise ValueError(f"loss must return a number and its gradient, of shape {shape}.")
    return float(result[0]), np.asarray(result[1], float)
