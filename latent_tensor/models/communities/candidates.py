"""One partition of a graph under one assumption: that like links to like, or that it need not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.products import TILE
from latent_tensor.linalg.filtering import SPARE
from latent_tensor.models.communities.chance import Chance
from latent_tensor.models.communities.components import n_solid_components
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
_WORTH_WIDENING, _WORTH_IF_NESTED = 1.04, 1.1  # multiples of the evidence
_GOES_ON = 1.5  # multiples of the narrower width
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
        distinct: Whether the spectrum ends, at a gap, with about as many communities.
    """

    assortative: bool
    values: np.ndarray
    table: np.ndarray
    labels: np.ndarray
    blocks: Blocks
    structured: bool = True
    crowded: bool = False
    distinct: bool = False

    @property
    def count(self) -> int:
        return len(self.blocks.sizes)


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
        while found.crowded and width < limit:
            narrow, width = width, min(_whole_tiles(2 * width), limit)
            wider = self._attempt(spectrum, assortative, width)
            # A spectrum that goes on, where the likelihood does not, is of ever smaller detail.
            endless = assortative and (wider.values > spectrum.noise_edge).sum() > _GOES_ON * narrow
            worth = _WORTH_IF_NESTED if nested else _WORTH_WIDENING
            pays = wider.blocks.evidence > worth * found.blocks.evidence
            if not (pays or wider.distinct) and (endless or nested):
                nested = True
                break
            if wider.blocks.evidence < found.blocks.evidence and not wider.distinct:
                found = replace(found, crowded=False)
                break
            found, nested = wider, wider.blocks.nested
        if found.distinct or not (nested and assortative and self.refine and found.structured):
            return found
        labels = coarsen(self.links, found.labels, self.device.workers)
        return replace(found, labels=labels, blocks=Blocks.of(self.links, labels), crowded=False)

    def _attempt(self, spectrum: Spectrum, assortative: bool, width: int) -> Candidate:
        links, most = self.links, self.most
        subspace = spectrum.leading(width, self.rng)
        values, width = spectrum.strengths(subspace), max(width, TILE - SPARE)
        self.on_step()
        two_sided = links.sides is not None and not assortative
        make = partial(TwoSidedEstimator, links) if two_sided else MomentEstimator

        def partitions(ranks: list[int]) -> Iterator[Candidate]:
            estimator = make(spectrum, subspace, max(ranks), self.rng)
            for rank in ranks:
                table = estimator.memberships(rank, self.n_slots)
                labels = self._search(renumber(table["community"][:, 0]), assortative, most)
                self.on_step()
                yield Candidate(assortative, values, table, labels, Blocks.of(links, labels))

        shown = None if self.refine and assortative else self.chance.count_above(spectrum, values)
        gap = _last_gap(values, spectrum.noise_edge) if assortative else 0
        ranks = self._ranks(spectrum, values, shown, gap, width)
        found = list(partitions(ranks))
        # The search keeps pieces of noise too, but they lower the evidence.
        filled = found[-1].count >= _CROWDED * ranks[-1] and ranks[-1] != gap
        filled = filled and found[-1].blocks.evidence >= found[0].blocks.evidence
        if filled and shown is None and ranks[-1] < width and found[-1].count < (most or width):
            found += partitions([width])
            ranks, filled = [width], found[-1].count >= _CROWDED * width
        best = max(found, key=lambda each: each.blocks.objective(assortative))

        # Skewed weights give chance more room than the evidence allows for.
        if shown is None and best.blocks.evidence <= best.blocks.label_cost * links.weighted:
            shown = self.chance.count_above(spectrum, values)
            if shown > 1 and best.blocks.evidence <= 0:
                count = min(most, max(shown, ranks[0])) if most else max(shown, gap)
                best = self._faint(best, count, partial(make, spectrum, subspace))
        structured = shown != 1 or n_solid_components(links) > 1
        crowded = filled and ranks[-1] == width and structured and not most
        distinct = _CROWDED * gap <= best.count <= gap / _CROWDED
        return replace(best, structured=structured, crowded=crowded, distinct=distinct)

    def _faint(
        self,
        found: Candidate,
        count: int,
        make: Callable[[int, np.random.Generator], MomentEstimator | TwoSidedEstimator],
    ) -> Candidate:
        """At most `count` communities, where the search cuts noise as readily as it cuts them.

        In a large graph the moments are then the better guide.
        """
        if self.links.n_nodes > _SMALL and not self.exact:
            labels = make(count, self.rng).memberships(count, self.n_slots)["community"][:, 0]
        elif self.most is None and count < found.count:
            labels = self._search(found.labels, found.assortative, count)
        else:
            return found
        labels = renumber(labels)
        return replace(found, labels=labels, blocks=Blocks.of(self.links, labels))

    def _ranks(
        self, spectrum: Spectrum, values: np.ndarray, shown: int | None, gap: int, width: int
    ) -> list[int]:
        """How many components to start from: those above the noise, and perhaps also more.

        Components of noise can blur the others. Yet small or weak communities hide in the noise,
        and the search can merge but not split.
        """
        most, least = self.most, self.most if self.most and self.exact else 2
        if shown is not None:
            rank = min(max(shown, least), most or width)
            return [rank, most, width] if self.refine and most and 1 < shown < most else [rank]
        if gap >= (most or 1) and self.links.n_nodes > _SMALL:
            return [min(gap, width)]
        rank = max(gap or int((values > spectrum.noise_edge).sum()), least)
        wanted = max(rank, min(most or 0, 2 * rank + _SPARE_COMPONENTS))
        more = min(wanted + _SPARE_COMPONENTS, width)
        return [rank, more] if rank < more else [more]

    def _search(self, labels: np.ndarray, assortative: bool, most: int | None) -> np.ndarray:
        least = most if most and self.exact else min(2, most or 2)
        if not self.refine:
            return labels
        if assortative:
            return search_alike(self.links, labels, least, most, self.device.workers)
        return search_blocks(self.links, labels, least, most)


def _last_gap(values: np.ndarray, edge: float) -> int:
    """How many values come before a gap that leads down into the noise; 0 without such a gap."""
    gaps = (values[:-1] > np.maximum(edge, _GAP * values[1:])) & (values[1:] < _BULK * edge)
    return int(np.flatnonzero(gaps)[-1]) + 1 if gaps[1:].any() else 0


def _whole_tiles(rank: int) -> int:
    """The largest rank that costs no more than this one."""
    return padded(rank + SPARE, TILE) - SPARE
