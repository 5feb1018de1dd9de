"""Matplotlib plots of fitted models. Each draws on `ax`, or on a new figure, and returns axes."""

from latent_tensor.report.plots.agents import plot_regret
from latent_tensor.report.plots.choice import plot_spectrum, plot_sweep
from latent_tensor.report.plots.communities import plot_adjacency, plot_memberships
from latent_tensor.report.plots.convolution import plot_filters
from latent_tensor.report.plots.dictionary import plot_atoms
from latent_tensor.report.plots.frontier import plot_frontier
from latent_tensor.report.plots.networks import plot_network
from latent_tensor.report.plots.tensors import plot_factors
from latent_tensor.report.plots.topics import plot_top_words, plot_trends

atoms = plot_atoms
factors = plot_factors
filters = plot_filters
regret = plot_regret

__all__ = [
    "atoms",
    "factors",
    "filters",
    "plot_adjacency",
    "plot_atoms",
    "plot_factors",
    "plot_filters",
    "plot_frontier",
    "plot_memberships",
    "plot_network",
    "plot_regret",
    "plot_spectrum",
    "plot_sweep",
    "plot_top_words",
    "plot_trends",
    "regret",
]
