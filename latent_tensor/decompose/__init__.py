"""Decompositions of tensors."""

from latent_tensor.decompose.multilinear.fit import tucker
from latent_tensor.decompose.multiview import multiview_power_method
from latent_tensor.decompose.online import online_power_method
from latent_tensor.decompose.polyadic.fit import cp
from latent_tensor.decompose.power import power_method
from latent_tensor.decompose.whitened import whitened_power_method

__all__ = [
    "cp",
    "multiview_power_method",
    "online_power_method",
    "power_method",
    "tucker",
    "whitened_power_method",
]
