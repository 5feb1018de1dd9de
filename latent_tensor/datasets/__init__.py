"""Generated data with known truth, and the data of the demos."""

from latent_tensor.datasets.communities import PlantedCommunities, make_communities
from latent_tensor.datasets.convolutions import PlantedConvolutions, make_convolutions
from latent_tensor.datasets.dictionaries import PlantedSparseCodes, make_sparse_codes
from latent_tensor.datasets.docstrings import load_docstrings
from latent_tensor.datasets.gaussians import PlantedGaussians, make_gaussians
from latent_tensor.datasets.imports import load_imports
from latent_tensor.datasets.networks import make_network
from latent_tensor.datasets.neurons import PlantedTwoLayer, make_two_layer
from latent_tensor.datasets.pomdps import PlantedPOMDP, make_pomdp
from latent_tensor.datasets.sentences import PlantedSentences, make_sentences
from latent_tensor.datasets.sequences import PlantedSequences, make_sequences
from latent_tensor.datasets.signals import PlantedSources, make_sources
from latent_tensor.datasets.tensors import PlantedCP, make_cp
from latent_tensor.datasets.topics import PlantedTopics, make_topics
from latent_tensor.datasets.views import PlantedViews, make_views

__all__ = [
    "PlantedCP",
    "PlantedCommunities",
    "PlantedConvolutions",
    "PlantedGaussians",
    "PlantedPOMDP",
    "PlantedSentences",
    "PlantedSequences",
    "PlantedSources",
    "PlantedSparseCodes",
    "PlantedTopics",
    "PlantedTwoLayer",
    "PlantedViews",
    "load_docstrings",
    "load_imports",
    "make_communities",
    "make_convolutions",
    "make_cp",
    "make_gaussians",
    "make_network",
    "make_pomdp",
    "make_sentences",
    "make_sequences",
    "make_sources",
    "make_sparse_codes",
    "make_topics",
    "make_two_layer",
    "make_views",
]
