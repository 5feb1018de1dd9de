"""`MultiViewMixture`: latent classes from three or more views."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.mixtures import Mixture
from latent_tensor.models.progress import progress_bar
from latent_tensor.models.resolution import raised
from latent_tensor.models.views.fitting import Design, fit_views
from latent_tensor.models.views.profiles import Profiles, variances
from latent_tensor.models.views.reading import read_again, read_views, split_views
from latent_tensor.models.views.sample import posterior
from latent_tensor.tensors.format import check_cells

MAX_COMPONENTS = 256  # the whitened moment has this many cubed cells


class MultiViewMixture(Mixture, MomentModel):
    """p(x) = Σₖ wₖ ∏ᵥ p(xᵥ | k): latent classes, given which the views are independent.

    A view is a vector of labels, or a vector or a matrix of numbers, which is Gaussian in each
    class. `X` is a list or a dict of views, or a DataFrame or a 2-D array with a view in each
    column. None and NaN are missing answers, and so is a label that `fit` did not see.

    Args:
        n_components: The number of classes.
        categorical: Which views hold labels: a list of their names, True for all, or False for
            none. By default all but floats do, and floats too if they take at most 32 values, all
            whole. A matrix is continuous unless its rows are one-hot.
        refine: Whether EM and a search follow the method of moments.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed.
        progress: Whether to show a bar; by default on a terminal.

    Attributes:
        weights_: (classes,), falling.
        views_: The views' names: keys, column names or positions.
        n_iter_: The steps of EM, those of the search included.
        converged_: Whether the last ascent came to rest.
        notes_: What a reader should know about the fit.
    """

    _SAVED: ClassVar[dict[str, str | None]] = {
        "weights_": "k",
        **dict.fromkeys(["views_", "_labels", "_centres", "_spreads", "n_iter_", "converged_"]),
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        categorical: Any = None,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.categorical = categorical
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the classes."""
        n_classes = as_count(self.n_components, "n_components", most=MAX_COMPONENTS)
        refine, rng = self._flag("refine"), as_generator(self.random_state)
        named = split_views(X)
        _check_sizes(X, named, n_classes)
        views = read_views(named, self.categorical)
        if all((x.values < 0 if x.is_categorical else np.isnan(x.values)).all() for x in views):
            raise ValueError("Every value is missing.")
        longest = max(len(views[0].values), sum(len(view.labels) for view in views))
        check_cells((longest, 6 * n_classes), "The work space")
        steps: list[Any] = []
        with open_cpu(self.n_jobs) as device, progress_bar("Classes", self.progress) as bar:
            design = Design(views, n_classes, device)
            fit = fit_views(design, refine, rng, lambda: steps.append(bar.update()))
        self.weights_, self.converged_ = fit.profiles.weights, fit.converged
        self._centres, self._spreads = fit.profiles.centres, fit.profiles.spreads
        self._labels = [view.labels for view in views]
        self.views_ = pd.Index(list(named), tupleize_cols=False)
        self.n_features_in_, self.n_iter_ = len(views), len(steps)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in named):
            self.feature_names_in_ = np.array(list(named), object)
        return self._tell(fit.notes)

    @property
    def probabilities_(self) -> pd.DataFrame:
        """p(label | class): a row for each class, and a column for each (view, label)."""
        return self._table("label", {v: self._centres[v] for v in self._positions(True)})

    @property
    def means_(self) -> pd.DataFrame:
        """A row for each class, and a column for each (view, column) of the continuous views."""
        return self._table("column", {v: self._centres[v] for v in self._positions(False)})

    @property
    def variances_(self) -> pd.DataFrame:
        """Laid out as `means_`."""
        spreads = enumerate(self._profiles.spreads)
        return self._table("column", {v: variances(x) for v, x in spreads if x is not None})

    @property
    def covariances_(self) -> dict[Hashable, np.ndarray]:
        """(classes, columns, columns) for each view whose columns correlate within a class."""
        spreads = zip(self._profiles.spreads, self.views_, strict=True)
        return {name: x.copy() for x, name in spreads if x is not None and x.ndim == 3}

    def sample(self, n_samples: int = 1) -> tuple[dict[Hashable, np.ndarray], np.ndarray]:
        """Draw each view, under its name, and the rows' classes."""
        profiles, n_samples = self._profiles, as_count(n_samples, "n_samples")
        widths = (1 if x is None else x.shape[1] for x in profiles.spreads)
        check_cells((n_samples, sum(widths)), "A sample")
        drawn, classes = profiles.draw(n_samples, as_generator(self.random_state))
        views = {}
        for name, labels, view in zip(self.views_, self._labels, drawn, strict=True):
            if view.ndim == 1:
                view = labels.to_numpy()[view] if len(labels) else np.full(n_samples, np.nan)
            views[name] = view[:, 0] if view.shape[1:] == (1,) else view
        return views, classes

    @property
    def _profiles(self) -> Profiles:
        check_is_fitted(self)
        return Profiles(self.weights_, self._centres, self._spreads)

    def _positions(self, categorical: bool) -> list[int]:
        return [v for v, x in enumerate(self._profiles.spreads) if (x is None) == categorical]

    def _table(self, level: str, blocks: dict[int, np.ndarray]) -> pd.DataFrame:
        classes = pd.RangeIndex(len(self.weights_), name="class")
        names = self.views_[list(blocks)].repeat([len(self._labels[v]) for v in blocks])
        # Levels are given whole: pandas would convert the labels of all views to one type.
        seen: dict[Any, int] = {}
        codes = [seen.setdefault(label, len(seen)) for v in blocks for label in self._labels[v]]
        view_codes, views = names.factorize()
        levels = [views, pd.Index(list(seen), object, tupleize_cols=False)]
        columns = pd.MultiIndex(levels, [view_codes, codes], names=["view", level])
        values = np.hstack([np.empty((len(classes), 0)), *blocks.values()])
        return pd.DataFrame(values, classes, columns)

    def _posterior(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        profiles, named, names = self._profiles, split_views(X), self.views_.tolist()
        if isinstance(X, pd.DataFrame | Mapping) and names != list(range(len(names))):
            if absent := [name for name in names if name not in named]:
                raise ValueError(f"X lacks the view {absent[0]!r}. Fill it with None if unknown.")
        elif len(named) != len(names):
            raise ValueError(
                f"X has {len(named)} features, but MultiViewMixture is expecting {len(names)} "
                "features as input: one view for each. A list holds views, not rows."
            )
        elif set(named) != set(names):
            named = dict(zip(names, named.values(), strict=True))
        views = [
            read_again(name, named[name], labels, spread is None)
            for name, labels, spread in zip(names, self._labels, self._spreads, strict=True)
        ]
        with open_cpu(self.n_jobs) as device:
            return posterior(profiles.scores(views, device))

    def _n_parameters(self) -> int:
        return self._profiles.n_parameters()

    def _check_loaded(self) -> None:
        self._check_weights()
        parts = zip(self.views_, self._labels, self._centres, self._spreads, strict=True)
        for _, labels, centre, spread in parts:
            shape = len(self.weights_), len(labels)
            spreads = shape, (*shape, len(labels))
            if centre.shape != shape or (spread is not None and spread.shape not in spreads):
                raise ValueError("its arrays disagree in shape")
            if not ((centre if spread is None else variances(spread)) > 0).all():
                raise ValueError("its probabilities or variances are not positive")
        for spread in self.covariances_.values():
            if not np.array_equal(raised(spread, np.zeros(spread.shape[1])), spread):
                raise ValueError("its covariances are not positive definite")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _check_sizes(X: Any, views: dict[Hashable, Any], n_classes: int) -> None:
    if len(views) < 3:
        raise ValueError(
            f"Latent classes need three views or more, not {len(views)} (n_features = "
            f"{len(views)}). For numbers alone, use GaussianMixture."
        )
    n_rows = next(iter(views.values())).shape[0]
    if isinstance(X, list | tuple) and len(views) > n_rows:
        raise ValueError(
            f"A list holds views, and this one has {len(views)} of {n_rows} samples each. If its "
            "items are rows, pass pd.DataFrame(X); if views, dict(enumerate(X))."
        )
    if n_rows < n_classes:
        raise ValueError(f"n_components = {n_classes} is more than n_samples = {n_rows}.")
