"""Plots with a panel for each topic."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latent_tensor.report.labels import given_name
from latent_tensor.report.plots import canvas

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel

Topics = int | str | Iterable[int | str] | None

_DEFAULT_PANELS, _MAX_GROUPS, _MAX_LINES = 12, 60, 10


def plot_top_words(
    model: "TopicModel",
    topics: Topics = None,
    *,
    n_words: int = 10,
    by: str = "probability",
    ax: Any = None,
) -> Any:
    """Bars of each topic's first words, ranked as in `TopicModel.top_words`.

    One topic, by number or name, gives one axes. Several, by default the first 12, give an array.
    """
    table, names = model.top_words(n_words, by=by), dict(enumerate(model.names_))
    chosen, single = _choose(topics, names, ax)
    axes = canvas.panels(ax, len(chosen), (3, 0.9 + 0.2 * len(table) / len(names)))
    for each, topic in zip(axes, chosen, strict=True):
        rows = table[table["topic"] == topic]
        each.barh(range(len(rows)), rows["probability"], color=canvas.colour(topic))
        canvas.label_rows(each, rows["word"])
        each.set_xlabel("Probability", fontsize="small")
        canvas.as_percent(each.xaxis)
        each.locator_params(axis="x", nbins=3)
        _title(each, topic, names[topic], f" ({model.shares_[topic]:.1%})")
    return axes[0] if single else axes


def plot_trends(prevalence: pd.DataFrame, topics: Topics = None, *, ax: Any = None) -> Any:
    """The table of `TopicModel.prevalence` with its intervals: lines over time, or bars by group.

    One topic, by number or name, gives one axes. Several, by default the first 12, give an array.
    """
    columns = set(prevalence.columns) if isinstance(prevalence, pd.DataFrame) else set()
    if not columns >= {"topic", "name", "share", "low", "high"} or not columns & {
        "group",
        "period",
    }:
        raise ValueError("plot_trends takes the table of model.prevalence(X, by=..., time=...).")
    over_time = "period" in columns
    groups = prevalence["group"].unique().tolist() if "group" in columns else []
    if len(groups) > (most := _MAX_LINES if over_time else _MAX_GROUPS):
        raise ValueError(
            f"{len(groups):,} groups are more than the {most} that this plot can tell apart. "
            "Keep some: table[table['group'].isin([...])]."
        )
    names = prevalence.groupby("topic")["name"].first().to_dict()
    chosen, single = _choose(topics, names, ax)
    height = 2.4 if over_time else max(1 + 0.22 * len(groups), 1.8)
    size = (6, max(height, 3.4)) if len(chosen) == 1 else (3.6, height)
    axes = canvas.panels(ax, len(chosen), size, columns=3)
    for each, topic in zip(axes, chosen, strict=True):
        rows = prevalence[prevalence["topic"] == topic]
        if not over_time:
            _bars(each, rows, canvas.colour(topic))
        elif not groups:
            _line(each, rows, canvas.colour(topic))
        else:
            parts = (rows[rows["group"] == group] for group in groups)
            lines = [_line(each, part, canvas.colour(i)) for i, part in enumerate(parts)]
            if each is axes[-1]:
                canvas.add_legend(each, lines, groups)
        if over_time:
            each.set_ylim(0, np.fmin(rows["high"].max(), 2 * rows["share"].max()) * 1.05 or 1)
        _title(each, topic, names[topic])
    return axes[0] if single else axes


def _choose(topics: Topics, names: dict[int, str], ax: Any) -> tuple[list[int], bool]:
    """The topics' numbers, and whether the caller meant a single one."""
    if topics is None:
        return list(names)[: _DEFAULT_PANELS if ax is None else np.size(ax)], False
    wanted = list(topics) if isinstance(topics, Iterable) and not isinstance(topics, str) else None
    numbers: dict[Any, int] = {key: i for i, name in names.items() for key in (i, name)}
    keys = [topics] if wanted is None else wanted
    if not keys or any(key not in numbers for key in keys):
        raise ValueError(
            f"Give topics by name, or by number from {min(names)} to {max(names)}; "
            f"not {topics!r:.60}."
        )
    return [numbers[key] for key in keys], wanted is None


def _title(ax: Any, topic: int, name: str, suffix: str = "") -> None:
    title = f"{topic}: {canvas.plain(name)}" if given_name(topic, name) else f"Topic {topic}"
    ax.set_title(title + suffix, loc="left", fontsize="medium", **canvas.PLAIN)


def _bars(ax: Any, rows: pd.DataFrame, colour: Any) -> None:
    errors = [rows["share"] - rows["low"], rows["high"] - rows["share"]]
    ax.barh(range(len(rows)), rows["share"], xerr=errors, color=colour, error_kw={"linewidth": 1})
    canvas.label_rows(ax, rows["group"])
    canvas.as_percent(ax.xaxis)
    ax.locator_params(axis="x", nbins=4)


def _line(ax: Any, rows: pd.DataFrame, colour: Any) -> Any:
    rows = rows.sort_values("period")
    (line,) = ax.plot(rows["period"], rows["share"], color=colour, marker="o", markersize=2.5)
    if rows["period"].dtype.kind == "M":
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5, integer=True)
    ax.fill_between(rows["period"], rows["low"], rows["high"], color=colour, alpha=0.18, lw=0)
    canvas.as_percent(ax.yaxis)
    return line
