"""Files with an edge a line: CSV, TSV, SNAP, KONECT and the like."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from latent_tensor.data.graphs import layout as layouts
from latent_tensor.data.graphs.first_row import is_header
from latent_tensor.data.graphs.graph import counted
from latent_tensor.data.graphs.layout import MARKED, NOT_FAILED, SPACE, Layout, cut
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.graphs.tables import EdgeTable
from latent_tensor.data.readers.files import open_text
from latent_tensor.data.readers.header import Row, extent

# An untidy block is read in Python, ten times more slowly; so blocks are small.
BLOCK_CHARACTERS = 2**21
HEAD_LINES, MAX_COMMENT_LINES, MAX_LINE_CHARACTERS, MAX_COLUMNS = 100, 10_000, 2**20, 20_000
# A quoted cell that runs over more lines than this was never closed.
QUOTED_LINES = 1000
ARROWS = {"--": False, "<->": False, "->": True, "-->": True, "→": True}


def read_edge_list(path: Path, options: Options, encoding: str) -> EdgeTable:
    """The file's cells as strings, exactly as written but for spaces around them."""
    with open_text(path, encoding) as stream:
        head = _head(stream)
        has_dicts = any(map(layouts.ATTRIBUTES.search, head))
        head = list(map(layouts.without_dicts, head))
        layout = layouts.find_layout(head, options)
        if layout.width > MAX_COLUMNS:
            raise ValueError(f"Rows have {layout.width:,} cells; the limit is {MAX_COLUMNS:,}.")
        if extent(layout.first) > layout.width:
            _checked_row(layout.first, layout, layout.start)
        stream.seek(0)
        for _ in range(layout.start):
            stream.readline()
        parts, line = [_as_table([], layout.width)], layout.start + 1
        for block in _blocks(stream):
            text = layouts.without_dicts(block) if has_dicts else block
            part = _parse_tidy(text, layout)
            parts.append(_parse_untidy(text, layout, line) if part is None else part)
            line += text.count("\n")
    body = _without_empty_rows(pa.concat_tables(parts))

    names = layout.commented_names
    # A spreadsheet's table need not start in its first column.
    lead = min(next(i for i, cell in enumerate(layout.first) if cell), layout.width - 2)
    rest = body.select(range(lead, layout.width))
    top = (layout.first + [""] * layout.width)[: layout.width]
    if layout.is_header or is_header(top[lead:], rest, options):
        names = top
        repeat = pc.and_kleene(*(pc.equal(body[i], names[i] or None) for i in (0, 1)))
        if pc.any(repeat).as_py():
            body = body.filter(pc.invert(repeat.fill_null(False)))
    else:
        first = _checked_row(layout.first, layout, layout.start)
        body = pa.concat_tables([_as_table([first], layout.width), body])
    kind, unweighted = layouts.declared(head[: layout.start])
    if names is None and layout.width > 2 and layout.first[1] in ARROWS:
        kind, body = "directed" if ARROWS[layout.first[1]] else kind, body.remove_column(1)
    skipped = f"Skipped {counted(layout.n_titles, 'line')} above the table."
    return EdgeTable(
        _as_frame(body, names),
        from_text=True,
        directed=kind == "directed",
        bipartite=None if kind is None else kind == "bipartite",
        unweighted=unweighted,
        notes=(skipped,) if layout.n_titles else (),
    )


def _head(stream: IO[str]) -> list[str]:
    """The opening comments and the first lines below them."""
    head: list[str] = []
    filled = 0
    while filled < HEAD_LINES and len(head) < MAX_COMMENT_LINES:
        if not (line := stream.readline(MAX_LINE_CHARACTERS)):
            break
        if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
            raise ValueError(
                f"Line {len(head) + 1} is no line of text, or has over {MAX_LINE_CHARACTERS:,} "
                "characters. If the file is UTF-16, say so with encoding= or --encoding."
            )
        head.append(line.rstrip("\n"))
        filled += bool(line.strip()) and not re.match(layouts.COMMENT, line)
    return head


def _blocks(stream: IO[str]) -> Iterator[str]:
    """Whole lines, and whole quoted cells."""
    while text := stream.read(BLOCK_CHARACTERS):
        lines = [text + stream.readline()]
        if '"' in lines[0] and lines[0].count('"') % 2:
            for line in islice(iter(stream.readline, ""), QUOTED_LINES):
                lines.append(line)
                if line.count('"') % 2:
                    break
        yield "".join(lines)


