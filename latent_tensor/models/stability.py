"""What the stability of topics and of communities share: resampling and the verdict."""

import numbers
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.progress import progress_bar

MAX_RESAMPLES = 1000
# From here up, a component is more like its partners than not.
STABLE_FROM = 0.5
# Standard errors by which unseen data must bear a component out for it to count at all, and fully.
DOUBTED, CONFIRMED = 1.0, 3.0


def stability_table(
    model: Any, resample: Callable[[np.random.Generator], np.ndarray], n_resamples: int, label: str
) -> pd.DataFrame:
    """Average `resample`, which scores each component from 0 to 1, over `n_resamples` calls."""
    if not isinstance(n_resamples, numbers.Integral) or not 1 <= n_resamples <= MAX_RESAMPLES:
        raise ValueError(
            f"n_resamples must be a whole number from 1 to {MAX_RESAMPLES:,}, not {n_resamples!r}."
        )
    rng, scores = as_generator(model.random_state), []
    with progress_bar("Stability", model.progress) as bar:
        for _ in range(n_resamples):
            scores.append(resample(rng))
            bar.update()
    stability = np.clip(scores, 0, 1).mean(axis=0)
    table = pd.DataFrame({"stability": stability, "stable": stability >= STABLE_FROM})
    return table.rename_axis(label)


def refit(model: Any, data: Any, rng: np.random.Generator, settings: dict[str, Any]) -> Any:
    """A fresh copy of the model with a seed of its own, fitted without a bar or notes."""
    copy = clone(model).set_params(
        random_state=int(rng.integers(2**31)), progress=False, **settings
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return copy.fit(data)


def trust(evidence: np.ndarray) -> np.ndarray:
    """How far to believe a refit's components, from their z-scores on data that it did not see."""
    return np.clip((evidence - DOUBTED) / (CONFIRMED - DOUBTED), 0, 1)
