"""The 2-star and 3-star moments of the mixed-membership block model.

The neighbours of a node are a document, and a community is a topic: the distribution μᵢ of its
members' neighbours. So the moments are those of `words`, with stars in place of word triples
(Anandkumar, Ge, Hsu and Kakade 2013), and the degree of a node is the length of its document.

The corrections for repeated words would cost k³ for every node of the graph. Instead the neighbours
of each centre are dealt into three hands, whose means y₁, y₂, y₃ are independent given the centre.
With m their mean over all centres,

    M₂ = (α₀+1) E[y₁⊗y₂] − α₀ m⊗m
    M₃ = (α₀+1)(α₀+2)/2 E[z₁⊗z₂⊗z₃] + c m⊗m⊗m,  where z = y − α₀/(α₀+2)·m

and c makes up the coefficient of m⊗m⊗m. That holds for any weights on the links.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from latent_tensor.kernels.dealing import deal_rows
from latent_tensor.kernels.device import Device
from latent_tensor.linalg import Whitening
from latent_tensor.tensors import OuterSum

_HANDS = 3


def deal_neighbours(rows: sparse.csr_array, rng: np.random.Generator) -> list[sparse.csr_array]:
    """Three matrices with a random third of each row, scaled to sum to 1 on average.

    A row with fewer than three entries is whole in each.
    """
    draws, dealt = rng.random(rows.nnz), []
    for hand in range(_HANDS):
        indptr, entries, weights = deal_rows(rows.indptr, rows.data, draws, _HANDS, hand)
        dealt.append(sparse.csr_array((weights, rows.indices[entries], indptr), rows.shape))
    return dealt


class StarMoments:
    """The corrected moments for a prior of total `concentration` α₀.

    Args:
        hands: Three (centres, d) arrays: the means of each hand's coordinates.
        weights: (centres,), summing to 1.

    Attributes:
        first: m, (d,).
        second: M₂, (d, d).
    """

    def __init__(
        self, hands: Sequence[np.ndarray], weights: np.ndarray, concentration: float, device: Device
    ) -> None:
        self._hands, self._alpha, self._device = hands, concentration, device
        self._weights = weights.astype(np.float32)
        total = hands[0] + hands[1] + hands[2]
        self.first = self._weights @ total / _HANDS
        pairs = (self._squares(total) - sum(self._squares(hand) for hand in hands)) / 6
        self.second = (concentration + 1) * pairs - concentration * np.outer(self.first, self.first)

    def third(self, whitening: Whitening) -> OuterSum:
        """M₃(W, W, W). Two terms of an `OuterSum` make a product: 4ab = (a + b)² − (a − b)²."""
        alpha, device = self._alpha, self._device
        scale, shift = (alpha + 1) * (alpha + 2) / 2, alpha / (alpha + 2)
        mean = (self.first @ whitening.matrix).astype(np.float32)
        a, b, c = (device.product(hand, whitening.matrix) - shift * mean for hand in self._hands)
        c *= scale / 4 * self._weights[:, None]
        cube = alpha**2 - scale * shift**2 * (3 - shift)
        return OuterSum(np.vstack([a + b, a - b, mean]), np.vstack([c, -c, cube * mean]), device)

    def _squares(self, rows: np.ndarray) -> np.ndarray:
        rows = self._device.scale_rows(rows, np.sqrt(self._weights))
        return self._device.inner(rows, rows)
