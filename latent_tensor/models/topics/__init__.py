"""Latent Dirichlet allocation: a start from moments, refined by likelihood."""
