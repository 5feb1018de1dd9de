"""The activations, each as one of the kernels' three, which all bend over a width of about one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.kernels.neurons import RELU, SOFTPLUS, TANH


@dataclass(frozen=True)
class Activation:
    """The kernels' σ(t) is `gain` · function(`width` · t) + `offset`."""

    function: Callable[[np.ndarray], np.ndarray]
    kind: int
    width: float = 1
    gain: float = 1
    offset: float = 0


ACTIVATIONS = {
    "relu": Activation(lambda t: np.maximum(t, 0), RELU),
    "softplus": Activation(
        lambda t: np.maximum(t, 0) + np.log1p(np.exp(-abs(t))), SOFTPLUS, 2, 0.5
    ),
    "tanh": Activation(np.tanh, TANH),
    "sigmoid": Activation(lambda t: (1 + np.tanh(t / 2)) / 2, TANH, 2, 2, -1),
}


def as_activation(name: Any) -> Activation:
    """The activation of that name, or an error that lists them."""
    if not isinstance(name, str) or name not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}; not {name!r:.40}.")
    return ACTIVATIONS[name]
