"""The header of a Matrix Market file."""

import re
from typing import NamedTuple

# Some collections write the banner with one per cent sign.
_BANNER = re.compile(
    r"%+ ?matrixmarket matrix (?P<layout>coordinate|array) "
    r"(?P<field>real|double|integer|unsigned-integer|pattern) (?P<symmetry>general|symmetric)"
)


class MarketHeader(NamedTuple):
    shape: tuple[int, int]
    n_entries: int
    dense: bool  # the lines hold no indices, and go column by column
    valued: bool
    symmetric: bool  # the lines hold one triangle


def market_header(first_line: str, sizes_line: str) -> MarketHeader:
    """From the first line, and the first that is no comment."""
    banner, sizes = _BANNER.fullmatch(" ".join(first_line.lower().split())), sizes_line.split()
    dense = banner is not None and banner["layout"] == "array"
    if not banner or len(sizes) != 3 - dense or not all(map(str.isdecimal, sizes)):
        raise ValueError(
            "Expected a line such as '%%MatrixMarket matrix coordinate real general' (or "
            "array; integer, pattern; symmetric), and then the sizes."
        )
    n, width, *count = map(int, sizes)
    symmetric = banner["symmetry"] == "symmetric"
    if symmetric and n != width:
        raise ValueError(f"A symmetric matrix cannot be {n:,} by {width:,}.")
    n_entries = count[0] if count else n * (n + 1) // 2 if symmetric else n * width
    valued = dense or banner["field"] != "pattern"
    return MarketHeader((n, width), n_entries, dense, valued, symmetric)


def check_count(promised: int | None, found: int) -> None:
    """Refuse a file that has lost or gained entries since its header was written."""
    if promised not in (None, found):
        raise ValueError(
            f"The header promises {promised:,} entries, and there are {found:,}. Copy the file "
            "again, or correct its header."
        )
