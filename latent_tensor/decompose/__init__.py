"""Decompositions of tensors."""

from latent_tensor.decompose.power import power_method

__all__ = ["power_method"]
