import os
import subprocess
import sys
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from latent_tensor.kernels.blas import _controller, single_threaded_blas
from latent_tensor.kernels.threads import Workers, count_threads, map_blocks


def test_results_keep_the_order_of_the_blocks():
    assert map_blocks(lambda i: time.sleep(0.001 * (i % 3)) or i, range(30), 4) == list(range(30))


def test_no_two_threads_hold_one_slot():
    locks = [threading.Lock() for _ in range(3)]

    def hold(_, slot):
        free = locks[slot].acquire(blocking=False)
        time.sleep(0.001)
        locks[slot].release()
        return free

    with Workers(5) as workers:
        assert all(workers.map_with_slots(hold, range(40), 3))


def test_an_error_reaches_the_caller_and_leaves_no_thread():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        map_blocks(lambda i: 1 / (i - 7), range(100), 4)
    assert threading.active_count() == before


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_bad_n_jobs_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        count_threads(n_jobs)


def test_overlapping_blas_limits_are_undone_by_the_last():
    with threadpool_limits(2):
        before, first, second = threadpool_info(), single_threaded_blas(), single_threaded_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert all(
            pool["num_threads"] == 1 for pool in _controller().select(user_api="blas").info()
        )
        second.__exit__(None, None, None)
        assert threadpool_info() == before


def test_kernels_run_where_no_cache_can_be_written():
    """Numba finds no place to cache a function that has no source file, as in a read-only home."""
    code = "from latent_tensor.kernels.runtime import kernel; print(kernel(lambda x: x + 1)(1))"
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ).strip() == b"2"
