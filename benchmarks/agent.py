"""SM-UCRL against learners that take observations for states.

Seeds 0 to 9 draw the models and are all reported. The peers' settings are the best of a grid on
each family's seeds 100 to 109, for the same number of steps.

Regret is the expectation of t·best − Σ rewards, a sum whose noise would hide it. For the peers it
is summed from each step's V(state, observation) − Q(state, action) under the best memoryless
policy. That is still too noisy where the policy is stochastic and near the best, so SM-UCRL's is
summed from the average reward of each epoch's policy. "Reward a step" is as paid, for all.
"""

import itertools
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import latent_tensor as lt
from benchmarks.agent_peers import GRIDS, as_world
from benchmarks.timing import timed
from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.models.pomdp.agent.optimism import policy_values
from latent_tensor.models.pomdp.memoryless import average_reward, memoryless_policy

N_STEPS, SEEDS, TUNING_SEEDS = 200_000, range(10), range(100, 110)
_NEARLY_ONE = 1 - 1e-8


def ordinary_model(seed):
    return lt.datasets.make_pomdp(3, 2, 6, n_steps=1, random_state=seed).tables


def aliased_model(seed):
    """A ring of four states, in two pairs that look alike and need different actions of three.

    The right action moves on and the others stay, so a fixed choice gets stuck. The pairs, their
    actions, the mean rewards, and a tenth of every distribution are random.
    """
    rng, states = np.random.default_rng(seed), np.eye(4)
    looks, needs = rng.permutation(4) % 2, np.empty(4, int)
    for look in range(2):
        needs[looks == look] = rng.choice(3, 2, replace=False)
    right = np.arange(3)[:, None] == needs
    moves = np.where(right[..., None], np.roll(states, 1, axis=1), states)
    moves = 0.9 * moves + 0.1 * rng.dirichlet(np.ones(4), (3, 4))
    seen = 0.9 * np.eye(2)[looks] + 0.1 * rng.dirichlet(np.ones(2), 4)
    rewards = np.where(right, rng.uniform(0.5, 1, (3, 4)), rng.uniform(0, 0.25, (3, 4)))
    return Tables(np.full(4, 0.25), moves, np.array([seen] * 3), rewards, 0.1)


class Judge:
    """The best memoryless policy of a model, from 200 starts and every deterministic policy."""

    def __init__(self, tables):
        choices = itertools.product(np.eye(tables.n_actions), repeat=tables.n_observations)
        fixed = max(map(np.array, choices), key=lambda each: average_reward(tables, each))
        policies = fixed, memoryless_policy(tables, n_starts=200)
        gains = [average_reward(tables, each) for each in policies]
        self.tables, self.deterministic, self.best = tables, gains[0], max(gains)
        values = policy_values(tables, policies[np.argmax(gains)], _NEARLY_ONE)
        reached = np.einsum("ast,ato,to->sa", tables.transitions, tables.observations, values)
        self._gaps = values[..., None] - (tables.rewards.T + _NEARLY_ONE * reached)[:, None]

    def losses(self, path, epochs=None):
        """Each step's regret. An epoch's one policy is read off its steps, and valued exactly."""
        if epochs is None:
            return self._gaps[tuple(np.transpose(path))]
        gains = []
        for steps in np.split(path, epochs[1:-1]):
            counts = np.full(self._gaps.shape[1:], 1e-9)
            np.add.at(counts, (steps[:, 1], steps[:, 2]), 1)
            gains.append(average_reward(self.tables, counts / counts.sum(axis=1, keepdims=True)))
        return np.repeat(self.best - np.array(gains), np.diff(epochs))


class Watched:
    """An environment that notes each step's state, observation and action."""

    def __init__(self, tables):
        self.inner, self.path = lt.POMDP.from_tables(tables).environment(), []
        self.action_space = self.inner.action_space

    def reset(self, seed=None):
        self.outcome = self.inner.reset(seed=seed)
        return self.outcome

    def step(self, action):
        self.path += self.inner.state, self.outcome[0], action
        self.outcome = self.inner.step(action)
        return self.outcome


