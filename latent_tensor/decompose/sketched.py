"""Finish a fit to a sketch, so that its noise comes from the misfit and not the whole tensor.

Each round takes the model as known, reads only the rest from the sketch, and fits their sum. That
is a projected gradient step on ‖sketch(T − model)‖², which is zero for a tensor of this rank.
"""

import math
import warnings
from dataclasses import replace

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.sketching import SymmetricSketch, TensorSketch
from latent_tensor.sketching.centred import Centred, SymmetricCentred
from latent_tensor.tensors import CP
from latent_tensor.tensors.format import frobenius

_SWEEPS, _FRESH_SWEEPS, _SWEEP_TOLERANCE = 2, 60, 1e-3  # of a round; the next moves its target
_LEAST_GAIN = 3e-3  # as a share of the error, which is itself an estimate
_EXACT = 1e-7  # least squares cannot tell smaller errors apart
# A short sketch exaggerates some directions, and a full step along them overshoots.
_CUT, _GROWTH = 0.5, 1.1
# Numbers that a component needs for each index, to stand above the noise; and an error that may
# come from having fewer.
_NEEDED, _POOR = 20, 0.25


def polish(
    sketch: TensorSketch, found: CP, *, nonnegative: bool = False, max_iter: int = 100
) -> CP:
    """A better fit, with an estimate of its true error. A symmetric one stays symmetric."""
    from latent_tensor.decompose.polyadic.fit import cp  # which ends a fit to a sketch here

    max_iter, norm = as_count(max_iter, "max_iter", least=0), sketch.norm()
    if norm == 0 or sketch.order == 1:
        return found
    equal = all(np.array_equal(factor, found.factors[0]) for factor in found.factors)
    symmetric = equal and isinstance(sketch, SymmetricSketch) and not nonnegative
    sketch, model = sketch / norm, replace(found, weights=found.weights / norm)
    rest, total, step = sketch.minus(model), frobenius(sketch.table), 1.0
    errors, converged, afresh = [frobenius(rest.table) / total], False, False
    for _ in range(max_iter):
        trial = cp(
            (SymmetricCentred if symmetric else Centred)(model, rest if afresh else step * rest),
            model.rank,
            nonnegative=nonnegative,
            symmetric=symmetric,
            start=None if afresh else model,
            max_iter=_FRESH_SWEEPS if afresh else _SWEEPS,
            tol=_SWEEP_TOLERANCE,
            n_jobs=sketch.device.workers.n_threads,
        )
        left = sketch.minus(trial)
        error, last = frobenius(left.table) / total, errors[-1]
        if error < last:
            model, rest, errors = trial, left, [*errors, error]
        step = min(step * _GROWTH, 1.0) if error < last else step * _CUT
        stalled = error >= (1 - _LEAST_GAIN) * last and (
            afresh or error <= (1 + _LEAST_GAIN) * last
        )
        # The first fit's noise may have hidden a component that outweighs one of these.
        afresh = stalled and not afresh and abs(model.weights).min() < errors[-1]
        if converged := errors[-1] <= _EXACT or (stalled and not afresh):
            break
    # A fit absorbs some of the sketch's noise; generalised cross-validation gives that back.
    n_free = model.rank * (model.shape[0] if symmetric else sum(model.shape) - model.order + 1)
    spare = 1 - n_free / sketch.n_parameters
    history = tuple(error / spare if spare > 0 else math.nan for error in errors)
    needed = _NEEDED * max(model.shape) * model.rank
    if sketch.n_parameters < needed and not history[-1] < _POOR:
        warnings.warn(
            f"The sketch is too short for rank {model.rank}, so the fit may be its noise. Make "
            f"length times n_repetitions {needed:,} or more; it is {sketch.n_parameters:,}.",
            stacklevel=3,
        )
    weights, labels = model.weights * norm, sketch.labels
    return replace(model, weights=weights, labels=labels, history=history, converged=converged)
