"""The public tensors, and one measure of error for every contender. See datasets/README.md."""

import numpy as np

from benchmarks.corpora import data_folder


def load_array(name):
    """A dense one, as float64."""
    if name == "einstein":
        from matplotlib.image import imread

        return imread(data_folder() / "tensors" / "einstein.png").astype(float)
    return np.load(data_folder() / "tensors" / f"{name}.npz")["X"].astype(float, order="C")


def relative_error(array, found):
    """Over the entries that are not NaN."""
    return float(np.sqrt(np.nansum((array - np.asarray(found)) ** 2) / np.nansum(array**2)))
