"""A picture of a dictionary's atoms."""

import math
from typing import Any

import numpy as np

from latent_tensor.linalg.arguments import as_count, as_shape
from latent_tensor.report.plots.canvas import panels

_WIDTH = 7  # inches


def plot_atoms(
    model: Any, shape: tuple[int, ...] | None = None, *, n_atoms: int = 256, ax: Any = None
) -> Any:
    """The first `n_atoms` of a fitted `SparseCoding`, each scaled to its largest entry.

    Args:
        shape: (height, width) or (height, width, 3) draws images, in rows from the top left. It is
            the default where the features make a square. (features,) draws an atom in each row.
    """
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)
    atoms = model.components_[: as_count(n_atoms, "n_atoms")]
    atoms, size = atoms / abs(atoms).max(axis=1, keepdims=True), atoms.shape[1]
    if shape is None:
        side = math.isqrt(size)
        shape = (side, side) if side > 2 and side**2 == size else (size,)
    if math.prod(shape := as_shape(shape)) != size or shape[2:] not in ((), (3,)):
        raise ValueError(
            f"shape must be (features,), (height, width) or (height, width, 3), with {size} cells "
            f"in all, not {shape}."
        )
    (ax,) = panels(ax, 1, (_WIDTH, _WIDTH))
    if len(shape) == 1:
        ax.imshow(atoms, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
        ax.set(xlabel="Feature", ylabel="Atom")
        ax.locator_params(integer=True)
    else:
        images = (atoms.reshape(-1, *shape) + 1) / 2
        ax.imshow(_mosaic(images), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        ax.set_axis_off()
    return ax


def _mosaic(images: np.ndarray) -> np.ndarray:
    """Side by side in a near square, with white between."""
    n_images, height, width, *colours = images.shape
    columns = math.ceil(n_images**0.5)
    rows = math.ceil(n_images / columns)
    cells = np.ones((rows * columns, height + 1, width + 1, *colours))
    cells[:n_images, :height, :width] = images
    grid = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * (height + 1), columns * (width + 1), *colours)[:-1, :-1]
