"""Moments of data, kept implicit."""

from latent_tensor.moments.averages import Moment
from latent_tensor.moments.builders import cross_moment, cumulant, moment
from latent_tensor.moments.documents import WeightedDocuments
from latent_tensor.moments.scores import Score
from latent_tensor.moments.scores_density import DensityScore
from latent_tensor.moments.scores_gaussian import GaussianScore, MixtureScore
from latent_tensor.moments.words import SecondMoment, ThirdMoment, WordMoments

__all__ = [
    "DensityScore",
    "GaussianScore",
    "MixtureScore",
    "Moment",
    "Score",
    "SecondMoment",
    "ThirdMoment",
    "WeightedDocuments",
    "WordMoments",
    "cross_moment",
    "cumulant",
    "moment",
]
