"""Generated data with known truth, and the demo corpus."""

from latent_tensor.datasets.docstrings import load_docstrings
from latent_tensor.datasets.topics import PlantedTopics, make_topics

__all__ = ["PlantedTopics", "load_docstrings", "make_topics"]
