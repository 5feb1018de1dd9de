"""One partition of a graph under one assumption: that like links to like, or that it need not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.products import TILE
from latent_tensor.linalg.filtering import SPARE
from latent_tensor.models.communities.chance import Chance
from latent_tensor.models.communities.likelihood import Blocks
from latent_tensor.models.communities.links import Links, renumber
from latent_tensor.models.communities.search import coarsen, search_alike, search_blocks
from latent_tensor.models.communities.spectrum import Spectrum
from latent_tensor.models.communities.start import MomentEstimator, TwoSidedEstimator

MAX_CELLS = 2**32  # nodes × communities: 16 GiB for the subspace
MAX_AUTOMATIC = 1020
_SPARE_COMPONENTS = 12
# In a graph that is not small, a gap of this size down to the edge of the noise ends the search.
_SMALL, _GAP, _BULK = 2000, 1.15, 1.1
# A search that keeps this share of the components may have had too few.
_CROWDED = 0.85
_WORTH_WIDENING, _GOES_ON = 1.04, 1.5  # multiples of the evidence, and of the narrower width
# A node has room for one membership for every four links of the average node, within these limits.
_LEAST_SLOTS, _MOST_SLOTS = 8, 32


@dataclass(frozen=True)
class Candidate:
    """A partition, and how it was reached.

    Attributes:
        values: The leading eigenvalues of the scaled adjacency, or its singular values.
        table: The moment estimate of the memberships.
        structured: False where a random graph with the same degrees shows as much.
        crowded: Whether there may be more communities than were sought.
    """

    assortative: bool
    values: np.ndarray
    table: np.ndarray
    labels: np.ndarray
    blocks: Blocks
    structured: bool
    crowded: bool = False


@dataclass(frozen=True)
class Finder:
    """Finds at most `most` communities, or as many as the graph shows; `exact` finds `most`."""

    device: Cpu
    links: Links
    most: int | None
    exact: bool
    refine: bool
    rng: np.random.Generator
    on_step: Callable[[], object]

    @cached_property
    def chance(self) -> Chance:
        return Chance(self.device, self.links, self.rng)

    @property
    def n_slots(self) -> int:
        by_degree = self.links.neighbours.nnz // self.links.n_nodes // 4
        return padded(int(np.clip(by_degree, _LEAST_SLOTS, _MOST_SLOTS)))

    def find(self, spectrum: Spectrum, assortative: bool) -> Candidate:
        """Without a bound, widen the subspace for as long as communities fill it and gain.

        Nested communities have no one right number, and so their details are merged.
        """
        if self.most:
            return self._attempt(spectrum, assortative, self.most + _SPARE_COMPONENTS * self.refine)
        limit = min(MAX_AUTOMATIC, MAX_CELLS // self.links.n_nodes)
        width = min(_whole_tiles(int(self.links.n_nodes**0.5 / 8)), limit)
        found = self._attempt(spectrum, assortative, width)
        nested = found.blocks.nested
        while found.crowded and width < limit and not nested:
            narrow, width = width, min(_whole_tiles(2 * width), limit)
            wider = self._attempt(spectrum, assortative, width)
            # A spectrum that goes on, where the likelihood does not, is of ever smaller detail.
            endless = assortative and (wider.values > spectrum.noise_edge).sum() > _GOES_ON * narrow
            if endless and wider.blocks.evidence <= _WORTH_WIDENING * found.blocks.evidence:
                nested = True
            else:
                found, nested = wider, wider.blocks.nested
        if not (nested and assortative and self.refine and found.structured):
            return found
        labels = coarsen(self.links, found.labels, self.device.workers)
        return replace(found, labels=labels, blocks=Blocks.of(self.links, labels), crowded=False)

    def _attempt(self, spectrum: Spectrum, assortative: bool, width: int) -> Candidate:
        links, most = self.links, self.most
        subspace = spectrum.leading(width, self.rng)
        values, width = spectrum.strengths(subspace), max(width, TILE - SPARE)
        self.on_step()
        shown = None if self.refine and assortative else self.chance.count_above(spectrum, values)
        ranks = self._ranks(spectrum, values, shown, width)
        two_sided = links.sides is not None and not assortative
        make = partial(TwoSidedEstimator, links) if two_sided else MomentEstimator
        estimator = make(spectrum, subspace, max(ranks), self.rng)
        tables = [estimator.memberships(rank, self.n_slots) for rank in ranks]
        del subspace, estimator
        self.on_step()

        starts = (renumber(table["community"][:, 0]) for table in tables)
        partitions = [self._search(start, assortative, most) for start in starts]
        found = [(labels, Blocks.of(links, labels)) for labels in partitions]
        labels, blocks = max(found, key=lambda pair: pair[1].objective(assortative))
        if shown is None and blocks.evidence <= 0:
            # The search cuts noise too, so the likelihood cannot say how many there are.
            shown = self.chance.count_above(spectrum, values)
            if most is None and 1 < shown < len(blocks.sizes):
                labels = self._search(labels, assortative, shown)
                blocks = Blocks.of(links, labels)
        self.on_step()
        filled = ranks[0] == width and len(blocks.sizes) >= _CROWDED * width
        crowded = filled and shown != 1 and not most
        return Candidate(assortative, values, tables[0], labels, blocks, shown != 1, crowded)

    def _ranks(
        self, spectrum: Spectrum, values: np.ndarray, shown: int | None, width: int
    ) -> list[int]:
        """How many components to start from: those above the noise, and perhaps also more.

        Components of noise can blur the others. Yet small or weak communities hide in the noise,
        and the search can merge but not split.
        """
        most, least = self.most, self.most if self.most and self.exact else 2
        if shown is not None:
            rank = min(max(shown, least), most or width)
            hidden = self.refine and most and 1 < shown < most
            return [rank, width] if hidden else [rank]
        edge = spectrum.noise_edge
        gaps = (values[:-1] > np.maximum(edge, _GAP * values[1:])) & (values[1:] < _BULK * edge)
        if gaps[1:].any() and (rank := int(np.flatnonzero(gaps)[-1]) + 1) >= (most or 0):
            if self.links.n_nodes > _SMALL:
                return [min(rank, width)]
        else:
            rank = int((values > edge).sum())
        wanted = max(rank, least, min(most or 0, 2 * rank + _SPARE_COMPONENTS))
        more = min(wanted + _SPARE_COMPONENTS, width)
        return [max(rank, least), more] if max(rank, least) < more else [more]

    def _search(self, labels: np.ndarray, assortative: bool, most: int | None) -> np.ndarray:
        least = most if most and self.exact else min(2, most or 2)
        if not self.refine:
            return labels
        if assortative:
            return search_alike(self.links, labels, least, most, self.device.workers)
        return search_blocks(self.links, labels, least, most)


def _whole_tiles(rank: int) -> int:
    """The largest rank that costs no more than this one."""
    return padded(rank + SPARE, TILE) - SPARE
