"""Clocks and tables."""

import statistics
import time


def timed(function, *arguments):
    """Seconds taken, and the result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def median_seconds(function, *arguments, repeats=3):
    return statistics.median(timed(function, *arguments)[0] for _ in range(repeats))


def print_table(rows):
    """Print dicts as they come, since a case may take an hour."""
    for position, row in enumerate(rows):
        if position == 0:
            print("|", " | ".join(row), "|\n" + "| --- " * len(row) + "|")
        cells = (_number(x) if isinstance(x, float) else str(x) for x in row.values())
        print("|", " | ".join(cells), "|", flush=True)


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
