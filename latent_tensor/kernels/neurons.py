"""A two-layer network's loss and gradient, in one pass over the panels of `sample_panels`.

The exponential and the logarithm are series, which the compiler vectorises. They are right to 10⁻⁸.
"""

import math
from typing import Any

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel
from latent_tensor.kernels.sample_panels import (
    PANEL,
    TILE,
    add_products,
    add_unmixed,
    aligned,
    clear,
)

RELU, SOFTPLUS, TANH = range(3)  # max(t, 0), log(1 + e²ᵗ) / 2 and tanh t
_ZERO, _ONE, _TWO, _FAR, _PART = (np.float32(x) for x in (0, 1, 2, 20, 1 / 16))
_EXP = tuple(np.float32(1 / math.factorial(i)) for i in range(8))
_ATANH = tuple(np.float32(1 / i) for i in range(1, 15, 2))


@regrouping_kernel
def _growth(x: Any) -> Any:
    """exp |x|, which levels off where its inverse is below rounding."""
    u, c = min(abs(x), _FAR) * _PART, _EXP
    e = c[4] + u * (c[5] + u * (c[6] + u * c[7]))
    e = c[0] + u * (c[1] + u * (c[2] + u * (c[3] + u * e)))
    for _ in range(4):
        e *= e
    return e


@regrouping_kernel
def activate(kind: int, values: np.ndarray, slopes: np.ndarray) -> None:
    """Replace each value t by σ(t), and write σ′(t)."""
    if kind == RELU:
        for t in range(len(values)):
            slopes[t] = _ONE if values[t] > _ZERO else _ZERO
            values[t] = max(values[t], _ZERO)
    elif kind == TANH:
        for t in range(len(values)):
            size = _ONE - _TWO / (_ONE + _growth(_TWO * values[t]))
            values[t], slopes[t] = size if values[t] > _ZERO else -size, _ONE - size * size
    else:
        for t in range(len(values)):
            x, e, c = values[t], _growth(_TWO * values[t]), _ATANH
            both = _ONE / ((_ONE + e) * (_ONE + _TWO * e))
            low, s = both * (_ONE + _TWO * e), both * (_ONE + e)
            q = s * s
            series = c[0] + q * (
                c[1] + q * (c[2] + q * (c[3] + q * (c[4] + q * (c[5] + q * c[6]))))
            )
            values[t], slopes[t] = max(x, _ZERO) + s * series, _ONE - low if x > _ZERO else low


@regrouping_kernel
def _squares(outputs: np.ndarray, targets: np.ndarray, count: int) -> float:
    """Half the squared error of a panel. Its outputs become the loss's derivatives by them."""
    loss = 0.0
    for first in range(0, len(targets), PANEL):
        row, wanted, part = outputs[first:], targets[first:], _ZERO
        for t in range(count):
            row[t] -= wanted[t]
            part += row[t] * row[t]
        loss += float(part)
    return loss / 2


@regrouping_kernel
def _entropy(outputs: np.ndarray, targets: np.ndarray, count: int, room: np.ndarray) -> float:
    """As `_squares`, for the cross-entropy of the softmax."""
    top, total, loss = room[:PANEL], room[PANEL:], 0.0
    for t in range(count):
        top[t], total[t] = outputs[t], 0
    for first in range(PANEL, len(targets), PANEL):
        row = outputs[first:]
        for t in range(count):
            top[t] = max(top[t], row[t])
    for first in range(0, len(targets), PANEL):
        row, wanted = outputs[first:], targets[first:]
        for t in range(count):
            loss += wanted[t] * (top[t] - row[t])
            row[t] = _ONE / _growth(top[t] - row[t])
            total[t] += row[t]
    for first in range(0, len(targets), PANEL):
        row, wanted = outputs[first:], targets[first:]
        for t in range(count):
            row[t] = row[t] / total[t] - wanted[t]
    for t in range(count):
        loss += math.log(total[t])
    return loss


@regrouping_kernel
def sum_gradients(
    panels: np.ndarray,
    targets: np.ndarray,
    layers: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    kind: int,
    are_classes: bool,
    run: tuple[int, int],
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The loss of the outputs A σ(W z) + B z, and its gradients by W, A and B.

    `layers` are W, A, Aᵀ and B, which may stop short of z's last rows.
    """
    first, second, back, skip = layers
    (k, width), (c, reach), zero = first.shape, skip.shape, np.int64(0)
    hidden, slopes = aligned(k, panels), aligned(k, panels)
    outputs, four = aligned(c, panels), aligned(np.int64(TILE), panels)
    by_first, by_second, by_skip = np.zeros((k, width)), np.zeros((c, k)), np.zeros((c, reach))
    loss = 0.0
    for sample in range(run[0], run[1], PANEL):
        count, panel = min(PANEL, run[1] - sample), panels[sample // PANEL]
        clear(hidden)
        clear(outputs)
        for i in range(0, k, TILE):
            some = hidden[i * PANEL : (i + TILE) * PANEL]
            add_unmixed(first, i, zero, width, panel, some)
            activate(kind, some, slopes[i * PANEL :])
        for i in range(0, c, TILE):
            add_unmixed(second, i, zero, k, hidden, outputs[i * PANEL :])
            add_unmixed(skip, i, zero, reach, panel, outputs[i * PANEL :])
        wanted = targets[sample // PANEL]
        if are_classes:
            loss += _entropy(outputs, wanted, count, four)
        else:
            loss += _squares(outputs, wanted, count)
        for i in range(c):
            clear(outputs[i * PANEL + count : (i + 1) * PANEL])
        for i in range(0, c, TILE):
            add_products(outputs[i * PANEL :], hidden, zero, k, by_second[i:])
            add_products(outputs[i * PANEL :], panel, zero, reach, by_skip[i:])
        for i in range(0, k, TILE):
            clear(four)
            add_unmixed(back, i, zero, c, outputs, four)
            own = slopes[i * PANEL :]
            for t in range(TILE * PANEL):
                four[t] *= own[t]
            add_products(four, panel, zero, width, by_first[i:])
    return loss, by_first, by_second, by_skip
