"""Read Cassandra's `.pomdp` format."""

import math
import pathlib
import re
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from latent_tensor.data.pomdp.tables import (
    Labels,
    Payoffs,
    Tables,
    as_distributions,
    check_sizes,
    improper_row,
)
from latent_tensor.data.pomdp.tokens import Tokens
from latent_tensor.data.pomdp.writing import read_extras

MAX_NAMES = 2**20
MAX_PAYOFFS = 2**26
_REQUIRED = "discount", *Labels._fields
_HEADER = *_REQUIRED, "values", "start"
_AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}


def read_cassandra(path: pathlib.Path, encoding: str) -> tuple[Tables, Labels, float]:
    """The tables, their labels and the discount. Costs become negative rewards."""
    tokens = Tokens(path, encoding)
    header = _read_header(tokens)
    body = _Body(tokens, {kind: header[kind] for kind in Labels._fields}, header.get("start"))
    while tokens.peek():
        if (keyword := tokens.keyword()) not in _AXES:
            tokens.fail(f"'{keyword}:' must stand once, above the T, O and R lines")
        body.read_entry(keyword)
    transitions, observations = body.distributions("t"), body.distributions("o")
    rows, values = body.payoffs()
    if header.get("values") == "cost":
        values = 0 - values
    # Rewards that depend on neither the state reached nor the observation need no averaging.
    rewards, payoffs = values[rows[:, :, 0], 0], None
    if (rows != rows[:, :, :1]).any() or (values != values[:, :1]).any():
        payoffs = Payoffs(rows, values)
        rewards = payoffs.means(transitions, observations)
    try:
        noise, names = read_extras(tokens.comments)
        tables = Tables(body.start, transitions, observations, rewards, noise, payoffs)
        labels = Labels.of(tables, **{**body.names, **names})
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise ValueError(
            f"{path}: its '# latent_tensor:' comment does not fit the file. Delete that line."
        ) from None
    return tables, labels, header["discount"]


def _read_header(tokens: Tokens) -> dict[str, Any]:
    header: dict[str, Any] = {}
    while (key := tokens.peek().lower()) in _HEADER:
        place, _ = tokens.position, tokens.keyword()
        if key in header:
            tokens.fail(f"'{key}:' stands twice")
        if key == "start":  # is read once the states are known
            header[key], _ = place, tokens.until_keyword()
        elif key == "discount":
            header[key] = float(tokens.numbers(1)[0])
            if not 0 <= header[key] <= 1:
                tokens.fail(f"the discount must be from 0 to 1, not {header[key]:g}")
        elif key == "values":
            header[key] = tokens.take().lower().removesuffix("s")
            if header[key] not in ("reward", "cost"):
                tokens.fail("'values:' must be reward or cost")
        else:
            header[key] = _read_names(tokens, key)
    for key in _REQUIRED:
        if key not in header:
            found = f"{tokens.take()!r:.40}" if tokens.peek() else "the end"
            tokens.fail(f"expected '{key}:' before {found}. A comment starts with #")
    try:
        check_sizes(*(len(header[kind]) for kind in Labels._fields))
    except ValueError as error:
        tokens.fail(str(error).rstrip("."))
    return header


def _read_names(tokens: Tokens, kind: str) -> pd.Index:
    words = tokens.until_keyword()
    counted = len(words) == 1 and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", words[0])
    size = float(words[0]) if counted else len(words)
    if not 1 <= size <= MAX_NAMES or size % 1:
        tokens.fail(f"'{kind}:' needs names, or a count from 1 to the limit of {MAX_NAMES:,}")
    if "*" in words or len(set(words)) < len(words):
        tokens.fail(f"the names of the {kind} must differ from one another and from *")
    return pd.RangeIndex(int(size)) if counted else pd.Index(words)


