"""Where a command's results go: a folder, a file or the terminal."""

import codecs
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from latent_tensor.cli.export import write_csv
from latent_tensor.models.display import Displayed, as_lines
from latent_tensor.storage import Archive, replacing, write_archive

MODEL, REPORT = "model.lt", "report.html"


def output_folder(out: str | None, tables: Iterable[str], inputs: Iterable[str]) -> Path | None:
    """Check --out before the work starts."""
    if out is None:
        return None
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, and --out needs a folder.")
    refuse_overwriting([folder / name for name in (*tables, MODEL, REPORT)], inputs)
    return folder


def refuse_overwriting(targets: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    sources = [path for name in inputs if name and (path := Path(name).expanduser()).exists()]
    for target in targets:
        if target.exists() and any(target.samefile(path) for path in sources):
            raise ValueError(
                f"{target} is an input, and would be overwritten. Choose another --out."
            )


def write_folder(
    folder: Path,
    tables: Mapping[str, pd.DataFrame | None],
    model: Archive,
    write_report: Callable[[BinaryIO], None] | None = None,
) -> str:
    """Write the results, and say what they are.

    No file takes its place until all are written, so that a full disk cannot mix two fits. For the
    same reason, an earlier table goes if this fit has none.
    """
    folder.mkdir(parents=True, exist_ok=True)
    present = {name: table for name, table in tables.items() if table is not None}
    with ExitStack() as stack:
        for name, table in present.items():
            file = stack.enter_context(replacing(folder / name))
            file.write(codecs.BOM_UTF8)  # without it, Excel reads another encoding
            write_csv(table, file)
            file.flush()
        if write_report:
            write_report(file := stack.enter_context(replacing(folder / REPORT)))
            file.flush()
        write_archive(model, stack.enter_context(replacing(folder / MODEL)))
    for name in tables.keys() - present.keys():
        (folder / name).unlink(missing_ok=True)
    place = f"Open {folder / REPORT}. Beside it are" if write_report else f"In {folder} are"
    return f"{place} {', '.join(present)} and {MODEL}."


def write_table(table: pd.DataFrame, out: str | None) -> None:
    """To a file, or else to standard output."""
    if out is None:
        write_csv(table, sys.stdout.buffer)
        return
    with replacing(out) as file:
        file.write(codecs.BOM_UTF8)
        write_csv(table, file)


def print_model(model: Displayed, stability: pd.DataFrame | None) -> None:
    """A line for each component on standard output, and the caption on standard error."""
    caption, overview = model._overview()
    if stability is not None:
        overview["stability"] = ["" if stable else "[unstable]" for stable in stability["stable"]]
    print(*as_lines(overview, None), sep="\n")
    print(caption, file=sys.stderr)


def beside(given: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The input's columns, then the results'. An input's name that is taken gets a prefix."""
    names: list[str] = []
    for name in map(str, given.columns):
        while name in names or name in results.columns:
            name = f"input_{name}"
        names.append(name)
    return pd.concat([given.set_axis(names, axis=1), results], axis=1)
