"""Moments and cumulants of data, and cross-moments of views."""

from collections.abc import Sequence
from typing import Any

from latent_tensor.linalg.arguments import as_count
from latent_tensor.moments.averages import Moment, SampleMoment
from latent_tensor.moments.views import as_samples

_MAX_VIEWS = 32  # an array has at most 64 modes


def moment(
    data: Any, order: int, *, central: bool = False, weights: Any = None, n_jobs: int | None = -1
) -> Moment:
    """E[x⊗…⊗x] over the rows x, as an implicit tensor. Leave the data unchanged while it is used.

    Args:
        data: (samples, d): an array, a DataFrame, or a SciPy sparse matrix, which stays sparse.
        order: 2, 3 or 4.
        central: Whether x − E[x] takes the place of x.
        weights: (samples,). A row of weight 2 counts as two rows.
        n_jobs: Threads. The result is the same for any number.
    """
    views = [data] * as_count(order, "order", 2, 4)
    return cross_moment(views, central=central, weights=weights, n_jobs=n_jobs)


def cumulant(data: Any, order: int, *, weights: Any = None, n_jobs: int | None = -1) -> Moment:
    """The central moment, less 3 sym(C⊗C) at order 4, where C is the covariance. As `moment`.

    Cumulants of independent variables add, and those of a Gaussian vanish from order 3.
    """
    views = [data] * as_count(order, "order", 2, 4)
    return _build(views, "cumulant" if order == 4 else "central", weights, n_jobs)


def cross_moment(
    views: Sequence[Any], *, central: bool = False, weights: Any = None, n_jobs: int | None = -1
) -> Moment:
    """E[x⊗y⊗…] for a list of views of the same samples, each of its own width. As `moment`."""
    if not isinstance(views, list | tuple) or not 2 <= len(views) <= _MAX_VIEWS:
        raise ValueError(f"views must be a list of 2 to {_MAX_VIEWS} arrays, one for each mode.")
    return _build(views, "central" if central else "raw", weights, n_jobs)


def _build(views: Sequence[Any], kind: str, weights: Any, n_jobs: int | None) -> Moment:
    samples, labels = as_samples(views, weights, n_jobs)
    means = samples.means(exact=kind != "raw")
    return SampleMoment(kind, means, samples.weight, samples, labels=labels)
