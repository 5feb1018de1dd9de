"""The point-based planner, beside the textbook method in NumPy and beside known values."""

import os
from pathlib import Path

import numpy as np

import latent_tensor as lt
from benchmarks.planning_models import lock, oracle_walk, planted, rock_sample
from benchmarks.timing import median_seconds, timed

# Lower bounds from point-based value iteration on up to 400 beliefs.
KNOWN = {
    "tiger.95": 19.3714,
    "tiger.aaai": 1.9334,
    "1d": 1.2603,
    "paint.95": 3.2936,
    "cheese.95": 3.4862,
    "shuttle.95": 32.8897,
    "parr95.95": 7.2010,
    "loadunload": 4.5633,
    "4x3.95": 1.8896,
    "4x4.95": 3.7323,
    "network": 293.1817,
    "hallway": 0.9085,
    "hallway2": 0.3537,
}
_PATIENCE = 5  # seconds for the textbook method


def classics(options):
    """The default plan; and the time to 99% of the known value, each side on its fewest beliefs."""
    for name, known in KNOWN.items():
        model = lt.read_pomdp(Path(os.environ["LATENT_TENSOR_DATA"]) / "pomdp" / f"{name}.pomdp")
        row, goal = _measure(name, model, known), 0.99 * known
        sizes = 8 * 2 ** np.arange(8)
        fewest = next(n for n in sizes if model.plan(n).value() >= goal)
        row["s to 99%"] = median_seconds(model.plan, fewest)
        row["NumPy, s to 99%"] = "never"
        for n in sizes:
            seconds, value = timed(_textbook, model, n, goal)
            if value >= goal or seconds > _PATIENCE:
                row["NumPy, s to 99%"] = seconds if value >= goal else f"over {_PATIENCE}"
                break
        yield row


def others(options):
    """Larger and more far-sighted models. The known values are exact."""
    yield _measure("rocks 4×4, 4", rock_sample(4, [(3, 1), (2, 1), (1, 3), (1, 0)]))
    yield _measure("rocks 5×5, 5", rock_sample(5, [(2, 4), (0, 4), (3, 3), (2, 2), (4, 1)]))
    yield _measure("lock of 80", lock(80, 0.99), 0.99**79 / (1 - 0.99**80))
    yield _measure("oracle 15 away", oracle_walk(15, 0.99), 0.99**28 / (1 - 0.99**29))
    yield _measure("planted", planted(20, 4, 10, 0.95))


def _measure(name, model, known=None):
    model.evaluate(model.plan(4), 2)
    seconds, plan = timed(model.plan)
    value, error = model.evaluate(plan, 1000)
    return {
        "model": name,
        "S/A/O": f"{len(model.states_)}/{len(model.actions_)}/{len(model.observations_)}",
        "known": "" if known is None else f"{known:.4f}",
        "bound": f"{plan.value():.4f}",
        "simulated": f"{value:.3f} ± {error:.3f}",
        "s": seconds,
    }


def _textbook(model, n_beliefs, goal):
    """Synchronous backups through BLAS on the beliefs of random play, until the goal or rest."""
    steps = model.simulate(40, n_episodes=1 + n_beliefs // 8)
    a, o = (
        labels.get_indexer(steps[column]).reshape(-1, 40).T
        for labels, column in [(model.actions_, "action"), (model.observations_, "observation")]
    )
    moves, emissions, discount = model.transitions_, model.emissions_, model.discount
    found = [np.tile(model.start_, (a.shape[1], 1))]
    for actions, observations in zip(a, o, strict=True):
        joint = (found[-1][:, None] @ moves[actions])[:, 0] * emissions[actions, :, observations]
        found.append(joint / joint.sum(axis=1, keepdims=True))
    distinct = np.random.default_rng(0).permutation(np.unique(np.vstack(found).round(6), axis=0))
    beliefs = np.vstack([model.start_, distinct[:n_beliefs]])
    after = (beliefs @ moves)[:, :, None] * emissions.transpose(0, 2, 1)[:, None]
    systems = np.eye(len(model.start_)) - discount * moves
    vectors = np.linalg.solve(systems, model.rewards_[..., None])[..., 0]
    values = (beliefs @ vectors.T).max(axis=1)
    while values[0] < goal:
        best = (after.reshape(-1, after.shape[-1]) @ vectors.T).argmax(axis=1)
        later = np.einsum("abos,aso->abs", vectors[best].reshape(after.shape), emissions)
        backed = model.rewards_[:, None] + discount * later @ moves.transpose(0, 2, 1)
        actions = np.einsum("abs,bs->ab", backed, beliefs).argmax(axis=0)
        vectors = np.vstack([backed[actions, np.arange(len(beliefs))], vectors])
        scores = beliefs @ vectors.T
        vectors, before, values = vectors[np.unique(scores.argmax(axis=1))], values, scores.max(1)
        if (values - before).max() < 1e-4 * goal:
            break
    return values[0]
