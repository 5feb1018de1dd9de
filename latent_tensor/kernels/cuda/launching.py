"""How GPU kernels are compiled and launched."""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import cuda

WARP, ALL_LANES = 32, 0xFFFFFFFF
THREADS = 256
LEAST_BLOCKS = 128  # Numba warns about smaller grids


def calling(module: ModuleType) -> Callable[[Callable[..., Any]], Any]:
    """Compile a kernel that calls a module's CPU kernels, and again when that module changes."""
    digest = zlib.crc32(Path(str(module.__file__)).read_bytes())

    def compile_kernel(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{digest:08x}"  # names the cache file
        return cuda.jit(cache=True)(function)

    return compile_kernel


def spread(kernel: Any, n_threads: int) -> Any:
    """The kernel, ready to be called on at least so many threads."""
    return kernel[max(-(-n_threads // THREADS), LEAST_BLOCKS), THREADS]


def by_warps(kernel: Any, n_warps: int) -> Any:
    """The same with one warp in each block."""
    return kernel[max(n_warps, LEAST_BLOCKS), WARP]
