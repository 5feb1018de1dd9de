"""The `topics` and `apply` commands."""

import codecs
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from latent_tensor.cli.export import rounded, write_csv
from latent_tensor.data import Documents, TextPreparation, read_documents
from latent_tensor.loading import load
from latent_tensor.models.topics.estimator import TopicModel
from latent_tensor.models.topics.saving import to_archive
from latent_tensor.storage import replacing, write_archive

_MODEL = "model.lt"
_TABLES = ("topics.csv", "words.csv", "documents.csv")
_WORDS_LISTED = 50


def fit(options: Namespace) -> None:
    """Print the topics of a corpus, and write the tables and the model if asked."""
    folder = None if options.out is None else Path(options.out).expanduser()
    if folder is not None:
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file, and --out needs a folder.")
        _refuse_overwriting([folder / name for name in (*_TABLES, _MODEL)], options)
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
        _write_all(folder, model, _document_table(documents, model.fit_transform(documents)))
    print_topics(model)
    if folder is not None:
        print(f"Wrote {', '.join(_TABLES)} and {_MODEL} in {folder}.", file=sys.stderr)


def print_topics(model: TopicModel) -> None:
    """A line for each topic, with no character that could steer a terminal."""
    print(model.summary_, file=sys.stderr)
    for topic, row in model.topics().iterrows():
        words = "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in row["words"])
        print(f"{topic:>3} {row['share']:>6.1%}  {words}")


def apply(options: Namespace) -> None:
    """Write the topic proportions of new documents."""
    path = Path(options.model).expanduser()
    path = path / _MODEL if path.is_dir() else path
    if options.out is not None:
        _refuse_overwriting([Path(options.out).expanduser()], options, path)
    model = load(path).set_params(device=options.device, n_jobs=options.jobs)
    documents = _read(options)
    corpus = model.prepare(documents)
    table = _document_table(documents, model.transform(corpus.counts))
    print(corpus.summary, file=sys.stderr)
    if options.out is None:
        write_csv(table, sys.stdout.buffer)
    else:
        with replacing(options.out) as file:
            file.write(codecs.BOM_UTF8)
            write_csv(table, file)


def _read(options: Namespace) -> Documents:
    return read_documents(
        options.file,
        options.text,
        id=options.id,
        vocabulary=options.vocabulary,
        format=options.format,
        encoding=options.encoding,
    )


def _refuse_overwriting(targets: Iterable[Path], options: Namespace, *more: Path) -> None:
    names = [*options.file, *more, *filter(None, [options.vocabulary])]
    inputs = [path for name in names if (path := Path(name).expanduser()).exists()]
    for target in targets:
        if target.exists() and any(target.samefile(path) for path in inputs):
            raise ValueError(
                f"{target} is an input, and would be overwritten. Choose another --out."
            )


def _document_table(documents: Documents, proportions: np.ndarray | pd.DataFrame) -> pd.DataFrame:
    """Label, the input's other columns, the largest topic, and all proportions."""
    values = np.asarray(proportions)
    results = pd.DataFrame(rounded(values)).add_prefix("topic_")
    results.insert(0, "main_topic", values.argmax(axis=1))
    given = documents.index.to_frame(index=False, name=documents.index.name or "document")
    if documents.metadata is not None:
        given = pd.concat([given, documents.metadata.reset_index(drop=True)], axis=1)
    names: list[str] = []
    for name in map(str, given.columns):
        while name in names or name in results.columns:
            name = f"input_{name}"
        names.append(name)
    return pd.concat([given.set_axis(names, axis=1), results], axis=1)


def _write_all(folder: Path, model: TopicModel, documents: pd.DataFrame) -> None:
    """No file takes its place until all are written, so that a full disk cannot mix two fits."""
    folder.mkdir(parents=True, exist_ok=True)
    tables = model.topics().reset_index(), model.top_words(_WORDS_LISTED), documents
    with ExitStack() as stack:
        for name, table in zip(_TABLES, tables, strict=True):
            file = stack.enter_context(replacing(folder / name))
            file.write(codecs.BOM_UTF8)  # without it, Excel reads another encoding
            write_csv(table, file)
            file.flush()
        write_archive(to_archive(model), stack.enter_context(replacing(folder / _MODEL)))
