"""Which communities to merge, judged on the small graph of the communities themselves."""

from collections.abc import Callable

import numpy as np

from latent_tensor.kernels.partitions import INSIDE, RECEIVED, SENT, SIZE
from latent_tensor.models.communities.likelihood import SIZE_WEIGHT, Blocks, gain

# Given a label for each block, tables of scores for all pairs of labels, most pressing first. A
# pair should merge if it scores above 0. The last table ranks pairs for when there are too many.
Judge = Callable[[np.ndarray], list[np.ndarray]]

# The best bisection of a random graph gains at most 0.84 nats for each that its labels cost:
# P*²/ln 2 (Dembo, Montanari and Sen 2017). A local search gets less, and small communities no more.
_CHANCE_GAIN = 0.7
# A fragment has fewer nodes than this, and under this share of a typical node's community.
_FRAGMENT_NODES, FRAGMENT_SHARE = 10, 0.03
# Two communities are close when their links are significantly above this multiple of the
# background, and above this share of the links inside the smaller.
_CLOSE_RATE, _CLOSE_SHARE = 1.5, 0.04
# Where communities nest, close ones merge if that loses under this share of the likelihood.
_DETAIL = 0.025
_LOSS = 2  # what it costs to drop a component of average size, in multiples of its likelihood


def merge(judge: Judge, n_blocks: int, least: int, most: int) -> np.ndarray:
    """A label for each block, after merging pairs that choose each other, round by round."""
    groups = np.arange(n_blocks, dtype=np.int32)
    while (count := groups.max() + 1) > least:
        own, tables = np.arange(count), judge(groups)
        for table in tables:
            table[own, own] = -np.inf
        pressing = next((table for table in tables[:-1] if table.max() > 0), None)
        if pressing is not None:
            scores, excess = np.where(pressing > 0, pressing, -np.inf), count - least
        elif count > most:
            scores, excess = tables[-1], count - most
        else:
            break
        scores = np.maximum(scores, scores.T)
        partners, best = scores.argmax(axis=1), scores.max(axis=1)
        pairs = np.flatnonzero((partners[partners] == own) & (own < partners) & (best > -np.inf))
        pairs = pairs[np.argsort(-best[pairs], kind="stable")[: -(-excess // 4)]]
        own[partners[pairs]] = pairs
        groups = np.unique(own, return_inverse=True)[1].astype(np.int32)[groups]
    return groups


def judge_alike(between: np.ndarray, masses: np.ndarray, coarse: bool = False) -> Judge:
    """For communities of like nodes, given the links `between` blocks and the blocks' `masses`.

    A pair merges if one community explains its links better than two and the background do, if a
    random graph could be cut as well, or if one is a fragment; with `coarse`, also if it is detail.
    """

    def judge(groups: np.ndarray) -> list[np.ndarray]:
        members = _members(groups)
        links, totals = members @ between @ members.T, members @ masses
        inside, sizes = totals[:, INSIDE] + np.diag(links) / 2, totals[:, SIZE]
        total = totals[:, SENT].sum()
        chance = np.outer(totals[:, SENT], totals[:, RECEIVED]) / total
        own, chance = np.diag(chance), chance + chance.T
        outside, expected = total - inside.sum(), total - own.sum()
        background = chance * (abs(outside - links) + 0.5) / (abs(expected - chance) + 0.5)

        joined = gain(_pairs(inside) + links, _pairs(own) + chance) - _pairs(gain(inside, own))
        change = joined + gain(outside - links, expected - chance) - gain(outside, expected)
        saving = _label_saving(sizes)
        by_chance = (_CHANCE_GAIN * saving + joined - gain(links, chance)) * (links > background)
        fragment = sizes < min(_FRAGMENT_NODES, FRAGMENT_SHARE * sizes @ sizes / sizes.sum())
        cheapest = change + SIZE_WEIGHT * saving
        tables = [np.maximum(change, by_chance) * (links > 0), links * _pairs(fragment)]
        if coarse:
            limit = _CLOSE_RATE * background
            close = (links > limit) & (gain(links, limit) - links + limit > np.log(len(links)))
            close &= links > _CLOSE_SHARE * np.minimum.outer(inside, inside)
            likelihood = gain(inside, own).sum() + gain(outside, expected)
            tables.append((cheapest + _DETAIL * likelihood) * close)
        # Merging a whole component into another leaves its nodes without a community.
        lost = _LOSS * sizes / sizes.mean() * gain(inside, own)
        lost[links.sum(axis=1) > np.diag(links)] = np.inf
        dropping = -np.minimum.outer(lost, lost)
        return [*tables, np.where(links > 0, cheapest, dropping)]

    return judge


def judge_blocks(blocks: Blocks) -> Judge:
    """For any connectivity: blocks merge where telling them apart costs more than it explains."""

    def judge(groups: np.ndarray) -> list[np.ndarray]:
        members = _members(groups)
        flows = members @ blocks.flows @ members.T
        scores = _label_saving(members @ blocks.sizes) + len(flows) * blocks.rate_cost
        for side in flows, flows.T:
            scores += np.array([_profile(side + row) for row in side]) - _pairs(_profile(side))
        return [scores, scores]

    return judge


def _members(groups: np.ndarray) -> np.ndarray:
    return np.eye(groups.max() + 1)[:, groups]


def _label_saving(sizes: np.ndarray) -> np.ndarray:
    return gain(_pairs(sizes), 1) - _pairs(gain(sizes, 1))


def _profile(rows: np.ndarray) -> np.ndarray:
    """The likelihood of each row, but for a term that merging rows does not change."""
    return gain(rows, rows.sum(axis=1, keepdims=True)).sum(axis=1)


def _pairs(values: np.ndarray) -> np.ndarray:
    return values[:, None] + values
