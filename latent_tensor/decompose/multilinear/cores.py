"""Work on a fitted core: its canonical axes, and the slices that a tolerance lets go."""

from dataclasses import replace

import numpy as np

from latent_tensor.decompose.multilinear.refining import Fit
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.truncation import truncate


def orient(fit: Fit, device: Cpu, allowed: float | None = None) -> Fit:
    """Make each mode's slices orthogonal and falling, and each column's largest entry positive."""
    core, factors = np.ascontiguousarray(fit.core), []
    for mode, factor in enumerate(fit.factors):
        cut = truncate(core, mode, allowed=allowed, device=device)
        factor = factor @ cut.basis
        signs = np.copysign(1, factor[abs(factor).argmax(axis=0), np.arange(factor.shape[1])])
        core = cut.core * signs.reshape(-1, *[1] * (core.ndim - mode - 1))
        factors.append(factor * signs)
    return replace(fit, core=core, factors=factors)


def trim(fit: Fit, allowed: float, device: Cpu) -> Fit:
    """Drop last slices, those first that cost least for each parameter, up to the allowed loss."""
    fit = orient(fit, device, allowed=0.0)
    core, loss = fit.core, fit.loss

    def last_weight(mode: int) -> float:
        return float(np.square(np.moveaxis(core, mode, 0)[-1]).sum())

    while True:
        weights = {m: last_weight(m) for m, rank in enumerate(core.shape) if rank > 1}
        prices = {
            mode: weight / (len(fit.factors[mode]) + core.size / core.shape[mode])
            for mode, weight in weights.items()
            if loss + weight <= allowed
        }
        if not prices:
            break
        mode = min(prices, key=prices.__getitem__)
        core, loss = core[(slice(None),) * mode + (slice(-1),)], loss + weights[mode]
    factors = [factor[:, :rank] for factor, rank in zip(fit.factors, core.shape, strict=True)]
    # A rank may now exceed the product of the others; orienting drops the excess at no loss.
    return orient(Fit(core, factors, (loss,)), device)
