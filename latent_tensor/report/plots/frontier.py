"""The error of a structure search against its parameters."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from latent_tensor.report.plots.canvas import add_legend, colour, panels
from latent_tensor.tensors import Format, TensorNetwork

_INCHES = 6.5, 3.8
_ROUNDING = 1e-16  # where an error of zero is drawn


def plot_frontier(
    found: TensorNetwork, others: Mapping[Any, Iterable[Format]] | None = None, *, ax: Any = None
) -> Any:
    """The best networks that a search met, and under each name some `others` fitted to the data."""
    if not getattr(found, "frontier", ()):
        raise ValueError(f"A result of search_structure is needed, not {found!r:.60}.")
    curves = [("search", found.frontier)]
    for name, fits in (others or {}).items():
        curves.append((name, tuple(sorted((fit.n_parameters, fit.error) for fit in fits))))
    ax, lines = panels(ax, 1, _INCHES)[0], []
    from matplotlib.ticker import LogFormatter  # once `panels` has found Matplotlib

    for number, (_, points) in enumerate(curves):
        counts, errors = np.reshape(points, (-1, 2)).T
        style = {"color": colour(number), "linewidth": 1 if number else 2, "markersize": 4}
        lines += ax.plot(counts, np.maximum(errors, _ROUNDING), "o-", **style)
    ax.set(xscale="log", yscale="log", xlabel="Parameters", ylabel="Relative error")
    ax.xaxis.set_major_formatter(LogFormatter())  # plain numbers, as powers run into each other
    ax.xaxis.set_minor_formatter(LogFormatter())
    add_legend(ax, lines, [name for name, _ in curves])
    return ax
