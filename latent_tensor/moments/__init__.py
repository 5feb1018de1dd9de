"""Moments of data, kept implicit."""

from latent_tensor.moments.documents import WeightedDocuments
from latent_tensor.moments.words import SecondMoment, ThirdMoment, WordMoments

__all__ = ["SecondMoment", "ThirdMoment", "WeightedDocuments", "WordMoments"]
