from itertools import combinations, pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import latent_tensor as lt
from latent_tensor.datasets import make_network
from latent_tensor.report.plots.positions import positions

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_paths_cycles_trees_and_grids_look_like_themselves():
    path = positions(4, list(pairwise([1, 3, 0, 2])), -1)[0]
    assert path[[1, 3, 0, 2]].tolist() == [0, 1, 2, 3]
    ring = positions(7, list(pairwise([*range(7), 0])), -1)[0]
    assert np.ptp(abs(ring - ring.mean())) < 1e-9 and np.allclose(abs(np.diff(ring)), 1)
    tree = positions(7, [(0, 4), (2, 4), (1, 5), (3, 5), (4, 6), (5, 6)], 6)[0]
    assert tree.imag.tolist() == [-2, -2, -2, -2, -1, -1, 0]
    assert tree.real.argsort().tolist() == [0, 4, 2, 6, 1, 5, 3]
    cells = np.arange(12).reshape(3, 4)
    grid = positions(12, [x for line in [*cells, *cells.T] for x in pairwise(line)], -1)[0][cells]
    assert np.ptp(grid.imag, axis=1).max() < 0.2 and np.ptp(grid.real, axis=0).max() < 0.2


@pytest.mark.parametrize("seed", range(10))
def test_no_two_cores_of_any_graph_overlap(seed):
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in combinations(range(9), 2) if rng.random() < seed / 10]
    places = positions(9, pairs, -1)[0]
    assert min(abs(a - b) for a, b in combinations(places, 2)) > 0.4


def test_a_diagram_shows_each_core_rank_and_mode():
    ax = make_network((11, 12, 13), {(0, 1, 3): 20, (1, 2): 5}).draw()
    texts = ["0", "1", "2", "20", "3", "5", "mode 0\n11", "mode 1\n12", "mode 2\n13"]
    assert sorted(text.get_text() for text in ax.texts) == texts
    widths = sorted(line.get_linewidth() for line in ax.lines)
    assert len(widths) == 7 and widths[2] < widths[3] < widths[4] == widths[6]


def test_every_format_is_drawn_and_names_stay_text():
    ax, array = pyplot.figure().add_subplot(), np.ones((2, 2))
    cp = lt.CP(None, [array] * 2, labels={r"$\frac$": ["a", "b"], 3: [0, 1]})
    islands = lt.TensorNetwork([array, array, 2.0], [(0, 1), (0, 2), ()])
    for tensor in cp, islands, lt.SparseTensor.from_dense(array), lt.hierarchical_tucker(array, 1):
        assert lt.plots.plot_network(tensor, ax=ax) is ax
    ax.figure.canvas.draw()
    assert "\\$\\frac\\$\n2" in [text.get_text() for text in ax.texts]
    with pytest.raises(ValueError, match="one of the formats"):
        lt.plots.plot_network(array)


def test_a_frontier_is_drawn_beside_other_fits_and_survives_an_exact_one():
    array = make_network((4, 4, 4), {(0, 1): 2}).to_dense()
    found, trains = lt.search_structure(array, 1e-6), [lt.tensor_train(array, r) for r in (2, 1)]
    search, train = lt.plots.plot_frontier(found, {"$train$": trains}).lines[:2]
    assert search.get_xdata().tolist() == [count for count, _ in found.frontier]
    assert train.get_xdata().tolist() == sorted(x.n_parameters for x in trains)
    assert (train.get_ydata() > 0).all()
    with pytest.raises(ValueError, match="search_structure"):
        lt.plots.plot_frontier(trains[0])
