"""Learning POMDPs: the error's rate, the worth of plans on learnt models, and the start's gain."""

import statistics
import warnings

import numpy as np

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.planning import KNOWN
from benchmarks.timing import timed
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.pairing import best_partners
from latent_tensor.models.pomdp.learning import search
from latent_tensor.models.pomdp.learning.clusters import cluster_start, count_states
from latent_tensor.models.pomdp.learning.likelihood import PLAIN, Likelihood, Tally
from latent_tensor.models.pomdp.learning.moments import three_view_start
from latent_tensor.models.pomdp.learning.steps import read_steps
from latent_tensor.models.pomdp.learning.symbols import as_symbols

CLASSICS = "tiger.95", "paint.95", "cheese.95", "shuttle.95"
OTHERS = "1d", "parr95.95", "loadunload", "4x3.95", "network"
SIZES = 4_000, 16_000, 64_000, 256_000
EPISODE, N_EPISODES = 200, 500
_NEAR = 20  # nats


def table_error(truth, found):
    """The root mean square over transitions, observations and rewards, with the states paired."""
    gaps = abs(truth.observations[:, :, None] - found.observations[:, None]).sum(axis=(0, 3))
    order = best_partners(-gaps)[0]
    errors = (
        truth.transitions - found.transitions[:, order][:, :, order],
        truth.observations - found.observations[:, order],
        truth.rewards - found.rewards[:, order],
    )
    return float(np.sqrt(np.mean([np.mean(error**2) for error in errors])))


def rate(options):
    """Under a policy that depends on the observation. A slope of −0.5 is 1/√n."""
    for shape in (3, 2, 6), (6, 4, 8):
        errors = np.empty((2, len(SIZES), 2 * options.seeds))
        seconds = errors.copy()
        for i, seed in np.ndindex(errors.shape[1:]):
            truth = lt.datasets.make_pomdp(*shape, n_steps=1, random_state=seed).tables
            policy = np.random.default_rng(seed).dirichlet([1] * shape[1], shape[2])
            policy = 0.7 * policy + 0.3 / shape[1]
            steps = lt.POMDP.from_tables(truth).simulate(SIZES[i], policy, random_state=[seed, i])
            for refine in 0, 1:
                seconds[refine, i, seed], model = _fit(steps, shape[0], options, bool(refine))
                errors[refine, i, seed] = table_error(truth, model.tables_)
        for refine, means in enumerate(errors.mean(axis=2)):
            yield {
                "states, actions, observations": shape,
                "refine": bool(refine),
                **{f"error at {n:,}": error for n, error in zip(SIZES, means, strict=True)},
                "slope": np.polyfit(np.log(SIZES), np.log(means), 1)[0],
                "s at the most": np.median(seconds[refine, -1]),
            }


def classics(options, names=CLASSICS):
    """Plans on models learnt from 100,000 random steps, evaluated in the true model."""
    for name in names:
        world, shares, seconds = _read(name), [], []
        for seed in range(options.seeds):
            steps = world.simulate(EPISODE, n_episodes=N_EPISODES, random_state=100 + seed)
            taken, model = _fit(steps, world.n_states, options, discount=world.discount)
            shares.append(world.evaluate(model.plan()).value / KNOWN[name])
            seconds.append(taken)
        yield {
            "model": name,
            "least % of the optimum": f"{100 * min(shares):.1f}",
            "mean %": f"{100 * np.mean(shares):.1f}",
            "s to fit": statistics.median(seconds),
        }


def others(options):
    return classics(options, OTHERS)


def starts(options):
    """Runs within 20 nats of the best evidence of all four, and their passes, on 20,000 steps."""
    planted = lt.datasets.make_pomdp(6, 3, 8, n_steps=1).tables
    worlds = {"planted": lt.POMDP.from_tables(planted)} | {name: _read(name) for name in CLASSICS}
    for name, world in worlds.items():
        runs = [_race(world, seed, options.cores) for seed in range(options.seeds)]
        row = {"model": name}
        for way in runs[0]:
            n_best = sum(run[way][0] > max(run.values())[0] - _NEAR for run in runs)
            passes = statistics.median(run[way][1] for run in runs)
            row[way] = f"{n_best} of {len(runs)}; {passes:.0f} passes"
        yield row


def _race(world, seed, cores):
    rng, size, passes = np.random.default_rng(seed), world.n_states, []
    symbols = as_symbols(read_steps(world.simulate(EPISODE, n_episodes=100, random_state=rng)), rng)
    sizes, results = (size, size + search.n_spare(size)), {}
    moments = three_view_start(symbols, size, rng).tally, cluster_start(symbols, sizes[1], rng)
    drawn = [count_states(symbols, rng.integers(k, size=len(symbols)), k) for k in sizes]
    drawn = [Tally(*(x * rng.exponential(size=x.shape) for x in tally)) for tally in drawn]
    with open_cpu(cores) as device:
        likelihood = Likelihood(symbols, device, lambda: passes.append(1))
        for kind, (views, clusters) in ("moments", moments), ("random", drawn):
            passes.clear()
            fit = search.best_form(likelihood, search.settle(likelihood, views, PLAIN))
            results[f"{kind}, EM"] = fit.evidence, len(passes)
            passes.clear()
            fit = search.best_form(likelihood, search.search(likelihood, views, clusters, rng))
            results[f"{kind}, search"] = fit.evidence, len(passes)
    return results


def _read(name):
    return lt.read_pomdp(data_folder() / "pomdp" / f"{name}.pomdp")


def _fit(steps, n_states, options, refine=True, discount=0.95):
    model = lt.POMDP(n_states, discount=discount, refine=refine, n_jobs=options.cores)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return timed(model.fit, steps)
