"""The block eigensolver and whitening."""

from latent_tensor.linalg.eigen import Eigenpairs, top_eigenpairs
from latent_tensor.linalg.maxvol import maxvol
from latent_tensor.linalg.operators import SymmetricOperator
from latent_tensor.linalg.whitening import Whitening, whiten

__all__ = ["Eigenpairs", "SymmetricOperator", "Whitening", "maxvol", "top_eigenpairs", "whiten"]
