"""Plant mixed memberships, learn them back, and see what refinement adds to the moments."""

import latent_tensor as lt
from latent_tensor.datasets import make_communities
from latent_tensor.metrics import match_memberships

truth = make_communities(n_nodes=5000, n_communities=8, mean_degree=50, concentration=0.8)

for refine in (False, True):
    model = lt.CommunityModel(refine=refine).fit(truth.graph)
    order, correlations = match_memberships(truth.memberships, model.memberships_)
    print(f"{refine=}: {model.n_communities_} communities, correlation {correlations.mean():.3f}")
