"""Choose a device by name, and hold its resources for the length of a job."""

from collections.abc import Iterator
from contextlib import contextmanager

from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Device
from latent_tensor.kernels.threads import Workers


@contextmanager
def open_device(name: str, n_jobs: int | None) -> Iterator[Device]:
    """The device named "cpu" or "cuda", with `n_jobs` threads for the CPU's work."""
    if name not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {name!r}.")
    with open_cpu(n_jobs) as cpu:
        yield cpu if name == "cpu" else _open_cuda(cpu.workers)


@contextmanager
def open_cpu(n_jobs: int | None) -> Iterator[Cpu]:
    """The CPU, with `n_jobs` threads."""
    with single_threaded_blas(), Workers(n_jobs) as workers:
        yield Cpu(workers)


def _open_cuda(workers: Workers) -> Device:
    try:
        import cupy

        from latent_tensor.kernels.cuda import Cuda
    except ImportError as error:
        raise RuntimeError(
            "The device 'cuda' needs an NVIDIA GPU, CuPy and numba-cuda. Install latent-tensor "
            f"with its cuda12 or cuda13 extra, or use 'cpu'. ({str(error).strip().splitlines()[0]})"
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f"The device 'cuda' needs an NVIDIA GPU, and none can be used ({error}). Use 'cpu'."
        ) from error
    return Cuda(cupy, workers)
