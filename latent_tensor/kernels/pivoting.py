"""CPU kernels that choose rows and columns of a thin matrix, which they take transposed."""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel


@regrouping_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@regrouping_kernel
def _subtract(vector: np.ndarray, factor: float, other: np.ndarray) -> None:
    for i in range(len(vector)):
        vector[i] -= factor * other[i]


@regrouping_kernel
def _divide(vector: np.ndarray, divisor: float) -> None:
    for i in range(len(vector)):
        vector[i] /= divisor


@regrouping_kernel
def _largest(vector: np.ndarray) -> float:
    """The largest size. Sizes are ordered as their bits are, and integers vectorise."""
    bits, top = vector.view(np.int64), 0
    for i in range(len(bits)):
        top = max(top, bits[i] & (2**63 - 1))
    return np.int64(top).view(np.float64)  # type: ignore[return-value]


@regrouping_kernel
def span_vectors(
    vectors: np.ndarray, floor: float, tolerance: float, favour: np.ndarray, order: np.ndarray
) -> int:
    """Pivoted Gram–Schmidt in place. Returns how many leading rows then hold the basis.

    It spans each vector to `tolerance` times its root mean square, or times `floor` if greater.
    Pivots go by squared length times `favour`; `order` is permuted as the rows are.
    """
    count, length = vectors.shape
    squares = np.zeros(count)
    for j in range(count):
        top = _largest(vectors[j])
        if top > 0:
            _divide(vectors[j], top)
            _divide(vectors[j], max(_dot(vectors[j], vectors[j]) ** 0.5, floor / top * length**0.5))
            squares[j] = _dot(vectors[j], vectors[j])
    for kept in range(min(count, length)):
        best, top = -1, 0.0
        for j in range(kept, count):
            if squares[j] > (tolerance**2 if kept else 0.0) and squares[j] * favour[order[j]] > top:
                best, top = j, squares[j] * favour[order[j]]
        if best < 0:
            return kept
        pivot = vectors[kept]
        for i in range(length):
            pivot[i], vectors[best, i] = vectors[best, i], pivot[i]
        squares[best], order[kept], order[best] = squares[kept], order[best], order[kept]
        for j in range(kept):  # a second time, since most of the vector has cancelled
            _subtract(pivot, _dot(pivot, vectors[j]), vectors[j])
        size = _dot(pivot, pivot) ** 0.5
        if size == 0:
            return kept
        _divide(pivot, size)
        for j in range(kept + 1, count):
            _subtract(vectors[j], _dot(vectors[j], pivot), pivot)
            squares[j] = _dot(vectors[j], vectors[j])
    return min(count, length)


@regrouping_kernel
def choose_pivots(basis: np.ndarray, bound: float, pivots: np.ndarray) -> None:
    """Recombine independent rows in place until basis[:, pivots] = I and none exceeds `bound`.

    Gauss–Jordan elimination gives the start. Each later step is the same elimination, and
    multiplies the volume at the pivots by more than `bound`, so the steps end.
    """
    rank, step = len(basis), 0
    while True:
        row = step
        if step >= rank:
            row, top = -1, bound
            for j in range(rank):
                size = _largest(basis[j])
                if size > top:
                    row, top = j, size
            if row < 0:
                return
        vector, column = basis[row], 0
        top = _largest(vector)
        while abs(vector[column]) < top:
            column += 1
        _divide(vector, vector[column])
        vector[column] = 1.0
        for j in range(rank):
            if j != row:
                _subtract(basis[j], basis[j, column], vector)
        pivots[row] = column
        step += 1
