"""Text with an entry a line: whole indices, and then a value."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from threading import Lock
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from latent_tensor.data.graphs.nodes import EXACT_FLOATS
from latent_tensor.data.readers.bags import read_numbers
from latent_tensor.kernels.lines import cut_lines
from latent_tensor.kernels.threads import map_blocks

# An untidy block is read several times more slowly, so blocks are small.
BLOCK_CHARACTERS, BLOCKS_AT_ONCE = 2**20, 64
MAX_LINE_CHARACTERS = 2**16
COMMENT = re.compile(r"[#%].*")


class Entries(NamedTuple):
    indices: np.ndarray  # (entries, order), from 0
    values: np.ndarray
    base: int  # what the file counts from
    shape: list[int]  # the least that holds them


class Block(NamedTuple):
    columns: list[np.ndarray]  # as written
    least: int  # of all indices, and at most 1
    largest: list[int]  # of each mode


@dataclass(frozen=True)
class Line:
    """What each line holds: `order` indices and, if it is `valued`, a value."""

    order: int
    valued: bool
    separator: str

    def parse(self, text: str) -> Block | None:
        """The entries in whole lines, or None if any line is not one."""
        data, width = np.frombuffer(text.encode() + b"\n", np.uint8), self.order + self.valued
        room = len(data) // (2 * width) + 1  # a field takes two bytes or more
        indices, ends = np.empty((self.order, room), np.int64), np.empty(room + 1, np.int64)
        spelt = np.empty_like(data)
        n = cut_lines(data, ord(self.separator), width, indices, ends, spelt)
        if n < 0:
            return self._parse_untidy(text)
        columns = list(indices[:, :n])
        if self.valued:  # by Arrow, which rounds them correctly
            values = pa.LargeStringArray.from_buffers(n, pa.py_buffer(ends), pa.py_buffer(spelt))
            try:
                columns.append(values.cast(pa.float64()).to_numpy())
            except pa.ArrowInvalid:
                return self._parse_untidy(text)
        return self._block(columns)

    def _parse_untidy(self, text: str) -> Block | None:
        """With other spaces, or indices such as 1.0e+00."""
        lines = text.replace("#", "%").replace(self.separator, " ").split("\n")
        try:
            numbers = read_numbers(lines, self.order + self.valued, "")
        except ValueError:
            return None
        indices = numbers[:, : self.order]
        whole = (indices == np.floor(indices)) & (abs(indices) < EXACT_FLOATS)
        return self._block(list(numbers.T)) if whole.all() else None

    def _block(self, columns: list[np.ndarray]) -> Block:
        indices = columns[: self.order]
        least = min((int(column.min(initial=1)) for column in indices), default=1)
        largest = [int(column.max(initial=0)) for column in indices]
        narrow = least > -(2**31) and max(largest, default=0) < 2**31  # all blocks are held at once
        indices = [column.astype(np.int32 if narrow else np.int64) for column in indices]
        return Block([*indices, *columns[self.order :]], least, largest)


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


def read_entries(stream: IO[str], start: int, line: Line, base: int | None) -> Entries:
    """All entries from the line numbered `start` on. Without a base it is 1, or 0 if one is 0."""
    parts = _parse_blocks(stream, start, line)
    least = min((part.least for part in parts), default=1)
    base = min(max(least, 0), 1) if base is None else base
    if least < base:
        raise ValueError(f"An index is {least}, and indices count from {base}.")
    stops = np.cumsum([0, *(len(part.columns[0]) for part in parts)])
    indices = np.empty((stops[-1], line.order), np.int64)
    values = np.empty(stops[-1]) if line.valued else np.ones(stops[-1])

    def place(block: int) -> None:
        rows, columns = slice(*stops[block : block + 2]), parts[block].columns
        for mode in range(line.order):
            np.subtract(columns[mode], base, out=indices[rows, mode])
        if line.valued:
            values[rows] = columns[-1]

    map_blocks(place, range(len(parts)), -1)
    largest = np.max([[base - 1] * line.order, *(part.largest for part in parts)], axis=0)
    return Entries(indices, values, base, [int(index) + 1 - base for index in largest])


def _parse_blocks(stream: IO[str], start: int, line: Line) -> list[Block]:
    """Each thread reads its own next block, so that reading overlaps parsing."""
    blocks = _blocks(stream, start)
    head = list(islice(blocks, 2))
    texts, lock, n_jobs = enumerate(chain(head, blocks)), Lock(), -1 if len(head) > 1 else 1
    parts: dict[int, Block | None] = {}

    def parse_next(_: int) -> bool:
        with lock:
            number, text = next(texts, (-1, ""))
        if text:
            parts[number] = line.parse(text)
        return bool(text) and parts[number] is not None

    while all(map_blocks(parse_next, range(BLOCKS_AT_ONCE), n_jobs)):
        pass
    if faulty := [number for number, part in parts.items() if part is None]:
        again = _blocks(stream, start)  # counting lines is slow, so it waits for a fault
        start += sum(text.count("\n") for text in islice(again, min(faulty)))
        raise _fault(next(again), start, line)
    return [part for number in sorted(parts) if (part := parts[number]) is not None]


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
