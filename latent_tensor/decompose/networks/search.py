"""`search_structure`: a climb from rank one, and more from near its end."""

import math
from collections.abc import Iterator
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from latent_tensor.decompose.networks.climb import Climb
from latent_tensor.decompose.networks.fitting import Fit, Stop, polish
from latent_tensor.decompose.networks.growth import Grower, grown
from latent_tensor.decompose.networks.ledger import FINE, Ledger
from latent_tensor.decompose.networks.objective import Loss, Objective, scaled
from latent_tensor.decompose.networks.savings import cut, merged, splits
from latent_tensor.decompose.networks.web import Ends, Web, as_web, bond
from latent_tensor.decompose.trains.svd import tensor_train
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import TensorNetwork
from latent_tensor.tensors.target import as_target

MAX_ORDER = 32
_EXACT = 1e-13  # the error that rounding leaves
# Further climbs may cost this share of the first, or a small search's few seconds.
_RETRY_SHARE, _RETRY_WORK = 0.2, 2e8
_PAST_BUDGET = 2  # times the budget, up to which one climb goes
# A completion with at least this budget is too dear to climb again from its end. Instead so many
# climbs go to each share of the budget, and are compared as if the loss fell by a power of size.
_HEATS_FROM, _HEATS, _HEAT_STEPS, _SLOPE = 2000, ((6, 0.3), (3, 0.55)), 40, 0.4
_LAST_STEPS = 400
# From so many observed entries, a share of them is set aside, up to a number.
_MANY, _SHARE_ASIDE, _ENOUGH_ASIDE = 30_000, 0.2, 12_000
_RIVAL = 4  # times the best network's parameters, up to which the train is worth shrinking


