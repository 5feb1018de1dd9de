"""Text with an entry a line: whole indices, and then a value."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from latent_tensor.data.graphs.nodes import EXACT_FLOATS
from latent_tensor.data.readers.bags import read_numbers
from latent_tensor.kernels.threads import map_blocks

# An untidy block is read several times more slowly, so blocks are small.
BLOCK_CHARACTERS, BLOCKS_AT_ONCE = 2**20, 32
MAX_LINE_CHARACTERS = 2**16
COMMENT = re.compile(r"[#%].*")

Entries = tuple[np.ndarray, np.ndarray]  # (entries, order) indices as written, and the values


@dataclass(frozen=True)
class Line:
    """What each line holds: `order` indices and, if it is `valued`, a value."""

    order: int
    valued: bool
    separator: str

    def parse(self, text: str) -> Entries | None:
        """The entries in whole lines, or None if any line is not one."""
        names = [*map(str, range(self.order + self.valued))]
        types = dict.fromkeys(names, pa.float64()) | dict.fromkeys(names[: self.order], pa.int64())
        try:
            table = csv.read_csv(
                pa.BufferReader(data := text.encode()),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=self.separator, quote_char=False),
                csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
            )
        except pa.ArrowInvalid:
            return self._parse_untidy(text)
        return self._entries([column.to_numpy() for column in table.columns])

    def _parse_untidy(self, text: str) -> Entries | None:
        """With comments, uneven spaces, or indices such as 1.0e+00."""
        lines = text.replace("#", "%").replace(self.separator, " ").split("\n")
        try:
            numbers = read_numbers(lines, self.order + self.valued, "")
        except ValueError:
            return None
        indices = numbers[:, : self.order]
        whole = (indices == np.floor(indices)) & (abs(indices) < EXACT_FLOATS)
        return self._entries(list(numbers.T)) if whole.all() else None

    def _entries(self, columns: list[np.ndarray]) -> Entries:
        indices = np.empty((len(columns[0]), self.order), np.int64)
        for mode in range(self.order):
            indices[:, mode] = columns[mode]
        return indices, columns[-1] if self.valued else np.ones(len(indices))


def filled_lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    """From the top, each line that is more than a comment, with its number."""
    stream.seek(0)
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
            raise ValueError(
                f"Line {number} is no line of text, or has over {MAX_LINE_CHARACTERS:,} "
                "characters. If the file is UTF-16, say so with encoding= or --encoding."
            )
        if text := COMMENT.sub("", line).strip():
            yield number, text


def read_entries(stream: IO[str], start: int, line: Line) -> Entries:
    """All entries from the line numbered `start` on."""
    parts = [(np.empty((0, line.order), np.int64), np.empty(0))]
    blocks = _blocks(stream, start)
    while batch := list(islice(blocks, BLOCKS_AT_ONCE)):
        for text, part in zip(batch, map_blocks(line.parse, batch, -1), strict=True):
            if part is None:
                # Counting lines is slow, so it waits for a fault.
                before = islice(_blocks(stream, start), len(parts) - 1)
                raise _fault(text, start + sum(block.count("\n") for block in before), line)
            parts.append(part)
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _blocks(stream: IO[str], start: int) -> Iterator[str]:
    stream.seek(0)
    for _ in range(start - 1):
        stream.readline()
    return iter(lambda: stream.read(BLOCK_CHARACTERS) + stream.readline(), "")


def _fault(text: str, start: int, line: Line) -> ValueError:
    lines = text.split("\n")
    at = bisect_left(
        range(len(lines)), True, key=lambda i: line.parse("\n".join(lines[: i + 1])) is None
    )
    return ValueError(
        f"Line {start + at:,} is not {line.order} whole indices{' and a value' * line.valued}: "
        f"{lines[at]!r:.60}. Correct it, or start it with # if it is a comment."
    )
