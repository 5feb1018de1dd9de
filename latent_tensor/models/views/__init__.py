"""Latent classes from views that are independent given the class."""