def search_structure(
    tensor: Any,
    tol: float | None = None,
    max_parameters: int | None = None,
    *,
    unlisted: str = "zero",
    loss: Loss | None = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> TensorNetwork:
    """Find a small network for a tensor: its graph, its ranks and its cores.

    Starts at rank one and grows the bond that gains the most for its parameters. Bonds that became
    needless are pruned, and cores are split into internal ones or merged where that saves.

    Args:
        tensor: An array, a sparse one or a long table. NaN and masked entries are missing.
        tol: The relative error at which to stop.
        max_parameters: The most numbers that the network may hold. With missing entries both may
            be left out: the search ends where further gains are noise.
        unlisted: What the entries that a sparse tensor does not list are: "zero" or "missing".
        loss: In place of the squared error: `loss(predicted, observed)` returns a number from 0
            up, and its gradient in `predicted`. The error is then √(loss / loss of zeros).
        random_state: The seed of the starts.
        n_jobs: Threads. The result does not depend on them.
    """
    target, rng = as_target(tensor), as_generator(random_state)
    shape, goal = target.shape, min(max(as_tolerance(0 if tol is None else tol), _EXACT), 1) ** 2
    as_count(len(shape), "The tensor's order", most=MAX_ORDER)
    budget = math.inf
    if max_parameters is not None:
        budget = as_count(max_parameters, "max_parameters", least=sum(shape))
    with open_cpu(n_jobs) as device:
        objective = Objective.of(target, unlisted, loss, device)
        if tol is None and max_parameters is None and not objective.is_partial:
            raise ValueError("Say where the search should end: give tol or max_parameters.")
        if objective.total == 0:
            cores, legs = [np.zeros(size) for size in shape], [(m,) for m in range(len(shape))]
            frontier = _frontier({sum(shape): 0.0})
            return TensorNetwork(
                cores, legs, frontier=frontier, labels=target.labels, history=(0.0,)
            )
        count = objective.entries.count
        # A formula misses how far few large errors, or another loss, let a network fit noise.
        is_checked = objective.is_partial and not tol and (loss is not None or count >= _MANY)
        parts = (
            objective.parted(min(_SHARE_ASIDE, _ENOUGH_ASIDE / count), rng) if is_checked else None
        )
        fitted, aside = parts or (objective, None)
        ledger = Ledger(fitted, goal, budget, fitted.rank_one(rng), aside)
        found = _search(ledger, rng)
        if aside or found.loss > goal:
            found = polish(objective, found.web, Stop(_LAST_STEPS, FINE / 10, goal), rng)
    nodes = scaled(found.web.nodes, objective.scale)
    frontier = _frontier(ledger.met | {found.n_parameters: found.loss})
    return TensorNetwork(
        [node.array for node in nodes],
        [node.legs for node in nodes],
        frontier=frontier,
        labels=target.labels,
        history=(*(error for n, error in frontier if n < found.n_parameters), found.loss**0.5),
        converged=tol is None or found.loss <= goal,
    )


def _search(ledger: Ledger, rng: np.random.Generator) -> Fit:
    start, objective = ledger.best, ledger.objective
    train = _train(ledger) if objective.is_plain else None
    if objective.is_partial and _HEATS_FROM <= ledger.budget < objective.entries.count / 2:
        start = _winner_of_heats(ledger, rng)
    Climb(ledger, start, rng).run()
    if train and train.n_parameters <= _RIVAL * ledger.best.n_parameters:
        Climb(ledger, train, rng).run()
    if ledger.best.loss > ledger.goal and (objective.is_plain or ledger.work < _RETRY_WORK):
        _overshoot(ledger, rng)
    most_work = ledger.work + max(_RETRY_SHARE * ledger.work, _RETRY_WORK)
    improved = True
    while improved:
        before, improved = ledger.best, False
        for web, banned in _other_starts(ledger, before.web, rng):
            if ledger.work >= most_work:
                break
            Climb(ledger, ledger.fit(web), rng, banned).run(most_work)
            if improved := set(ledger.best.web.ends()) != set(before.web.ends()):
                break
    return ledger.best


def _winner_of_heats(ledger: Ledger, rng: np.random.Generator) -> Fit:
    """Early bonds decide much, and small networks are cheap: try several, and keep the best."""
    fits = [ledger.best] * _HEATS[0][0]
    for count, share in _HEATS:
        fits = [Climb(ledger, x, rng).wander(share * ledger.budget) for x in fits[:count]]
        fits = [ledger.note(ledger.fit(x.web, _HEAT_STEPS, FINE)) for x in fits]
        fits.sort(key=lambda x: ledger.score(x) * x.n_parameters**_SLOPE)
    return fits[0]


def _overshoot(ledger: Ledger, rng: np.random.Generator) -> None:
    """Climb past the budget and come back: the way to a small network may lead by larger ones."""
    if (best := ledger.best).n_parameters * _PAST_BUDGET < ledger.budget:
        return  # something else ended the climb
    wider = Ledger(ledger.objective, ledger.goal, _PAST_BUDGET * ledger.budget, best.web)
    Climb(wider, wider.best, rng).run(work := max(ledger.work, _RETRY_WORK) / 2)
    Climb(ledger, ledger.note(wider.best), rng).run(ledger.work + work)


def _train(ledger: Ledger) -> Fit | None:
    """The TT-SVD, split further, if within the budget. It meets any goal, and bounds a climb."""
    objective, tol = ledger.objective, 0.99 * ledger.goal**0.5
    n_jobs = objective.entries.device.workers.n_threads
    train = tensor_train(objective.observed, tol=tol, n_jobs=n_jobs)
    if train.n_parameters > _RIVAL * ledger.budget:
        return None
    web = merged(as_web(TensorNetwork.from_format(train).nodes))
    loss = objective.loss_of(web)
    while 4 * web.n_parameters < objective.entries.count:  # else its SVDs are dear
        options = splits(web, 0, max(ledger.goal - loss, 0) / len(web.nodes))
        if not (largest := max(options, key=lambda saving: saving.size, default=None)):
            break
        leaner = merged(as_web(largest.nodes))
        if (higher := objective.loss_of(leaner)) > ledger.goal:
            break
        web, loss = leaner, higher
    return ledger.note(Fit(web, (loss,))) if web.n_parameters <= ledger.budget else None


def _other_starts(
    ledger: Ledger, web: Web, rng: np.random.Generator
) -> Iterator[tuple[Web, Ends | None]]:
    """Networks to climb again from, each with a bond that it must do without.

    A climb errs by a bond too many, or by one too few whose work a path of other bonds then does.
    """
    for ends in sorted(web.ends(), key=lambda x: (web.rank(*x), web.weights[bond(*x)][-1])):
        yield as_web(cut(web, ends, 1)), ends
    absent = sorted(set(combinations(range(len(web.nodes)), 2)) - set(web.ends()))
    for ends in web.ends():
        web = as_web(cut(web, ends, 2)) if web.rank(*ends) > 2 else web
    grower = Grower(ledger.objective, web := ledger.fit(web).web, rng)
    growths = [
        grower.propose(x) for x in absent if web.slice_size(*x) + web.n_parameters <= ledger.budget
    ]
    for growth in sorted(growths, key=lambda growth: -growth.rate)[: len(web.nodes) // 2]:
        yield grown(web, growth), None


def _frontier(met: dict[int, float]) -> tuple[tuple[int, float], ...]:
    """The parameters and error of each network that beat all smaller ones."""
    counts = sorted(met)
    least = accumulate((met[count] for count in counts), min)
    return tuple((n, x**0.5) for n, x in zip(counts, least, strict=True) if x == met[n])
