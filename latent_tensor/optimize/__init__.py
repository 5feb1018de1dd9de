"""Minimisers for degenerate saddles and many local minima, called as SciPy's are."""

from latent_tensor.optimize.graduated import continuation
from latent_tensor.optimize.saddles import third_order

__all__ = ["continuation", "third_order"]
