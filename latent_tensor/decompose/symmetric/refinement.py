"""Joint refinement of a symmetric CP fit, by damped Gauss–Newton steps.

The weights are solved exactly for every set of vectors. A step costs one contraction; its normal
equations need only the vectors' overlaps, and are solved by conjugate gradients.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latent_tensor.decompose.symmetric.deflation import Remainder, dots, raised, unit

_RIDGE = 1e-14  # keeps the weights of coinciding vectors finite
_TINY = 1e-100
ROUNDING = 1e-14  # of a squared norm
CANCELLED = 1e-5  # an error below this, taken as a difference of squares, has few right digits
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_HELD = 0.3, 1e-10, 10
_MAX_INNER_STEPS, _INNER_TOLERANCE = 25, 0.01  # the latter on the squared residual
_PUSH = 1e-4, 100, 1e-8  # the damping, steps and tolerance with which `looseness` solves
_ASSUMED_MISFIT = 1e-8  # the squared error that `tol` refers to where the norm is unknown


@dataclass(frozen=True)
class Fit:
    """Unit `vectors`, their `images` T(I, v, …, v), and the least-squares `weights`.

    `explained` is ‖T‖² − ‖T − fit‖² − Σ ridge · weights², and `history` holds its earlier values.
    """

    tensor: Remainder
    vectors: np.ndarray
    images: np.ndarray
    overlaps: np.ndarray
    weights: np.ndarray
    explained: float
    ridge: np.ndarray | float
    damping: float = _FIRST_DAMPING
    history: tuple[float, ...] = ()
    converged: bool = False

    @classmethod
    def at(
        cls,
        tensor: Remainder,
        vectors: np.ndarray,
        images: np.ndarray | None = None,
        ridge: np.ndarray | float = _RIDGE,
    ) -> "Fit":
        images = tensor.along(vectors) if images is None else images
        overlaps, values = vectors.T @ vectors, dots(images, vectors)
        weights = np.linalg.solve(_shifted(raised(overlaps, tensor.order), ridge), values)
        explained = float(weights @ values)
        return cls(tensor, vectors, images, overlaps, weights, explained, ridge)

    @property
    def rank(self) -> int:
        return len(self.weights)

    @property
    def misfit(self) -> float:
        """‖T − fit‖², or NaN."""
        return max(self.tensor.total - self.explained, ROUNDING * self.explained)

    def errors(self) -> list[float]:
        """‖T − fit‖ after each step."""
        last = self.explained + float((self.ridge * self.weights**2).sum())
        return [max(self.tensor.total - x, 0) ** 0.5 for x in (*self.history, last)]

    def remainder(self) -> Remainder:
        return self.tensor.without(self.weights, self.vectors)

    def crowding(self) -> np.ndarray:
        """1 / sin² of the angle between each component and the span of the others."""
        return abs(self._inverse.diagonal())

    def losses(self) -> np.ndarray:
        """The norm that is lost without each component, once the other weights make up for it."""
        return abs(self.weights) / np.sqrt(self.crowding())

    def pruned(self, rank: int) -> "Fit":
        """Without the least losses, taken one at a time: either of two twins can go, not both."""
        inverse, weights = self._inverse.copy(), self.weights.copy()
        kept = np.ones(self.rank, bool)
        for _ in range(self.rank - rank):
            least = np.flatnonzero(kept)[(weights[kept] ** 2 / inverse.diagonal()[kept]).argmin()]
            shares = inverse[least] / inverse[least, least]
            weights -= weights[least] * shares
            inverse -= np.outer(inverse[least], shares)
            kept[least] = False
        return self.keeping(kept)

    def penalised(self, share: float) -> "Fit":
        """With the ridge that acts, near these weights, as a penalty on Σ |weights|.

        An even ridge would reward splitting a heavy component in two.
        """
        penalty = share * np.median(abs(self.weights))
        ridge = penalty / (abs(self.weights) + penalty + _TINY) + _RIDGE
        return replace(Fit.at(self.tensor, self.vectors, self.images, ridge), damping=self.damping)

    def keeping(self, kept: np.ndarray) -> "Fit":
        return Fit.at(self.tensor, self.vectors[:, kept], self.images[:, kept])

    @cached_property
    def _inverse(self) -> np.ndarray:
        gram = raised(self.overlaps, self.tensor.order)
        return np.linalg.inv(_shifted(gram, np.maximum(self.ridge, 100 * _RIDGE)))


def refine(fit: Fit, max_iter: int, tol: float) -> Fit:
    """Step until the next would lower the squared error by less than `tol` of it.

    A step that fails raises the damping, and so shrinks the next. That ends the search on a
    tensor whose contractions are noisy, as a sketch's are.
    """
    damping, growth, history, converged = fit.damping, 2.0, list(fit.history), False
    for _ in range(max_iter):
        moved, promised = _step(fit, damping)
        misfit = _ASSUMED_MISFIT * fit.explained if math.isnan(fit.misfit) else fit.misfit
        trial = Fit.at(fit.tensor, moved, ridge=fit.ridge)
        gain, rounding = trial.explained - fit.explained, ROUNDING * fit.explained
        history.append(fit.explained)
        if gain >= -rounding:
            success = min((gain + 2 * rounding) / promised, 1) if promised > 0 else 1
            damping = max(damping * max(0.2, 1 - (2 * success - 1) ** 3), _LEAST_DAMPING)
            fit, growth = trial, 2.0
        else:
            damping, growth = damping * growth, 2 * growth
        if converged := promised <= max(tol, ROUNDING) * misfit:
            break
    return replace(fit, damping=min(damping, 1), history=tuple(history), converged=converged)


def looseness(fit: Fit, rng: np.random.Generator) -> np.ndarray:
    """How far each component gives way to a random push, for its weight, while the others follow.

    It is large in a group that could change without changing the fit, as three in a plane can.
    """
    moved = _solve(fit, rng.standard_normal(fit.vectors.shape), *_PUSH)
    sizes = abs(fit.weights) + _TINY
    return np.sqrt(dots(moved, moved)) / np.minimum(sizes, np.median(sizes))


def _step(fit: Fit, damping: float) -> tuple[np.ndarray, float]:
    """The moved vectors, and the fall in squared error that the linear model promises."""
    order, terms = fit.tensor.order, fit.vectors * fit.weights
    gradient = fit.images - terms @ raised(fit.overlaps, order - 1) - terms * fit.ridge
    # A light component turns far for a small change in the fit, so it is held back more.
    sizes = abs(fit.weights) + _TINY
    held = damping * np.minimum(sizes.mean() / sizes, _MOST_HELD)
    change = _solve(fit, gradient, held + fit.ridge, _MAX_INNER_STEPS, _INNER_TOLERANCE)
    promised = order * float(np.vdot(change, gradient + held * change))
    return unit(terms + change, fit.vectors), promised


def _solve(
    fit: Fit, gradient: np.ndarray, held: np.ndarray | float, max_iter: int, tol: float
) -> np.ndarray:
    """Solve the normal equations for Y, whose column yᵢ adds yᵢ⊗vᵢ⊗…⊗vᵢ in each mode's place."""
    vectors, cross = fit.vectors, raised(fit.overlaps, fit.tensor.order - 2)
    gram, cross = _shifted(cross * fit.overlaps, held), (fit.tensor.order - 1) * cross
    inverse = np.linalg.inv(gram)
    change, residual = np.zeros_like(vectors), gradient.copy()
    direction = residual @ inverse
    size = first = np.vdot(residual, direction)
    for _ in range(max_iter):
        if size <= tol * first:
            break
        image = direction @ gram + vectors @ (direction.T @ vectors * cross)
        length = size / np.vdot(direction, image)
        change += length * direction
        residual -= length * image
        eased = residual @ inverse
        size, previous = np.vdot(residual, eased), size
        direction = eased + size / previous * direction
    return change


def _shifted(matrix: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray:
    """Add to the diagonal, in place."""
    matrix.flat[:: len(matrix) + 1] += diagonal
    return matrix
