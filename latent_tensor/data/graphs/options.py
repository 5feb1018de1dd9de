"""What the caller says about a graph."""

from dataclasses import dataclass

import numpy as np

Column = str | int


@dataclass(frozen=True)
class Options:
    """The arguments of `as_graph`."""

    directed: bool | None = None
    bipartite: bool | None = None
    weight: Column | bool | None = "auto"
    source: Column | None = None
    target: Column | None = None

    def __post_init__(self) -> None:
        for name in "directed", "bipartite":
            if not isinstance(value := getattr(self, name), bool | np.bool_ | None):
                raise ValueError(f"{name} must be True, False or None, not {value!r}.")
            object.__setattr__(self, name, None if value is None else bool(value))
        if (self.source is None) != (self.target is None):
            raise ValueError("Name both the source and the target column, or neither.")

    @property
    def unweighted(self) -> bool:
        return self.weight is None or self.weight is False

    @property
    def weight_column(self) -> Column | None:
        """The column or attribute that the caller chose for the weights."""
        return None if isinstance(self.weight, bool) or self.weight == "auto" else self.weight

    def refuse_names(self, kind: str) -> None:
        """Raise if columns were chosen in data that has none."""
        if self.source is not None or self.weight_column is not None:
            raise ValueError(f"{kind} has no columns for source, target or weight to choose from.")