def _parse_tidy(text: str, layout: Layout) -> Any:
    """Arrow's reading of a block whose rows are all of one width and well quoted, or None."""
    separator = layout.separator
    marked = layout.comment.replace(NOT_FAILED, "")  # Arrow cannot look ahead
    if any(mark in text for mark in "#%/") and _matches(text, f"(?m)^(?:{marked})"):
        if '"' in text:
            return None
        text = re.sub(f"(?m)^(?:{layout.comment}).*", "", text)
    if separator == SPACE:
        text = f"\n{text}\n".replace("\t", SPACE)
        while SPACE * 2 in text and '"' not in text:
            text = text.replace(SPACE * 2, SPACE)
        text = text.replace("\n ", "\n").replace(" \n", "\n")
        if SPACE * 2 in text or " # " in text:
            return None
    ends = "\\n" + re.escape(separator).replace("\\\t", "\t").replace("\\ ", SPACE)
    cell = f'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    if '"' in text and not _matches(text, f"^(?:{cell}[{ends}])*{cell}$"):
        return None
    names = list(map(str, range(layout.width)))
    data = text.encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if (separator != SPACE and SPACE in text) or not text.isascii():
        trimmed = map(pc.utf8_trim_whitespace, table.columns)
        table = pa.table([pc.if_else(pc.equal(x, ""), None, x) for x in trimmed], names)
    return table


def _matches(text: str, pattern: str) -> bool:
    """Arrow's matcher takes time in proportion to the text, whatever the pattern."""
    return pc.match_substring_regex(pa.array([text]), pattern)[0].as_py()


def _parse_untidy(text: str, layout: Layout, first_line: int) -> Any:
    """A block read row by row. One that may be cut wrongly is an error that gives its line."""
    rows, comment, separator = [], re.compile(layout.comment), layout.separator
    lines = enumerate(io.StringIO(text), first_line)
    for number, line in lines:
        if comment.match(line):
            continue
        row = cut(line.rstrip("\n"), separator)
        # Files with tabs are often written with no quoting at all.
        if '"' in line and line.count('"') % 2 and separator != "\t" and _opens_quote(row):
            for _, more in islice(lines, QUOTED_LINES):
                line += more
                if more.count('"') % 2:
                    break
            if _opens_quote(row := cut(line.rstrip("\n"), separator)):
                raise ValueError(f"Line {number:,} opens a quote that is not closed.")
        if extent(row) and (len(row) == layout.width or not re.match(NOT_FAILED + MARKED, line)):
            rows.append(_checked_row(row, layout, number))
    return _as_table(rows, layout.width)


def _opens_quote(row: Row) -> bool:
    return any(cell.startswith('"') for cell in row)


def _checked_row(row: Row, layout: Layout, line: int) -> Row:
    if len(row) == layout.width:
        return row
    may_be_short = layout.separator != SPACE and (layout.is_header or len(row) > layout.width)
    if not 2 <= extent(row) <= layout.width or not may_be_short:
        raise ValueError(
            f"Line {line:,} has {counted(extent(row), 'cell')} where the table has "
            f"{layout.width}: {layout.separator.join(row)[:60]!r}. Put quotes around a cell "
            "that holds the separator. Lists of varying length, as of neighbours, are not read."
        )
    return (row + [""] * layout.width)[: layout.width]


def _as_table(rows: list[Row], width: int) -> Any:
    columns = [pa.array([row[i] or None for row in rows], pa.string()) for i in range(width)]
    return pa.table(columns, list(map(str, range(width))))


def _without_empty_rows(table: Any) -> Any:
    if not all(column.null_count for column in table.columns):
        return table
    filled = table[0].is_valid()
    for column in table.columns[1:]:
        filled = pc.or_(filled, column.is_valid())
    return table.filter(filled)


def _as_frame(table: Any, names: Row | None) -> pd.DataFrame:
    """Columns with neither a name nor a value, as spreadsheets leave them, go."""
    used = [
        i
        for i, column in enumerate(table.columns)
        if column.null_count < len(table) or (names and names[i]) or not len(table)
    ]
    frame = table.select(used).to_pandas(types_mapper=pd.ArrowDtype)
    return frame.set_axis([names[i] for i in used] if names else range(len(used)), axis=1)
