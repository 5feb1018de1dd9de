"""The block-parallel map. Blocks are fixed by the data, so no result depends on `n_jobs`."""

import numbers
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Block = TypeVar("Block")
Result = TypeVar("Result")


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(n_jobs) if n_jobs > 0 else max(1, (cores or 1) + 1 + int(n_jobs))


def map_blocks(
    function: Callable[[Block], Result], blocks: Iterable[Block], n_jobs: int | None
) -> list[Result]:
    """Apply `function`, which should release the GIL, to every block; keep their order."""
    with ThreadPoolExecutor(count_threads(n_jobs)) as pool:
        return list(pool.map(function, blocks))
