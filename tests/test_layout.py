import ast
import subprocess
import sys
from pathlib import Path

import latent_tensor as lt

PACKAGE = Path(lt.__file__).parent
LAYERS = [
    "kernels",
    "storage",
    "linalg",
    "tensors",
    "sketching",
    "optimize",
    "decompose",
    "data",
    "moments",
    "datasets",
    "metrics",
    "models",
    "loading",
    "report",
    "cli",
]
WORKERS = "latent_tensor.report", "latent_tensor.decompose.trains"


def imported_modules(file):
    """All imports, except the workers that a convenience method imports when called."""
    tree = ast.parse(file.read_text("utf-8"))
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    when_called = {node for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            if not (node in when_called and node.module.startswith(WORKERS)):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_only_to_earlier_layers_and_numba_stays_in_kernels():
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for module in imported_modules(file):
            top, *rest = module.split(".")
            assert top not in ("numba", "cupy") or layer == "kernels", f"{file} imports {top}"
            if top == "latent_tensor" and rest != ["__version__"]:
                assert LAYERS.index(rest[0]) <= LAYERS.index(layer), f"{file} imports {module}"


def test_import_loads_no_dependency():
    code = "import sys, latent_tensor.cli.main; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_every_public_name_resolves():
    assert all(getattr(lt, name).__name__.endswith(name) for name in dir(lt))
