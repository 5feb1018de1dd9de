import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.metrics import generalisation_gap, vc_dimension_bound


def test_the_bounds_match_values_worked_out_apart():
    assert vc_dimension_bound(100, n_cores=4) == pytest.approx(200 * (4 + 1.5849625))
    # ln(8e · 10⁴ · 4 / 100) = 9.070906 and ln(4 / 0.05) = 4.382027
    wanted = 2 * (2e-4 * (907.0906 + 4.382027)) ** 0.5
    assert generalisation_gap(100, 10_000, n_cores=4) == pytest.approx(wanted)
    assert generalisation_gap(100, 10_000, n_cores=4, delta=1e-9) > wanted * 1.005


@pytest.mark.parametrize(
    ("tensor", "n_parameters", "n_cores"),
    [
        (lt.datasets.make_network((4, 5, 6), {(0, 1): 2, (1, 2): 3}), 8 + 30 + 18, 3),
        (lt.CP(None, [np.ones((4, 2))] * 3), 24 + 2, 4),
        (lt.Tucker(np.ones((2, 2)), [np.ones((4, 2))] * 2), 16 + 4, 3),
    ],
)
def test_a_format_gives_its_own_counts(tensor, n_parameters, n_cores):
    assert vc_dimension_bound(tensor) == vc_dimension_bound(n_parameters, n_cores=n_cores)
    assert generalisation_gap(tensor, 56) == generalisation_gap(n_parameters, 56, n_cores=n_cores)


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (101, {"n_cores": 2}, "as many samples"),
        (10, {"n_cores": 2, "delta": 1}, "delta"),
        (10, {"n_cores": 0}, "n_cores"),
        (10, {}, "with n_cores"),
        (lt.CP(None, [[1.0]]), {"n_cores": 2}, "alone"),
    ],
)
def test_a_bound_that_does_not_hold_is_refused(network, options, cause):
    with pytest.raises(ValueError, match=cause):
        generalisation_gap(network, 100, **options)
