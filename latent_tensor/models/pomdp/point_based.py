"""Point-based value iteration (Pineau, Gordon and Thrun 2003), ending in a controller.

Every vector is at most the value of a real policy. Between backups the new nodes are wired to one
another and swept, which costs little and does the work of many backups.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from latent_tensor.data.pomdp.paths import Path
from latent_tensor.data.pomdp.tables import Labels, Tables
from latent_tensor.kernels import backups, walks
from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.pomdp.plans import Plan
from latent_tensor.tensors.format import check_cells

Nodes = tuple[np.ndarray, np.ndarray]  # actions (N,) and successors (N, O)

N_BELIEFS = 1000
_FIRST_BELIEFS = 32
_BACKUPS = 8  # at most, for each size of the set of beliefs
_SETTLED = 1e-6  # a gain, of rewards that span 1
_NEARNESS = 1e-3  # the bonus of a node at its own belief
_BLOCK = 64  # beliefs in a call
_MAX_SWEEPS = 20_000
_MAX_DEPTH = 400
# Episodes that collect beliefs follow the plan or the best action of the true state, with these
# chances of a random action in a step.
_STYLES = (walks.PLANNED, 0.0), (walks.PLANNED, 0.1), (walks.GUIDED, 0.3), (walks.PLANNED, 0.5)


def point_based(
    tables: Tables,
    discount: float,
    n_beliefs: int = N_BELIEFS,
    rng: np.random.Generator | None = None,
    device: Cpu | None = None,
    tick: Callable[[], object] = lambda: None,
) -> Plan:
    """Plan from the start belief, on a set of beliefs that doubles up to `n_beliefs`."""
    if not 0 <= discount < 1:
        raise ValueError(f"Planning on beliefs needs a discount below 1, not {discount!r}.")
    widest = max(n_beliefs, tables.n_states, tables.n_observations) + tables.n_actions
    check_cells((n_beliefs + tables.n_actions, 4 * widest), "The work space of the planner")
    rng = rng or np.random.default_rng(0)
    least, span = tables.rewards.min(), np.ptp(tables.rewards) or 1
    scaled = replace(tables, rewards=(tables.rewards - least) / span)
    with single_threaded_blas():
        search = _Search(scaled, float(discount), device or Cpu())
        n_rounds = max(0, math.ceil(math.log2(n_beliefs / _FIRST_BELIEFS)))
        for halvings in range(n_rounds, -1, -1):
            search.collect(n_beliefs >> halvings, rng)
            for _ in range(_BACKUPS):
                tick()
                if search.improve() < _SETTLED:
                    break
        vectors, choices = search.close()
    vectors = span * vectors + least / (1 - discount)
    return Plan(tables, Labels.of(tables), discount, vectors, choices)


class _Search:
    """Beliefs, and the vectors that are best at them, for rewards from 0 to 1."""

    def __init__(self, tables: Tables, discount: float, device: Cpu) -> None:
        self.tables, self.discount, self.device = tables, discount, device
        self.horizon = min(math.ceil(1 / (1 - discount)), _MAX_DEPTH)
        moves = sparse.csr_array(tables.transitions.reshape(-1, tables.n_states))
        self.emissions = np.array(tables.observations.transpose(0, 2, 1), order="C")
        links = moves.indptr.astype(np.uint32), moves.indices.astype(np.uint32), moves.data
        self.model = *links, self.emissions, np.array(tables.rewards)
        informed = tables.rewards
        for _ in range(4 * self.horizon):
            later = (moves @ informed.max(axis=0)).reshape(informed.shape)
            informed = tables.rewards + discount * later
        self.guide = informed.argmax(axis=0)
        self.choices = np.arange(tables.n_actions)
        blind = self.choices, np.outer(self.choices, np.ones(tables.n_observations, np.int64))
        self.vectors = self._settle(blind, np.zeros(informed.shape))
        self.beliefs = np.array([tables.start])

    def collect(self, n_beliefs: int, rng: np.random.Generator) -> None:
        """Add beliefs that episodes reach, the earlier ones more readily."""
        tables, depth = self.tables, 2 * self.horizon
        n_each = math.ceil(2 * n_beliefs / depth)
        uniforms, path = Path.blank(n_each * len(_STYLES), depth, rng)
        styles, chances = np.repeat(_STYLES, n_each, axis=0).T[:, :, None]
        random = rng.integers(tables.n_actions, size=path.actions.shape)
        path.actions[:] = np.where(rng.random(random.shape) < chances, random, styles)
        codes = np.arange(tables.n_actions), np.arange(tables.n_observations)
        plan = self.vectors, self.choices, self.guide, *codes
        walks.walk_believing(tables.dynamics, tables.dynamics, plan, uniforms, tuple(path))
        keys = rng.exponential(size=random.shape) * np.exp(np.arange(depth) / self.horizon)
        keys *= np.where(chances > 0, 3, 1)
        found = path.beliefs(tables)[:, 1:].reshape(-1, tables.n_states)
        beliefs = np.vstack([self.beliefs, found[keys.argsort(axis=None, kind="stable")]])
        # Roots tell small chances apart, which matter where a mistake is dear.
        firsts = _distinct(np.rint(np.sqrt(beliefs) * 200).astype(np.uint8))
        self.beliefs = beliefs[firsts[:n_beliefs]]

    def improve(self) -> float:
        """Back up every belief, and give the greatest gain."""
        before = self._best(self.vectors)[1]
        actions, backed, wired = self._back_up()
        swept = backed
        for _ in range(self.horizon):
            swept = backups.follow(self.model, self.discount, wired, swept)
        vectors = np.vstack([swept, backed, self.vectors])
        best, after = self._best(vectors)
        kept = np.unique(best)
        self.vectors = vectors[kept]
        self.choices = np.concatenate([actions, actions, self.choices])[kept]
        return float((after - before).max())

    def close(self) -> tuple[np.ndarray, np.ndarray]:
        """The vectors and actions of a controller, which acting on beliefs can only improve."""
        actions, backed, wired = self._back_up()
        vectors = self._settle(wired, backed)
        kept = _distinct(np.rint(vectors / _SETTLED * 100))
        return vectors[kept], actions[kept]

    def _back_up(self) -> tuple[np.ndarray, np.ndarray, Nodes]:
        """The action and the vector of the best node at each belief, and those nodes wired up."""
        actions, _ = nodes = self._choose(self.vectors, np.full(len(self.beliefs), -1))
        backed = backups.follow(self.model, self.discount, nodes, self.vectors)
        # A node is wired for its own belief, so among equals the nearest belief's must follow.
        directions = self.beliefs / np.linalg.norm(self.beliefs, axis=1, keepdims=True)
        return actions, backed, self._choose(backed + _NEARNESS * directions, actions)

    def _choose(self, vectors: np.ndarray, actions: np.ndarray) -> Nodes:
        beliefs = self.beliefs
        floor = vectors.min(axis=0)
        gains = np.ascontiguousarray((vectors - floor).T, np.float32)
        values = floor, gains, np.array([(x @ vectors.T).argmax(axis=1) for x in self.emissions])
        successors = np.zeros((len(beliefs), self.tables.n_observations), np.int64)
        work = gains.size * self.tables.n_actions * self.tables.n_observations
        size = max(_BLOCK, 2**23 // work)

        def choose(rows: slice) -> None:
            nodes = actions[rows], successors[rows]
            backups.choose(self.model, self.discount, values, beliefs[rows], nodes)

        self.device.map(choose, [slice(i, i + size) for i in range(0, len(beliefs), size)])
        return actions, successors

    def _best(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self.beliefs @ vectors.T
        best = scores.argmax(axis=1)
        return best, scores[np.arange(len(best)), best]

    def _settle(self, nodes: Nodes, vectors: np.ndarray) -> np.ndarray:
        """A controller's values, from below (MacQueen 1966) even if the sweeps run out."""
        for _ in range(_MAX_SWEEPS):
            previous, vectors = vectors, backups.follow(self.model, self.discount, nodes, vectors)
            if np.ptp(change := vectors - previous) < _SETTLED / 100 * (1 - self.discount):
                break
        return vectors + change.min() * self.discount / (1 - self.discount)


def _distinct(rows: np.ndarray) -> np.ndarray:
    """Where each distinct row first stands, in order."""
    return np.sort(np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1])
