"""Whether a graph's communities link within themselves, or are roles with any connectivity.

Roles fit nearly any real graph better, by telling hubs from their followers, yet those are seldom
the groups that people seek. So roles need strong evidence.
"""

import numpy as np

from latent_tensor.models.communities.candidates import Candidate, Finder
from latent_tensor.models.communities.components import n_solid_components
from latent_tensor.models.communities.spectrum import Spectrum

# Unlike nodes link where the least eigenvalue is this share of the second largest, and also
# stands this share as far beyond chance. Planted roles score 0.86 or more, and real graphs to 0.65.
_BESIDE_SECOND = 0.75
# Otherwise roles need this many times the evidence. Those of a bipartite graph are still paired
# into communities, so they need less, unless there are far more of them.
_MARGIN, _BIPARTITE_MARGIN = 2.0, 1.2
# Like nodes that explain this much leave no room for such a margin.
_NATS_PER_ARC = 1.0


def choose(finder: Finder) -> Candidate:
    """The communities of like nodes, unless roles explain the links far better."""
    links = finder.links
    spectrum = Spectrum.of(links, True, finder.device, finder.rng)
    alike = finder.find(spectrum, True)
    unlike = links.sides is None and _unlike_nodes_link(finder, spectrum, alike)
    # The spectrum above has no directions, and pairs the sides of a bipartite graph.
    hidden = not links.mutual and alike.blocks.full_gain < _NATS_PER_ARC * links.total
    if not (unlike or hidden):
        return alike
    if links.sides is None:
        spectrum = Spectrum.of(links, False, finder.device, finder.rng)
    roles = finder.find(spectrum, False)
    if not (roles.structured and alike.structured):
        return roles if roles.structured else alike
    alike_in_number = roles.count <= (finder.most or 2 * alike.count)
    margin = _BIPARTITE_MARGIN if links.sides is not None and alike_in_number else _MARGIN
    needed = alike.blocks.evidence if unlike else margin * max(alike.blocks.evidence, 0)
    return roles if roles.blocks.evidence > needed else alike


def _unlike_nodes_link(finder: Finder, spectrum: Spectrum, alike: Candidate) -> bool:
    # Each connected component has a leading eigenvalue that tells of its degrees alone.
    n_trivial = np.clip(n_solid_components(finder.links), 1, len(alike.values) - 1)
    depth, second = -spectrum.limits[0], alike.values[n_trivial]
    if depth <= _BESIDE_SECOND * second:
        return False
    if not alike.structured:
        return True
    if depth <= spectrum.noise_edge:
        return False
    # Hubs cannot link to each other as often as their degrees ask, which looks the same.
    chance_depth, chance_second = finder.chance.extremes()
    return bool(depth - chance_depth > _BESIDE_SECOND * max(second - chance_second, 0))
