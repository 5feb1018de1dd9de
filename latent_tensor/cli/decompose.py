"""The `decompose` command."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import latent_tensor.decompose as decompose
from latent_tensor.cli import output
from latent_tensor.cli.entries import as_flags, read_input
from latent_tensor.models.display import printable
from latent_tensor.report.labels import shorten
from latent_tensor.tensors import CP, Format, SparseTensor, TensorNetwork, Tucker
from latent_tensor.tensors.factored import Factored
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.labels import mode_names
from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.pairs import Node
from latent_tensor.tensors.saving import to_archive

_TOP_LABELS, _LABEL_LENGTH, _MAX_LINES = 3, 24, 30
_TABLE = re.compile(r"(weights|core|frontier|core_\d+|factor_\d+)\.csv")


@dataclass(frozen=True)
class Method:
    """A function of `lt.decompose`, and which of the command's options it takes."""

    function: str
    options: tuple[str, ...]
    needs: tuple[str, ...] = ("rank",)  # one of these
    rank_for_each_mode: bool = False


# `main.py` lists these names too, since --help loads no NumPy.
METHODS = {
    "cp": Method("cp", ("rank", "tol", "max_iter", "nonnegative", "unlisted")),
    "tucker": Method("tucker", ("rank", "tol", "max_iter", "unlisted"), ("rank", "tol"), True),
    "power": Method("power_method", ("rank", "tol", "max_iter")),
    "train": Method("tensor_train", ("rank", "tol"), ("rank", "tol"), True),
    "ring": Method("tensor_ring", ("rank", "tol", "max_iter", "unlisted"), ("rank",), True),
    "tree": Method("hierarchical_tucker", ("rank", "tol"), ("rank", "tol")),
    "search": Method("search_structure", ("tol", "max_parameters", "unlisted"), ()),
}
_COMPLETION = Method("tt_complete", ("rank", "tol", "max_iter"), (), True)
_SWEEP, _SWEPT_RANKS = Method("sweep_ranks", ("nonnegative", "unlisted"), ()), range(1, 7)


def run(options: Namespace) -> None:
    """Print a decomposition of a file's tensor, and write its tables and the result if asked."""
    sweeping = options.method == "cp" and options.rank is None
    method = _SWEEP if sweeping else METHODS[options.method]
    if options.method == "train" and options.unlisted:  # each kind has a function of its own
        method = _COMPLETION if options.unlisted == "missing" else method
        options.unlisted = None
    settings = _settings(method, options) | ({"ranks": _SWEPT_RANKS} if sweeping else {})
    if sweeping and options.out is not None:
        raise ValueError("--out needs --rank. Without both, a table helps to choose the rank.")
    earlier = [] if options.out is None else _earlier_tables(Path(options.out).expanduser())
    folder = output.output_folder(options.out, earlier, [options.file])
    with as_flags():
        tensor = read_input(options.file, options)
        print(_describe(tensor), file=sys.stderr)
        fit: Callable[..., Any] = getattr(decompose, method.function)
        result = fit(tensor, **settings, random_state=options.seed, n_jobs=options.jobs)
    if sweeping:
        print(result.to_string(float_format="{:.4g}".format))
        print("Choose a rank, and pass it with --rank.", file=sys.stderr)
        return
    tables = dict.fromkeys(earlier) | dict(_tables(result))
    written = None if folder is None else output.write_folder(folder, tables, to_archive(result))
    print(*_summary(result), sep="\n")
    if written:
        print(written, file=sys.stderr)


def _settings(method: Method, options: Namespace) -> dict[str, Any]:
    """The options that were given. One that the method would ignore is an error."""
    names = dict.fromkeys(name for each in METHODS.values() for name in each.options)
    settings = {name: x for name in names if (x := getattr(options, name)) is not None}
    called = "Without --rank, cp" if method is _SWEEP else f"--method {options.method}"
    for name in settings:
        if name not in method.options:
            raise ValueError(f"{called} takes no --{name.replace('_', '-')}.")
    if method.needs and not set(method.needs) & set(settings):
        raise ValueError(f"{called} needs --{' or --'.join(method.needs)}.")
    if isinstance(settings.get("rank"), tuple) and not method.rank_for_each_mode:
        raise ValueError(f"{called} takes one number for --rank.")
    return settings


