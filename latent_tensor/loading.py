"""Open a saved model or tensor of any kind."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from latent_tensor.sketching import TensorSketch
from latent_tensor.storage import read_archive
from latent_tensor.tensors.saving import formats, from_archive

if TYPE_CHECKING:
    from latent_tensor.data.preparation import Tokenizer

# Those that have a `_from_archive`, and their modules.
_ESTIMATORS = {
    "ConvolutionalCoding": "convolution.estimator",
    "GaussianMixture": "gaussians.estimator",
    "HiddenMarkovModel": "hmm.estimator",
    "ICA": "ica.estimator",
    "MultiViewMixture": "views.estimator",
    "POMDP": "pomdp.estimator",
    "SentenceEmbedding": "sentences.estimator",
    "SparseCoding": "dictionary.estimator",
    "SpectralAgent": "pomdp.agent.estimator",
    "TensorProjection": "projection.estimator",
    "TwoLayerNetwork": "neural.estimator",
}
_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


def load(path: str | os.PathLike[str], *, tokenizer: "Tokenizer | None" = None) -> Any:
    """Open a file written by the `save` of a model or a tensor. No code in it is run.

    Args:
        tokenizer: The custom tokenizer that a topic model was fitted with, which no file can hold.
    """
    archive = read_archive(path)
    try:
        if archive.kind in formats(TensorSketch):
            return from_archive(archive, TensorSketch)
        # Estimators bring scikit-learn, which takes a second to load.
        if archive.kind == "TopicModel":
            from latent_tensor.models.topics import saving as topics
            from latent_tensor.models.topics.estimator import TopicModel

            topics.restore(model := TopicModel(), archive, tokenizer)
            return model
        if archive.kind == "CommunityModel":
            from latent_tensor.models.communities import saving as communities
            from latent_tensor.models.communities.estimator import CommunityModel

            communities.restore(graph_model := CommunityModel(), archive)
            return graph_model
        if archive.kind in _ESTIMATORS:
            module = import_module(f"latent_tensor.models.{_ESTIMATORS[archive.kind]}")
            return getattr(module, archive.kind)._from_archive(archive)
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} is damaged: {cause}.") from None
    raise ValueError(f"{path} holds a {archive.kind!r:.40}, which this version does not know.")
