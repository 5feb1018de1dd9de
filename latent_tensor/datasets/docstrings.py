"""A real corpus that needs no download: the docstrings of installed Python code."""

import re
from collections.abc import Sequence

import pandas as pd

from latent_tensor.datasets.sources import PACKAGES, read_sources

# Triple quotes that follow a header line. Parsing every file would take ten times as long.
_DOCSTRING = re.compile(r':\n\s+r?"""(.*?)"""', re.DOTALL)
_EXAMPLES = re.compile(r"^\s*(?:>>>|Examples\n|References\n)", re.MULTILINE)
_LEAST_WORDS = 20


def load_docstrings(packages: Sequence[str] = PACKAGES) -> pd.DataFrame:
    """The prose of docstrings in the standard library and `packages`: `package`, `file`, `text`.

    Source files are read, not imported.
    """
    rows = []
    for package, file, text in read_sources(packages):
        for docstring in _DOCSTRING.findall(text):
            words = _EXAMPLES.split(docstring, maxsplit=1)[0].split()
            if len(words) >= _LEAST_WORDS:
                rows.append((package, file.as_posix(), " ".join(words)))
    return pd.DataFrame(rows, columns=["package", "file", "text"])