def _earlier_tables(folder: Path) -> list[str]:
    """Those of an earlier run, which go so that two results are never mixed."""
    return sorted(path.name for path in folder.glob("*.csv") if _TABLE.fullmatch(path.name))


def _describe(tensor: Any) -> str:
    """What was read, so that a wrong guess of the columns shows."""
    if not isinstance(tensor, SparseTensor):
        return f"Read a tensor of shape {brief(tensor.shape)}."
    names = map(_short, mode_names(tensor.labels, tensor.order))
    modes = " x ".join(f"{name} ({size:,})" for name, size in zip(names, tensor.shape, strict=True))
    missing = int(np.isnan(tensor.values).sum())
    entries = f"{tensor.n_entries:,} entries" + f", {missing:,} of them missing," * bool(missing)
    return f"Read {entries} that sum to {np.nansum(tensor.values):,.10g}: {modes}."


def _summary(result: Format) -> Iterator[str]:
    """The fit; then a line for each of CP's components, or for each factor of another format."""
    yield f"{result!r}, in {result.n_parameters:,} numbers"
    names = [*map(_short, mode_names(result.labels, result.order))]
    if isinstance(result, TensorNetwork):
        for number, legs in enumerate(result.legs[:_MAX_LINES]):
            held = [names[leg] for leg in legs if isinstance(leg, int)]
            yield f"core {number}: {', '.join(held) or '(internal)'}"
    if not isinstance(result, Factored):
        return
    if isinstance(result, CP):
        for r, weight in enumerate(result.weights[:_MAX_LINES]):
            modes = (f"{name}: {_leading(result, m, r)}" for m, name in enumerate(names))
            yield f"{r:>3} {weight:>10.4g}  {' | '.join(modes)}"
        if result.rank > _MAX_LINES:
            yield f"... and {result.rank - _MAX_LINES:,} more"
        return
    for m, (name, factor) in enumerate(zip(names, result.factors, strict=True)):
        columns = range(min(factor.shape[1], _TOP_LABELS))
        yield f"{name}, rank {factor.shape[1]}: " + " | ".join(
            _leading(result, m, r) for r in columns
        )


def _leading(result: Factored, mode: int, component: int) -> str:
    """The labels of a column's largest entries, leaving out those far below the first."""
    column = result.factors[mode][:, component]
    top = np.argsort(-abs(column), kind="stable")[:_TOP_LABELS]
    top = top[abs(column[top]) > 0.1 * abs(column[top[0]])]
    labels = top if result.labels is None else result.labels[mode][top].astype(str)
    return ", ".join(
        _short(x) + " (-)" * int(column[i] < 0) for x, i in zip(labels, top, strict=True)
    )


def _short(label: object) -> str:
    return printable(shorten(label, _LABEL_LENGTH))


def _tables(result: Format) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(result, Factored):
        for mode in range(result.order):
            factor = result.factor(mode).add_prefix("component_")
            labels = factor.index.to_frame(index=False)
            yield f"factor_{mode}.csv", output.beside(labels, factor.reset_index(drop=True))
    if isinstance(result, CP):
        yield (
            "weights.csv",
            pd.DataFrame({"component": range(result.rank), "weight": result.weights}),
        )
    elif isinstance(result, Tucker):
        names = mode_names(result.labels, result.order)
        yield "core.csv", _long(Node(result.core, tuple(range(result.order))), names, None)
    elif isinstance(result, Network):
        names = mode_names(result.labels, result.order)
        for number, node in enumerate(TensorNetwork.from_format(result).nodes):
            yield f"core_{number}.csv", _long(node, names, result.labels)
    if frontier := getattr(result, "frontier", ()):
        yield "frontier.csv", pd.DataFrame(frontier, columns=["parameters", "error"])


def _long(core: Node, names: Sequence[Hashable], labels: Sequence[pd.Index] | None) -> pd.DataFrame:
    """A row for each number of a core, with a column for each leg."""
    places, columns = np.indices(core.array.shape).reshape(len(core.legs), core.array.size), []
    for leg, place in zip(core.legs, places, strict=True):
        if isinstance(leg, int):
            column = pd.Series(labels[leg].to_flat_index()[place] if labels else place)
            columns.append(column.rename(names[leg]))
        else:
            columns.append(pd.Series(place, name=f"bond_{leg}"))
    legs = pd.concat(columns, axis=1) if columns else pd.DataFrame(index=[0])
    return output.beside(legs, pd.DataFrame({"value": core.array.ravel()}))
