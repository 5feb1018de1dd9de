"""Scores for fitted models."""

from latent_tensor.metrics.coherence import coherence, diversity, top_words
from latent_tensor.metrics.matching import match_topics
from latent_tensor.metrics.perplexity import completion_perplexity, split_tokens

__all__ = [
    "coherence",
    "completion_perplexity",
    "diversity",
    "match_topics",
    "split_tokens",
    "top_words",
]
