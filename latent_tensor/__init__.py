"""Latent-variable models by the method of moments. A name loads its module on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latent_tensor.data import (
        Corpus,
        Graph,
        TextPreparation,
        read_corpus,
        read_graph,
    )
    from latent_tensor.data.tensors.files import read_tensor
    from latent_tensor.decompose import (
        cp,
        cur,
        dmrg,
        hierarchical_tucker,
        multiview_power_method,
        power_method,
        search_structure,
        tensor_ring,
        tensor_train,
        tt_als,
        tt_complete,
        tt_cross,
        tucker,
        whitened_power_method,
    )
    from latent_tensor.linalg import maxvol, whiten
    from latent_tensor.loading import load
    from latent_tensor.models.communities.estimator import CommunityModel
    from latent_tensor.models.convolution.estimator import ConvolutionalCoding
    from latent_tensor.models.dictionary.estimator import SparseCoding
    from latent_tensor.models.gaussians.estimator import GaussianMixture
    from latent_tensor.models.hmm.estimator import HiddenMarkovModel
    from latent_tensor.models.ica.estimator import ICA
    from latent_tensor.models.neural.estimator import TwoLayerNetwork
    from latent_tensor.models.pomdp.agent.estimator import SpectralAgent
    from latent_tensor.models.pomdp.estimator import POMDP, read_pomdp
    from latent_tensor.models.projection.estimator import TensorProjection
    from latent_tensor.models.sentences.estimator import SentenceEmbedding
    from latent_tensor.models.topics.estimator import TopicModel
    from latent_tensor.models.topics.sweep import sweep_topics
    from latent_tensor.models.views.estimator import MultiViewMixture
    from latent_tensor.moments import WordMoments
    from latent_tensor.moments.online import online_power_method
    from latent_tensor.sketching import TensorSketch
    from latent_tensor.tensors import (
        CP,
        CUR,
        HierarchicalTucker,
        SparseTensor,
        TensorNetwork,
        TensorRing,
        TensorTrain,
        TrainMatrix,
        Tucker,
    )

__version__ = "0.1.0"
__all__ = [
    "CP",
    "CUR",
    "ICA",
    "POMDP",
    "CommunityModel",
    "ConvolutionalCoding",
    "Corpus",
    "GaussianMixture",
    "Graph",
    "HiddenMarkovModel",
    "HierarchicalTucker",
    "MultiViewMixture",
    "SentenceEmbedding",
    "SparseCoding",
    "SparseTensor",
    "SpectralAgent",
    "TensorNetwork",
    "TensorProjection",
    "TensorRing",
    "TensorSketch",
    "TensorTrain",
    "TextPreparation",
    "TopicModel",
    "TrainMatrix",
    "Tucker",
    "TwoLayerNetwork",
    "WordMoments",
    "cp",
    "cur",
    "dmrg",
    "hierarchical_tucker",
    "load",
    "maxvol",
    "multiview_power_method",
    "online_power_method",
    "power_method",
    "read_corpus",
    "read_graph",
    "read_pomdp",
    "read_tensor",
    "search_structure",
    "sweep_topics",
    "tensor_ring",
    "tensor_train",
    "tt_als",
    "tt_complete",
    "tt_cross",
    "tucker",
    "whiten",
    "whitened_power_method",
]

_MODULES = {
    "CP": "tensors",
    "CUR": "tensors",
    "CommunityModel": "models.communities.estimator",
    "ConvolutionalCoding": "models.convolution.estimator",
    "Corpus": "data",
    "GaussianMixture": "models.gaussians.estimator",
    "Graph": "data",
    "HiddenMarkovModel": "models.hmm.estimator",
    "HierarchicalTucker": "tensors",
    "ICA": "models.ica.estimator",
    "MultiViewMixture": "models.views.estimator",
    "POMDP": "models.pomdp.estimator",
    "SentenceEmbedding": "models.sentences.estimator",
    "SparseCoding": "models.dictionary.estimator",
    "SparseTensor": "tensors",
    "SpectralAgent": "models.pomdp.agent.estimator",
    "TensorNetwork": "tensors",
    "TensorProjection": "models.projection.estimator",
    "TensorRing": "tensors",
    "TensorSketch": "sketching",
    "TensorTrain": "tensors",
    "TextPreparation": "data",
    "TopicModel": "models.topics.estimator",
    "TrainMatrix": "tensors",
    "Tucker": "tensors",
    "TwoLayerNetwork": "models.neural.estimator",
    "WordMoments": "moments",
    "cp": "decompose",
    "cur": "decompose",
    "dmrg": "decompose",
    "hierarchical_tucker": "decompose",
    "load": "loading",
    "maxvol": "linalg",
    "multiview_power_method": "decompose",
    "online_power_method": "moments.online",
    "power_method": "decompose",
    "read_corpus": "data",
    "read_graph": "data",
    "read_pomdp": "models.pomdp.estimator",
    "read_tensor": "data.tensors.files",
    "search_structure": "decompose",
    "tensor_ring": "decompose",
    "sweep_topics": "models.topics.sweep",
    "tensor_train": "decompose",
    "tt_als": "decompose",
    "tt_complete": "decompose",
    "tt_cross": "decompose",
    "tucker": "decompose",
    "whiten": "linalg",
    "whitened_power_method": "decompose",
}
_SUBPACKAGES = {
    "optimize": "optimize",
    "plots": "report.plots",
    "sketching": "sketching",
    **{x: x for x in ("data", "datasets", "decompose", "linalg", "metrics", "moments", "tensors")},
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{_SUBPACKAGES[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