class _Body:
    """The tables so far. A later entry overwrites an earlier one, and the rest is 0."""

    def __init__(self, tokens: Tokens, names: dict[str, pd.Index], start: int | None) -> None:
        self.tokens, self.names = tokens, names
        self.codes = {kind: {str(x): i for i, x in enumerate(names[kind])} for kind in names}
        self.shapes = {key: tuple(len(names[kind]) for kind in _AXES[key]) for key in _AXES}
        self.tables = {key: np.zeros(self.shapes[key]) for key in "to"}
        # The token at which each row was last written, for errors.
        self.written = {key: np.full(self.shapes[key][:2], -1) for key in "to"}
        self.rows = np.zeros(self.shapes["t"], np.int32)
        self.values = [np.zeros(len(names["observations"]))]
        self._row_of = {self.values[0].tobytes(): 0}
        self.start = np.full(len(names["states"]), 1 / len(names["states"]))
        if start is not None:
            resume, tokens.position = tokens.position, start
            self.start, tokens.position = self._read_start(), resume

    def read_entry(self, key: str) -> None:
        """Read the names and the numbers that follow T:, O: or R:."""
        tokens, axes = self.tokens, _AXES[key]
        where = [self._code(tokens.take(), axes[0])]
        while len(where) < len(axes) and tokens.skip(":"):
            where.append(self._code(tokens.take(), axes[len(where)]))
        if len(shape := self.shapes[key][len(where) :]) > 2:
            tokens.fail("'R:' needs an action and a state at least")
        if key == "r":
            self._pay(where, tokens.numbers(math.prod(shape)).reshape(shape))
            return
        places: Any = tokens.position
        block: Any
        if shape and tokens.skip("uniform"):
            block = 1 / shape[-1]
        elif len(shape) == 2 and shape[0] == shape[1] and tokens.skip("identity"):
            block = np.eye(shape[0])
        elif key == "t" and shape and tokens.skip("reset"):
            block = self.start
        else:
            block = tokens.numbers(math.prod(shape)).reshape(shape)
            if len(shape) == 2:
                places += shape[1] * np.arange(shape[0])
        self.tables[key][tuple(where)], self.written[key][tuple(where[:2])] = block, places

    def distributions(self, key: str) -> np.ndarray:
        """The finished table of T or O."""
        if (row := improper_row(self.tables[key])) is None:
            return as_distributions(self.tables.pop(key), key)
        name = f"'{key.upper()}: {self.names['actions'][row[0]]} : {self.names['states'][row[1]]}'"
        if self.written[key][row] < 0:
            raise ValueError(f"{self.tokens.path} has no probabilities for {name}.")
        self._refuse(name, self.tables[key][row], self.written[key][row])

    def payoffs(self) -> Payoffs:
        """The finished rewards, without the rows that were overwritten."""
        used = np.zeros(len(self.values), bool)
        used[self.rows] = True
        codes = np.cumsum(used, dtype=np.int32) - 1
        return Payoffs(codes[self.rows], np.array([self.values[i] for i in np.flatnonzero(used)]))

    def _refuse(self, name: str, row: np.ndarray, place: int) -> NoReturn:
        fault = "has a negative probability" if row.min() < 0 else f"sums to {row.sum():g}, not 1"
        self.tokens.fail(f"the row {name} {fault}", place)

    def _read_start(self) -> np.ndarray:
        tokens, n = self.tokens, len(self.names["states"])
        keyword, place = tokens.keyword(), tokens.position
        words = tokens.until_keyword()
        if keyword == "start" and len(words) == 1 and words[0].lower() == "uniform":
            return self.start
        # Whole numbers name states, unless there is one for every state.
        is_named = all(word in self.codes["states"] or word.isdecimal() for word in words)
        is_row = len(words) == n and words != ["0"] and all(word.isdecimal() for word in words)
        if keyword == "start" and (is_row or not is_named or len(set(words)) < len(words)):
            tokens.position = place
            if improper_row(start := tokens.numbers(n)) is not None:
                self._refuse("'start:'", start, place)
            if len(words) > n:
                tokens.fail(f"'start:' has {len(words)} numbers for {n} states")
            return as_distributions(start, "start")
        chosen = np.full(n, keyword == "start exclude")
        for word in words:
            chosen[self._code(word, "states")] = keyword != "start exclude"
        if not chosen.any():
            tokens.fail("no state is left to start in")
        return chosen / chosen.sum()

    def _code(self, word: str, kind: str) -> int | slice:
        if (code := self.codes[kind].get(word)) is not None:
            return code
        if word == "*":
            return slice(None)
        if word.isdecimal() and float(word) < len(self.names[kind]):
            return int(float(word))
        known = ", ".join(map(str, self.names[kind][:8])) + ", …" * (len(self.names[kind]) > 8)
        self.tokens.fail(f"{word!r:.40} is none of the {kind}: {known:.200}")

    def _pay(self, where: list[int | slice], amounts: np.ndarray) -> None:
        steps = tuple(where[:3])
        if len(where) == 2:
            self.rows[steps] = [self._share(row) for row in amounts]
        elif len(where) == 3 or where[3] == slice(None):
            self.rows[steps] = self._share(np.full(len(self.values[0]), amounts))
        else:
            old, inverse = np.unique(self.rows[steps], return_inverse=True)
            changed = np.array([self.values[i] for i in old])
            changed[:, where[3]] = amounts
            new = np.array([self._share(row) for row in changed])
            self.rows[steps] = new[inverse].reshape(self.rows[steps].shape)

    def _share(self, row: np.ndarray) -> int:
        if (code := self._row_of.setdefault(row.tobytes(), len(self.values))) == len(self.values):
            if (code + 1) * len(row) > MAX_PAYOFFS:
                self.tokens.fail(f"the distinct rewards pass the limit of {MAX_PAYOFFS:,} numbers")
            self.values.append(row)
        return code
