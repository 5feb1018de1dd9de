"""The front door of TT-cross: a train from a function that is too large to tabulate."""

import math
import warnings
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.cross_function import BlackBox
from latent_tensor.decompose.trains.cross_search import Search, least_budget
from latent_tensor.linalg.arguments import as_count, as_shape, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import as_indices, brief
from latent_tensor.tensors.networks.train import CrossTrain

MAX_EVALUATIONS = 2**29  # the cache then takes over 16 GiB
_DEFAULT_TOL, _EXACT = 1e-6, 1e-13


def tt_cross(
    function: Callable[[np.ndarray], Any],
    shape: Sequence[int],
    rank: int | None = None,
    *,
    tol: float | None = None,
    max_evaluations: int = 10_000_000,
    max_iter: int = 30,
    start: Any = None,
    random_state: int | np.random.Generator | None = 0,
) -> CrossTrain:
    """Approximate T[i, j, …] = function([[i, j, …]]) from few of its values, finding the ranks.

    `error` is estimated on fresh points. Above `tol`, it warns and `converged` is False.

    Args:
        function: From (points, order) int64 indices to as many finite values. It gets no point
            twice.
        shape: The size of each mode.
        rank: The most to keep at any bond.
        tol: The relative Frobenius error to stay within; 1e-6 unless a `rank` is given.
        max_evaluations: A number of points that is never passed.
        max_iter: The most one-way sweeps.
        start: (points, order) indices of features that random points would miss, such as peaks.
        random_state: The seed of the random points.
    """
    if not callable(function):
        raise ValueError(
            f"tt_cross needs a function of indices, not {type(function).__name__}. For an array, "
            "use lt.tensor_train; for a format, pass its method `at`."
        )
    shape = as_shape(shape)
    rank = None if rank is None else as_count(rank, "rank")
    tol = (math.inf if rank else _DEFAULT_TOL) if tol is None else as_tolerance(tol)
    budget = as_count(max_evaluations, "max_evaluations", most=MAX_EVALUATIONS)
    given = as_indices([] if start is None else np.atleast_2d(start), shape)
    if budget < (least := least_budget(shape, len(given))):
        raise ValueError(f"Shape {brief(shape)} needs max_evaluations of {least:,} or more.")
    box, aim = BlackBox(function, len(shape)), _EXACT if tol == math.inf else tol
    search = Search(box, shape, given, rank, aim, budget, as_generator(random_state))
    history: list[float] = []
    for train, error in islice(search.fits(), as_count(max_iter, "max_iter")):
        # A later sweep has seen more, so it is kept unless it is clearly worse.
        if not history or error <= max(aim, 2 * min(history)):
            best, best_error = train, error
        history.append(best_error)
    if best_error > tol:
        warnings.warn(
            f"tt_cross reached an error of about {best_error:.2g}, not tol={tol:.2g}, in "
            f"{len(history)} sweeps and {box.n_evaluations:,} evaluations, at ranks up to "
            f"{max(best.rank)}. Raise tol if the function is noisy; or else raise whichever of "
            "max_evaluations, rank and max_iter was reached.",
            stacklevel=2,
        )
    return CrossTrain(
        best.cores,
        history=tuple(history),
        converged=best_error <= tol,
        n_evaluations=box.n_evaluations,
    )
