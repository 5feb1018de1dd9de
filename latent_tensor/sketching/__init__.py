"""Random summaries of tensors."""

from latent_tensor.sketching.count import CountSketch
from latent_tensor.sketching.leverage import sample_khatri_rao
from latent_tensor.sketching.tensor import SymmetricSketch, TensorSketch

__all__ = ["CountSketch", "SymmetricSketch", "TensorSketch", "sample_khatri_rao"]
