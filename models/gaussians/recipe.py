"""Recover five Gaussians, by moments alone and refined, and let BIC count them."""

import numpy as np

import latent_tensor as lt

planted = lt.datasets.make_gaussians(5000, 10, 5, variation=0.5)
for refine in (False, True):
    model = lt.GaussianMixture(5, covariance_type="spherical", refine=refine).fit(planted.data)
    distances = np.linalg.norm(planted.means[:, None] - model.means_, axis=2)
    print(f"refine={refine}: the worst mean is off by {distances.min(axis=1).max():.2f}")

fits = [lt.GaussianMixture(k, covariance_type="spherical").fit(planted.data) for k in range(3, 8)]
print("BIC chooses", min(fits, key=lambda fit: fit.bic(planted.data)).n_components)
