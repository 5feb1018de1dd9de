"""Samples from a planted two-layer network."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.kernels.activations import as_activation
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells


@dataclass(frozen=True)
class PlantedTwoLayer:
    """`signal` = σ(`data` @ `components`ᵀ + `biases`) @ `output_weights`, and `target` adds noise.

    Both are (samples,) for one output, and else (samples, outputs).
    """

    data: np.ndarray
    target: np.ndarray
    signal: np.ndarray
    components: np.ndarray
    biases: np.ndarray
    output_weights: np.ndarray


def make_two_layer(
    n_samples: int = 20_000,
    n_features: int = 50,
    n_hidden: int = 10,
    activation: str = "relu",
    *,
    n_outputs: int = 1,
    bias: float = 0.5,
    noise: float = 0.1,
    random_state: Any = 0,
) -> PlantedTwoLayer:
    """Standard Gaussian inputs, and units in random directions.

    A unit's weights have a length of 1 to 2, and twice that for softplus and sigmoid, which bend
    over twice the width. Output weights have either sign, and a size of 0.5 to 1.5.

    Args:
        bias: The deviation of the biases, as a share of their weights' length.
        noise: The deviation of the Gaussian noise, as a share of the signal's.
    """
    n, d = as_count(n_samples, "n_samples"), as_count(n_features, "n_features")
    k, c = as_count(n_hidden, "n_hidden"), as_count(n_outputs, "n_outputs")
    check_cells((max(n, k), max(d, k, c)), "The sample")
    unit, rng = as_activation(activation), as_generator(random_state)
    lengths, components = unit.width * rng.uniform(1, 2, k), rng.standard_normal((k, d))
    components *= (lengths / np.linalg.norm(components, axis=1))[:, None]
    biases = as_tolerance(bias, "bias") * lengths * rng.standard_normal(k)
    weights = rng.choice([-1, 1], (k, c)) * rng.uniform(0.5, 1.5, (k, c))
    data = rng.standard_normal((n, d))
    signal = unit.function(data @ components.T + biases) @ (weights if c > 1 else weights[:, 0])
    errors = as_tolerance(noise, "noise") * signal.std(axis=0) * rng.standard_normal(signal.shape)
    return PlantedTwoLayer(data, signal + errors, signal, components, biases, weights)
