"""Matplotlib plots of fitted models. Each draws on `ax`, or on a new figure, and returns axes."""

from latent_tensor.report.plots.choice import plot_spectrum, plot_sweep
from latent_tensor.report.plots.communities import plot_adjacency, plot_memberships
from latent_tensor.report.plots.topics import plot_top_words, plot_trends

__all__ = [
    "plot_adjacency",
    "plot_memberships",
    "plot_spectrum",
    "plot_sweep",
    "plot_top_words",
    "plot_trends",
]
