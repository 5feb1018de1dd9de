"""The longest common subsequence of each of many pairs of token lists."""

import numpy as np

from latent_tensor.kernels.runtime import kernel


@kernel
def align_pairs(
    tokens: np.ndarray, starts: np.ndarray, table: np.ndarray, figures: np.ndarray
) -> None:
    """Align list i of n pairs with list n + i, as far as the square, zeroed `table` reaches.

    Adds to row i of `figures`, (n, 4): the tokens aligned; their unbroken runs; the places where
    both lists have other tokens; and the tokens there, on the shorter side of each.
    """
    n_pairs, most = len(figures), len(table) - 1
    for pair in range(n_pairs):
        a = tokens[starts[pair] : starts[pair + 1]][:most]
        b = tokens[starts[n_pairs + pair] : starts[n_pairs + pair + 1]][:most]
        for i in range(len(a)):
            for j in range(len(b)):
                skipping = max(table[i, j + 1], table[i + 1, j])
                table[i + 1, j + 1] = table[i, j] + 1 if a[i] == b[j] else skipping

        i = last_i = len(a)
        j = last_j = len(b)
        while True:
            ended = i == 0 or j == 0
            if ended or a[i - 1] == b[j - 1]:
                left, right = (last_i, last_j) if ended else (last_i - i, last_j - j)
                figures[pair, 2] += min(left, right) > 0
                figures[pair, 3] += min(left, right)
                if ended:
                    break
                figures[pair, 1] += left + right > 0 or figures[pair, 0] == 0
                figures[pair, 0] += 1
                i, j = last_i, last_j = i - 1, j - 1
            # A tie goes by the tokens, so that the order of the two lists does not matter.
            elif table[i - 1, j] + 0.5 * (a[i - 1] < b[j - 1]) > table[i, j - 1]:
                i -= 1
            else:
                j -= 1
