"""Recover 64 atoms in 32 dimensions from noisy sums of three."""

import latent_tensor as lt

truth = lt.datasets.make_sparse_codes(10_000, 32, 64, 3, noise=0.1)
model = lt.SparseCoding(n_atoms=64, n_nonzero=3).fit(truth.data)
_, cosines = lt.metrics.match_directions(truth.atoms, model.components_)
print(f"The worst atom has a cosine of {cosines.min():.4f} with its partner.")
print(f"Three atoms a sample explain {model.score(truth.data):.1%} of the squares.")
