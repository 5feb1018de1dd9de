"""The Tucker decomposition."""

from latent_tensor.decompose.multilinear.dense import truncated_modes

__all__ = ["truncated_modes"]
