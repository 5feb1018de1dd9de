"""Open a saved model of any kind."""

import os

from latent_tensor.data.preparation import Tokenizer
from latent_tensor.models.topics.estimator import TopicModel
from latent_tensor.models.topics.saving import restore
from latent_tensor.storage import read_archive


def load(path: str | os.PathLike[str], *, tokenizer: Tokenizer | None = None) -> TopicModel:
    """Open a file written by a model's `save`. No code in it is run.

    Args:
        tokenizer: The custom tokenizer that the model was fitted with, which no file can hold.
    """
    archive = read_archive(path)
    if archive.kind != "TopicModel":
        raise ValueError(f"{path} holds a {archive.kind!r:.40}, which this version does not know.")
    model = TopicModel()
    try:
        restore(model, archive, tokenizer)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
    return model
