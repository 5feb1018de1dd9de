"""The factors of a decomposition."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.dates import as_times
from latent_tensor.linalg.arguments import as_count
from latent_tensor.report.plots.canvas import GREY, PLAIN, colour, label_rows, panels, plain
from latent_tensor.tensors.factored import Factored
from latent_tensor.tensors.labels import mode_names

_DEFAULT_COMPONENTS, _MAX_PANELS = 8, 200
_SHORT_MODE, _BARS, _TICKS = 12, 8, 3
_PANEL_INCHES = 3.3, 1.7
# The correlation of neighbours from which entries are a curve. Noise stays near 0.
_SMOOTH = 0.6


def plot_factors(
    result: Factored, components: int | Sequence[int] | None = None, *, ax: Any = None
) -> np.ndarray:
    """A grid of axes with a row for each component, by default the first 8, and a column a mode.

    A long mode is a line if its labels are times or numbers, or if neighbours are alike. Any other
    has bars: for all its labels if they are few, and else for those of the largest entries.
    """
    if not isinstance(result, Factored):
        raise ValueError(f"Factors are those of a CP or Tucker tensor, not of {result!r:.60}.")
    tables = [result.factor(mode) for mode in range(result.order)]
    rank = max(table.shape[1] for table in tables)
    chosen = range(min(rank, _DEFAULT_COMPONENTS)) if components is None else np.ravel(components)
    rows = [as_count(component, "A component", 0, rank - 1) for component in chosen]
    n_panels = as_count(len(rows) * len(tables), "Components times modes", 1, _MAX_PANELS)
    axes = panels(ax, n_panels, _PANEL_INCHES, len(tables)).reshape(len(rows), -1)
    names = mode_names(result.labels, result.order)
    for column, table, name in zip(axes.T, tables, names, strict=True):
        is_curve = _is_curve(table)
        note = f" (largest {_BARS} of {len(table):,})" * (not is_curve and len(table) > _SHORT_MODE)
        column[0].set_title(plain(name) + note, loc="left", fontsize="medium", **PLAIN)
        for each, component in zip(column, rows, strict=True):
            each.tick_params(labelsize="small")
            if component not in table:  # Tucker's modes differ in rank
                each.set_axis_off()
            else:
                (_line if is_curve else _bars)(each, table[component], colour(component))
    for row, component in zip(axes, rows, strict=True):
        weight = f"\nweight {result.weights[component]:.4g}" if hasattr(result, "weights") else ""
        next(each for each in row if each.axison).set_ylabel(f"Component {component}{weight}")
    return axes


def _is_curve(table: pd.DataFrame) -> bool:
    if len(table) <= _SHORT_MODE:
        return False
    if table.index.dtype.kind in "iufmM" or isinstance(table.index, pd.PeriodIndex):
        return True
    with suppress(ValueError):  # a text file's dates stay text
        as_times(table.index[:_SHORT_MODE].to_series(), "")
        return True
    centred = (table - table.mean()).to_numpy()
    return bool(np.vdot(centred[1:], centred[:-1]) > _SMOOTH * np.vdot(centred, centred))


def _line(ax: Any, entries: pd.Series, colour: Any) -> None:
    labels = entries.index
    on_scale = labels.dtype.kind in "iuf" and (
        labels.is_monotonic_increasing or labels.is_monotonic_decreasing
    )
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.plot(labels if on_scale else np.arange(len(labels)), entries, color=colour, linewidth=1.1)
    if on_scale:
        ax.locator_params(axis="x", nbins=5, integer=labels.dtype.kind != "f")
    else:
        ticks = np.linspace(0, len(labels) - 1, _TICKS).round().astype(int)
        ax.set_xticks(ticks, [*map(plain, _spelt(labels[ticks]))], **PLAIN)


def _bars(ax: Any, entries: pd.Series, colour: Any) -> None:
    if len(entries) > _SHORT_MODE:
        entries = entries.iloc[np.argsort(-abs(entries.to_numpy()), kind="stable")[:_BARS]]
    ax.barh(range(len(entries)), entries, color=colour)
    ax.axvline(0, color=GREY, linewidth=0.6)
    label_rows(ax, _spelt(entries.index))
    ax.tick_params(axis="y", labelsize="small" if len(entries) <= _BARS else "x-small")


def _spelt(labels: pd.Index) -> pd.Index:
    """Dates without a midnight after each."""
    return labels.to_flat_index().astype(str)
