"""The one decorator that every CPU kernel uses."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Numba notices a change only in a kernel's own file, and every kernel inlines this one.
_LANES_DIGEST = zlib.crc32(Path(__file__).with_name("lanes.py").read_bytes())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and cache on disk where some folder is writable.

    Threads come from `Workers`, not `parallel=True`, whose layers break after a fork or under
    two callers and whose sums depend on the thread count.
    """
    function.__qualname__ += f"_{_LANES_DIGEST:08x}"  # names the cache file
    try:
        return numba.njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:
        return numba.njit(nogil=True, error_model="numpy")(function)
