"""The one reading of `random_state` for all methods."""

from typing import Any

import numpy as np


def as_generator(random_state: Any) -> np.random.Generator:
    """A generator from a seed, None, or a generator of either of NumPy's kinds."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state, the seed, must be a whole number from 0 up, not {random_state!r}."
        ) from None
