"""`TensorProjection`: checks input, draws a map, and applies it."""

import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_shape
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.projection.applying import project
from latent_tensor.models.projection.samples import Shape, as_batch
from latent_tensor.sketching import projection_maps as maps
from latent_tensor.storage import Archive, replacing, write_archive

# A rank equal to the order holds the TT variance under 3e²/k, but the map grows as its square.
_MOST_DEFAULT_RANK = 25


class TensorProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A random linear map f from tensors to k numbers, with E‖f(x)‖² = ‖x‖².

    Each output is the inner product with a random tensor (Rakhshan and Rabusseau 2020).

    Args:
        n_components: k.
        kind: What those tensors are: "tt" trains, "cp" tensors, or whole "gaussian" arrays.
        rank: Their rank; by default the order, up to 25.
        shape: Of one sample, where rows of a matrix are to be folded. With it `fit` needs no data.
        random_state: The seed of the map.
        n_jobs: Threads. The result is the same for any number.

    Attributes:
        shape_: Of one sample.
        kind_: The kind that was drawn.
        cores_: A (k, rank, size, rank) array for each mode, with a last axis of one for "cp"; or
            the one (cells, k) matrix.
        n_parameters_: How many numbers those hold.
        variance_: The most that the variance of ‖f(x)‖² / ‖x‖² can be, for any x.
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        kind: str = "tt",
        rank: int | None = None,
        shape: Sequence[int] | None = None,
        random_state: int | np.random.Generator | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.rank = rank
        self.shape = shape
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any = None, y: None = None) -> Self:
        """Draw the map for samples like these. Only their shape is used."""
        k, rng = as_count(self.n_components, "n_components"), as_generator(self.random_state)
        if self.kind not in ("tt", "cp", "gaussian"):
            raise ValueError(f"kind must be 'tt', 'cp' or 'gaussian', not {self.kind!r:.40}.")
        shape = None if self.shape is None else as_shape(self.shape)
        shape = shape if X is None else as_batch(X, shape)[1]
        if shape is None:
            raise ValueError("fit needs samples, or a TensorProjection made with shape=.")
        rank = min(len(shape), _MOST_DEFAULT_RANK) if self.rank is None else self.rank
        rank = as_count(rank, "rank")
        if self.kind == "gaussian":
            cores = [maps.draw_gaussian_map(shape, k, rng)]
        else:
            draw = maps.draw_train_map if self.kind == "tt" else maps.draw_cp_map
            cores = draw(shape, k, rank, rng)
        validate_data(self, X if hasattr(X, "columns") else None, skip_check_array=True)
        self._adopt(self.kind, shape, cores)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The (samples, k) images.

        Args:
            X: A (samples, *shape) array, dense or sparse; a (samples, cells) matrix; a list of
                dense, sparse, CP, Tucker, train or ring tensors; or one such tensor.
        """
        check_is_fitted(self)
        if hasattr(X, "columns") or (len(self.shape_) == 1 and getattr(X, "ndim", 0) == 2):
            validate_data(self, X, reset=False, skip_check_array=True)
        with open_cpu(self.n_jobs) as device:
            batch = as_batch(X, self.shape_)[0]
            images = project(self.kind_, self.cores_, self.shape_, batch, device)
        if not np.isfinite(images).all():
            raise ValueError("A tensor's norm is too large for its image to fit in a float.")
        return images

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `latent_tensor.load` opens. It holds the map, not just its seed."""
        check_is_fitted(self)
        seed, names = self.random_state, getattr(self, "feature_names_in_", None)
        parameters = {
            **{name: getattr(self, name) for name in ("n_components", "kind", "rank")},
            "shape": None if self.shape is None else as_shape(self.shape),
            "random_state": seed if isinstance(seed, numbers.Integral) else None,
        }
        columns = None if names is None else names.tolist()
        values = {
            "parameters": parameters,
            "kind": self.kind_,
            "shape": self.shape_,
            "columns": columns,
        }
        arrays = {f"core{m}": core for m, core in enumerate(self.cores_)}
        with replacing(path) as file:
            write_archive(Archive("TensorProjection", values, arrays), file)

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        """Checks what the kernel relies on, as a file may be damaged."""
        values, model = archive.values, cls(**archive.values["parameters"])
        kind, shape = values["kind"], as_shape(values["shape"])
        cores = [archive.arrays[f"core{m}"].astype(float) for m in range(len(archive.arrays))]
        expected = maps.part_shapes(kind, shape, *_sizes(kind, cores))
        if [core.shape for core in cores] != expected or not cores[-1].size:
            raise ValueError("its arrays disagree in shape")
        if not all(np.isfinite(core).all() for core in cores):
            raise ValueError("its arrays are not finite")
        model._adopt(kind, shape, cores)
        if values["columns"] is not None:
            model.feature_names_in_ = np.array(values["columns"], object)
        return model

    def _adopt(self, kind: str, shape: Shape, cores: list[np.ndarray]) -> None:
        self.kind_, self.shape_, self.cores_ = kind, shape, cores
        self._n_features_out, rank = _sizes(kind, cores)
        self.n_features_in_, self.n_parameters_ = math.prod(shape), sum(x.size for x in cores)
        self.variance_ = maps.variance_bound(kind, len(shape), self._n_features_out, rank)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags


def _sizes(kind: str, cores: list[np.ndarray]) -> tuple[int, int]:
    """A map's k and rank."""
    return (cores[0].shape[1], 1) if kind == "gaussian" else (len(cores[0]), cores[-1].shape[1])
