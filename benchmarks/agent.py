"""SM-UCRL against learners that take observations for states.

Seeds from 0 draw the models and are all reported: 30 of the ordinary family, where leads are small,
and 10 of the aliased. Plots show the first ten. The peers are tuned on each family's seeds 100 to
159, for the same number of steps.

Regret is the expectation of t·best − Σ rewards, a sum whose noise would hide it. It is summed from
each step's V(state, observation) − Q(state, action) under the best memoryless policy, and so is the
lead in reward, alike for all learners. That is still too noisy for a curve where the policy is
stochastic and near the best, so SM-UCRL's own regret is summed from the average reward of each
epoch's policy. "Reward a step" is as paid. A learner that never settles remembers through its own
table, so its regret can be negative.

Leads are skewed, as a peer now and then keeps a wrong action for good. So their mean has a BCa
bootstrap interval, and their median an exact two-sided sign test.
"""

import itertools
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import stats

import latent_tensor as lt
from benchmarks.agent_peers import PEERS, TUNED, as_world
from benchmarks.timing import timed
from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.models.pomdp.agent.epochs import Epochs
from latent_tensor.models.pomdp.agent.optimism import policy_values
from latent_tensor.models.pomdp.memoryless import average_reward, memoryless_policy

N_STEPS, SEEDS, TUNING_SEEDS = 200_000, range(30), range(100, 160)
_NEARLY_ONE = 1 - 1e-8
_LEADS = "mean lead", "median lead", "seeds ahead", "sign test p"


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


FAMILIES = {"ordinary": ordinary_model, "aliased": aliased_model}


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


def ours(tables, seed, n_steps=N_STEPS, refine=True):
    watched = Watched(tables)
    agent = lt.SpectralAgent(tables.n_states, refine=refine, random_state=seed)
    agent.fit(watched, n_steps)
    return agent.rewards_, np.reshape(watched.path, (-1, 3)), agent.epochs_


def peer(name, settings, tables, seed):
    return PEERS[name][0](as_world(tables), N_STEPS, np.random.default_rng(seed), *settings)


def descend(name, judges, settings):
    """Try every rung of each ladder in turn, until none lowers the regret in all."""
    totals = {}

    def offer(settings):
        """A setting is dropped once it has passed the best. Regret may be negative."""
        least, total = min(totals.values(), default=np.inf), 0
        for seed, judge in judges.items():
            if total < abs(least) and settings not in totals:
                total += judge.losses(peer(name, settings, judge.tables, seed)[1]).sum()
        totals.setdefault(settings, total)

    offer(settings)
    n_tried = 0
    while n_tried < (n_tried := len(totals)):
        for axis, ladder in enumerate(PEERS[name][1].values()):
            best = min(totals, key=totals.get)
            for rung in ladder:
                offer((*best[:axis], rung, *best[axis + 1 :]))
    best = min(totals, key=totals.get)
    return best, totals[best] / len(judges)


def tuning(options):
    """Takes minutes. `TUNED` holds the best row of each family and peer."""
    for family_name, family in FAMILIES.items():
        judges = {seed: Judge(family(seed)) for seed in TUNING_SEEDS}
        for name, (_, ladders, starts) in PEERS.items():
            for start in (*starts, TUNED[family_name][name]):
                best, regret = descend(name, judges, start)
                row = {"family": family_name, "peer": name, "mean regret": regret}
                yield row | {"settings": str(dict(zip(ladders, best, strict=True)))}


def lead(differences):
    """Columns for paired differences in regret, as reward a step."""
    leads = differences / N_STEPS
    ends = stats.bootstrap([leads], np.mean, rng=0).confidence_interval
    ahead = int((leads > 0).sum())
    cells = (
        f"{leads.mean():.5f} ({ends.low:.5f} to {ends.high:.5f})",
        f"{np.median(leads):.5f}",
        f"{ahead} of {len(leads)}",
        f"{stats.binomtest(ahead, len(leads)).pvalue:.2g}",
    )
    return dict(zip(_LEADS, cells, strict=True))


def interval(values, digits):
    error = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{np.mean(values):,.{digits}f} ± {error:,.{digits}f}"


def exponent(losses):
    """The slope of log mean regret on log t, over the last tenfold growth in t."""
    steps = np.geomspace(losses.shape[1] // 10, losses.shape[1], 20).astype(int)
    regret = losses.mean(axis=0).cumsum()[steps - 1]
    return float(np.polyfit(np.log(steps), np.log(regret), 1)[0]) if regret.min() > 0 else "-"


def _race(family, learners, seeds, picture=None):
    """The first learner is the one whose lead is shown."""
    judges, curves, first = [Judge(family(seed)) for seed in seeds], {}, None
    best, fixed = np.array([(judge.best, judge.deterministic) for judge in judges]).T
    print(f"Best memoryless policy {best.mean():.4f}; deterministic {fixed.mean():.4f}\n")
    for label, learner in learners.items():
        seconds, rewards, losses, gaps = [], [], [], []
        for seed, judge in zip(seeds, judges, strict=True):
            took, (paid, path, *epochs) = timed(learner, judge.tables, seed)
            seconds.append(took)
            rewards.append(paid.mean())
            losses.append(judge.losses(path, *epochs))
            gaps.append(judge.losses(path).sum())
        losses = np.array(losses)
        curves[label], regrets = -losses[:10], losses.sum(axis=1)
        leads = dict.fromkeys(_LEADS, "-") if first is None else lead(np.subtract(gaps, first))
        first = first or gaps
        yield {
            "learner": label,
            "reward a step": interval(rewards, 4),
            "mean regret": float(regrets.mean()),
            "median regret": float(np.median(regrets)),
            **leads,
            "exponent": exponent(losses),
            "seconds": float(np.median(seconds)),
        }
    if picture:
        ax = lt.plots.regret(curves, 0)
        name = picture.stem.removeprefix("regret-").title()
        ax.set_title(f"{name} models: mean of ten seeds, with 95% intervals", loc="left")
        ax.figure.savefig(picture, dpi=80)


def _against_peers(name, seeds, options):
    learners = {"SM-UCRL": ours}
    learners |= {each: partial(peer, each, settings) for each, settings in TUNED[name].items()}
    picture = options.pictures and Path(options.pictures) / f"regret-{name}.png"
    yield from _race(FAMILIES[name], learners, seeds, picture)


def ordinary(options):
    yield from _against_peers("ordinary", SEEDS, options)


def aliased(options):
    yield from _against_peers("aliased", SEEDS[:10], options)


def _from_random_starts(tables, seed):
    """The agent with random tables wherever it would learn new ones by moments."""
    rng = np.random.default_rng(seed)

    def draw(epochs):
        a, s, o = tables.n_actions, tables.n_states, len(epochs.player.codes)
        moves, seen = rng.dirichlet(np.ones(s), (a, s)), rng.dirichlet(np.ones(o), s)
        return Tables(np.full(s, 1 / s), moves, np.array([seen] * a), rng.random((a, s)))

    with mock.patch.object(Epochs, "_by_moments", draw):
        return ours(tables, seed)


def starts(options):
    """What the moments bring to the agent, and what they do alone."""
    learners = {
        "moments and EM": ours,
        "random starts and EM": _from_random_starts,
        "moments alone": partial(ours, refine=False),
    }
    for name, family in FAMILIES.items():
        for row in _race(family, learners, SEEDS[:10]):
            yield {"family": name} | row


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
