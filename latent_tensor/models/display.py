"""How a fitted estimator shows itself: as lines under `print`, and as a table in a notebook."""

import html
from abc import ABC, abstractmethod
from typing import Any

import pandas as pd

_MAX_ROWS = 100


class Displayed(ABC):
    """Goes before scikit-learn's `BaseEstimator`, whose `repr` of the parameters stays."""

    @abstractmethod
    def _overview(self) -> tuple[str, pd.DataFrame]:
        """A caption, and a row of text for each component."""

    def __str__(self) -> str:
        if not self._is_fitted():
            return repr(self)
        caption, table = self._overview()
        return "\n".join([caption, *as_lines(table)])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        if not self._is_fitted():
            return {"text/plain": repr(self)}
        caption, table = self._overview()
        with pd.option_context("display.max_colwidth", None):
            rows = table.to_html(max_rows=_MAX_ROWS, classes="tex2jax_ignore mathjax_ignore")
        return {"text/plain": str(self), "text/html": f"<p>{html.escape(caption)}</p>{rows}"}

    def _is_fitted(self) -> bool:
        return hasattr(self, "summary_")


def as_lines(table: pd.DataFrame, max_rows: int | None = _MAX_ROWS) -> list[str]:
    """The number, the first column aligned, and the others as far as they are filled."""
    shown = table.iloc[:max_rows]
    lines = [
        f"{number:>3} {first:>7}  " + printable("  ".join(filter(None, others)))
        for number, first, *others in shown.itertuples()
    ]
    return lines + [f"... and {len(table) - len(shown):,} more"] * (len(shown) < len(table))


def printable(text: str) -> str:
    """Without any character that could steer a terminal."""
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in text)
