"""Tensor formats, and the protocol by which decompositions read them."""

from latent_tensor.tensors.contraction import Contractible, Projected
from latent_tensor.tensors.cp import CP
from latent_tensor.tensors.symmetric import DenseSymmetric, OuterSum, as_contractible

__all__ = ["CP", "Contractible", "DenseSymmetric", "OuterSum", "Projected", "as_contractible"]
