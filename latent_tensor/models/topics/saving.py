"""What a topic model's file holds."""

import numbers
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from latent_tensor.data import Summary, TextPreparation
from latent_tensor.data.documents import as_vocabulary
from latent_tensor.data.preparation import Tokenizer, missing_tokenizer
from latent_tensor.models.topics import names
from latent_tensor.models.topics.seeding import checked_seed_words
from latent_tensor.models.topics.start import MomentDiagnostics
from latent_tensor.storage import Archive

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel

_ARRAYS = ("components", "shares", "prior", "coherence")
# The device, threads and progress bar belong to a machine, not to a model.
_PARAMETERS = ("n_topics", "refine", "concentration")


def to_archive(model: "TopicModel") -> Archive:
    """Everything that a fit learnt, and the settings that would repeat it."""
    diagnostics, seed = asdict(model.diagnostics_), model.random_state
    arrays = {name: getattr(model, f"{name}_") for name in _ARRAYS}
    arrays["spectrum"] = diagnostics.pop("spectrum")
    values = {
        "parameters": {name: getattr(model, name) for name in _PARAMETERS},
        "seed_words": checked_seed_words(model.seed_words) or None,
        "random_state": seed if isinstance(seed, numbers.Integral) else None,
        "given_preparation": model.preparation and model.preparation.to_json(),
        "given_tokenizer": model.tokenizer is not None,
        "preparation": model.preparation_ and model.preparation_.to_json(),
        "vocabulary": None if model.vocabulary_ is None else model.vocabulary_.tolist(),
        "summary": asdict(model.summary_),
        "diagnostics": diagnostics,
        "names": model.names_,
        "junk": np.flatnonzero(model.junk_).tolist(),
        "notes": model.notes_,
        "n_iter": model.n_iter_,
    }
    return Archive("TopicModel", values, arrays)


def restore(model: "TopicModel", archive: Archive, tokenizer: Tokenizer | None) -> None:
    """Fill a new model from an archive, checking what the kernels rely on."""
    values, arrays = archive.values, {name: archive.arrays[name].astype(float) for name in _ARRAYS}
    n_topics, n_words = arrays["components"].shape
    words = None if values["vocabulary"] is None else as_vocabulary(values["vocabulary"])
    given_names = values.get("names", [None] * n_topics)
    if (
        any(arrays[name].shape != (n_topics,) for name in _ARRAYS[1:])
        or (words is not None and len(words) != n_words)
        or len(given_names) != n_topics
    ):
        raise ValueError("its arrays disagree in shape")
    if not all(np.isfinite(array).all() for array in arrays.values()) or (
        min(arrays["components"].min(), arrays["shares"].min()) <= 0 or arrays["prior"].min() < 0
    ):
        raise ValueError("its arrays are not probabilities")

    def preparation(settings: dict[str, Any] | None) -> TextPreparation | None:
        return None if settings is None else TextPreparation.from_json(settings, tokenizer)

    model.set_params(
        **{name: values["parameters"][name] for name in _PARAMETERS},
        seed_words=checked_seed_words(values.get("seed_words")) or None,
        random_state=values["random_state"],
        preparation=preparation(values["given_preparation"]),
        tokenizer=tokenizer or (missing_tokenizer if values["given_tokenizer"] else None),
    )
    for name, array in arrays.items():
        setattr(model, f"{name}_", array)
    model.names_ = names.complete(given_names)
    model.junk_ = np.isin(np.arange(n_topics), values.get("junk", []))
    model.vocabulary_, model.n_features_in_ = words, n_words
    model.preparation_ = preparation(values["preparation"])
    if tokenizer is not None:
        model.preparation_ = replace(model.preparation_ or TextPreparation(), tokenizer=tokenizer)
    model.summary_ = Summary(**values["summary"])
    model.diagnostics_ = MomentDiagnostics(archive.arrays["spectrum"], **values["diagnostics"])
    model.notes_, model.n_iter_ = list(values["notes"]), int(values["n_iter"])