def ours(tables, seed, n_steps=N_STEPS):
    watched = Watched(tables)
    agent = lt.SpectralAgent(tables.n_states, random_state=seed).fit(watched, n_steps)
    return agent.rewards_, np.reshape(watched.path, (-1, 3)), agent.epochs_


def peer(name, settings, tables, seed):
    return GRIDS[name][0](as_world(tables), N_STEPS, np.random.default_rng(seed), *settings)


def tuned(name, family):
    """The settings with the least regret in all. One is dropped once it has passed the best."""
    judges, least = {seed: Judge(family(seed)) for seed in TUNING_SEEDS}, np.inf
    for settings in GRIDS[name][1]:
        total = 0
        for seed, judge in judges.items():
            if total < least:
                total += judge.losses(peer(name, settings, judge.tables, seed)[1]).sum()
        if total < least:
            least, best = total, settings
    return best


def interval(values, digits):
    error = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{np.mean(values):,.{digits}f} ± {error:,.{digits}f}"


def exponent(losses):
    """The slope of log mean regret on log t, over the last tenfold growth in t."""
    steps = np.geomspace(losses.shape[1] // 10, losses.shape[1], 20).astype(int)
    regret = losses.mean(axis=0).cumsum()[steps - 1]
    return float(np.polyfit(np.log(steps), np.log(regret), 1)[0]) if regret.min() > 0 else "-"


def _race(family, name, options):
    judges = [Judge(family(seed)) for seed in SEEDS]
    best, fixed = np.array([(judge.best, judge.deterministic) for judge in judges]).T
    print(f"Best memoryless policy {best.mean():.4f}; deterministic {fixed.mean():.4f}\n")
    curves, rewards = {}, {}
    learners = {"SM-UCRL": ours}
    for each in GRIDS:
        settings = tuned(each, family)
        learners[f"{each} {settings}"] = partial(peer, each, settings)
    for label, learner in learners.items():
        runs = [timed(learner, j.tables, seed) for seed, j in zip(SEEDS, judges, strict=True)]
        losses = np.array([j.losses(*run[1][1:]) for j, run in zip(judges, runs, strict=True)])
        curves[label.split()[0]] = -losses
        rewards[label] = np.array([run[1][0].mean() for run in runs])
        regrets, ahead = losses.sum(axis=1), losses.sum(axis=1) + curves["SM-UCRL"].sum(axis=1)
        yield {
            "learner": label,
            "reward a step": interval(rewards[label], 4),
            "ours less this": interval(rewards["SM-UCRL"] - rewards[label], 4),
            "regret": interval(regrets, 0),
            "median": float(np.median(regrets)),
            "seeds where ours is less": int((ahead > 0).sum()),
            "exponent": exponent(losses),
            "seconds": float(np.median([run[0] for run in runs])),
        }
    if options.pictures:
        ax = lt.plots.regret(curves, 0)
        ax.set_title(f"{name.title()} models: mean of ten seeds, with 95% intervals", loc="left")
        ax.figure.savefig(Path(options.pictures) / f"regret-{name}.png", dpi=80)


def ordinary(options):
    yield from _race(ordinary_model, "ordinary", options)


def aliased(options):
    yield from _race(aliased_model, "aliased", options)


def gymnasium_tasks(options):
    """The return of `predict` over new episodes, after learning in Gymnasium's own environments."""
    import gymnasium

    tasks = [
        ("FrozenLake-v1", {}, 16, 100_000),
        ("FrozenLake-v1", {"is_slippery": False}, 16, 20_000),
        ("CliffWalking-v1", {"max_episode_steps": 200}, 37, 20_000),
    ]
    for (name, settings, n_states, n_steps), seed in itertools.product(tasks, range(options.seeds)):
        environment = gymnasium.make(name, **settings)
        agent = lt.SpectralAgent(n_states, random_state=seed)
        seconds, returns = timed(agent.fit, environment, n_steps)[0], np.zeros(500)
        for episode in range(len(returns)):
            observation, ended = environment.reset()[0], [False]
            while not any(ended):
                observation, reward, *ended, _ = environment.step(agent.predict(observation))
                returns[episode] += reward
        row = {"environment": f"{name} {settings or ''}", "seed": seed, "steps": n_steps}
        yield row | {"return": interval(returns, 2), "seconds": seconds}
