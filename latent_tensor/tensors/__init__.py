"""Tensor formats, and the protocol by which decompositions read them."""

from latent_tensor.tensors.algebra import Implicit, implicit
from latent_tensor.tensors.contraction import Contractible, Projected, Symmetric, along
from latent_tensor.tensors.cp import CP
from latent_tensor.tensors.dense import Dense, khatri_rao
from latent_tensor.tensors.format import Format
from latent_tensor.tensors.products import identity, outer, sym
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.symmetric import DenseSymmetric, OuterSum

__all__ = [
    "CP",
    "Contractible",
    "Dense",
    "DenseSymmetric",
    "Format",
    "Implicit",
    "OuterSum",
    "Projected",
    "SparseTensor",
    "Symmetric",
    "along",
    "identity",
    "implicit",
    "khatri_rao",
    "outer",
    "sym",
]
