"""The tensor train."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.networks.chain import Chain
from latent_tensor.tensors.networks.gauge import centred
from latent_tensor.tensors.networks.powers import with_power


class TensorTrain(Chain):
    """T[i, j, …] = cores[0][0, i] @ cores[1][:, j] @ …: a chain whose outer ranks are one."""

    _closed = False

    def canonical(self, centre: int) -> Self:
        """The same tensor, with left-orthogonal cores before `centre` and right-orthogonal after.

        A norm outside about 1e±270 does not fit the centre, and is shared out among all cores.
        """
        centre = as_count(centre, "centre", -self.order, self.order - 1) % self.order
        with single_threaded_blas():
            return replace(self, cores=with_power(*centred(self.cores, centre), centre))

    def round(
        self,
        rank: int | Sequence[int] | None = None,
        *,
        tol: float | None = None,
        randomised: bool = False,
        random_state: int | np.random.Generator | None = 0,
        n_jobs: int | None = -1,
    ) -> "TensorTrain":
        """A train of lower ranks, whose `error` is its relative distance from this one.

        Args:
            rank: The most to keep at every bond, or at each.
            tol: The relative error to stay within. With neither, only rounding error is dropped.
            randomised: Project on a sketch first. It is quicker where the ranks fall a long way,
                but needs a `rank`, and its error is larger and not known.
            random_state: The seed of that sketch.
            n_jobs: Threads. The result does not depend on their number.
        """
        from latent_tensor.decompose.trains.rounding import round_train

        return round_train(self, rank, tol, randomised, random_state, n_jobs)


@dataclass(frozen=True, repr=False, eq=False)
class CrossTrain(TensorTrain):
    """A train made by `tt_cross`.

    Attributes:
        n_evaluations: How many points the function was given, those for `error` included.
    """

    n_evaluations: int = field(default=0, kw_only=True)

    def _details(self) -> str:
        count = f", n_evaluations={self.n_evaluations}" if self.n_evaluations else ""
        return super()._details() + count

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"n_evaluations": self.n_evaluations}, super()._parts()[1]

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        count = as_count(values["n_evaluations"], "n_evaluations", 0)
        return replace(super()._from_parts(values, arrays), n_evaluations=count)
