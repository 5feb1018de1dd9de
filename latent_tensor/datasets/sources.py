"""The source files of installed Python code, read and never imported."""

import importlib.util
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

PACKAGES = ("numpy", "scipy", "pandas", "sklearn")
STANDARD_LIBRARY = "stdlib"
_SKIPPED = {"test", "tests", "site-packages", "dist-packages", "idle_test"}


def read_sources(packages: Sequence[str]) -> Iterator[tuple[str, Path, str]]:
    """Package, path within it and text of each file: the standard library, then `packages`."""
    roots = {STANDARD_LIBRARY: Path(sysconfig.get_path("stdlib"))}
    for name in packages:
        spec = importlib.util.find_spec(name)
        if spec is None or not spec.submodule_search_locations:
            raise ValueError(f"{name!r} is not an installed package.")
        roots[name] = Path(spec.submodule_search_locations[0])
    for name, root in roots.items():
        for file in _source_files(root):
            yield name, file.relative_to(root), file.read_text("utf-8", errors="replace")


def _source_files(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py":
            files.append(path)
        elif path.is_dir() and path.name not in _SKIPPED:
            files += _source_files(path)
    return files
