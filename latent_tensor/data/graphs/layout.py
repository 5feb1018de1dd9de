"""See from an edge list's first lines how it is laid out and what its comments say."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from latent_tensor.data.columns import plain
from latent_tensor.data.graphs.names import is_usual, key, named_ends, two_kinds
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.graphs.weights import GAPS, NUMBER
from latent_tensor.data.readers.header import Row, extent

SPACE = " "
# On a tie the earlier wins: ids hold spaces and commas more often than tabs.
SEPARATORS = "\t", ";", ",", "|", SPACE
TITLE_ROWS, NEARLY_ALL = 10, 0.75
# A mark with a word right after it may begin an id, as in a graph of hashtags.
COMMENT, MARKED = r"[ \t]*(?:[#%](?:[ \t#%]|$)|//(?: |$))", r"[ \t]*[#%]"
# What a spreadsheet writes for a formula that failed. It is a cell, and no comment.
FAILED = r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)"
NOT_FAILED = rf"(?![ \t]*{FAILED})"
_UNIT = r"[(\[].*[)\]]|[^\d\s.+-]\S{0,8}|-*"
# NetworkX ends each line with a dict of the edge's attributes.
ATTRIBUTES = re.compile(r"([ \t,;|])\{(?:'.*)?\}$", re.MULTILINE)
WEIGHT = re.compile(r"'weight': (?:np\.\w+\()?([^,)}]+)")
KONECT = re.compile(r"% *(sym|asym|bip)\b *(unweighted)?")
SNAP = re.compile(r"[#%] *(undirected|directed|bipartite)\b(?! *[:=]? *(?:false|no|0|by)\b)")


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    first: Row  # the header, or else what may be the first edge
    is_header: bool
    start: int  # the number of lines up to and including `first`
    comment: str  # the pattern that a line of comment starts with
    commented_names: Row | None
    n_titles: int


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell) is not None


def without_dicts(text: str) -> str:
    """Put in place of each dict of attributes its weight, or 1."""

    def weight(match: re.Match[str]) -> str:
        found = WEIGHT.search(match[0])
        return match[1] + (found[1] if found else "1")

    return ATTRIBUTES.sub(weight, text)


def cut(line: str, separator: str) -> Row:
    """The cells of one line, without the spaces around them."""
    if separator == SPACE:
        line = re.sub(r" [#%](?: .*)?$", "", line.replace("\t", SPACE).strip()).strip()
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        row = line.split(separator)
    return [cell.strip() for cell in row]


def declared(head: list[str]) -> tuple[str | None, bool]:
    """The kind of graph that a SNAP or KONECT header states, and whether it says "unweighted"."""
    for line in map(plain, head):
        if found := KONECT.match(line):
            kind = {"sym": "undirected", "asym": "directed", "bip": "bipartite"}[found[1]]
            return kind, bool(found[2])
        if found := SNAP.match(line):
            return found[1], False
    return None, False


def find_layout(head: list[str], options: Options) -> Layout:
    """The layout of a file that starts with these lines."""
    lines = {i: line for i, line in enumerate(head) if line.strip() and not re.match(COMMENT, line)}
    separator = _separator(list(lines.values()), options)
    rows = {i: row for i, line in lines.items() if extent(row := cut(line, separator))}
    table = [row for row in rows.values() if extent(row) > 1]
    if not table:
        raise ValueError(
            "No line has two cells, so there is no table. Put a comma, semicolon, tab or space "
            "between the cells."
        )
    unmarked = [row for row in table if not re.match(MARKED, row[0])]
    later = unmarked[min(TITLE_ROWS, len(unmarked) // 2) :]
    numeric = bool(later) and all(is_number(row[0]) and is_number(row[1]) for row in later)
    width = _most_usual([len(row) for row in (unmarked if numeric else table)])

    # Cut at spaces, a title may hold the words from and to.
    at = _find_header(rows, width if separator == SPACE else max(map(len, table)), options)
    is_header = by_names = at is not None
    marked = NOT_FAILED + MARKED
    if at is None:
        candidates = {i: x for i, x in rows.items() if not (numeric and re.match(marked, x[0]))}
        at = _find_first(candidates, width, numeric)
        words = not any(map(is_number, rows[at][:2]))
        # pandas leaves the first name empty, above the index.
        is_header = (numeric and words) or (not rows[at][0] and bool(table[-1][0]))
    has_units = False
    if is_header and numeric and separator != SPACE and _all_numbers(later, width - 1):
        above = [x for x in rows.get(at - 1, []) if x and not (is_number(x) or re.match(MARKED, x))]
        if not by_names and len(above) == width and not all(map(is_usual, rows[at])):
            at -= _are_units(rows[at], width)
        has_units = _are_units(rows.get(at + 1, []), width)
    width = max(extent(rows[at]), min(width, len(rows[at]))) if is_header else width
    comments = [line for line in head[:at] if re.match(MARKED, line)]
    return Layout(
        separator,
        width,
        rows[at],
        is_header,
        at + 1 + has_units,
        f"{COMMENT}|{marked}" if numeric else COMMENT,
        _commented_names(comments[-1], separator, width, options) if comments else None,
        sum(i < at and not re.match(MARKED, row[0]) for i, row in rows.items()),
    )


def _all_numbers(rows: list[Row], column: int) -> bool:
    """Whether a column past the first two is filled with numbers alone."""
    cells = [row[column] for row in rows if len(row) > column and plain(row[column]) not in GAPS]
    return column > 1 and bool(cells) and all(map(is_number, cells))


def _are_units(row: Row, width: int) -> bool:
    """Whether a row below the header is one such as "-, days, (kg)"."""
    fits = len(row) == width and plain(row[-1]) not in GAPS and not re.match(FAILED, row[-1])
    return fits and all(re.fullmatch(_UNIT, cell) for cell in row)


def _most_usual(sizes: list[int]) -> int:
    """On a tie the later wins, since titles come first."""
    return Counter(reversed(sizes)).most_common(1)[0][0]


def _separator(lines: list[str], options: Options) -> str:
    """The separator under which a header appears, or else the first to cut nearly every line."""
    cuts = {x: [row for line in lines if extent(row := cut(line, x)) > 1] for x in SEPARATORS}
    # A quote left in a cell shows that the line was cut within a quoted one.
    fits = {
        x: sum(not any('"' in cell for cell in row) for row in cuts[x]) for x in SEPARATORS[:-1]
    }
    usable = [x for x in fits if cuts[x] and len(cuts[x]) * 2 >= len(lines) - 1]
    for option in usable:
        if any(named_ends(row) or _asked_for(row, options) for row in cuts[option][:TITLE_ROWS]):
            return option
    if not usable:
        return max(reversed(SEPARATORS), key=lambda option: len(cuts[option]))
    best = max(fits[option] for option in usable)
    chosen = next(option for option in usable if fits[option] >= NEARLY_ALL * best)
    # Numbers parted by spaces may have a tab among them, or decimal commas.
    numbers = all(map(is_number, cut(lines[-1], SPACE)))
    if numbers and any(SPACE in cell for cell in cut(lines[-1], chosen)):
        return SPACE
    return SPACE if len(cuts[SPACE]) >= 2 * len(cuts[chosen]) and numbers else chosen


def _asked_for(row: Row, options: Options) -> bool:
    cells = set(map(plain, row))
    asked = [x for x in (options.source, options.target) if isinstance(x, str)]
    return bool(asked) and all(plain(name) in cells for name in asked)


def _find_header(rows: dict[int, Row], width: int, options: Options) -> int | None:
    """The line that names a source and a target, unless those are nodes in a graph of words."""
    for i, row in list(rows.items())[:TITLE_ROWS]:
        if _asked_for(row, options):
            return i
        ends = named_ends(row)
        if ends and extent(row) <= width:
            ids = {cell for j, other in rows.items() if j > i and other != row for cell in other}
            above = {cell for j, other in rows.items() if j < i for cell in other[:2]} - {""}
            if key(row[ends[0]]) == "source" or not (above | {row[end] for end in ends}) & ids:
                return i
    return None


def _find_first(rows: dict[int, Row], width: int, numeric: bool) -> int:
    """The first line of the table. What is not plainly a title stays, and may be an error."""
    numbers = [i for i, row in rows.items() if extent(row) > 1]
    for i, below in pairwise(numbers[: TITLE_ROWS + 1]):
        row, after = rows[i], rows[below]
        fits = extent(row) <= width <= len(row)
        if numeric:
            words, more_words = (not any(map(is_number, x[:2])) for x in (row, after))
            title = words and more_words and not all(map(is_usual, row[:2]))
            title = title or not (fits or all(map(is_number, row[:2])))
        else:
            apart = below > i + 1 or all(map(is_usual, after[:2]))
            title = not fits and (apart or re.match(MARKED, row[0]) is not None)
        if not title:
            return i
    return numbers[min(TITLE_ROWS, len(numbers) - 1)]


def _commented_names(line: str, separator: str, width: int, options: Options) -> Row | None:
    """The names in a last comment such as SNAP's "# FromNodeId ToNodeId"."""
    for option in separator, SPACE, ",":
        row = cut(line.lstrip(" \t#%"), option)
        if len(row) == width and (
            named_ends(row)
            or two_kinds(*row[:2])
            or any(map(is_usual, row[2:]))
            or _asked_for(row, options)
        ):
            return row
    return None
