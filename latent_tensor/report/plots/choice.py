"""Plots that help to choose the number of components."""

from typing import TYPE_CHECKING, Any

import numpy as np

from latent_tensor.report.plots.canvas import GREY, colour, panels

if TYPE_CHECKING:
    from latent_tensor.models.topics.sweep import TopicSweep

_MEASURES = {
    "perplexity": "Held-out perplexity (lower is better)",
    "coherence": "Coherence",
    "exclusivity": "Exclusivity",
}


def plot_spectrum(model: Any, *, ax: Any = None) -> Any:
    """The leading eigenvalues of a topic model, a community model or a sweep.

    As many as it has components are in colour. A drop to a level floor is where structure ends.
    """
    if hasattr(model, "n_communities_"):
        values, n, noun = model.spectrum_, model.n_communities_, "communities"
    elif hasattr(model, "diagnostics_"):
        values, n, noun = model.diagnostics_.spectrum, model.n_topics_, "topics"
    elif hasattr(model, "best"):
        values, n, noun = model.spectrum, model.best, "topics"
    else:
        raise ValueError(f"A spectrum needs a fitted model or a sweep, not {model!r:.60}.")
    (ax,) = panels(ax, 1, (6, 3.6))
    ranks = np.arange(1, len(values) + 1)
    ax.plot(ranks, values, color=GREY, marker="o", markersize=3, linewidth=0.8)
    ax.plot(ranks[:n], values[:n], "o", color=colour(0), markersize=4, label=f"{n} {noun}")
    positive = values[values > 0]
    if len(positive) and positive.max() > 30 * np.median(positive):
        ax.set_yscale("log", nonpositive="mask")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Rank", ylabel="Eigenvalue")
    ax.legend(frameon=False)
    return ax


def plot_sweep(sweep: "TopicSweep", *, ax: Any = None) -> np.ndarray:
    """Perplexity, coherence, exclusivity and the spectrum on four axes, with the best marked."""
    axes = panels(ax, 4, (4.2, 2.9), columns=2)
    for each, (column, title) in zip(axes, _MEASURES.items(), strict=False):
        each.plot(sweep.table.index, sweep.table[column], color=colour(0), marker="o", markersize=4)
        each.axvline(sweep.best, color=GREY, linestyle=":")
        each.locator_params(axis="x", integer=True)
        each.set_xlabel("Topics")
        each.set_title(title, loc="left")
    plot_spectrum(sweep, ax=axes[-1]).set_title("Moment spectrum", loc="left")
    return axes
