"""`SpectralAgent`: reinforcement learning where the state is hidden."""

from bisect import bisect
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data.pomdp.tables import Tables, as_distributions
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.pomdp.agent.epochs import Epochs
from latent_tensor.models.pomdp.agent.playing import (
    END,
    Player,
    Record,
    actions_of,
    as_label,
    thresholds,
)
from latent_tensor.models.pomdp.estimator import POMDP
from latent_tensor.models.pomdp.learning.likelihood import Form
from latent_tensor.models.pomdp.learning.steps import RESET
from latent_tensor.models.pomdp.memoryless import memoryless_policy
from latent_tensor.models.progress import progress_bar

_N_STEPS, _MAX_STEPS = 100_000, 10**8
_MAX_PAIRS = 2000  # of a state and an action: each epoch solves a system in them


class SpectralAgent(MomentModel):
    """SM-UCRL (Azizzadenesheli, Lazaric and Anandkumar 2016), for a Gymnasium-like environment.

    It seeks the memoryless policy with the most reward a step, or an episode if episodes end.

    Args:
        n_states: The most hidden states, not counting terminal ones.
        refine: Whether EM follows the method of moments. Without it, far more must be explored.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed, of the environment too.
        progress: Whether to show a bar; by default on a terminal.

    Attributes:
        model_: The `POMDP` learnt from all the steps.
        policy_: P(action | observation), the best in `model_`, with no exploration.
        rewards_: The reward of each step taken.
        returns_: Their sum in each episode, those cut short by the end of a call included.
        epochs_: The step at which each epoch began, and then the number of steps.
        actions_, observations_: The labels; observations in the order first seen.
    """

    _SAVED: ClassVar[dict[str, str | None]] = {
        **{"_start": "s", "_transitions": "ass", "_emissions": "aso", "_means": "as"},
        **{"_taken": "n", "_seen": "n", "_paid": "n", "_policy": "oa", "epochs_": "e"},
        **dict.fromkeys(["actions_", "observations_", "_form", "_limit", "_discount"]),
    }
    actions_: pd.Index
    observations_: pd.Index
    epochs_: np.ndarray
    _taken: np.ndarray
    _seen: np.ndarray
    _paid: np.ndarray
    _form: list[bool]
    _limit: int
    _first: int

    def __init__(
        self,
        n_states: int = 2,
        *,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_states = n_states
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, environment: Any, n_steps: int = _N_STEPS) -> Self:
        """Learn from nothing, by taking `n_steps` in the environment."""
        return self._tell(self._learn(environment, n_steps, False))

    def partial_fit(self, environment: Any, n_steps: int = _N_STEPS) -> Self:
        """Reset the environment and take `n_steps` more, keeping all that was learnt."""
        return self._tell(self._learn(environment, n_steps, self.__sklearn_is_fitted__()))

    def predict(self, observation: Any) -> int:
        """Draw an action from `policy_`. After an observation never seen, all are as likely."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        try:
            row = self._rows[observation]
        except (KeyError, TypeError):
            row = self._rows.get(as_label(observation), self._unseen)
        return self._first + bisect(row, self._rng.random())

    @property
    def model_(self) -> POMDP:
        discount = {"discount": self._discount} if self._discount < 1 else {}
        labels = {"actions": self.actions_, "observations": self.observations_}
        return POMDP.from_tables(self._tables(), **discount, **labels)

    @property
    def policy_(self) -> pd.DataFrame:
        check_is_fitted(self)
        labels = self.observations_.rename("observation"), self.actions_.rename("action")
        return pd.DataFrame(self._policy, *labels, copy=True)

    @property
    def rewards_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._paid[self._taken != RESET]

    @property
    def returns_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.add.reduceat(self._paid, np.flatnonzero(self._taken == RESET))

    def _learn(self, environment: Any, n_steps: int, resumes: bool) -> tuple[str, ...]:
        """Take the steps, keep what was learnt, and give the notes."""
        actions = actions_of(environment)
        n_states = as_count(self.n_states, "n_states", most=_MAX_PAIRS // len(actions))
        n_steps = as_count(n_steps, "n_steps", most=_MAX_STEPS)
        refine = self._flag("refine")
        if resumes and not actions.equals(self.actions_):
            raise ValueError(
                f"The agent has learnt with {len(self.actions_)} actions from {self._first}, and "
                f"this environment has {len(actions)} from {actions.start}. Call fit to start anew."
            )
        bounds = self.epochs_.tolist() if resumes else [0]
        rng = self._generator(bounds[-1])
        if resumes:
            record = Record(self._taken, self._seen, self._paid)
            player = Player(environment, record, self.observations_, self._limit, rng)
        else:
            record = Record(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
            player = Player(environment, record, [], 0, rng)
        last = (self._tables(), Form(*self._form)) if resumes else None
        with open_cpu(self.n_jobs) as device, progress_bar("Agent", self.progress) as bar:
            bar.total, bar.unit = n_steps, " steps"
            epochs = Epochs(player, n_states, refine, bounds, rng, device)
            found = epochs.run(n_steps, last, bar.update)
        policy = memoryless_policy(tables := found.tables, discount=epochs.discount, rng=rng)
        with self._all_or_nothing():
            self._start, self._transitions, self._emissions = tables.dynamics
            self._means, self._policy, self._form = tables.rewards, policy, list(found.form)
            self._taken, self._seen, self._paid = player.record
            self._limit, self._discount = player.limit, epochs.discount
            self.actions_, self.observations_ = actions, player.observations
            self.epochs_ = np.array(epochs.bounds)
            self._prepare()
        return found.notes

    def _generator(self, n_taken: int) -> np.random.Generator:
        """From the seed and the steps so far, so that saving and loading change nothing."""
        seed = int(as_generator(self.random_state).integers(2**62))
        return np.random.default_rng([seed, n_taken])

    def _tables(self) -> Tables:
        check_is_fitted(self)
        return Tables(self._start, self._transitions, self._emissions, self._means)

    def _prepare(self) -> None:
        """What `predict` reads."""
        self._first, n = int(self.actions_[0]), len(self.actions_)
        self._rows = dict(zip(self.observations_, thresholds(self._policy), strict=True))
        self._rows.pop(END, None)
        self._unseen = thresholds(np.full((1, n), 1 / n))[0]
        self._rng = self._generator(int(self.epochs_[-1])).spawn(1)[0]

    def _check_loaded(self) -> None:
        self.model_  # noqa: B018 (checks the tables and the labels)
        as_distributions(self._policy, "policy")
        taken, seen, bounds = self._taken, self._seen, self.epochs_
        if not (
            all(codes.dtype.kind == "i" for codes in (taken, seen, bounds))
            and taken[0] == RESET
            and np.isin(taken, [RESET, *range(len(self.actions_))]).all()
            and 0 <= seen.min() <= seen.max() < len(self.observations_)
            and (bounds[0], bounds[-1]) == (0, (taken != RESET).sum())
            and (np.diff(bounds) > 0).all()
        ):
            raise ValueError("its steps disagree with its labels or its epochs")
        self._prepare()
