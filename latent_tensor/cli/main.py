"""Read the arguments, run a command, and turn any failure into one line."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from latent_tensor import __version__

_PROGRAM = "latent-tensor"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{_PROGRAM}: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        from latent_tensor.cli import topics  # slow, and --help should not wait for it

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"note: {message}")
            {"topics": topics.fit, "apply": topics.apply}[options.command](options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _say("interrupted.")
        return 130
    except MemoryError:
        _say("out of memory. Ask for fewer topics, or set --max-words.")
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

    add = commands.add_parser("topics", help="find the topics of a corpus").add_argument
    add("file", nargs="+", metavar="FILE", help="a table, texts, a folder of texts, or counts")
    add("-k", "--topics", type=int, default=10, metavar="K", help="how many topics (default: 10)")
    add("--out", metavar="DIR", help="write topics.csv, words.csv, documents.csv and model.lt here")
    add("--language", default="auto", help="whose stop words to drop, or none (default: auto)")
    add("--stop-words", default="", metavar="A,B", help="more words to drop")
    add("--min-documents", type=int, metavar="N", help="drop words found in fewer documents")
    add("--max-share", type=float, metavar="P", help="drop words found in a greater share of them")
    add("--max-words", type=int, metavar="N", help="keep at most this many words")
    add("--no-refine", action="store_true", help="give the pure moment estimate")
    add("--concentration", type=float, default=1.0, metavar="A", help="alpha0 of the moments")
    add("--seed", type=int, default=0, metavar="N", help="of the random starts (default: 0)")

    add = commands.add_parser("apply", help="score new documents with a model").add_argument
    add("model", metavar="MODEL", help="a model file, or the folder that `topics` wrote")
    add("file", nargs="+", metavar="FILE", help="the new documents")
    add("--out", metavar="CSV", help="write the proportions here instead of printing them")

    for command in commands.choices.values():
        add = command.add_argument_group("reading").add_argument
        add(
            "--text", metavar="COLUMN", help="the column of text (default: the one that plainly is)"
        )
        add("--id", metavar="COLUMN", help="the column that labels the documents")
        add("--vocabulary", metavar="FILE", help="the words of a file of counts")
        add("--format", help="csv, tsv, jsonl, parquet, xlsx, lines, folder, uci, ldac or mtx")
        add("--encoding", default="utf-8", help="of text files (default: utf-8)")
        add = command.add_argument_group("running").add_argument
        add("--device", choices=["cpu", "cuda"], default="cpu", help="(default: cpu)")
        add("--jobs", type=int, default=-1, metavar="N", help="threads (default: all cores)")
    return parser
