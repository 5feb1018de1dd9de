"""What a partition explains, in nats gained over a random graph with the same degrees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from latent_tensor.models.communities.links import Links

# The weight of log p(labels) beside the likelihood. At 0, large communities lose their leaves to
# small ones; at 1, the largest swallow their neighbours.
SIZE_WEIGHT = 0.75
_PRIOR_ARCS = 0.1  # between each pair of communities, at the background rate
_LEAST_RATE = 1e-6
# Nesting needs one background rate to miss this many nats a link, in residuals R with this much
# tr R³/‖R‖³. Planted graphs stay below 0.07 in the second, and most real ones are above 0.15.
_LEAST_MISFIT, _TRANSITIVE = 0.05, 0.1


def gain(arcs: np.ndarray | float, expected: np.ndarray | float) -> np.ndarray:
    """The Poisson log-likelihood that arcs gain from a rate of their own, but for a linear term."""
    arcs = np.maximum(arcs, 0)
    return xlogy(arcs, arcs / np.maximum(expected, 1e-12))


def chance_flows(flows: np.ndarray) -> np.ndarray:
    return np.outer(flows.sum(axis=1), flows.sum(axis=0)) / flows.sum()


def relative_rates(flows: np.ndarray) -> np.ndarray:
    """The connectivity: the arcs between communities as multiples of chance. None is zero."""
    expected, between = chance_flows(flows), ~np.eye(len(flows), dtype=bool)
    background = (flows[between].sum() + _PRIOR_ARCS) / (expected[between].sum() + _PRIOR_ARCS)
    rates = (flows + _PRIOR_ARCS) / (expected + _PRIOR_ARCS / background)
    inside = np.diag(flows) / np.maximum(np.diag(expected), 1e-12)
    np.fill_diagonal(rates, np.maximum(inside, np.diag(rates)))
    return np.maximum(rates, _LEAST_RATE)


@dataclass(frozen=True)
class Blocks:
    """The arcs from each community of a partition to each, and the communities' sizes."""

    flows: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, links: Links, labels: np.ndarray) -> "Blocks":
        sizes = np.bincount(labels).astype(float)
        return cls(links.flows(labels, len(sizes)), sizes)

    @property
    def rate_cost(self) -> float:
        """The nats that it takes to state one rate."""
        return float(np.log1p(self.flows.sum())) / 2

    @cached_property
    def full_gain(self) -> float:
        """With a rate for every pair of communities."""
        return float(gain(self.flows, chance_flows(self.flows)).sum())

    @cached_property
    def diagonal_gain(self) -> float:
        """With a rate inside each community, and one between all."""
        inside, own = np.diag(self.flows), np.diag(chance_flows(self.flows))
        total = self.flows.sum()
        return float(gain(inside, own).sum() + gain(total - inside.sum(), total - own.sum()))

    @property
    def label_cost(self) -> float:
        """The nats that it takes to say which node is in which community."""
        return -float(gain(self.sizes, self.sizes.sum()).sum())

    @property
    def evidence(self) -> float:
        """The gain less the cost of stating the model. Chance hardly ever makes it positive."""
        count = len(self.sizes)
        full = self.full_gain - count**2 * self.rate_cost / 2
        return max(full, self.diagonal_gain - (count + 1) * self.rate_cost) - self.label_cost

    @property
    def nested(self) -> bool:
        """Whether the communities form groups: two that are close to a third are close too."""
        between = ~np.eye(len(self.sizes), dtype=bool)
        links, expected = ((x + x.T) * between for x in (self.flows, chance_flows(self.flows)))
        expected *= links.sum() / max(expected.sum(), 1e-12)
        misfit = np.maximum(gain(links, expected) - links + expected, 0)
        # Each pair gains half a nat by chance.
        if misfit.sum() - between.sum() / 2 <= _LEAST_MISFIT * links.sum():
            return False
        residuals = np.sign(links - expected) * np.sqrt(misfit / misfit.sum())
        return bool((residuals @ residuals * residuals).sum() > _TRANSITIVE)

    def objective(self, assortative: bool) -> float:
        """What the search raises."""
        return self.diagonal_gain - SIZE_WEIGHT * self.label_cost if assortative else self.evidence
