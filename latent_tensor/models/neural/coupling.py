"""Coordinates from Gauss–Newton's whole matrix, which narrow networks can afford.

For Gaussian inputs that matrix has two blocks. Across the span of the units' weights it has
Kronecker form. Within the span it couples both layers, and smooth units trade size, bias and
output weight there along narrow valleys.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from latent_tensor.models.neural.problem import Net, Problem

_MOST_COUPLED = 400  # weights within the span
_SAMPLES = 2048
# As a share of the mean curvature. Precise targets take less: that share of their noise's variance.
_DAMPING, _SHARE_OF_NOISE = 0.005, 0.3


def can_couple(problem: Problem, net: Net) -> bool:
    n_outputs, n_units = net.second.shape
    width = min(n_units + 1, net.first.shape[1])
    n_coupled = (n_units + n_outputs) * width + net.second.size
    return not problem.are_classes and n_coupled <= _MOST_COUPLED


@dataclass(frozen=True)
class CoupledChart:
    """As `Chart`, for squared errors. A linear term counts as units of slope one."""

    origin: Net
    within: np.ndarray
    across: np.ndarray
    units: np.ndarray
    scales: np.ndarray
    root: np.ndarray

    @classmethod
    def at(cls, problem: Problem, net: Net, decay: float, noise: float) -> Self:
        (k, size), eye = net.first.shape, np.eye(len(net.second))
        z = problem.few.z[:, :_SAMPLES]
        multiple, ones = problem.n_samples / z.shape[1], z[:1].repeat(len(eye), axis=0)
        hidden, slopes = problem.activate(net.first.astype(z.dtype) @ z)
        if net.skip.shape[1] > 1:
            slopes, effects = np.vstack([slopes, ones]), np.hstack([net.second, eye])
        else:
            hidden, effects = np.vstack([hidden, z[:1]]), net.second
        basis = np.linalg.qr(np.vstack([np.eye(1, size), net.first]).T, "complete")[0]
        within, across = np.hsplit(basis, [k + 1])

        # A weight's derivative is a feature of the sample times an effect on the outputs.
        n_inner = len(slopes) * within.shape[1]
        features = np.empty((n_inner + len(eye) * len(hidden), z.shape[1]), z.dtype)
        inner = features[:n_inner].reshape(len(slopes), -1, z.shape[1])
        np.multiply(slopes[:, None], within.T.astype(z.dtype) @ z, out=inner)
        features[n_inner:] = np.tile(hidden, (len(eye), 1))
        each = np.hstack([effects.repeat(within.shape[1], 1), eye.repeat(len(hidden), 1)])
        gram = (features @ features.T) * (multiple * each.T @ each)
        prior = np.ones(len(gram))
        prior[:n_inner] = np.tile(problem.prior @ within**2, len(slopes))
        damping = min(_DAMPING, _SHARE_OF_NOISE * noise) * gram.diagonal().mean()
        gram += np.diag(decay * prior + damping + 1e-5 * gram.diagonal())

        values, units = np.linalg.eigh((slopes @ slopes.T) * (multiple * effects.T @ effects))
        scales = (values.clip(0)[:, None] + damping + decay * problem.prior @ across**2) ** -0.5
        return cls(net, within, across, units, scales, dtrtri(np.linalg.cholesky(gram), 1)[0])

    def net(self, x: np.ndarray) -> Net:
        (first, second, skip), size = self.origin, self.scales.size
        coupled, n_inner = x[size:] @ self.root, len(self.units) * self.within.shape[1]
        inner = self.units @ (x[:size].reshape(self.scales.shape) * self.scales) @ self.across.T
        inner += coupled[:n_inner].reshape(len(inner), -1) @ self.within.T
        outer, k = coupled[n_inner:].reshape(len(second), -1), len(first)
        linear = inner[k:] if skip.shape[1] > 1 else outer[:, k:]
        return Net(first + inner[:k], second + outer[:, :k], skip + linear)

    def slope(self, gradient: Net) -> np.ndarray:
        inner, outer, skip = gradient
        if skip.shape[1] > 1:
            inner = np.vstack([inner, skip])
        else:
            outer = np.hstack([outer, skip])
        coupled = self.root @ np.concatenate([(inner @ self.within).ravel(), outer.ravel()])
        return np.concatenate([(self.units.T @ inner @ self.across * self.scales).ravel(), coupled])
