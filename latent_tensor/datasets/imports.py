"""A real graph that needs no download: which installed Python module imports which."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from latent_tensor.datasets.sources import PACKAGES, STANDARD_LIBRARY, read_sources

# Patterns, since parsing every file would take ten times as long.
_PROSE = re.compile(r'''#[^\n]*|""".*?"""|\'\'\'.*?\'\'\'|\\\n''', re.DOTALL)
_IMPORT = re.compile(r"\n[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*|[^\n;]*)")
_NAME = re.compile(r"([\w.]+|\*)(?:\s+as\s+\w+)?")


def load_imports(packages: Sequence[str] = PACKAGES) -> pd.DataFrame:
    """The imports among the standard library and `packages`: module `source` imports `target`.

    Source files are read, not imported, so compiled modules are left out.
    """
    modules, statements = set(), []
    for package, file, text in read_sources(packages):
        folder = [*([] if package == STANDARD_LIBRARY else [package]), *file.parent.parts]
        path = folder if file.stem == "__init__" else [*folder, file.stem]
        if all(part.isidentifier() for part in path):
            modules.add(module := ".".join(path))
            statements += [(module, name, parent) for name, parent in _imports(text, folder)]
    links = {(source, name if name in modules else parent) for source, name, parent in statements}
    rows = sorted(link for link in links if link[1] in modules and link[0] != link[1])
    return pd.DataFrame(rows, columns=["source", "target"])


def _imports(text: str, folder: list[str]) -> Iterator[tuple[str, str]]:
    """Each imported name in full, and what it is part of, which counts if it is no module."""
    for dots, origin, names in _IMPORT.findall("\n" + _PROSE.sub(" ", text)):
        above = folder[: len(folder) + 1 - len(dots)] if dots else []
        parent = ".".join([*above, origin]).strip(".")
        for name in _NAME.findall(names):
            whole = f"{parent}.{name}".lstrip(".")
            yield whole, whole.rpartition(".")[0]
