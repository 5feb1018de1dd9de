"""A topic report's shares by group and over time, cut down to what a chart can show."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latent_tensor.data import Corpus
from latent_tensor.report.labels import shorten
from latent_tensor.report.page import significant

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel

MAX_GROUPS, MAX_LINES = 30, 8
MAX_POINTS = 200_000  # topics × lines × periods: 4 MB
_NAME_LENGTH = 60
_FORMATS = {
    "hour": "%d %b %Y %H:%M",
    "day": "%d %b %Y",
    "week": "%d %b %Y",
    "month": "%b %Y",
}


def covariate_data(
    model: "TopicModel", corpus: Corpus, by: Any, time: Any, cluster: Any, period: Any
) -> dict[str, Any]:
    """`groups` and `trend` for the page; each is None unless asked for."""
    intervals = "95% intervals" + ("" if cluster is None else f" clustered by {_name(cluster)}")
    groups = trend = None
    n_lines = 0
    if by is not None:
        table = model.prevalence(corpus, by=by, cluster=cluster)
        groups, n_lines = _groups(table, _name(by), intervals), table["group"].nunique()
    if time is not None:
        table = model.prevalence(corpus, time=time, cluster=cluster, period=period)
        if len(table) > MAX_POINTS:
            raise ValueError(
                f"{table['period'].nunique():,} periods of {model.n_topics_:,} topics are above a "
                f"report's limit of {MAX_POINTS:,} points. Choose a longer period."
            )
        if 1 < n_lines <= min(MAX_LINES, MAX_POINTS // len(table)):
            table = model.prevalence(corpus, by=by, time=time, cluster=cluster, period=period)
        trend = _trend(table, intervals)
    return {"groups": groups, "trend": trend}


def _name(covariate: Any) -> str:
    name = covariate if isinstance(covariate, str) else getattr(covariate, "name", None)
    return "group" if name is None else shorten(name, _NAME_LENGTH)


def _groups(table: pd.DataFrame, name: str, intervals: str) -> dict[str, Any]:
    sizes = table[table["topic"] == 0].set_index("group")["n_documents"]
    table = table[table["group"].isin(sizes.nlargest(MAX_GROUPS).index)]
    caption = f"The topic's mean share of a document, with {intervals}."
    if len(sizes) > MAX_GROUPS:
        caption += f" These are the {MAX_GROUPS} largest of {len(sizes):,} groups."
    labels = [shorten(group, _NAME_LENGTH) for group in table["group"][table["topic"] == 0]]
    return {"name": name, "caption": caption, "labels": labels, **_estimates(table)}


def _trend(table: pd.DataFrame, intervals: str) -> dict[str, Any]:
    periods = pd.Index(table["period"].unique()).sort_values()
    unit = table.attrs["period"]
    if isinstance(periods, pd.DatetimeIndex):
        places = np.asarray((periods - periods[0]).total_seconds())
        labels, each = periods.strftime(_FORMATS.get(unit, "%Y")).tolist(), f" in each {unit}"
        if unit == "quarter":
            labels = [f"Q{start.quarter} {start.year}" for start in periods]
    else:
        places, labels, each = periods.to_numpy(float), [f"{x:.12g}" for x in periods], ""
    parts = table.groupby("group", sort=False, observed=True) if "group" in table else [("", table)]
    lines = [
        {
            "name": shorten(group, _NAME_LENGTH),
            "periods": periods.get_indexer(part["period"][part["topic"] == 0]).tolist(),
            **_estimates(part),
        }
        for group, part in parts
    ]
    caption = f"The topic's mean share of a document{each}, with {intervals}."
    return {"caption": caption, "places": places.tolist(), "labels": labels, "lines": lines}


def _estimates(table: pd.DataFrame) -> dict[str, Any]:
    """The documents of each cell, and (topics, cells) lists of its share and interval."""
    first = table["n_documents"][table["topic"] == 0]
    columns = {
        name: [
            significant(row) for row in table[name].to_numpy().reshape(len(first), -1).T.round(5)
        ]
        for name in ("share", "low", "high")
    }
    return {"documents": first.tolist(), **columns}
