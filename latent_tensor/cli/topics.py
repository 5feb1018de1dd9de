"""The `topics` command, and `apply` for its models."""

import sys
import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.cli import output
from latent_tensor.cli.export import rounded
from latent_tensor.data import Corpus, Documents, TextPreparation, as_corpus, read_documents
from latent_tensor.data.covariates import find_cells
from latent_tensor.models.topics.estimator import TopicModel
from latent_tensor.models.topics.saving import to_archive
from latent_tensor.report.topics import write_topic_report

_TABLES = ("topics.csv", "words.csv", "documents.csv", "prevalence.csv")
_WORDS_LISTED = 50


def run(options: Namespace) -> None:
    """Print the topics of a corpus, and write the report, the tables and the model if asked."""
    folder = output.output_folder(options.out, _TABLES, [*options.file, options.vocabulary])
    covariates = _covariates(options)
    preparation, documents = _preparation(options), _read(options)
    if documents.is_counts and preparation != TextPreparation():
        raise ValueError(
            f"{options.file[0]} holds counts, which are never pruned. Leave out --language, "
            "--stop-words, --phrases, --min-documents, --max-share and --max-words."
        )
    if covariates:  # a wrong column should not wait for the fit
        everything = np.ones(len(documents.index), bool)
        find_cells(documents.index, documents.metadata, everything, **covariates)
    corpus = as_corpus(documents, preparation, n_jobs=options.jobs)
    model = TopicModel(
        options.topics,
        seed_words=_seed_words(options.seed_words),
        refine=not options.no_refine,
        concentration=options.concentration,
        device=options.device,
        n_jobs=options.jobs,
        random_state=options.seed,
    )
    topics = model.fit(corpus).set_params(preparation=preparation).topics()
    stability = model.stability(corpus)[["stability", "stable"]] if options.stability else None
    topics = pd.concat([topics, stability], axis=1)
    written = None if folder is None else _write(folder, model, corpus, topics, options)
    print(model.summary_, file=sys.stderr)
    output.print_model(model, stability)
    if written:
        print(written, file=sys.stderr)


def _preparation(options: Namespace) -> TextPreparation:
    limits = {name: getattr(options, name) for name in ("min_documents", "max_share", "max_words")}
    return TextPreparation(
        language=options.language,
        stop_words=options.stop_words.replace(",", " ").split(),
        phrases=options.phrases,
        **{name: value for name, value in limits.items() if value is not None},
    )


def _covariates(options: Namespace) -> dict[str, Any]:
    """The arguments of `prevalence`; none where it is not asked for."""
    if options.by is None and options.time is None:
        if options.cluster is not None:
            raise ValueError("--cluster widens the intervals of --by or --time. Give one of those.")
        return {}
    if options.out is None:
        raise ValueError("--by and --time go into the report and prevalence.csv. Give --out too.")
    return {name: getattr(options, name) for name in ("by", "time", "cluster", "period")}


def _seed_words(given: list[str]) -> dict[str, list[str]] | None:
    seeds: dict[str, list[str]] = {}
    for text in given:
        name, _, words = text.partition("=")
        if not (name.strip() and words.strip()):
            raise ValueError(f"--seed-words takes NAME=WORD,WORD; not {text!r}.")
        seeds.setdefault(name.strip(), []).extend(filter(None, map(str.strip, words.split(","))))
    return seeds or None


def _write(
    folder: Path, model: TopicModel, corpus: Corpus, topics: pd.DataFrame, options: Namespace
) -> str:
    covariates, proportions = _covariates(options), model.transform(corpus.counts)
    tables = (
        topics.reset_index(),
        model.top_words(_WORDS_LISTED),
        _document_table(corpus, proportions, model.names_),
        model.prevalence(corpus, **covariates) if covariates else None,
    )
    first, *others = options.file
    title = f"Topics in {Path(first).name}" + f" and {len(others):,} more" * bool(others)
    report = partial(
        write_topic_report, documents=corpus, proportions=proportions, title=title, **covariates
    )
    # The report finds the same values missing as the table did.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        named = dict(zip(_TABLES, tables, strict=True))
        return output.write_folder(folder, named, to_archive(model), partial(report, model))


def apply(model: TopicModel, options: Namespace) -> pd.DataFrame:
    """The topic proportions of new documents."""
    documents = _read(options)
    corpus = model.set_params(device=options.device).prepare(documents)
    print(corpus.summary, file=sys.stderr)
    return _document_table(corpus, model.transform(corpus.counts), model.names_)


def _read(options: Namespace) -> Documents:
    return read_documents(
        options.file,
        options.text,
        id=options.id,
        vocabulary=options.vocabulary,
        format=options.format,
        encoding=options.encoding,
    )


def _document_table(documents: Corpus, proportions: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Label, the input's other columns, the largest topic, and all proportions."""
    values = np.asarray(proportions)
    results = pd.DataFrame(rounded(values), columns=names)
    results = results.rename(columns={"main_topic": "main_topic_share"})  # a topic's own name
    results.insert(0, "main_topic", values.argmax(axis=1))
    given = documents.index.to_frame(index=False, name=documents.index.name or "document")
    if documents.metadata is not None:
        given = pd.concat([given, documents.metadata.reset_index(drop=True)], axis=1)
    return output.beside(given, results)
