"""The tutorials, the README's example and the recipes run as written."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

from latent_tensor.datasets import make_communities

matplotlib.use("agg")
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("tutorials/*.md"))], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch, themed_texts):
    monkeypatch.chdir(tmp_path)
    Path("posts.csv").write_text("\n".join(["body", *themed_texts[0]]))
    make_communities(200, 3).graph.edges().to_csv("follows.csv", index=False)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_topic_recipe_recovers_its_planted_topics():
    assert runpy.run_path(ROOT / "models/topics/recipe.py")["distances"].max() < 0.1


def test_community_recipe_recovers_its_planted_memberships():
    assert runpy.run_path(ROOT / "models/communities/recipe.py")["correlations"].min() > 0.9


def test_gaussian_recipe_recovers_its_means_and_counts_them(capsys):
    assert runpy.run_path(ROOT / "models/gaussians/recipe.py")["distances"].min(axis=1).max() < 0.3
    assert "BIC chooses 5" in capsys.readouterr().out


def test_multi_view_recipe_recovers_its_weights():
    names = runpy.run_path(ROOT / "models/multi-view/recipe.py")
    assert sorted(names["model"].weights_) == pytest.approx(
        sorted(names["planted"].weights), abs=0.04
    )
