"""Axes, colours and text for the plots. Matplotlib is imported only when one is drawn."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from latent_tensor.report.labels import shorten

GREY = "#8b95a3"
# With these settings, whatever the user's defaults, an escaped dollar is drawn as a dollar.
PLAIN = {"parse_math": True, "usetex": False}
_LABEL_LENGTH, _COLUMNS = 40, 4


def pyplot() -> Any:
    try:
        import matplotlib.pyplot
    except ImportError:
        raise ImportError("Plots need Matplotlib: pip install 'latent-tensor[plots]'.") from None
    return matplotlib.pyplot


def panels(ax: Any, n: int, size: tuple[float, float], columns: int = _COLUMNS) -> np.ndarray:
    """The caller's axes, or `n` new ones of `size` inches each, as a flat array."""
    plt = pyplot()
    if ax is not None:
        axes = np.array(ax, object).ravel()
        if len(axes) != n or not all(isinstance(each, plt.Axes) for each in axes):
            raise ValueError(f"This plot needs {n} Matplotlib axes in ax, not {ax!r:.60}.")
        return axes
    rows = math.ceil(n / columns)
    columns = math.ceil(n / rows)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = np.array([figure.add_subplot(rows, columns, i + 1) for i in range(n)], object)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes


def plain(value: object) -> str:
    """Users' text, which Matplotlib would otherwise read as a formula between two dollars."""
    return shorten(value, _LABEL_LENGTH).replace("$", r"\$")


def label_rows(ax: Any, labels: Iterable[object]) -> None:
    """Name the positions 0, 1, … from the top down."""
    texts = [plain(label) for label in labels]
    ax.set_yticks(range(len(texts)), texts, **PLAIN)
    ax.set_ylim(len(texts) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def add_legend(ax: Any, handles: Sequence[Any], labels: Iterable[object]) -> None:
    """Beside the axes. Labels are set afterwards, since a leading underscore would hide one."""
    legend = ax.legend(
        handles,
        ["-"] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=plain(label), **PLAIN)


def colour(component: int) -> Any:
    """One of twenty, the same for a component in every plot: ten strong ones, then ten light."""
    return pyplot().cm.tab20.colors[2 * (component % 10) + component // 10 % 2]


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
