"""Random summaries of tensors."""

from latent_tensor.sketching.count import CountSketch
from latent_tensor.sketching.leverage import sample_khatri_rao
from latent_tensor.sketching.tensor import SymmetricSketch, TensorSketch
from latent_tensor.sketching.train_rows import sample_train

__all__ = ["CountSketch", "SymmetricSketch", "TensorSketch", "sample_khatri_rao", "sample_train"]
