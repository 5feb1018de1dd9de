import sys

from latent_tensor.datasets import load_imports

FILES = {
    "__init__.py": "from . import a, missing\nraise SystemExit\n",
    "a.py": '"""Say\nimport csv\n"""\nimport json, os.path as p, re as heapq  # , gzip\n',
    "inner/__init__.py": "from .b import *\n",
    "inner/b.py": "def f():\n    from .. import (\n        a as c,  # )\n        inner,\n    )\n",
    "inner/c.py": "from json import \\\n    decoder, loads\nfrom ..a import p\nimport absent\n",
}


def test_imports_are_resolved_without_running_the_package(tmp_path, monkeypatch):
    (tmp_path / "toy" / "inner").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    table = load_imports(["toy"])
    targets = table.groupby("source")["target"].agg(set)
    assert targets[targets.index.str.startswith("toy")].to_dict() == {
        "toy": {"toy.a"},
        "toy.a": {"json", "os", "re"},
        "toy.inner": {"toy.inner.b"},
        "toy.inner.b": {"toy.a", "toy.inner"},
        "toy.inner.c": {"json", "json.decoder", "toy.a"},
    }
    assert "json.scanner" in targets["json.decoder"]
    assert "toy" not in sys.modules and not table.duplicated().any()
