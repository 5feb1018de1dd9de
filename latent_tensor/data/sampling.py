"""Fixed samples of a corpus's documents."""

import numpy as np


def sample_rows(n_rows: int, size: float) -> np.ndarray:
    """Rising positions: all of them, or one at random from each of `size` or more equal runs.

    Runs cover a sorted corpus evenly. A fixed stride would too, but in a corpus whose kinds of
    document take turns, such as questions and answers, it can see one kind only.
    """
    step = max(1, int(n_rows / max(size, 1)))
    starts = np.arange(0, n_rows - step + 1, step)
    return starts + np.random.default_rng(0).integers(step, size=len(starts))
