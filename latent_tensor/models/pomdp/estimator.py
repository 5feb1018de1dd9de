"""`POMDP`: learn, read, simulate and solve a partially observable decision process."""

import numbers
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data.pomdp.paths import walk
from latent_tensor.data.pomdp.reading import read_cassandra
from latent_tensor.data.pomdp.tables import Labels, Payoffs, Tables
from latent_tensor.data.pomdp.writing import write_cassandra
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.pomdp.beliefs import code_of, updated
from latent_tensor.models.pomdp.environment import Environment
from latent_tensor.models.pomdp.learning.fitting import learn, read_steps
from latent_tensor.models.pomdp.memoryless import as_policy, average_reward, memoryless_policy
from latent_tensor.models.pomdp.plans import Estimate, Plan, evaluate
from latent_tensor.models.pomdp.point_based import N_BELIEFS, point_based
from latent_tensor.models.progress import progress_bar


class POMDP(MomentModel):
    """An action moves a hidden state, pays a reward, and shows an observation of the state reached.

    Args:
        n_states: The number of hidden states.
        discount: The worth of a reward one step later, for `plan` and `evaluate`.
        refine: Whether EM and a search follow the method of moments.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed.
        progress: Whether to show a bar; by default on a terminal.

    Attributes:
        states_, actions_, observations_: The labels, in the order of the arrays' axes.
        start_: (S,), P(first state).
        transitions_: (A, S, S), P(state reached | action, state).
        emissions_: (A, S, O), P(observation | action, state reached).
        rewards_: (A, S), the expected reward of an action in the state where it is taken.
        tables_: Those four as one object.
        n_iter_, converged_: The passes of EM, and whether the last ascent came to rest.
        notes_: What a reader should know about the fit.
    """

    _SAVED: ClassVar[dict[str, str | None]] = {
        **{"start_": "s", "transitions_": "ass", "emissions_": "aso", "rewards_": "as"},
        **dict.fromkeys(["states_", "actions_", "observations_", "_noise", "_payoffs"]),
        **dict.fromkeys(["n_iter_", "converged_"]),
    }

    def __init__(
        self,
        n_states: int = 2,
        *,
        discount: float = 0.95,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_states = n_states
        self.discount = discount
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        columns: Mapping[str, Hashable] | None = None,
        observation_first: bool = False,
    ) -> Self:
        """Learn from a table with a row a step: episode, action, observation and reward.

        Args:
            columns: The table's own names for any of those four.
            observation_first: A row's observation was seen before its action, and not after it.
        """
        n_states = as_count(self.n_states, "n_states")
        refine, rng = self._flag("refine"), as_generator(self.random_state)
        self._discount()
        steps = read_steps(X, columns, observation_first)
        with open_cpu(self.n_jobs) as device, progress_bar("POMDP", self.progress) as bar:
            learnt = learn(steps, n_states, refine, rng, device, bar.update)
        with self._all_or_nothing():
            self._adopt(learnt.tables, None, steps.action_labels, steps.observation_labels)
            self.n_iter_, self.converged_ = learnt.n_iter, learnt.converged
            return self._tell(learnt.notes)

    @classmethod
    def from_tables(
        cls,
        tables: Tables | tuple[Any, ...],
        *,
        discount: float = 0.95,
        states: Any = None,
        actions: Any = None,
        observations: Any = None,
    ) -> Self:
        """A model of (start, transitions, emissions, rewards). Labels default to 0, 1, 2, …"""
        if not isinstance(tables, Tables) and len(tables) != 4:
            raise ValueError("tables must be (start, transitions, emissions, rewards).")
        tables = tables if isinstance(tables, Tables) else Tables(*tables)
        model = cls(tables.n_states, discount=discount)
        model._discount()
        model._adopt(tables, states, actions, observations)
        model.n_iter_, model.converged_ = 0, True
        return model._tell([])

    def write_pomdp(self, path: str | os.PathLike[str]) -> None:
        """Write Cassandra's format, from which `read_pomdp` gives the same model."""
        write_cassandra(path, *self._parts(), self._discount())

    def update_belief(self, belief: Any, action: Hashable, observation: Hashable) -> np.ndarray:
        """P(state) after an action and its observation, from the belief before or `start_`."""
        following, possible = updated(*self._parts(), belief, action, observation)
        if not possible:
            code_of(observation, self.observations_, "observations")
            raise ValueError(
                f"The observation {observation!r} cannot follow the action {action!r} from this "
                "belief: the model gives it probability 0."
            )
        return following

    def plan(self, n_beliefs: int = N_BELIEFS) -> Plan:
        """Maximise the discounted reward from the start, by point-based value iteration."""
        (tables, labels), n_beliefs = self._parts(), as_count(n_beliefs, "n_beliefs")
        rng = as_generator(self.random_state)
        with open_cpu(self.n_jobs) as device, progress_bar("Plan", self.progress) as bar:
            return point_based(tables, labels, self._discount(), n_beliefs, rng, device, bar.update)

    def evaluate(self, plan: Plan, n_episodes: int | None = None) -> Estimate:
        """The discounted value here of a plan, which keeps its beliefs in its own model."""
        tables, labels = self._parts()
        if not isinstance(plan, Plan):
            raise TypeError("evaluate takes a plan. For a memoryless policy, use average_reward.")
        rng = as_generator(self.random_state)
        with open_cpu(self.n_jobs) as device:
            return evaluate(tables, plan, labels, self._discount(), n_episodes, rng, device)

    def memoryless_policy(self, floor: float = 0.0) -> pd.DataFrame:
        """P(action | last observation) for the most average reward, with no entry below `floor`."""
        tables, labels = self._parts()
        rng = as_generator(self.random_state)
        policy = memoryless_policy(tables, floor, n_starts=None, rng=rng)
        return pd.DataFrame(policy, labels.observations, labels.actions)

    def average_reward(self, policy: Any = None) -> float:
        """The reward a step of a memoryless policy in the long run; by default of random play."""
        tables, labels = self._parts()
        return average_reward(tables, as_policy(policy, labels))

    def simulate(
        self, n_steps: int, policy: Any = None, *, n_episodes: int = 1, random_state: Any = None
    ) -> pd.DataFrame:
        """Episodes of `n_steps` each, as `fit` takes them, under a plan or a memoryless policy.

        Play is random by default, and the seed is the model's.
        """
        (tables, labels), rng = self._parts(), self._rng(random_state)
        shape = as_count(n_episodes, "n_episodes"), as_count(n_steps, "n_steps")
        if isinstance(policy, Plan):
            path = policy.walk(tables, policy.translation(labels), shape, rng)
        else:
            path = walk(tables, as_policy(policy, labels), *shape, rng)
        return path.frame(tables, labels, rng)

    def environment(self, random_state: Any = None) -> Environment:
        """A simulator with Gymnasium's `reset` and `step`. The default seed is the model's."""
        return Environment(self._parts()[0], self._rng(random_state))

    def _adopt(self, tables: Tables, *labels: Any) -> None:
        self.tables_ = tables = tables.checked()
        self.states_, self.actions_, self.observations_ = Labels.of(tables, *labels)
        self.start_, self.transitions_, self.emissions_ = tables.dynamics
        self.rewards_, self._noise = tables.rewards, float(tables.noise)
        self._payoffs = None if tables.payoffs is None else list(tables.payoffs)

    def _check_loaded(self) -> None:
        payoffs = None if self._payoffs is None else Payoffs(*self._payoffs)
        arrays = self.start_, self.transitions_, self.emissions_, self.rewards_
        tables = Tables(*arrays, self._noise, payoffs)
        self._adopt(tables, self.states_, self.actions_, self.observations_)

    def _parts(self) -> tuple[Tables, Labels]:
        check_is_fitted(self)
        return self.tables_, Labels(self.states_, self.actions_, self.observations_)

    def _discount(self) -> float:
        if not (isinstance(self.discount, numbers.Real) and 0 <= float(self.discount) <= 1):
            raise ValueError(f"discount must be a number from 0 to 1, not {self.discount!r:.40}.")
        return float(self.discount)

    def _rng(self, random_state: Any) -> np.random.Generator:
        return as_generator(self.random_state if random_state is None else random_state)


def read_pomdp(path: str | os.PathLike[str], *, encoding: str = "utf-8") -> POMDP:
    """Read a model in Cassandra's `.pomdp` format."""
    tables, labels, discount = read_cassandra(Path(path).expanduser(), encoding)
    return POMDP.from_tables(tables, discount=discount, **labels._asdict())
