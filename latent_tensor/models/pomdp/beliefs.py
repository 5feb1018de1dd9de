"""Distributions over the hidden state, and Bayes' rule on labelled steps."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.pomdp.tables import Labels, Tables, as_distributions
from latent_tensor.kernels import walks


def as_belief(belief: Any, tables: Tables, labels: Labels) -> np.ndarray:
    """A checked copy. None is the start, and a Series is matched by its labels."""
    if isinstance(belief, pd.Series) and len(belief) == tables.n_states:
        belief = belief.iloc[[code_of(x, belief.index, "belief's states") for x in labels.states]]
    belief = np.asarray(tables.start if belief is None else belief, float)
    if belief.shape != tables.start.shape:
        raise ValueError(f"A belief has {tables.n_states} probabilities, not shape {belief.shape}.")
    return as_distributions(belief, "belief")


def code_of(label: Hashable, index: pd.Index, kind: str) -> int:
    """A label's position."""
    if label not in index:
        raise ValueError(f"{label!r:.40} is none of the {kind}: {index[:8].tolist()!r:.200}.")
    return int(index.get_loc(label))


def updated(
    tables: Tables, labels: Labels, belief: Any, action: Hashable, observation: Hashable
) -> tuple[np.ndarray, bool]:
    """The next belief, as `kernels.walks.update` defines it, and whether the step was possible."""
    belief, following = as_belief(belief, tables, labels), np.empty(tables.n_states)
    a, known = code_of(action, labels.actions, "actions"), observation in labels.observations
    o = code_of(observation, labels.observations, "observations") if known else -1
    return following, walks.update(tables.dynamics, belief, a, o, following)
