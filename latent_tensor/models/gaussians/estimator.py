"""The Gaussian mixture's front door."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.gaussians import factorise
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.gaussians.family import TYPES, Family
from latent_tensor.models.gaussians.fitting import Problem
from latent_tensor.models.mixtures import Mixture, Parameters
from latent_tensor.models.progress import progress_bar
from latent_tensor.models.units import Units
from latent_tensor.tensors.format import check_cells

MAX_COMPONENTS, MAX_COVARIANCE_CELLS = 2048, 2**26


class GaussianMixture(Mixture, MomentModel):
    """A mixture of Gaussians, started from three moments and refined by EM, splits and merges.

    Args:
        n_components: k. It may be above the number of features, d.
        covariance_type: "full", "tied" (one full covariance for all), "diag" or "spherical".
        refine: If False, the moments' own estimate, whose components are spherical.
        reg_covar: Added to each variance, as a share of its column's variance.
        tol: EM ends when a round adds less than this to the mean log-likelihood.
        max_iter: The most steps of the last EM.
        n_jobs: Threads. The result is the same for any number.
        progress: Whether to show a bar; None shows it on a terminal.

    Attributes:
        weights_: (k,), falling.
        means_: (k, d).
        covariances_: (k, d, d) if full, (d, d) if tied, (k, d) if diagonal, (k,) if spherical.
        rank_: The number of dimensions that the centred data span.
        n_identified_: The components that the moments gave. The others come from splits.
        n_iter_, converged_: Of the last EM.
        notes_: What a reader should know about the fit.
    """

    _SAVED: ClassVar = {
        "weights_": "k",
        "means_": "kd",
        "covariances_": None,
        "_kind": None,
        "rank_": None,
        "n_identified_": None,
        "n_iter_": None,
        "converged_": None,
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        refine: bool = True,
        reg_covar: float = 1e-6,
        tol: float = 1e-5,
        max_iter: int = 1000,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.refine = refine
        self.reg_covar = reg_covar
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn from (samples, features)."""
        k = as_count(self.n_components, "n_components", most=MAX_COMPONENTS)
        kind, refine = self.covariance_type, self._flag("refine")
        share, tol = as_tolerance(self.reg_covar, "reg_covar"), as_tolerance(self.tol)
        max_iter, rng = as_count(self.max_iter, "max_iter"), as_generator(self.random_state)
        is_round = kind == "spherical" or not refine
        with (
            self._all_or_nothing(),
            open_cpu(self.n_jobs) as cpu,
            progress_bar("Gaussians", self.progress) as bar,
        ):
            data = self._read(X, fitting=True, least=2)
            _check_request(data.shape, k, kind)
            problem = Problem.of(data, k, kind, is_round, share, cpu, bar.update)
            start, n_iter, converged = problem.start(rng), 0, True
            if refine:
                last = problem.refined(start, tol, max_iter, rng)
                mixture, n_iter, converged = last.parameters, last.n_iter, last.converged
            else:
                mixture = problem.completed(start, rng)
        self._keep(problem.restored(mixture), kind)
        self.rank_, self.n_identified_ = problem.spread.rank, len(start[0])
        self.n_iter_, self.converged_ = n_iter, converged
        return self._tell(self._notes(len(data)))

    @property
    def precisions_cholesky_(self) -> np.ndarray:
        """Upper triangular P with PPᵀ = Σ⁻¹, shaped as `covariances_`."""
        return _compact(self._roots(), self._kind)

    @property
    def precisions_(self) -> np.ndarray:
        """Σ⁻¹, shaped as `covariances_`."""
        roots = self._roots()
        return _compact(
            roots @ roots.swapaxes(1, 2) if roots.shape[1] > 1 else roots**2, self._kind
        )

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw points, (n_samples, d), and the component of each, with `random_state`."""
        roots, rng = self._roots(), as_generator(self.random_state)
        check_cells(shape := (as_count(n_samples, "n_samples"), self.n_features_in_), "The sample")
        labels = rng.choice(len(roots), n_samples, p=self.weights_)
        points = rng.standard_normal(shape)
        for component, root in enumerate(roots):
            noise = points[rows := labels == component]
            points[rows] = noise @ np.linalg.inv(root) if len(root) > 1 else noise / root
        return points + self.means_[labels], labels

    def _posterior(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        data = self._read(X)
        units, mixture, floor = self._standardised()
        with open_cpu(self.n_jobs) as cpu:
            family = Family(self._kind, floor, cpu.workers)
            scores, shares = family.posterior(units.standardise(data, cpu), mixture)
        return scores - np.log(units.scale).sum(), shares.T

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        triangle = d * (d + 1) // 2
        spreads = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return k - 1 + k * d + spreads[self._kind]

    def _keep(self, mixture: Parameters, kind: str) -> None:
        order = np.argsort(-mixture[0], kind="stable")
        self.weights_, self.means_, covariances = (part[order] for part in mixture)
        self.covariances_, self._kind = _compact(covariances, kind), kind

    def _standardised(self) -> tuple[Units, Parameters, np.ndarray]:
        """The fitted mixture in the units of its first component, and a floor that is no limit."""
        check_is_fitted(self)
        k, d = self.means_.shape
        n_rows = d if self._kind in ("full", "tied") else 1
        stacked = self.covariances_.reshape(1 if self._kind == "tied" else k, n_rows, -1)
        covariances = np.broadcast_to(stacked, (k, n_rows, d))
        variances = covariances[0].diagonal() if n_rows > 1 else covariances[0, 0]
        units = Units(self.means_[0], np.sqrt(variances))
        mixture = units.apply((self.weights_, self.means_, covariances))
        return units, mixture, np.full(d, 1e-60)

    def _roots(self) -> np.ndarray:
        """Each component's P: (k, d, d), or its diagonal as (k, 1, d)."""
        units, mixture, floor = self._standardised()
        roots = factorise(*mixture, floor)[0][:, :-1, : len(floor)]
        return roots / (units.scale[:, None] if roots.shape[1] > 1 else units.scale)

    def _check_loaded(self) -> None:
        k, d = self.means_.shape
        shapes = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}
        self._check_weights()
        if self.covariances_.shape != shapes[self._kind]:
            raise ValueError("its arrays are not those of a mixture")
        with np.errstate(all="ignore"):
            _, mixture, floor = self._standardised()
        if factorise(*mixture, floor)[2].any():
            raise ValueError("its covariances are not positive definite")

    def _notes(self, n: int) -> Iterator[str]:
        k, d = self.means_.shape
        if self.rank_ < min(d, n - 1):
            yield (
                f"The data have rank {self.rank_} in {d} columns: some are constant, or linearly "
                "dependent on others. A floor on the variances keeps the likelihood finite."
            )
        if not self.refine and self.n_identified_ < k:
            cause = f"The data's rank, {self.rank_}, is too low"
            if k <= self.rank_:
                cause = "The means' rank is too low, or the samples are too few,"
            yield (
                f"{cause} for the moments to identify {k} components. They gave "
                f"{self.n_identified_}, and the others come from splits. Use refine=True."
            )
        least = d + 1 if self._kind == "full" else 2
        n_thin = k if self._kind == "tied" and n < d + k else sum(n * self.weights_ < least - 0.5)
        if self.refine and n_thin:
            yield (
                f"{n_thin} of the {k} components have too few samples to determine a Gaussian in "
                f"{d} dimensions. Try fewer components, or a simpler covariance_type."
            )
        if not self.converged_:
            yield f"EM did not converge in {self.n_iter_} steps. Raise max_iter or tol."


def _check_request(shape: tuple[int, ...], k: int, kind: Any) -> None:
    n, d = shape
    if not isinstance(kind, str) or kind not in TYPES:
        raise ValueError(f"covariance_type must be one of {TYPES}, not {kind!r:.40}.")
    if k > n:
        raise ValueError(f"n_components is {k}, but there are only {n} samples.")
    if kind in ("full", "tied") and k * d * d > MAX_COVARIANCE_CELLS:
        raise ValueError(
            f"{k} covariances of {d:,} features are past the limit of {MAX_COVARIANCE_CELLS:,} "
            "numbers. Use covariance_type='diag', or fewer features."
        )


def _compact(matrices: np.ndarray, kind: str) -> np.ndarray:
    """One for each component, in scikit-learn's shape for the type."""
    rows = matrices[:, 0]
    parts = {"full": matrices, "tied": matrices[0], "diag": rows, "spherical": rows[:, 0]}
    return parts[kind].copy()
