"""A real corpus that needs no download: the docstrings of installed Python code."""

import importlib.util
import re
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

_PACKAGES = ("numpy", "scipy", "pandas", "sklearn")
# Triple quotes that follow a header line. Parsing every file would take ten times as long.
_DOCSTRING = re.compile(r':\n\s+r?"""(.*?)"""', re.DOTALL)
_EXAMPLES = re.compile(r"^\s*(?:>>>|Examples\n|References\n)", re.MULTILINE)
_SKIPPED = {"test", "tests", "site-packages", "dist-packages", "idle_test"}
_LEAST_WORDS = 20


def load_docstrings(packages: Sequence[str] = _PACKAGES) -> pd.DataFrame:
    """The prose of docstrings in the standard library and `packages`: `package`, `file`, `text`.

    Source files are read, not imported.
    """
    roots = {"stdlib": Path(sysconfig.get_path("stdlib"))}
    for name in packages:
        spec = importlib.util.find_spec(name)
        if spec is None or not spec.submodule_search_locations:
            raise ValueError(f"{name!r} is not an installed package.")
        roots[name] = Path(spec.submodule_search_locations[0])
    rows = []
    for name, root in roots.items():
        for file in _source_files(root):
            for docstring in _DOCSTRING.findall(file.read_text("utf-8", errors="replace")):
                words = _EXAMPLES.split(docstring, maxsplit=1)[0].split()
                if len(words) >= _LEAST_WORDS:
                    rows.append((name, file.relative_to(root).as_posix(), " ".join(words)))
    return pd.DataFrame(rows, columns=["package", "file", "text"])


def _source_files(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py":
            files.append(path)
        elif path.is_dir() and path.name not in _SKIPPED:
            files += _source_files(path)
    return files
