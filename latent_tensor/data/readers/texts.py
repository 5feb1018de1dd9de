"""Plain text: a document a line, or a document a file."""

import warnings
from pathlib import Path

import pandas as pd

from latent_tensor.data.columns import list_names
from latent_tensor.data.documents import Documents, as_texts
from latent_tensor.data.readers.files import open_text, plain_name

TEXT_SUFFIXES = {"", ".txt", ".text", ".md", ".rst", ".tex", ".html", ".htm", ".xml", ".eml"}


def read_lines(path: Path, encoding: str) -> Documents:
    """Row i is line i + 1, so a blank line is an empty document, except at the end."""
    with open_text(path, encoding) as stream:
        lines = [line.rstrip("\n") for line in stream]
    while lines and not lines[-1].strip():
        lines.pop()
    return Documents(as_texts(lines), pd.RangeIndex(len(lines)))


def read_folder(folder: Path, encoding: str) -> Documents:
    """The text files at any depth, in the order of their paths, which label them."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    visible = sorted(name for name in files if "/." not in f"/{name}" and files[name].is_file())
    names = [name for name in visible if _is_text(files[name])]
    if not names:
        raise ValueError(
            f"{folder} holds no text files. Name a table's own file, or end each document's name "
            f"in one of {', '.join(sorted(TEXT_SUFFIXES - {''}))}."
        )
    if skipped := sorted(set(visible) - set(names)):
        warnings.warn(f"Left out of {folder}, as not text: {list_names(skipped)}", stacklevel=2)
    texts = []
    for name in names:
        with open_text(files[name], encoding) as stream:
            texts.append(stream.read())
    return Documents(as_texts(texts), pd.Index(names, name="file"))


def _is_text(path: Path) -> bool:
    suffix = Path(plain_name(path)).suffix
    return suffix in TEXT_SUFFIXES or suffix[1:].isdigit()
