"""The policy that is best in the best plausible model."""

from dataclasses import replace

import numpy as np

from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.models.pomdp.agent.estimation import Estimate
from latent_tensor.models.pomdp.memoryless import memoryless_policy

# Chosen on planted models, of other seeds than the benchmark's. The paper's radii hold in the
# worst case, and are wider than any gap in reward for millions of steps.
WIDTH, FLOOR = 0.25, 0.05
LONGEST_HORIZON = 1000  # steps


def optimistic_policy(
    found: Estimate, discount: float, ends: bool, rng: np.random.Generator
) -> np.ndarray:
    """The best memoryless policy once rewards are raised by what the confidence sets allow.

    After n visits to (action, state), the law of its reward, next state and observation lies in a
    χ² ball of radius ρ = √(WIDTH · ln t / n). The best law there adds ρσ to the action's value,
    where σ² is the variance of reward plus value reached. Outcomes never seen add ρ² times the
    range of values. Values are those of the estimate's own best policy, so this is exact to first
    order in ρ.
    """
    tables = found.tables
    policy = memoryless_policy(tables, discount=discount, rng=rng)
    values = policy_values(tables, policy, min(discount, 1 - 1 / LONGEST_HORIZON))
    values -= values.mean()
    mean, square = (
        np.einsum("ast,at->as", tables.transitions, (tables.observations * values**k).sum(axis=2))
        for k in (1, 2)
    )
    deviations = np.sqrt(found.variances + np.maximum(square - mean**2, 0))
    span = max(np.ptp(values), np.ptp(tables.rewards), np.sqrt(found.variances.max())) or 1
    radii = np.sqrt(WIDTH * np.log(found.visits.sum() + 2) / (found.visits + 1))
    bonus = radii * deviations + radii**2 * span
    if ends:
        bonus[:, -1] = 0
    raised = replace(tables, rewards=tables.rewards + bonus)
    return memoryless_policy(raised, discount=discount, rng=rng)


def with_floor(policy: np.ndarray, tries: np.ndarray, refine: bool = True) -> np.ndarray:
    """Each action gets at least FLOOR / √n after an observation seen n times.

    That costs regret of the order √t only. Moments without EM weigh each step by the inverse of
    its action's chance, so they get 1 / ∛n, at a cost of the order t^⅔.
    """
    n_actions, seen = policy.shape[1], tries.sum(axis=1, keepdims=True) + 1
    shares = np.minimum(n_actions * (FLOOR / np.sqrt(seen) if refine else 1 / np.cbrt(seen)), 1)
    return (1 - shares) * policy + shares / n_actions


def policy_values(tables: Tables, policy: np.ndarray, discount: float) -> np.ndarray:
    """The policy's value in each state after each observation, (S, O)."""
    n, following = tables.rewards.size, tables.observations @ policy
    chain = np.einsum("ast,atb->asbt", tables.transitions, following).reshape(n, n)
    by_action = np.linalg.solve(np.eye(n) - discount * chain, tables.rewards.ravel())
    return (policy @ by_action.reshape(tables.rewards.shape)).T
