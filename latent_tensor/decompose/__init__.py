"""Decompositions of tensors."""

from latent_tensor.decompose.multilinear.fit import tucker
from latent_tensor.decompose.multilinear.hierarchical import hierarchical_tucker
from latent_tensor.decompose.networks.ring import tensor_ring
from latent_tensor.decompose.networks.search import search_structure
from latent_tensor.decompose.polyadic.diagnostics import (
    core_consistency,
    factor_match_score,
    sweep_ranks,
)
from latent_tensor.decompose.polyadic.fit import cp
from latent_tensor.decompose.polyadic.uniqueness import Uniqueness, kruskal_uniqueness
from latent_tensor.decompose.skeleton import cur
from latent_tensor.decompose.symmetric.multiview import multiview_power_method
from latent_tensor.decompose.symmetric.power import power_method
from latent_tensor.decompose.symmetric.whitened import whitened_power_method
from latent_tensor.decompose.trains.als import tt_als
from latent_tensor.decompose.trains.completion import tt_complete
from latent_tensor.decompose.trains.cross import tt_cross
from latent_tensor.decompose.trains.dmrg import dmrg
from latent_tensor.decompose.trains.svd import tensor_train

__all__ = [
    "Uniqueness",
    "core_consistency",
    "cp",
    "cur",
    "dmrg",
    "factor_match_score",
    "hierarchical_tucker",
    "kruskal_uniqueness",
    "multiview_power_method",
    "power_method",
    "search_structure",
    "sweep_ranks",
    "tensor_ring",
    "tensor_train",
    "tt_als",
    "tt_complete",
    "tt_cross",
    "tucker",
    "whitened_power_method",
]
