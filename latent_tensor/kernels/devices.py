"""Choose a device by name, and hold its resources for the length of a job."""

from collections.abc import Iterator
from contextlib import contextmanager

from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Device
from latent_tensor.kernels.threads import Workers


@contextmanager
def open_device(name: str, n_jobs: int | None) -> Iterator[Device]:
    """The CPU with `n_jobs` threads."""
    with single_threaded_blas(), Workers(n_jobs) as workers:
        yield Cpu(workers)
