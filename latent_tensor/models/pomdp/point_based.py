"""Point-based value iteration (Pineau, Gordon and Thrun 2003), ending in a controller.

Every vector is at most the value of a real policy. Between backups the new nodes are wired to one
another and swept, which costs little and does the work of many backups.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from latent_tensor.data.pomdp.tables import Labels, Tables
from latent_tensor.kernels import backups
from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.pomdp.plans import Plan
from latent_tensor.models.pomdp.reach import far_apart, visited
from latent_tensor.tensors.format import check_cells

Nodes = tuple[np.ndarray, np.ndarray]  # actions (N,) and successors (N, O)

N_BELIEFS = 1000
_FIRST_BELIEFS = 32
_FAR = 4  # one belief in this many is chosen for its distance from the others
# Each size of the set gets this many backups, and more while they take fewer operations than this.
_BACKUPS, _CHEAP = 6, 2**29
# Shares of the spread of the beliefs' values: a gain too small to go on for, and the bonus of a
# node at its own belief.
_SETTLED, _NEARNESS = 1e-6, 1e-3
_ROUNDING = 1e-12  # of a value, where rewards span 1
_MAX_HORIZON, _MAX_SWEEPS = 400, 20_000
_BLOCK_WORK = 2**24


def point_based(
    tables: Tables,
    labels: Labels,
    discount: float,
    n_beliefs: int,
    rng: np.random.Generator,
    device: Cpu,
    tick: Callable[[], object],
) -> Plan:
    """Plan from the start belief, on a set of beliefs that doubles up to `n_beliefs`."""
    if not 0 <= discount < 1:
        raise ValueError(f"Planning on beliefs needs a discount below 1, not {discount!r}.")
    widest = max(n_beliefs, 10 * tables.n_states, tables.n_observations)
    check_cells((n_beliefs + tables.n_actions, 4 * widest), "The work space of the planner")
    span, middle = np.ptp(tables.rewards) or 1, np.median(tables.rewards)
    with single_threaded_blas():
        search = _Search(tables, (tables.rewards - middle) / span, discount, device)
        far = far_apart(tables, search.moves, n_beliefs // _FAR)
        for halvings in range(max(0, math.ceil(math.log2(n_beliefs / _FIRST_BELIEFS))), -1, -1):
            size = n_beliefs >> halvings
            search.collect(far[: size // _FAR], size, rng)
            for n_backups in range(1, 4 * search.horizon + _BACKUPS):
                tick()
                if not search.improve() or n_backups >= max(_BACKUPS, _CHEAP / search.work):
                    break
        vectors, choices = search.close()
    vectors = span * vectors + middle / (1 - discount)
    return Plan(tables, labels, discount, vectors, choices)


class _Search:
    """Beliefs, and the vectors that are best at them, for rewards that span 1."""

    def __init__(self, tables: Tables, rewards: np.ndarray, discount: float, device: Cpu) -> None:
        self.tables, self.discount, self.device = tables, discount, device
        self.horizon = min(math.ceil(1 / (1 - discount)), _MAX_HORIZON)
        self.moves = moves = sparse.csr_array(tables.transitions.reshape(-1, tables.n_states))
        self.emissions = np.array(tables.observations.transpose(0, 2, 1), order="C")
        links = moves.indptr.astype(np.uint32), moves.indices.astype(np.uint32), moves.data
        self.model = *links, self.emissions, rewards
        informed = rewards
        for _ in range(4 * self.horizon):
            informed = rewards + discount * (moves @ informed.max(axis=0)).reshape(rewards.shape)
        self.guide = informed.argmax(axis=0)
        self.spread = 1.0
        self.choices = np.arange(tables.n_actions)
        blind = self.choices, np.outer(self.choices, np.ones(tables.n_observations, np.int64))
        self.vectors = self._settle(blind, rewards)
        self.beliefs = np.array([tables.start])

    @property
    def work(self) -> int:
        """The operations of a backup, were the beliefs dense."""
        n_vectors = self.tables.n_actions * len(self.vectors) + len(self.beliefs)
        return self.beliefs.size * self.tables.n_observations * n_vectors

    def collect(self, far: np.ndarray, n_beliefs: int, rng: np.random.Generator) -> None:
        """Fill the set with the beliefs given, and then with those of new episodes."""
        plan = self.vectors, self.choices, self.guide
        found = visited(self.tables, plan, self.horizon, n_beliefs, rng)
        beliefs = np.vstack([self.beliefs, far, found])
        # Roots tell small chances apart, which matter where a mistake is dear.
        cells = np.rint(np.sqrt(beliefs, dtype=np.float32) * 200).astype(np.uint8)
        self.beliefs = beliefs[_distinct(cells)[:n_beliefs]]
        self.values = (self.beliefs @ self.vectors.T).max(axis=1)

    def improve(self) -> bool:
        """Back up every belief, and tell whether any gained."""
        actions, backed, wired = self._back_up()
        swept = backed
        for _ in range(self.horizon):
            previous, swept = swept, backups.follow(self.model, self.discount, wired, swept)
        # What every node gained in the last sweep, it would gain, discounted, in all later ones.
        swept += max((swept - previous).min(), 0) * self.discount / (1 - self.discount)
        vectors = np.vstack([swept, backed, self.vectors])
        offers = _distinct(np.rint(vectors / (_SETTLED * self.spread)))
        scores = self.beliefs @ vectors[offers].T
        kept = offers[np.unique(scores.argmax(axis=1))]
        self.vectors = vectors[kept]
        self.choices = np.concatenate([actions, actions, self.choices])[kept]
        before, self.values = self.values, scores.max(axis=1)
        self.spread = max(np.ptp(self.values), _ROUNDING / _SETTLED)
        return bool((self.values - before).max() > 2 * _SETTLED * self.spread)

    def close(self) -> tuple[np.ndarray, np.ndarray]:
        """The vectors and actions of a controller, which acting on beliefs can only improve."""
        actions, backed, wired = self._back_up()
        vectors = self._settle(wired, backed)
        kept = _distinct(np.rint(vectors / (_SETTLED * self.spread)))
        return vectors[kept], actions[kept]

    def _back_up(self) -> tuple[np.ndarray, np.ndarray, Nodes]:
        """The action and the vector of the best node at each belief, and those nodes wired up."""
        actions, _ = nodes = self._choose(self.vectors, np.full(len(self.beliefs), -1))
        backed = backups.follow(self.model, self.discount, nodes, self.vectors)
        # A node is wired for its own belief, so among equals the nearest belief's must follow.
        directions = self.beliefs / np.linalg.norm(self.beliefs, axis=1, keepdims=True)
        return actions, backed, self._choose(backed + _NEARNESS * self.spread * directions, actions)

    def _choose(self, vectors: np.ndarray, actions: np.ndarray) -> Nodes:
        # Good vectors lie near the ceiling, so float32 keeps their differences beside any penalty.
        ceiling = vectors.max(axis=0)
        losses = np.ascontiguousarray((ceiling - vectors).T, np.float32)
        fallback = np.array([(x @ vectors.T).argmax(axis=1) for x in self.emissions])
        successors = np.zeros((len(actions), self.tables.n_observations), np.int64)
        values, size = (ceiling, losses, fallback), max(1, _BLOCK_WORK * len(actions) // self.work)

        def choose(rows: slice) -> None:
            nodes = actions[rows], successors[rows]
            backups.choose(self.model, self.discount, values, self.beliefs[rows], nodes)

        self.device.workers.map(choose, [slice(i, i + size) for i in range(0, len(actions), size)])
        return actions, successors

    def _settle(self, nodes: Nodes, vectors: np.ndarray) -> np.ndarray:
        """A controller's values, from below (MacQueen 1966) even if the sweeps run out."""
        for _ in range(_MAX_SWEEPS):
            previous, vectors = vectors, backups.follow(self.model, self.discount, nodes, vectors)
            if np.ptp(change := vectors - previous) < _SETTLED * self.spread * (1 - self.discount):
                break
        return vectors + change.min() * self.discount / (1 - self.discount)


def _distinct(rows: np.ndarray) -> np.ndarray:
    """Where each distinct row first stands, in order."""
    firsts: dict[bytes, int] = {}
    for i, row in enumerate(rows):
        firsts.setdefault(row.tobytes(), i)
    return np.array(list(firsts.values()))
