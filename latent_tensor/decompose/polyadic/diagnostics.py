"""Help with the rank of a CP decomposition."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from latent_tensor.decompose.multilinear.projected import MAX_CORE_CELLS, projection
from latent_tensor.decompose.polyadic import fit
from latent_tensor.decompose.polyadic.uniqueness import kruskal_uniqueness, unit_components
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.pairing import best_partners
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import CP, SparseTensor, Tucker, mode_products
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.target import Target, as_target

if TYPE_CHECKING:
    import pandas as pd

_DEPENDENT = 1e-10  # a factor's singular values below this share of the largest are rounding
# A rank is sound with this consistency and agreement, if it also gains more than noise would: a
# component fitted to noise takes up two or three times its number of parameters in variances.
_CONSISTENT, _AGREED, _CHANCE = 80, 0.9, 4


def core_consistency(
    tensor: Any, cp: CP, *, unlisted: str = "zero", n_jobs: int | None = -1
) -> float:
    """100·(1 − ‖G − I‖² / rank), for the least-squares Tucker core G on the factors of `cp`.

    Near 100 the components need no interactions; with too many it falls towards zero and below
    (Bro and Kiers 2003). Only observed entries count, and `unlisted` is as in `lt.cp`.
    """
    target, (weights, factors) = as_target(tensor), unit_components(cp)
    model = CP(weights / target.scale, factors)
    if model.shape != target.shape:
        raise ValueError(f"The shapes {brief(target.shape)} and {brief(model.shape)} differ.")
    if _core_cells(model) > MAX_CORE_CELLS:
        raise ValueError(
            f"Rank {model.rank} at order {model.order} needs a core past the limit of "
            f"{MAX_CORE_CELLS:,} numbers."
        )
    # The modes share each weight equally, so that their order does not matter.
    shares = abs(model.weights) ** (1 / model.order)
    bases, inverses = [], []
    for factor in factors:
        basis, values, axes = np.linalg.svd(factor * shares, full_matrices=False)
        present = values > _DEPENDENT * values[0]
        bases.append(basis)
        inverses.append(axes.T * present / np.where(present, values, 1))
    excess = _residual_core(target, model, bases, target.lists_observed(unlisted), n_jobs)
    excess = mode_products(excess, inverses, n_jobs=n_jobs)
    return 100 * (1 - float(np.vdot(excess, excess)) / model.rank)


def factor_match_score(a: CP, b: CP, *, weights: bool = True) -> float:
    """How alike two sets of components are, from 0 to 1, whatever their order and scaling.

    A pair scores the product of its cosines, times the ratio of its weights unless `weights` is
    False. The result is the mean in the best pairing, over the components of the lower rank.
    """
    (first, ours), (second, theirs) = unit_components(a), unit_components(b)
    shapes = [tuple(map(len, factors)) for factors in (ours, theirs)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"The shapes {brief(shapes[0])} and {brief(shapes[1])} differ.")
    scores = np.outer(np.sign(first), np.sign(second))
    scores *= math.prod(x.T @ y for x, y in zip(ours, theirs, strict=True))
    if weights:
        larger = np.maximum.outer(abs(first), abs(second))
        scores *= np.minimum.outer(abs(first), abs(second)) / np.where(larger > 0, larger, 1)
    scores[np.ix_(first == 0, second == 0)] = 1
    return float(best_partners(scores.clip(0, 1))[1].sum() / min(scores.shape))


def sweep_ranks(
    tensor: Any,
    ranks: Iterable[int],
    *,
    n_seeds: int = 3,
    nonnegative: bool = False,
    unlisted: str = "zero",
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> "pd.DataFrame":
    """Fit `lt.cp` from several seeds at each rank, and describe the best fit of each in a row.

    The columns are `error`, `core_consistency`, `agreement` (the mean factor match score between
    seeds), `unique` (Kruskal's condition), `converged`, and `suggested`, true for at most one rank.
    """
    import pandas as pd

    if not np.iterable(ranks) or not (ranks := sorted({as_count(r, "A rank") for r in ranks})):
        raise ValueError("ranks must list the ranks to try, such as range(1, 7).")
    seeds = as_generator(random_state).integers(2**31, size=as_count(n_seeds, "n_seeds", 2))
    options: dict[str, Any] = {"unlisted": unlisted, "n_jobs": n_jobs}
    rows = []
    for rank in ranks:
        fits = [
            fit.cp(tensor, rank, nonnegative=nonnegative, random_state=seed, **options)
            for seed in seeds
        ]
        best = min(fits, key=lambda found: found.error)
        measurable = _core_cells(best) <= MAX_CORE_CELLS
        consistency = core_consistency(tensor, best, **options) if measurable else math.nan
        agreement = np.mean([factor_match_score(*pair) for pair in combinations(fits, 2)])
        unique = kruskal_uniqueness(best).holds
        rows.append((best.error, consistency, agreement, unique, best.converged))
    columns = ["error", "core_consistency", "agreement", "unique", "converged"]
    table = pd.DataFrame(rows, pd.Index(ranks, name="rank"), columns).astype({"unique": "boolean"})
    left = (table.error**2).clip(lower=_DEPENDENT).cummin()
    chance = _CHANCE * sum(best.shape) / _n_observed(as_target(tensor), unlisted)
    idle = left >= left.shift() * max(1 - chance, 0.1) ** table.index.to_series().diff()
    sound = (table.core_consistency >= _CONSISTENT) & (table.agreement >= _AGREED) & ~idle
    return table.assign(suggested=table.index == table.index[sound].max())


def _n_observed(target: Target, unlisted: str) -> int:
    cells = target.tensor.n_entries if unlisted == "missing" else math.prod(target.shape)
    return max(1, cells - (0 if target.missing is None else int(target.missing.sum())))


def _core_cells(model: CP) -> int:
    return model.rank**model.order


def _residual_core(
    target: Target, model: CP, bases: list[np.ndarray], only_listed: bool, n_jobs: int | None
) -> np.ndarray:
    """The core on orthonormal bases that best fits what the model leaves of the observed data."""
    data, gaps = target.tensor, target.missing

    def project(tensor: Any) -> np.ndarray:
        return mode_products(tensor, bases, transpose=True, n_jobs=n_jobs)

    own = CP(model.weights, [b.T @ f for b, f in zip(bases, model.factors, strict=True)]).to_dense()
    if not isinstance(data, np.ndarray | SparseTensor):
        return (bases[0].T @ projection(data, bases, 0)).reshape(own.shape) - own
    if gaps is None and not only_listed:
        return project(data) - own

    def observed(core: np.ndarray) -> np.ndarray:
        """The projection of a core's tensor, with zero where nothing was observed."""
        if isinstance(data, np.ndarray):
            return core - project(mode_products(core, bases, n_jobs=n_jobs) * gaps)
        values = Tucker(core, bases).at(data.indices)
        hidden = 0 if gaps is None else gaps * values
        if only_listed:
            return project(data.with_values(values - hidden))
        return core - project(data.with_values(hidden))

    return _solve(observed, project(data) - observed(own))


def _solve(operator: Callable[[np.ndarray], np.ndarray], right: np.ndarray) -> np.ndarray:
    """By conjugate gradients, with a ridge for directions that no observed entry sees."""
    from scipy.sparse.linalg import LinearOperator, cg  # slow to import

    def apply(vector: np.ndarray) -> np.ndarray:
        return operator(vector.reshape(right.shape)).ravel() + 1e-14 * vector.ravel()

    matrix = LinearOperator((right.size, right.size), apply, dtype=float)
    scale = abs(right).max() or 1.0
    return cg(matrix, right.ravel() / scale, rtol=1e-8, maxiter=300)[0].reshape(right.shape) * scale
