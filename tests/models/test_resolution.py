import numpy as np
import pytest

from latent_tensor.models.resolution import Resolution, raised
from latent_tensor.models.units import Units

NORMAL = np.random.default_rng(0).standard_normal(3000)


def measured(*columns):
    return Resolution.of(np.column_stack(columns))


def test_continuous_columns_have_no_least_variance():
    assert not measured(NORMAL, NORMAL**3, np.zeros(3000)).least(100).any()


@pytest.mark.parametrize("gaps", [0, 0.6])
def test_rounding_leaves_a_twelfth_of_the_squared_step(gaps):
    table = np.c_[NORMAL.round(1), NORMAL > 0, (3 * NORMAL).round() + 1000 * (np.arange(3000) % 4)]
    table[np.random.default_rng(1).random(table.shape) < gaps] = np.nan
    for count in (1, 1000):
        assert Resolution.of(table).least(count) == pytest.approx(np.array([0.01, 1, 1]) / 12)


def test_a_spike_is_as_wide_as_one_stray_makes_it_even_if_strays_are_rare():
    found = measured(NORMAL.clip(0), 5 * (np.arange(3000) == 1))
    assert found.least(100) == pytest.approx([0.6745**2 / 100, 25 / 12], rel=0.25)


def test_raising_lifts_only_what_the_other_columns_explain():
    covariances = np.array([[[4.0, 2], [2, 1]], [[4, 0], [0, 1]]])
    expected = [[[4, 2], [2, 1.5]], [[4, 0], [0, 1]]]
    np.testing.assert_allclose(raised(covariances, np.full(2, 0.5)), expected)


def test_units_leave_out_gaps():
    table = np.where(np.arange(3000).reshape(-1, 3) % 7 == 0, np.nan, NORMAL.reshape(-1, 3) + 1e6)
    units = Units.of(table)
    np.testing.assert_allclose(units.centre, np.nanmean(table, axis=0), rtol=1e-14)
    np.testing.assert_allclose(units.scale, np.nanstd(table, axis=0))
