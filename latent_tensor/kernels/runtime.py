"""How every CPU kernel is compiled."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

# Numba notices a change only in a kernel's own file, and every kernel inlines this one.
_LANES_DIGEST = zlib.crc32(Path(__file__).with_name("lanes.py").read_bytes())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and cache on disk where some folder is writable.

    Threads come from `Workers`, not `parallel=True`, whose layers break after a fork or under
    two callers and whose sums depend on the thread count.
    """
    return _compile(function, False)


def regrouping_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` whose sums the compiler may regroup, and so vectorise. NaN checks still hold."""
    return _compile(function, {"reassoc", "contract"})


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written to. Kernels compile again for one that can."""
    view = array.view()
    view.flags.writeable = False
    return view


def _compile(function: Callable[..., Any], fastmath: bool | set[str]) -> Callable[..., Any]:
    function.__qualname__ += f"_{_LANES_DIGEST:08x}"  # names the cache file
    jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return jit(cache=True)(function)
    except RuntimeError:
        return jit()(function)
