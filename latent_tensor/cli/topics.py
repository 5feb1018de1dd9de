"""The `topics` command, and `apply` for its models."""

import sys
from argparse import Namespace

import numpy as np
import pandas as pd

from latent_tensor.cli import output
from latent_tensor.cli.export import rounded
from latent_tensor.data import Documents, TextPreparation, read_documents
from latent_tensor.models.topics.estimator import TopicModel
from latent_tensor.models.topics.saving import to_archive

_TABLES = ("topics.csv", "words.csv", "documents.csv")
_WORDS_LISTED = 50


def run(options: Namespace) -> None:
    """Print the topics of a corpus, and write the tables and the model if asked."""
    folder = output.output_folder(options.out, _TABLES, [*options.file, options.vocabulary])
    settings = {
        name: getattr(options, name) for name in ("min_documents", "max_share", "max_words")
    }
    preparation = TextPreparation(
        language=options.language,
        stop_words=options.stop_words.replace(",", " ").split(),
        **{name: value for name, value in settings.items() if value is not None},
    )
    model = TopicModel(
        options.topics,
        refine=not options.no_refine,
        concentration=options.concentration,
        preparation=preparation,
        device=options.device,
        n_jobs=options.jobs,
        random_state=options.seed,
    )
    documents = _read(options)
    if documents.is_counts and preparation != TextPreparation():
        raise ValueError(
            f"{options.file[0]} holds counts, which are never pruned. Leave out --language, "
            "--stop-words, --min-documents, --max-share and --max-words."
        )
    if folder is None:
        model.fit(documents)
    else:
        proportions = _document_table(documents, model.fit_transform(documents))
        tables = model.topics().reset_index(), model.top_words(_WORDS_LISTED), proportions
        output.write_folder(folder, dict(zip(_TABLES, tables, strict=True)), to_archive(model))
    print_topics(model)
    if folder is not None:
        output.report_written(folder, _TABLES)


def print_topics(model: TopicModel) -> None:
    """A line for each topic."""
    print(model.summary_, file=sys.stderr)
    for topic, row in model.topics().iterrows():
        print(f"{topic:>3} {row['share']:>6.1%}  {output.printable(row['words'])}")


def apply(model: TopicModel, options: Namespace) -> pd.DataFrame:
    """The topic proportions of new documents."""
    documents = _read(options)
    corpus = model.set_params(device=options.device).prepare(documents)
    print(corpus.summary, file=sys.stderr)
    return _document_table(documents, model.transform(corpus.counts))


def _read(options: Namespace) -> Documents:
    return read_documents(
        options.file,
        options.text,
        id=options.id,
        vocabulary=options.vocabulary,
        format=options.format,
        encoding=options.encoding,
    )


def _document_table(documents: Documents, proportions: np.ndarray | pd.DataFrame) -> pd.DataFrame:
    """Label, the input's other columns, the largest topic, and all proportions."""
    values = np.asarray(proportions)
    results = pd.DataFrame(rounded(values)).add_prefix("topic_")
    results.insert(0, "main_topic", values.argmax(axis=1))
    given = documents.index.to_frame(index=False, name=documents.index.name or "document")
    if documents.metadata is not None:
        given = pd.concat([given, documents.metadata.reset_index(drop=True)], axis=1)
    return output.beside(given, results)
