"""Read the arguments, run a command, and turn any failure into one line."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from latent_tensor import __version__

_PROGRAM = "latent-tensor"
METHODS = "cp", "tucker", "power", "train", "ring", "tree", "search"  # of `decompose`


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{_PROGRAM}: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        command = import_module(f"latent_tensor.cli.{options.command}")  # too slow for --help
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"note: {message}")
            command.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _say("interrupted.")
        return 130
    except MemoryError:
        _say("out of memory. Ask for fewer topics, communities or components, or set --max-words.")
        return 1
    except (ValueError, OSError, RuntimeError, ImportError) as error:
        _say(str(error))
        return 1
    return 0


def _say(message: str) -> None:
    print(f"{_PROGRAM}: {' '.join(message.split())}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=_PROGRAM, description="Latent-variable models by the method of moments.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    topics = commands.add_parser("topics", help="find the topics of a corpus")
    add = topics.add_argument
    add("file", nargs="+", metavar="FILE", help="a table, texts, a folder of texts, or counts")
    add("-k", "--topics", type=_count, default="auto", metavar="K", help="how many (default: auto)")
    add("--out", metavar="DIR", help="write report.html, tables and model.lt here")
    add("--by", metavar="COLUMN", help="compare the topics' shares between these groups")
    add("--time", metavar="COLUMN", help="follow them over these dates or numbers")
    add("--cluster", metavar="COLUMN", help="authors, or what else makes documents alike")
    add("--period", type=_period, default="auto", help="hour to decade, or a step (default: auto)")
    add("--seed-words", action="append", default=[], metavar="NAME=A,B", help="steer one topic")
    add("--phrases", action="store_true", help="count common phrases as words")
    add("--language", default="auto", help="whose stop words to drop, or none (default: auto)")
    add("--stop-words", default="", metavar="A,B", help="more words to drop")
    add("--min-documents", type=int, metavar="N", help="drop words found in fewer documents")
    add("--max-share", type=float, metavar="P", help="drop words found in a greater share of them")
    add("--max-words", type=int, metavar="N", help="keep at most this many words")
    add("--concentration", type=float, default=1.0, metavar="A", help="alpha0 of the moments")

    communities = commands.add_parser("communities", help="find the communities of a graph")
    add = communities.add_argument
    add("file", metavar="FILE", help="an edge list, or Matrix Market, GML, GraphML or Pajek")
    add("-k", "--communities", type=_count, default="auto", metavar="K", help="at most K, or auto")
    add("--exact", action="store_true", help="give just K communities")
    add("--out", metavar="DIR", help="write report.html, tables and model.lt here")
    switch = argparse.BooleanOptionalAction
    add("--directed", action=switch, help="whether edges lead one way (default: as the file says)")
    add("--bipartite", action=switch, help="whether the two columns hold two kinds of node")

    decompose = commands.add_parser("decompose", help="find the factors of a tensor")
    add = decompose.add_argument
    add("file", metavar="FILE", help="a long table, or a .tns, .npy, .npz or .mtx file")
    add("-k", "--rank", type=_rank, metavar="R", help="or R,R,R; without it, cp compares ranks")
    add("--method", type=str.lower, choices=METHODS, default="cp", help="(default: cp)")
    add("--tol", type=float, metavar="E", help="the error to reach; cp, power, ring: to stop at")
    add("--max-parameters", type=int, metavar="N", help="the most numbers that search may use")
    add("--max-iter", type=int, metavar="N", help="the most sweeps")
    add("--nonnegative", action="store_true", default=None, help="keep the factors from 0 up")
    add("--unlisted", choices=["zero", "missing"], help="entries with no row (default: zero)")
    add("--out", metavar="DIR", help="write tables and model.lt here")
    add("--array", metavar="NAME", help="of an .npz file (default: that of the highest order)")
    add = decompose.add_mutually_exclusive_group().add_argument
    add("--value", type=_column, metavar="COLUMN", help="the values (default: the one that is)")
    add("--count", action="store_const", const=False, dest="value", help="count the rows instead")

    for command in topics, communities:
        add = command.add_argument
        add("--stability", action="store_true", help="check each by refits to resamples")
        add("--no-refine", action="store_true", help="give the pure moment estimate")

    for command in topics, communities, decompose:
        add = command.add_argument
        add("--seed", type=int, default=0, metavar="N", help="of the random starts (default: 0)")

    apply = commands.add_parser("apply", help="use a model on new documents, nodes or entries")
    add = apply.add_argument
    add("model", metavar="MODEL", help="a model file, or the folder that holds it")
    add("file", nargs="+", metavar="FILE", help="documents, edges, or a tensor's indices")
    add("--out", metavar="CSV", help="write the table here instead of printing it")

    for command in topics, apply:
        add = command.add_argument_group("documents").add_argument
        add("--text", metavar="COLUMN", help="the column of text (default: the one that is)")
        add("--id", metavar="COLUMN", help="the column that labels the documents")
        add("--vocabulary", metavar="FILE", help="the words of a file of counts")
        add("--device", choices=["cpu", "cuda"], default="cpu", help="(default: cpu)")

    for command in communities, apply:
        add = command.add_argument_group("edges").add_argument
        add("--source", type=_column, metavar="COLUMN", help="a name, or a position from 0")
        add("--target", type=_column, metavar="COLUMN", help="likewise")
        add("--weight", type=_column, default="auto", metavar="COLUMN", help="likewise")
        add("--no-weight", action="store_false", dest="weight", help="ignore any weights")

    for command in decompose, apply:
        add = command.add_argument
        add(
            "--modes",
            type=_columns,
            metavar="A,B,C",
            help="the columns that label a tensor's modes",
        )

    corpora = "csv, tsv, jsonl, parquet, xlsx, lines, folder, uci, ldac or mtx"
    graphs = "edges, parquet, mtx, gml, graphml or pajek"
    tensors = "tns, mtx, npy, npz, csv, tsv, parquet or xlsx"
    readers = {topics: corpora, communities: graphs, decompose: tensors, apply: "as for the fit"}
    for command, formats in readers.items():
        add = command.add_argument
        add("--format", help=formats)
        add("--encoding", default="utf-8", help="of text files (default: utf-8)")
        add("--jobs", type=int, default=-1, metavar="N", help="threads (default: all cores)")
    return parser


def _count(text: str) -> int | str:
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor auto")
    return int(text)


def _rank(text: str) -> int | tuple[int, ...]:
    parts = [part.strip() for part in text.lower().replace("x", ",").split(",")]
    if not all(map(str.isdecimal, parts)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a whole number nor a list like 4,5,6"
        )
    return int(parts[0]) if len(parts) == 1 else tuple(map(int, parts))


def _period(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()


def _column(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _columns(text: str) -> list[int | str]:
    return [_column(name.strip()) for name in text.split(",")]
