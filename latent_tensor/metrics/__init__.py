"""Scores for fitted models."""

from latent_tensor.metrics.capacity import generalisation_gap, vc_dimension_bound
from latent_tensor.metrics.coherence import coherence, diversity, exclusivity, top_words
from latent_tensor.metrics.covers import best_match_f1, overlapping_nmi
from latent_tensor.metrics.links import LinkSplit, link_auc, split_links
from latent_tensor.metrics.matching import match_directions, match_topics
from latent_tensor.metrics.perplexity import completion_perplexity, split_tokens
from latent_tensor.metrics.recovery import Recovery, match_memberships, membership_recovery
from latent_tensor.metrics.separation import amari_error
from latent_tensor.metrics.structure import conductance, modularity

__all__ = [
    "LinkSplit",
    "Recovery",
    "amari_error",
    "best_match_f1",
    "coherence",
    "completion_perplexity",
    "conductance",
    "diversity",
    "exclusivity",
    "generalisation_gap",
    "link_auc",
    "match_directions",
    "match_memberships",
    "match_topics",
    "membership_recovery",
    "modularity",
    "overlapping_nmi",
    "split_links",
    "split_tokens",
    "top_words",
    "vc_dimension_bound",
]
