"""Tables with types of their own: JSON Lines, Parquet and workbooks."""

import io
import json
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from latent_tensor.data.readers.files import check_inflation, open_bytes, open_text, plain_name
from latent_tensor.data.readers.header import HEAD_ROWS, as_table, check_cells, names_text

# A line of JSON Lines may be a list of tokens, but never opens with a brace or a line break.
ARRAY = re.compile(r"\s*\[ *([{\n]?)")
# The workbook reader allocates every cell up to the last one, which a sheet states at its top.
DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d+)"')


def read_json_lines(path: Path, text: str | None, encoding: str) -> pd.DataFrame:
    """A record a line, or one array of records. A record is an object, a text or a token list."""
    with open_text(path, encoding) as stream:
        opening = ARRAY.match(stream.read(256))
        stream.seek(0)
        if opening and (opening[1] or plain_name(path).endswith(".json")):
            records = _parse(stream.read(), path, 1)
        else:
            records = [_parse(line, path, n) for n, line in enumerate(stream, 1) if line.strip()]
    if not records:
        raise ValueError(f"{path} is empty.")
    rows = [record if isinstance(record, dict) else {"text": record} for record in records]
    check_cells(path, len(rows), len(set().union(*rows)))
    return pd.DataFrame(rows, dtype=object)


def _parse(source: str, path: Path, line: int) -> Any:
    try:
        return json.loads(source.rstrip())
    except json.JSONDecodeError as error:
        line, cause = line + error.lineno - 1, error.msg
    except RecursionError:
        cause = "it is nested too deeply"
    raise ValueError(f"{path}, line {line}, is not JSON ({cause}). Write one whole record a line.")


def read_parquet(path: Path, text: str | None, encoding: str) -> pd.DataFrame:
    """The table, on the index that pandas saved with it, if any."""
    from pyarrow import parquet

    with open_bytes(path) as stream:
        try:
            table = parquet.ParquetFile(pa.BufferReader(stream.read())).read()
            return table.to_pandas(integer_object_nulls=True)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is not a whole Parquet file. Save it again.") from error


def read_workbook(path: Path, text: str | None, encoding: str) -> pd.DataFrame:
    """The first visible sheet that names the text's column, or else the one with most rows."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise ValueError(
            f"{path} needs the workbook reader: pip install 'latent-tensor[excel]'."
        ) from None
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        _check_size(path, content)
        content.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(content)
        # It announces a new default for merged cells, which are not used here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = [
                [list(map(_spell, row)) for row in book.get_sheet_by_name(sheet.name).to_python()]
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            ]
    except (zipfile.BadZipFile, calamine.CalamineError) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook. Save it again.") from error
    named = (rows for rows in sheets if any(names_text(row, text) for row in rows[:HEAD_ROWS]))
    return as_table(path, next(named, max(sheets, key=len, default=[])), text)


def _check_size(path: Path, content: io.BytesIO) -> None:
    with zipfile.ZipFile(content) as archive:
        check_inflation(path, sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                last = DIMENSION.search(part.read(4096))
            if last:
                columns = sum(26**i * (letter - 64) for i, letter in enumerate(last[1][::-1]))
                check_cells(path, int(last[2]), columns)


def _spell(cell: Any) -> str:
    """A cell as a CSV would hold it: a workbook stores 7 as 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
