import copy
import io
import sys

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.models.topics.sweep import TopicSweep
from latent_tensor.report import plots

plt = pytest.importorskip("matplotlib.pyplot")
pytestmark = pytest.mark.usefixtures("no_window")


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_top_words_are_the_models_on_the_axes_given(topic_model):
    ax = plt.subplots()[1]
    assert plots.plot_top_words(topic_model, "topic_1", n_words=5, ax=ax) is ax
    expected = topic_model.top_words(5).query("topic == 1")
    assert row_labels(ax) == expected["word"].tolist()
    assert [bar.get_width() for bar in ax.patches] == expected["probability"].tolist()
    assert plots.plot_top_words(topic_model).shape == (3,)


def test_trends_are_lines_over_time_and_bars_by_group(topic_model, posts):
    table = topic_model.prevalence(posts, by="desk", time="date")
    lines = plots.plot_trends(table, 2).lines
    expected = table.query("topic == 2").groupby("group", sort=False, observed=True)["share"]
    assert [list(line.get_ydata()) for line in lines] == [list(part) for _, part in expected]
    table = topic_model.prevalence(posts, by="desk")
    bars = plots.plot_trends(table)[1].patches
    assert [bar.get_width() for bar in bars] == table.query("topic == 1")["share"].tolist()


def test_spectra_and_sweeps_mark_the_number_chosen(topic_model, community_model):
    table = pd.DataFrame({"perplexity": [9, 5, 6], "coherence": 0.1, "exclusivity": 0.5}, [2, 4, 8])
    axes = TopicSweep(table, 1 / np.arange(1, 12)).plot()
    assert list(axes[0].lines[0].get_ydata()) == [9, 5, 6] and axes[0].lines[1].get_xdata()[0] == 4
    spectra = plots.plot_spectrum(topic_model), plots.plot_spectrum(community_model), axes[3]
    assert [len(ax.lines[1].get_xdata()) for ax in spectra] == [3, 4, 4]


def test_membership_bars_hold_each_nodes_shares(community_model):
    nodes = community_model.bridges(5).index
    ax = plots.plot_memberships(community_model, nodes)
    shares = community_model.memberships_.loc[nodes].to_numpy().T
    assert row_labels(ax) == nodes.tolist()
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(shares[shares > 0])
    boxes = plots.plot_memberships(community_model).collections[0].get_paths()
    assert sum(np.ptp(box.vertices[:, 1]) for box in boxes) == pytest.approx(300)


def test_the_reordered_adjacency_has_its_links_in_the_blocks(community_model, edges):
    image = plots.plot_adjacency(community_model, edges[::-1]).images[0].get_array()
    labels = community_model.labels_
    ordered = np.sort(labels.to_numpy())
    inside = labels[edges.iloc[:, 0]].to_numpy() == labels[edges.iloc[:, 1]].to_numpy()
    assert image.sum() == 2 * len(edges)
    assert image[ordered[:, None] == ordered].sum() == 2 * inside.sum()


@pytest.mark.parametrize("parse_math", [True, False])
def test_users_text_is_drawn_as_typed(topic_model, posts, edges, parse_math):
    formula, escaped, hidden = r"$\undefined^$", r"a\$b$", "_hidden"
    model = copy.copy(topic_model).rename({0: formula})
    groups = np.resize([formula, escaped, hidden], 300)
    by_group = model.prevalence(posts, by=groups)
    by_both = model.prevalence(posts, by=groups, time="date")
    model.vocabulary_ = np.resize([formula, escaped, hidden], len(model.vocabulary_))
    ids = {f"Nöde {i}": text for i, text in enumerate(groups[:3].tolist())}
    graph = lt.CommunityModel(4).fit(edges.replace(ids))
    with plt.rc_context({"svg.fonttype": "none", "text.parse_math": parse_math}):
        for ax in (
            plots.plot_top_words(model, 0, n_words=20),
            plots.plot_trends(by_group, 0),
            plots.plot_trends(by_both, 0),
            plots.plot_memberships(graph, ids.values()),
        ):
            ax.figure.savefig(picture := io.StringIO(), format="svg")
            assert all(f">{text}</text>" in picture.getvalue() for text in ids.values())


def test_bad_arguments_name_their_cause(topic_model, community_model, edges):
    for call, message in [
        (lambda: plots.plot_top_words(topic_model, 3), "from 0 to 2"),
        (lambda: plots.plot_top_words(topic_model, [0, 1], ax=plt.gca()), "needs 2"),
        (lambda: plots.plot_trends(topic_model), "model.prevalence"),
        (lambda: plots.plot_spectrum(lt.TopicModel()), "fitted model"),
        (lambda: plots.plot_memberships(community_model, ["nobody"]), "no node 'nobody'"),
        (lambda: plots.plot_adjacency(community_model, edges + "x"), "fitted to"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_without_matplotlib_the_error_names_the_extra(topic_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"latent-tensor\[plots\]"):
        plots.plot_spectrum(topic_model)
