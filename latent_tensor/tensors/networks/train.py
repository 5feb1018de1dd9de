"""The tensor train."""

from latent_tensor.tensors.networks.chain import Chain


class TensorTrain(Chain):
    """A chain whose outer ranks are one."""
