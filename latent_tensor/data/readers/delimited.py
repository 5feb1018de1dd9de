"""CSV and its kin: any of four separators, any line ending, quoted line breaks."""

import csv
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd

from latent_tensor.data.readers.files import open_text
from latent_tensor.data.readers.header import (
    HEAD_ROWS,
    Row,
    as_table,
    extent,
    find_header,
    names_text,
)

SEPARATORS = ",\t;|"
# ASCII's unit separator: no text has it, so each record is one cell.
ONE_COLUMN = "\x1f"
# A separator must give this share of the rows the header's width to beat a single column.
AGREEMENT = 0.7
HEAD_CHARACTERS, MAX_CELL_CHARACTERS = 2**18, 2**28


def read_delimited(path: Path, text: str | None, encoding: str) -> pd.DataFrame:
    """A table of strings, exactly as written: "NA" and "007" stay."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, encoding, newline="") as stream:
        head = stream.readlines(HEAD_CHARACTERS)
        separator = max(SEPARATORS + ONE_COLUMN, key=lambda option: _fit(head, option, text))
        start = find_header(_sample(head, separator), text) or 0
        try:
            return as_table(path, _rows(stream, separator, start, quoted=True), text)
        except csv.Error as error:
            # Files with tabs or one column are often written with no quoting at all.
            if separator in ("\t", ONE_COLUMN):
                with suppress(csv.Error):
                    return as_table(path, _rows(stream, separator, start, quoted=False), text)
            raise ValueError(
                f"{path}, {error}. Put quotes around a text that holds the separator, a line "
                "break or a quote, and double each quote within it."
            ) from None


def _sample(head: list[str], separator: str) -> list[Row]:
    return list(islice(csv.reader(head, delimiter=separator, skipinitialspace=True), HEAD_ROWS))


def _fit(head: list[str], separator: str, text: str | None) -> tuple[bool, float, int]:
    """How much the first rows look like a table when cut at the separator."""
    rows = _sample(head, separator)
    start = find_header(rows, text)
    if start is None:
        return False, 0, 0
    header, body = rows[start], [row for row in rows[start + 1 :] if extent(row)]
    if separator == ONE_COLUMN:
        # A first line with separators is a table's header, however ragged the rows below.
        plausible = not any(other in header[0] for other in SEPARATORS)
        return names_text(header, text), AGREEMENT if plausible else 0, 1
    if len(header) == 1:
        return False, 0, 0
    agreeing = sum(extent(row) <= len(header) and len(row) > 1 for row in body)
    return names_text(header, text), agreeing / len(body) if body else 1, len(header)


def _rows(stream: IO[str], separator: str, start: int, quoted: bool) -> list[Row]:
    """The header, which is row `start`, and all below it. A row that may be cut wrongly raises."""
    stream.seek(0)
    for _ in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), start):
        pass
    reader = csv.reader(
        stream,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=separator != ONE_COLUMN,
        strict=True,
    )
    rows: list[Row] = []
    line = start + 1
    try:
        for row in reader:
            width = len(rows[0] if rows else row)
            if len(row) != width and (extent(row) > width or (len(row) == 1 and extent(row))):
                raise csv.Error(f"the header has {width} cells but this row has {len(row)}")
            rows.append(row)
            line = start + reader.line_num + 1
    except csv.Error as error:
        cause = error if "cells" in str(error) else f"a quote is out of place ({error})"
        raise csv.Error(f"line {line}: {cause}") from None
    return rows
