"""The cores of a matrix that is a sum of Kronecker products, most of whose factors are I."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.algebra import finite
from latent_tensor.tensors.format import check_cells

_UNBEGUN, _DONE = (), "done"


def cores_of_terms(
    shape: Sequence[int], terms: Iterable[tuple[float, Mapping[int, Any]]]
) -> list[np.ndarray]:
    """An index of a bond names the factors that a term has had so far.

    Terms that begin alike share it, so a rank is two more than the beginnings that cross the bond.
    """
    sizes = [as_count(size, "The size of a mode") for size in shape]
    check_cells((2, max(sizes, default=1), max(sizes, default=1), 2), "A core")
    units = [np.eye(size) for size in sizes]
    # For each mode, the matrix that leads from one index to another.
    steps: list[dict[tuple[Hashable, Hashable], np.ndarray]] = [
        {(_UNBEGUN, _UNBEGUN): unit, (_DONE, _DONE): unit} for unit in units
    ]
    for term in terms:
        coefficient, factors = _checked(term, sizes)
        factors, begun = factors or {0: units[0]}, _UNBEGUN
        *middle, last = range(min(factors), max(factors) + 1)
        for m in middle:
            longer: Any = (*begun, m, factors[m].tobytes()) if m in factors else begun
            steps[m][begun, longer], begun = factors.get(m, units[m]), longer
        steps[last][begun, _DONE] = steps[last].get((begun, _DONE), 0) + coefficient * factors[last]
    cores, before = [], {_UNBEGUN: 0}
    for m, size in enumerate(sizes):
        names = dict.fromkeys([_DONE, *(end for _, end in steps[m] if m < len(sizes) - 1)])
        after: dict[Any, int] = {name: i for i, name in enumerate(names)}
        check_cells(axes := (len(before), size, size, len(after)), "A core")
        cores.append(np.zeros(axes))
        for (start, end), matrix in steps[m].items():
            if start in before and end in after:
                cores[-1][before[start], :, :, after[end]] = matrix
        before = after
    return cores


def _checked(term: Any, sizes: list[int]) -> tuple[float, dict[int, np.ndarray]]:
    if not (isinstance(term, tuple | list) and len(term) == 2 and isinstance(term[1], Mapping)):
        raise ValueError(f"A term is a pair (coefficient, {{mode: matrix}}), not {term!r:.60}.")
    if (coefficient := finite(term[0], "A coefficient")).ndim:
        raise ValueError(f"A coefficient is one number, not {term[0]!r:.40}.")
    factors = {
        as_count(mode, "A term's mode", 0, len(sizes) - 1): finite(matrix, "A term's matrix")
        for mode, matrix in term[1].items()
    }
    for m, matrix in factors.items():
        if matrix.shape != (sizes[m], sizes[m]):
            raise ValueError(
                f"Mode {m} needs a square matrix of size {sizes[m]}, not {matrix.shape}."
            )
    return float(coefficient), factors
