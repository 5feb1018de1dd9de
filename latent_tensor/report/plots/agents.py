"""What learners lose against the best policy, as they learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from latent_tensor.report.plots.canvas import add_legend, colour, panels

_INCHES = 6.5, 3.8
_POINTS = 400


def plot_regret(rewards: Any, best: Any, *, ax: Any = None) -> Any:
    """The regret, t·best less the sum of the first t rewards, against t.

    Args:
        rewards: The reward of each step, such as an agent's `rewards_`; or (runs, steps), drawn
            as the mean and its 95% interval; or a mapping from names to either.
        best: The best policy's reward per step, or one such number for each run.
    """
    from scipy.special import stdtrit

    named = isinstance(rewards, Mapping)
    curves = [_regret(runs, best) for runs in (rewards.values() if named else [rewards])]
    ax, lines = panels(ax, 1, _INCHES)[0], []
    for number, (steps, regret) in enumerate(curves):
        mean, n = regret.mean(axis=0), len(regret)
        lines += ax.plot(steps, mean, color=colour(number))
        if n > 1:
            error = stdtrit(n - 1, 0.975) * regret.std(axis=0, ddof=1) / np.sqrt(n)
            ax.fill_between(
                steps, mean - error, mean + error, color=colour(number), alpha=0.2, lw=0
            )
    ax.set(xlabel="Steps", ylabel="Regret")
    ax.locator_params(axis="x", nbins=5)
    if named:
        add_legend(ax, lines, rewards)
    return ax


def _regret(rewards: Any, best: Any) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced steps, and each run's regret after them."""
    try:
        runs = np.atleast_2d(np.asarray(rewards, float))
    except (TypeError, ValueError):
        runs = np.empty(0)
    if runs.ndim != 2 or not runs.size or not np.isfinite(runs).all():
        raise ValueError(
            f"rewards must be finite numbers, (steps,) or (runs, steps), not {rewards!r:.60}."
        )
    rates = np.asarray(best, float).reshape(-1, 1)
    if len(rates) not in (1, len(runs)) or not np.isfinite(rates).all():
        raise ValueError(f"best must be a number, or one for each run, not {best!r:.60}.")
    steps = np.unique(np.linspace(1, runs.shape[1], _POINTS).astype(int))
    return steps, steps * rates - runs.cumsum(axis=1)[:, steps - 1]
