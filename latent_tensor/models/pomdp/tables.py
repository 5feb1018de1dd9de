"""The tables live in `data.pomdp.tables`, where the generator and the reader can reach them."""

from latent_tensor.data.pomdp.tables import Labels, Payoffs, Tables

__all__ = ["Labels", "Payoffs", "Tables"]
