"""Linear mixtures of planted independent sources."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells

# Each has mean 0 and variance 1.
_KINDS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "laplace": lambda rng, n: rng.laplace(0, 0.5**0.5, n),
    "uniform": lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n),
    "exponential": lambda rng, n: rng.standard_exponential(n) - 1,
    "bimodal": lambda rng, n: rng.normal(rng.choice([-0.9, 0.9], n), 0.19**0.5),
    "student": lambda rng, n: rng.standard_t(5, n) * 0.6**0.5,
    "logistic": lambda rng, n: rng.logistic(0, 3**0.5 / np.pi, n),
    "sparse": lambda rng, n: rng.normal(0, 10**0.5, n) * (rng.random(n) < 0.1),
    "gaussian": lambda rng, n: rng.standard_normal(n),
}


@dataclass(frozen=True, repr=False)
class PlantedSources:
    """`data` (samples, features) is `sources` (samples, sources) @ `mixing`ᵀ, plus any noise."""

    data: np.ndarray
    sources: np.ndarray
    mixing: np.ndarray

    def __repr__(self) -> str:
        n_samples, size = self.sources.shape
        return f"<PlantedSources: {size} in {len(self.mixing)} features, {n_samples:,} samples>"


def make_sources(
    n_samples: int = 10_000,
    n_sources: int = 5,
    n_features: int | None = None,
    *,
    kinds: str | Sequence[str] = ("laplace", "uniform", "exponential", "bimodal", "student"),
    noise: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedSources:
    """Draw sources of mean 0 and variance 1, and mix them by a standard Gaussian matrix.

    Args:
        n_features: As many as the sources by default.
        kinds: The sources' distributions, taken in turn. Beside the default ones there are
            "logistic", "sparse" and "gaussian".
        noise: The standard deviation of the Gaussian noise in each feature.
    """
    n_samples, size = as_count(n_samples, "n_samples"), as_count(n_sources, "n_sources")
    width = size if n_features is None else as_count(n_features, "n_features")
    noise, kinds = as_tolerance(noise, "noise"), [kinds] if isinstance(kinds, str) else list(kinds)
    if not kinds or not set(kinds) <= set(_KINDS):
        raise ValueError(f"kinds must be some of {', '.join(_KINDS)}; not {kinds!r:.80}.")
    check_cells((max(n_samples, min(size, width)), max(size, width)))
    rng = as_generator(random_state)
    mixing = rng.standard_normal((width, size))
    sources = np.column_stack([_KINDS[kinds[i % len(kinds)]](rng, n_samples) for i in range(size)])
    data = sources @ mixing.T
    if noise:
        data += rng.normal(0, noise, data.shape)
    return PlantedSources(data, sources, mixing)
