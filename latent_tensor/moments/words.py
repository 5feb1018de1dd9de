"""The word-pair and word-triple moments of latent Dirichlet allocation.

Let E₁, E₂ and E₃ be the distributions of one, two and three tokens at different positions of a
document. With topics μᵢ, their shares πᵢ and a Dirichlet prior α₀π (Anandkumar, Foster, Hsu,
Kakade and Liu 2012),

    M₂ = (α₀+1) E₂ − α₀ E₁⊗E₁                                           = Σ πᵢ μᵢ⊗μᵢ
    M₃ = (α₀+1)(α₀+2)/2 E₃ − 3α₀(α₀+1)/2 sym(E₂⊗E₁) + α₀² E₁⊗E₁⊗E₁     = Σ πᵢ μᵢ⊗μᵢ⊗μᵢ

Neither is formed: each is applied to a block of vectors in passes over the counts.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.data import as_corpus
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Array, Device, Shard
from latent_tensor.kernels.threads import Workers
from latent_tensor.linalg import Whitening
from latent_tensor.moments.documents import WeightedDocuments, quantile
from latent_tensor.sketching.passes import table_of
from latent_tensor.sketching.tensor import REPETITIONS, TensorSketch, draw_hashes
from latent_tensor.tensors import CP, Contractible, DenseSymmetric, OuterSum, Projected, Symmetric

# A longer document tells more about the words, but still about one mixture of topics.
_LENGTH_CAP_IN_MEDIANS = 2
# Up to this rank, forming the whitened tensor once is cheaper than a pass in every power step.
_MAX_DENSE_RANK = 160
_MAX_CELLS = 2**26
_ROUNDING = 1e-6


class WordMoments:
    """The corrected moments of a corpus, for a prior of total `concentration` α₀.

    α₀ = 0 is the mixture in which a document has a single topic. Each moment averages over the
    documents that are long enough for it, weighted by their length up to twice the median.

    Attributes:
        first: E₁, (words,).
        second: M₂, an operator.
        third: M₃, a `Contractible`. Call it with a `Whitening` for M₃(W, W, W).
        vocabulary: The word at each index, or None for counts without names.
        document_weights: Each document's weight, before it is normalised within a moment.
    """

    first: Array
    second: "SecondMoment"
    third: "ThirdMoment"

    def __init__(self, documents: Any, concentration: float = 1.0) -> None:
        if not isinstance(concentration, numbers.Real) or not (
            concentration == 0 or 1e-6 <= float(concentration) <= 1000
        ):
            raise ValueError(
                f"concentration must be 0, or from 1e-6 to 1000; not {concentration!r}."
            )
        self.vocabulary = None
        if not isinstance(documents, WeightedDocuments):
            corpus = as_corpus(documents)
            documents = WeightedDocuments(corpus.counts, Cpu(Workers(-1)))
            self.vocabulary = corpus.vocabulary
        xp, lengths = documents.device.xp, documents.lengths
        if not (lengths >= 2).any():
            raise ValueError("No document has two words, so nothing shows which go together.")
        cap = _LENGTH_CAP_IN_MEDIANS * quantile(xp, lengths[lengths >= 2], 0.5)
        self.document_weights = documents.weights * xp.minimum(lengths, cap)

        per_tuple, n_tuples = xp.empty((3, len(lengths)), np.float32), 1
        for order in range(3):
            n_tuples = n_tuples * xp.maximum(lengths - order, 1)
            weights = self.document_weights * (lengths > order)
            per_tuple[order] = weights / (n_tuples * (float(weights.sum()) or 1))
        self.first, pair_sums, triple_sums = xp.ascontiguousarray(
            documents.word_sums(per_tuple.T).T
        )
        self.second = SecondMoment(
            documents, float(concentration), self.first, per_tuple[1], pair_sums
        )
        self.third = ThirdMoment(self.second, per_tuple[2], triple_sums)


@dataclass(frozen=True, repr=False)
class SecondMoment:
    """M₂, where E₂ = Σ w (x⊗x − diag x) over documents x with `pair_weights` w."""

    documents: WeightedDocuments
    concentration: float
    first: Array
    pair_weights: Array
    repeats: Array  # Σ w x: the pairs of a token with itself

    dtype = np.dtype(np.float32)

    @property
    def device(self) -> Device:
        return self.documents.device

    @property
    def shape(self) -> tuple[int, int]:
        return (self.documents.n_words,) * 2

    def __matmul__(self, block: Array) -> Array:
        if block.ndim == 1:
            return (self @ block[:, None])[:, 0]
        block, alpha = _checked(block, self.shape[0]), self.concentration
        pairs = self.documents.add_up(
            lambda shard: shard.gram_times((alpha + 1) * self.pair_weights[shard.rows], block)
        )
        along_mean = self.device.inner(block, self.first[:, None]).T.astype(np.float32)
        repeats, first = (alpha + 1) * self.repeats[:, None], alpha * self.first[:, None]

        def correct(words: slice) -> None:
            pairs[words] -= repeats[words] * block[words]
            pairs[words] -= first[words] * along_mean

        self.device.map_rows(correct, pairs.shape)
        return pairs

    def to_coo(self) -> Any:
        """The (words, words) matrix as `sparse.COO`, for up to 8,192 words."""
        return _to_coo(self.device, self.shape, self.__matmul__, self.repeats)


@dataclass(frozen=True, repr=False)
class ThirdMoment(Symmetric):
    """M₃, where E₃ = Σ w (x⊗x⊗x − 3 sym(diag x ⊗ x) + 2 diag₃ x) with `triple_weights` w."""

    second: SecondMoment
    triple_weights: Array
    repeats: Array  # Σ w x

    @property
    def device(self) -> Device:
        return self.second.device

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.second.shape[0],) * 3

    def __call__(self, whitening: Whitening) -> Contractible:
        """M₃(W, W, W)."""
        if whitening.rank > _MAX_DENSE_RANK:
            return Projected(self, whitening.matrix)
        return DenseSymmetric(self._project(whitening.matrix, whitening.inverse), self.device)

    def along(self, vectors: Array) -> Array:
        """M₃(I, v, v) for each column v of a (words, n) array."""
        vectors = _checked(vectors, self.dimension)
        squares = vectors**2

        def triples(shard: Shard) -> Array:
            weights = self._weights(shard)
            along = shard.times(vectors)
            distinct = shard.transposed_times(weights * (along**2 - shard.times(squares)))
            return distinct - 2 * vectors * shard.transposed_times(weights * along)

        result = self.second.documents.add_up(triples) + self._diagonal() * squares
        images, first = self.second @ vectors, self.second.first
        along_mean, (with_second, cube) = first @ vectors, self._corrections()
        result += 2 / 3 * with_second * along_mean * images
        mean_terms = with_second / 3 * (vectors * images).sum(axis=0) + cube * along_mean**2
        return result + first[:, None] * mean_terms

    def to_coo(self) -> Any:
        """The (words, words, words) tensor as `sparse.COO`, for up to 406 words."""

        def form(eye: Array) -> Array:
            return self._project(eye, self.second @ eye)

        return _to_coo(self.device, self.shape, form, self.repeats)

    def sketch(
        self,
        whitening: Whitening,
        length: int | None = None,
        *,
        n_repetitions: int = REPETITIONS,
        random_state: Any = 0,
    ) -> TensorSketch:
        """The sketch of M₃(W, W, W), which is never held whole. See `TensorSketch.from_tensor`."""
        if not isinstance(device := self.device, Cpu):
            raise ValueError("Sketches are made on the CPU, and these moments are on a GPU.")
        hashes = draw_hashes((whitening.rank,) * 3, length, n_repetitions, random_state)
        table, pairs, mean = self._split(
            whitening.matrix, whitening.inverse, lambda terms: table_of(hashes, terms, device)
        )
        factors = [np.eye(len(mean)), pairs, np.broadcast_to(mean[:, None], pairs.shape)]
        for turn in range(3):
            table += table_of(hashes, CP(None, factors[turn:] + factors[:turn]), device)
        return TensorSketch(table, hashes, Cpu(device.workers)).as_symmetric()

    def _project(self, basis: Array, images: Array) -> Array:
        """M₃(W, W, W) as an array, given W and M₂ W."""
        sums, pairs, mean = self._split(basis, images, OuterSum.to_dense)
        mixed = pairs[:, :, None] * mean
        return sums + (mixed + mixed.transpose(0, 2, 1) + mixed.transpose(2, 1, 0))

    def _split(
        self, basis: Array, images: Array, form: Callable[[OuterSum], Array]
    ) -> tuple[Array, Array, Array]:
        """M₃(W, W, W) is S, plus P⊗m with m in each mode. Gives a linear `form` of S, P and m."""
        device, xp, documents = self.device, self.device.xp, self.second.documents
        basis = _checked(basis, self.dimension)
        cubes, partners = 0, self._diagonal() * basis
        for shard in documents.shards:
            projected, weights = shard.times(basis), self._weights(shard)[:, 0]
            partners -= shard.transposed_times(device.scale_rows(projected, 3 * weights))
            cubes += form(OuterSum(device.scale_rows(projected, xp.cbrt(weights)), None, device))
        mean, (with_second, cube) = self.second.first @ basis, self._corrections()
        pairs = with_second * device.inner(basis, images) + cube * xp.outer(mean, mean)
        sums = cubes + form(OuterSum(basis, partners, device))
        return sums, ((pairs + pairs.T) / 6).astype(np.float32), mean

    def _scale(self) -> float:
        return (self.second.concentration + 1) * (self.second.concentration + 2) / 2

    def _weights(self, shard: Shard) -> Array:
        return self._scale() * self.triple_weights[shard.rows, None]

    def _diagonal(self) -> Array:
        return 2 * self._scale() * self.repeats[:, None]

    def _corrections(self) -> tuple[float, float]:
        """The factors of sym(M₂⊗E₁) and E₁⊗E₁⊗E₁ in M₃, once E₂ is written through M₂."""
        alpha = self.second.concentration
        return -1.5 * alpha, -0.5 * alpha**2


def _checked(block: Array, n_words: int) -> Array:
    """Kernels do not check bounds."""
    if block.ndim != 2 or len(block) != n_words:
        raise ValueError(f"Vectors of shape ({n_words}, n) are needed, not {block.shape}.")
    return block.astype(np.float32, copy=False)


def _to_coo(device: Device, shape: tuple[int, ...], from_identity: Any, repeats: Array) -> Any:
    if shape[0] ** len(shape) > _MAX_CELLS:
        raise ValueError(
            f"A moment of shape {shape} has more than {_MAX_CELLS:,} cells. Use it as it is, "
            "or count fewer words."
        )
    import sparse  # slow to import

    dense = from_identity(device.xp.eye(shape[0], dtype=np.float32))
    dense, repeats = device.to_host(dense).astype(float), device.to_host(repeats)
    # An entry that names a word twice is a difference of sums no larger than its `repeats`, and
    # where it should vanish it is left with their rounding error.
    for word, limit in enumerate(_ROUNDING * repeats):
        for view in (np.moveaxis(dense, axis, -1) for axis in range(dense.ndim)):
            entries = view[word, word : word + 1]
            entries[abs(entries) <= limit] = 0
    return sparse.COO.from_numpy(dense)
