"""Separate six sources from ten sensors whose units differ a millionfold, and remove one."""

import numpy as np

import latent_tensor as lt

planted = lt.datasets.make_sources(20_000, n_sources=6, n_features=10)
recording = planted.data * np.geomspace(1e-6, 1, 10)

model = lt.ICA().fit(recording)
sources = model.transform(recording)
partners, correlations = lt.metrics.match_directions(planted.sources.T, sources.T)
print(f"{model.n_components_} sources, with correlations to the truth:", correlations.round(4))

sources[:, partners[0]] = 0
cleaned = model.inverse_transform(sources)
