"""The block-parallel map. Results keep the blocks' order, so none depends on `n_jobs`."""

import numbers
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from typing import Any, Self, TypeVar

from latent_tensor.kernels.blas import single_threaded_blas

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


class Workers:
    """Threads that last for one `with` block, so that none is left behind for a fork to lose.

    Outside the block, each call starts its own.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = count_threads(n_jobs)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(self.n_threads)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None

    def map(self, function: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
        """Apply `function`, which should release the GIL, to every block."""
        return self.map_with_slots(lambda block, _: function(block), blocks, self.n_threads)

    def map_with_slots(
        self, function: Callable[[Block, int], Result], blocks: Iterable[Block], n_slots: int
    ) -> list[Result]:
        """As `map`, passing also a number below `n_slots` that no other thread holds."""
        waiting = deque(enumerate(blocks))
        if len(waiting) == 1:
            return [function(waiting[0][1], 0)]
        results: list[Any] = [None] * len(waiting)

        def work(slot: int) -> None:
            try:
                while True:
                    try:
                        position, block = waiting.popleft()
                    except IndexError:
                        return
                    results[position] = function(block, slot)
            finally:
                waiting.clear()  # after an error or Ctrl-C the others stop at their next block

        slots = range(1, min(n_slots, len(waiting)))
        threads = nullcontext(self._pool) if self._pool else ThreadPoolExecutor(n_slots)
        # Threads that each call a threaded BLAS spin against one another on a busy machine.
        with single_threaded_blas() if slots else nullcontext(), threads as pool:
            helpers = [pool.submit(work, slot) for slot in slots]
            try:
                work(0)
            finally:
                wait(helpers)
        for helper in helpers:
            helper.result()
        return results


def map_blocks(
    function: Callable[[Block], Result], blocks: Iterable[Block], n_jobs: int | None
) -> list[Result]:
    """One `Workers.map` on threads of its own."""
    return Workers(n_jobs).map(function, blocks)
