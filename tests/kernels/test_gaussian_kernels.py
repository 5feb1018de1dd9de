import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.gaussians import family


@pytest.mark.parametrize("kind", family.TYPES)
@pytest.mark.parametrize(("n", "d", "k"), [(5, 1, 1), (33, 2, 3), (300, 8, 2), (2500, 19, 4)])
def test_a_step_is_the_textbook_one(kind, n, d, k, monkeypatch):
    monkeypatch.setattr(family, "_NEGLIGIBLE", 0.0)
    rng = np.random.default_rng(0)
    samples, roots = rng.standard_normal((n, d)), rng.standard_normal((k, d, 3 * d))
    mixtures = family.Family(kind, np.full(d, 0.01), Workers(2))
    spreads = roots @ roots.swapaxes(1, 2) / (3 * d) + 0.1 * np.eye(d)
    spreads = spreads if mixtures.is_dense else spreads.diagonal(0, 1, 2)[:, None].copy()
    start = mixtures.constrained((rng.dirichlet([5] * k), samples[:k] / 2, spreads))

    def matrices(covariances):
        return covariances if mixtures.is_dense else covariances * np.eye(d)

    parts = zip(*start[:2], matrices(start[2]), strict=True)
    logs = np.array([np.log(w) + multivariate_normal(m, c).logpdf(samples) for w, m, c in parts])
    scores = logsumexp(logs, axis=0)
    shares = np.exp(logs - scores)
    expected = np.array([np.cov(samples.T, aweights=s, bias=True).reshape(d, d) for s in shares])
    expected = {
        "full": expected,
        "tied": np.average(expected, 0, shares.sum(axis=1)) * np.ones((k, 1, 1)),
        "diag": expected * np.eye(d),
        "spherical": expected.trace(0, 1, 2)[:, None, None] / d * np.eye(d),
    }[kind]

    found_scores, found_shares = mixtures.posterior(samples, start)
    np.testing.assert_allclose(found_scores, scores, rtol=1e-11)
    np.testing.assert_allclose(found_shares, shares, rtol=1e-9)
    score, (weights, means, covariances) = mixtures.step(samples, start)
    assert score == pytest.approx(scores.mean(), rel=1e-11)
    np.testing.assert_allclose(weights, shares.mean(axis=1), rtol=1e-10)
    np.testing.assert_allclose(means, shares @ samples / shares.sum(axis=1)[:, None], atol=1e-10)
    np.testing.assert_allclose(matrices(covariances), expected + 0.01 * np.eye(d), atol=1e-9)
