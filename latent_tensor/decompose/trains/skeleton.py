"""A start for sketched fits: TT-SVD on a few rows and columns of each unfolding.

Random cores will not do. The little that they share with the tensor is lost in a sketch's noise.
"""

import numpy as np

from latent_tensor.decompose.trains.sweeps import Cores
from latent_tensor.linalg.truncation import truncate
from latent_tensor.sketching.train_rows import SliceSampler, draw_side, side_rows

# Rows and columns for each rank, and the least of each. Columns are drawn blindly, so need more.
_PER_RANK, _LEAST_ROWS, _LEAST_COLUMNS = 8, 32, 128


def skeleton_cores(array: np.ndarray, ranks: tuple[int, ...], rng: np.random.Generator) -> Cores:
    """Rows are drawn by the leverage scores of the cores so far, and columns uniformly."""
    cores: Cores = []
    samplers, shape = list[SliceSampler](), array.shape
    for mode, size in enumerate(shape):
        slabs = array.reshape(-1, size, int(np.prod(shape[mode + 1 :])))
        n_rows = max(_PER_RANK * ranks[mode], _LEAST_ROWS)
        n_columns = max(_PER_RANK * ranks[mode + 1], _LEAST_COLUMNS)
        columns = np.sort(rng.choice(slabs.shape[2], min(n_columns, slabs.shape[2]), replace=False))
        if mode == 0:
            core = slabs[:, :, columns].astype(float)
        else:
            drawn = draw_side(samplers, n_rows, rng)
            basis, rows = side_rows(cores, drawn), np.ravel_multi_index(tuple(drawn), shape[:mode])
            roots = 1 / np.linalg.norm(basis, axis=1)
            block = slabs[rows[:, None], :, columns].swapaxes(1, 2)
            with np.errstate(invalid="ignore", over="ignore"):
                core = np.tensordot(np.linalg.pinv(basis * roots[:, None]) * roots, block, 1)
        check_read(core)
        if mode < len(shape) - 1:
            matrix = core.reshape(-1, len(columns))
            core = truncate(matrix, rank=ranks[mode + 1]).basis.reshape(len(core), size, -1)
            samplers.append(SliceSampler(core))
        cores.append(core)
    return cores


def check_read(sums: np.ndarray) -> None:
    """An array that is read only in part is checked through what is made of that part."""
    if not np.isfinite(sums).all():
        raise ValueError("The tensor has NaN or infinity. For missing entries use tt_complete.")
