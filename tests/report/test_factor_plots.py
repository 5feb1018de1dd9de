from dataclasses import replace

import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_cp

pytestmark = pytest.mark.usefixtures("no_window")


def test_short_modes_are_bars_scales_are_lines_and_long_lists_show_their_largest():
    labels = {
        "$a$": ["$x^", "y", "z"],
        "nm": np.arange(250, 290),
        "id": [f"u{i}" for i in range(99)],
    }
    cp = replace(make_cp((3, 40, 99), 2).truth, labels=labels)
    ((bars, line, largest),) = lt.plots.factors(cp, 1)
    np.testing.assert_array_equal([x.get_width() for x in bars.patches], cp.factors[0][:, 1])
    np.testing.assert_array_equal(line.lines[-1].get_data(), [labels["nm"], cp.factors[1][:, 1]])
    expected = cp.factor("id")[1].abs().nlargest(8).index.tolist()
    assert [label.get_text() for label in largest.get_yticklabels()] == expected
    assert bars.get_title("left") == r"\$a\$"


def test_dates_that_were_read_as_text_are_a_line():
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    ((ax,),) = lt.plots.factors(lt.CP(None, [(-1) ** np.arange(30)], labels=[days]))
    assert not ax.patches and ax.get_xticklabels()[-1].get_text() == "2024-01-30"


def test_a_tucker_mode_shows_only_the_components_that_it_has():
    axes = lt.plots.factors(lt.tensors.Tucker(np.ones((1, 2)), [np.ones((3, 1)), np.eye(2)]))
    assert [[ax.axison for ax in row] for row in axes] == [[True, True], [False, True]]
    with pytest.raises(ValueError, match="CP or Tucker"):
        lt.plots.factors(np.ones((2, 2)))
