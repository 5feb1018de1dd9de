"""Open a saved model of any kind."""

import os
from typing import Any

from latent_tensor.data.preparation import Tokenizer
from latent_tensor.models.communities import saving as communities
from latent_tensor.models.communities.estimator import CommunityModel
from latent_tensor.models.topics import saving as topics
from latent_tensor.models.topics.estimator import TopicModel
from latent_tensor.storage import read_archive


def load(path: str | os.PathLike[str], *, tokenizer: Tokenizer | None = None) -> Any:
    """Open a file written by a model's `save`. No code in it is run.

    Args:
        tokenizer: The custom tokenizer that a topic model was fitted with, which no file can hold.
    """
    archive = read_archive(path)
    try:
        if archive.kind == "TopicModel":
            topics.restore(model := TopicModel(), archive, tokenizer)
            return model
        if archive.kind == "CommunityModel":
            communities.restore(graph_model := CommunityModel(), archive)
            return graph_model
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
    raise ValueError(f"{path} holds a {archive.kind!r:.40}, which this version does not know.")
