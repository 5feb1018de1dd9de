"""What a classifier sign⟨W, x⟩ can fit, where the weight W is a tensor network of fixed ranks."""

import math
import numbers
from typing import Any

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.networks.factors import nodes_of


def vc_dimension_bound(network: Any, *, n_cores: int | None = None) -> float:
    """2P·log₂(12V), for P parameters in V cores.

    Args:
        network: A network, CP or Tucker tensor; or the number P, with `n_cores` for V.
    """
    n_parameters, n_cores = _counts(network, n_cores)
    return 2 * n_parameters * math.log2(12 * n_cores)


def generalisation_gap(
    network: Any, n_samples: int, *, delta: float = 0.05, n_cores: int | None = None
) -> float:
    """2√((2/n)(P·ln(8enV/P) + ln(4/δ))), for n ≥ P independent samples.

    With probability 1 − δ, no classifier of this structure has a true error rate that exceeds its
    training error by more. From 1 up, that says nothing. `network` is as in `vc_dimension_bound`.
    """
    n_parameters, n_cores = _counts(network, n_cores)
    n = as_count(n_samples, "n_samples")
    if n < n_parameters:
        raise ValueError(
            f"The bound needs as many samples as the {n_parameters:,} parameters, not {n:,}."
        )
    if not isinstance(delta, numbers.Real) or not 0 < delta < 1:
        raise ValueError(
            f"delta, the chance of failure, must be between 0 and 1, not {delta!r:.40}."
        )
    growth = n_parameters * math.log(8 * math.e * n * n_cores / n_parameters)
    return 2 * math.sqrt(2 / n * (growth + math.log(4 / delta)))


def _counts(network: Any, n_cores: int | None) -> tuple[int, int]:
    nodes = nodes_of(network)
    if nodes is None and n_cores is not None:
        return as_count(network, "The number of parameters"), as_count(n_cores, "n_cores")
    if nodes is None or n_cores is not None:
        raise ValueError(
            "Give a network, CP or Tucker tensor alone, or a number of parameters with n_cores."
        )
    return network.n_parameters, len(nodes)
