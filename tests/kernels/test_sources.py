import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.sample_panels import TILE
from latent_tensor.kernels.sources import sum_bases, sum_scores
from latent_tensor.models.ica.cumulants import Cumulant
from latent_tensor.models.ica.scores import BENDS
from latent_tensor.models.panels import Panels
from latent_tensor.moments import cumulant


@pytest.fixture(params=[(7, 1, 1), (512, 4, 3), (1100, 37, 6), (30_001, 9, 9)], ids=str)
def whitened(request):
    n_samples, width, size = request.param
    rng = np.random.default_rng(0)
    data = rng.exponential(size=(n_samples, width)) + 50
    values, axes = np.linalg.eigh(np.atleast_2d(np.cov(data.T, bias=True)))
    mean, matrix = data.mean(axis=0), (axes / np.sqrt(values))[:, :size]
    unmixing = rng.standard_normal((size, size)) / size**0.5
    return Panels.of(data, mean, matrix, Cpu()), (data - mean) @ matrix, unmixing


def bends(y):
    """F, F′ and F″, each (bends, samples, sources)."""
    centres, widths = BENDS.T[:, :, None, None]
    values = np.hypot(y - centres, widths)
    return values, (y - centres) / values, widths**2 / values**3


def test_panels_hold_the_whitened_samples(whitened):
    panels, z, unmixing = whitened
    np.testing.assert_allclose(panels.sources(unmixing), unmixing @ z.T, atol=1e-5)


@pytest.mark.parametrize("order", [3, 4])
def test_cumulants_match_the_general_ones(whitened, order):
    panels, z, vectors = whitened
    expected = cumulant(z, order).contract([vectors] * order, 0)
    np.testing.assert_allclose(Cumulant(panels, order, int).along(vectors), expected, atol=1e-4)


@pytest.mark.parametrize("by_pairs", [False, True])
def test_sums_of_scores_match_numpy(whitened, by_pairs):
    panels, z, unmixing = whitened
    y, size = z @ unmixing.T, len(unmixing)
    weights = np.random.default_rng(1).standard_normal((size, len(BENDS))).astype(np.float32)
    values, *derivatives = bends(y)
    scores, slopes = (np.einsum("bni,ib->in", each, weights) for each in derivatives)
    y = np.pad(y, ((0, 0), (0, padded(size, TILE) - size)))
    expected = np.c_[scores @ y, by_pairs * slopes @ y**2, values.sum(axis=1).T, slopes.sum(axis=1)]
    found = panels.average(sum_scores, unmixing, BENDS, weights, by_pairs)
    np.testing.assert_allclose(found, expected / len(y), atol=1e-4)


def test_sums_of_bases_match_numpy(whitened):
    panels, z, unmixing = whitened
    y = z @ unmixing.T
    _, scores, slopes = bends(y)
    basis = np.concatenate([scores, [y, np.ones_like(y)]]).transpose(2, 0, 1)
    found = panels.average(sum_bases, unmixing, len(unmixing), BENDS)
    np.testing.assert_allclose(found[..., :-1], basis @ basis.swapaxes(1, 2) / len(y), atol=1e-4)
    np.testing.assert_allclose(found[:, : len(BENDS), -1], slopes.mean(axis=1).T, atol=1e-4)
