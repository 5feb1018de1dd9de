"""Tensor formats, and the protocol by which decompositions read them."""

from latent_tensor.tensors.algebra import Implicit, implicit
from latent_tensor.tensors.contraction import Contractible, Projected, Symmetric, along
from latent_tensor.tensors.cp import CP
from latent_tensor.tensors.cur import CUR
from latent_tensor.tensors.dense import Dense, khatri_rao
from latent_tensor.tensors.format import Format
from latent_tensor.tensors.modes import contract, fibres, fold, mode_product, mode_products, unfold
from latent_tensor.tensors.networks.chain import TensorRing
from latent_tensor.tensors.networks.general import TensorNetwork
from latent_tensor.tensors.networks.matrix import TrainMatrix
from latent_tensor.tensors.networks.train import CrossTrain, TensorTrain
from latent_tensor.tensors.networks.tree import HierarchicalTucker
from latent_tensor.tensors.products import identity, outer, sym
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.symmetric import DenseSymmetric, OuterSum
from latent_tensor.tensors.tucker import Tucker

__all__ = [
    "CP",
    "CUR",
    "Contractible",
    "CrossTrain",
    "Dense",
    "DenseSymmetric",
    "Format",
    "HierarchicalTucker",
    "Implicit",
    "OuterSum",
    "Projected",
    "SparseTensor",
    "Symmetric",
    "TensorNetwork",
    "TensorRing",
    "TensorTrain",
    "TrainMatrix",
    "Tucker",
    "along",
    "contract",
    "fibres",
    "fold",
    "identity",
    "implicit",
    "khatri_rao",
    "mode_product",
    "mode_products",
    "outer",
    "sym",
    "unfold",
]
