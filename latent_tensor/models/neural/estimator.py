"""A network with one hidden layer, started from score functions and then polished."""

import copy
import os
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from latent_tensor.kernels.activations import Activation, as_activation
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.neurons import TANH
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.neural.descent import hand_over
from latent_tensor.models.neural.fitting import learn, most_directions
from latent_tensor.models.neural.problem import Net, Problem
from latent_tensor.models.neural.space import Space
from latent_tensor.models.neural.strays import find_misfits, find_strays
from latent_tensor.models.neural.targets import Targets
from latent_tensor.models.progress import progress_bar
from latent_tensor.moments.scores import Score
from latent_tensor.tensors.format import check_cells

MAX_HIDDEN, MAX_FEATURES = 2048, 4096


class TwoLayerNetwork(MomentModel):
    """Fit y ≈ σ(x @ `components_`ᵀ + `biases_`) @ `output_weights_` + `intercept_`.

    For classes those outputs are the logits.

    Args:
        n_hidden: The number of units. It may be above the number of features.
        activation: σ: "relu", "softplus", "tanh" or "sigmoid".
        task: "regression", "classification", or "auto": fractions and several columns are
            quantities; text, categories and two whole numbers are labels. It refuses other whole
            numbers that could be either.
        density: The inputs' score functions, from `lt.moments`. None is a fitted Gaussian's.
        refine: Whether descent on the loss finishes what the moments find.
        polish: A minimiser with SciPy's convention, which goes on from where the descent ends.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed of the start.
        progress: A progress bar: on a terminal (None), always or never.

    Attributes:
        components_: (units, features), in falling order of their effect on the outputs.
        biases_: (units,).
        output_weights_, intercept_: (units, outputs) and (outputs,). Each class is an output.
        classes_: The sorted labels, after a classification.
        n_iter_: Passes of the descent over the samples.
    """

    _SAVED: ClassVar = {
        "components_": "kd",
        "biases_": "k",
        "output_weights_": "kc",
        "intercept_": "c",
        "_activation": None,
        "_labels": None,
        "_is_flat": None,
        "n_iter_": None,
        "converged_": None,
    }

    def __init__(
        self,
        n_hidden: int = 32,
        activation: str = "relu",
        *,
        task: str = "auto",
        density: Score | None = None,
        refine: bool = True,
        polish: Callable[..., Any] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_hidden, self.activation, self.task = n_hidden, activation, task
        self.density, self.refine, self.polish = density, refine, polish
        self.n_jobs, self.random_state, self.progress = n_jobs, random_state, progress

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from X, (samples, features), and y: (samples,) or (samples, outputs)."""
        k, unit = as_count(self.n_hidden, "n_hidden", 1, MAX_HIDDEN), as_activation(self.activation)
        refine, rng, passes = self._flag("refine"), as_generator(self.random_state), count()
        if not (self.polish is None or callable(self.polish)):
            raise ValueError(f"polish must be None or a minimiser, not {self.polish!r:.40}.")
        if not isinstance(self.density, Score | None):
            raise ValueError(
                "density must be None, or a GaussianScore, MixtureScore or DensityScore from "
                f"lt.moments; not {self.density!r:.40}."
            )
        with (
            self._all_or_nothing(),
            open_cpu(self.n_jobs) as cpu,
            progress_bar("Network", self.progress) as bar,
        ):
            data = self._read(X, fitting=True, least=2)
            as_count(data.shape[1], "The number of features", 1, MAX_FEATURES)
            check_cells((len(data), k), "The hidden layer")
            targets, strays = Targets.of(y, len(data), self.task), find_strays(data)
            if targets.labels is None:
                strays |= find_strays(targets.rows.T)
            for may_repeat in (refine and targets.labels is None, False):
                kept, wanted = (
                    (data[~strays], targets.without(strays, y)) if strays.any() else (data, targets)
                )
                space = Space.of(kept, cpu)
                problem = space.problem(
                    kept, wanted, unit.kind, cpu, lambda: (bar.update(), next(passes))
                )
                moment = space.cross_moment(self.density, kept) if self.density else None
                state = learn(problem, k, refine, moment, rng)
                if not may_repeat or not (misfits := find_misfits(problem, state)).any():
                    break
                strays[~strays] = misfits
            net = state.net if self.polish is None else hand_over(problem, state, self.polish)
            self._keep(_arranged(problem, net), space, wanted, unit)
        self.n_iter_, self.converged_ = next(passes), state.converged
        return self._tell(_notes(problem, space, k, refine, np.flatnonzero(strays)))

    def _keep(self, net: Net, space: Space, targets: Targets, unit: Activation) -> None:
        """Go back to the caller's units and activation."""
        self.components_ = unit.width * net.first[:, 1:] @ space.matrix.T
        self.biases_ = unit.width * net.first[:, 0] - self.components_ @ space.mean
        self.output_weights_ = unit.gain * net.second.T * targets.scale
        constant = net.skip[:, 0] + unit.offset * net.second.sum(axis=1)
        self.intercept_ = targets.centre + targets.scale * constant
        self._activation, self._labels = self.activation, targets.labels
        self._is_flat = targets.is_flat

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        if self._labels is None:
            raise AttributeError("A network that was fitted to quantities has no classes_.")
        return self._labels.to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The outputs, shaped as y was in `fit`; or each sample's likeliest label."""
        outputs = self._outputs(X)
        if self._labels is not None:
            return self.classes_[outputs.argmax(axis=1)]
        return outputs[:, 0] if self._is_flat else outputs

    @available_if(lambda model: model._task() != "regression")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, (samples, classes)."""
        return softmax(self._outputs(X), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² for quantities, and the accuracy for labels."""
        predicted = self.predict(X)
        if self._labels is None:
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        check_consistent_length(predicted, y)
        # scikit-learn's accuracy refuses labels that are fractions, dates or of mixed types.
        return float(np.average(predicted == column_or_1d(y), weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `latent_tensor.load` opens, without `density` and `polish`."""
        plain = copy.copy(self)
        plain.density = plain.polish = None
        MomentModel.save(plain, path)

    def _outputs(self, X: Any) -> np.ndarray:
        data, function = self._read(X), as_activation(self._activation).function

        def apply(rows: slice) -> np.ndarray:
            return function(data[rows] @ self.components_.T + self.biases_) @ self.output_weights_

        with open_cpu(self.n_jobs) as cpu:
            parts = cpu.map_rows(apply, (len(data), max(self.components_.shape)))
        return np.concatenate(parts) + self.intercept_

    def _task(self) -> str:
        """The parameter, until a fit has decided."""
        if not self.__sklearn_is_fitted__():
            return self.task
        return "regression" if self._labels is None else "classification"

    def _check_loaded(self) -> None:
        as_activation(self._activation)
        labels = self._labels
        if labels is not None and (
            not isinstance(labels, pd.Index) or len(labels) != len(self.intercept_)
        ):
            raise ValueError("its classes disagree with its outputs in number")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._task() == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif self._task() == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = self._task() != "classification"
        return tags


def _arranged(problem: Problem, net: Net) -> Net:
    """Units in falling order of effect. An odd one's largest output weight is positive."""
    effects = problem.hidden(net.first)[0].var(axis=1) * (net.second**2).sum(axis=0)
    order = np.argsort(-effects, kind="stable")
    first, second = net.first[order], net.second[:, order]
    if problem.kind != TANH:
        return Net(first, second, net.skip)
    leading = second[-1:] if problem.are_classes and len(second) == 2 else second
    signs = np.copysign(1, leading[abs(leading).argmax(axis=0), range(len(first))])
    return Net(first * signs[:, None], second * signs, net.skip)


def _notes(
    problem: Problem, space: Space, n_hidden: int, refined: bool, strays: np.ndarray
) -> Iterator[str]:
    if len(strays):
        yield (
            f"Left out {len(strays):,} of the samples, for a value of X, y or the error that is "
            f"far beyond all others. The first is row {strays[0]}."
        )
    rank = len(problem.prior) - 1
    if not space.matrix.any():
        yield "No feature varies, so the network gives the same answer for every sample."
    elif not refined and n_hidden > (most := min(rank, most_directions(problem))):
        yield (
            f"The moments of {problem.n_samples:,} samples of rank {rank} give at most {most} "
            f"units, so the other {n_hidden - most} are random. Use refine=True."
        )
