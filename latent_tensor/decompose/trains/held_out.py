"""The search for a train that predicts entries which it was not fitted to."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from latent_tensor.decompose.trains.listed import Listed
from latent_tensor.decompose.trains.shrinkage import Shrinkage
from latent_tensor.decompose.trains.spectral import spectral_cores
from latent_tensor.decompose.trains.sweeps import Cores, n_free, resized
from latent_tensor.tensors.networks.cores import added
from latent_tensor.tensors.networks.ranks import train_ranks
from latent_tensor.tensors.networks.train import TensorTrain

MOST_RANK = 32  # that is chosen: a slice then has 1,024 unknowns
# Spare ranks open ways round poor optima. The start has the most, and is then cut to `_FIRST_RANK`,
# or to a given rank and `_OVER`. Later, each bond keeps `_SPARE` beside those that stand out.
_START_RANK, _FIRST_RANK, _OVER, _SPARE = 16, 8, 4, 2
_STANDS_OUT = 2.0  # times the weight that noise would give
# Shares of the values' variance that are left unexplained: below the first, spare ranks have done
# their work; above the second, the fit has found little yet, and may still break through.
_FOUND, _LOST = 0.09, 0.64
_PATIENCE, _LONG_PATIENCE, _LEAST_GAIN = 4, 15, 0.01
# If a round leaves over `_SLOW` of the squared error, the ranks or the pull may hold it up. They
# are raised and eased, unless the error on fitted entries is under `_OVERFITTED` of the held-out.
_SLOW, _EASING, _OVERFITTED = 0.8, 0.5, 0.4
# Spare directions slow an exact fit. They go once no weight lies between the squared error and so
# many times that, and not again before the error has fallen as far.
_GAP = 30.0
_PLENTY = 3  # times the unknowns and the root of the cells
_CUTS = (100.0, 1.0, 0.03, 0.0)  # of the squared error: weights below which directions might go


class Trial(NamedTuple):
    """Cores with their centre at the start, and their mean squared error on held-out entries."""

    noise: float
    cores: Cores
    strength: float = 1.0
    weights: Sequence[np.ndarray] = ()


Test = Callable[[Trial], bool]


def n_plenty(shape: tuple[int, ...], ranks: Sequence[int] | None) -> float:
    """About how many observations of a Gaussian train let a search find it with ease."""
    wide = train_ranks(_FIRST_RANK if ranks is None else np.add(ranks[1:-1], _OVER), shape)
    return _PLENTY * (n_free(shape, wide) + math.sqrt(min(math.prod(shape), 2**100)))


class Search:
    """Rounds of two sweeps over `fitted`, judged on `held`, until the squared error is `goal`."""

    def __init__(
        self, fitted: Listed, held: Listed, goal: float, n_rounds: int, rng: np.random.Generator
    ) -> None:
        self.fitted, self.held, self.goal, self.rng = fitted, held, goal, rng
        self.shape, self.n_rounds = fitted.shape, n_rounds
        self.steps = Shrinkage(fitted, 1.0)
        constant = [np.full((1, size, 1), size**-0.5) for size in self.shape]
        constant[0] = constant[0] * fitted.values.mean()
        self.constant = Trial(held.loss(constant), constant)

    def run(self, ranks: Sequence[int] | None, earlier: Trial | None = None) -> Trial:
        """The best fit of these ranks, or of any. It goes on from `earlier`, if that is good."""
        earlier = earlier if earlier and earlier.noise <= _FOUND * self.constant.noise else None
        if ranks is None:
            most = np.full(len(self.shape) + 1, MOST_RANK)
            if earlier:
                return self._pruned(self._descend(earlier._replace(strength=1.0), most))
            first = self._affordable(np.minimum(most, _FIRST_RANK))
            return self._pruned(self._explore(first, most))
        most = np.maximum(ranks, self._affordable(np.add(ranks, _OVER)))
        start = earlier or self._explore(most, most, partial(self._shows, ranks))
        start = start._replace(cores=resized(start.cores, ranks, self.rng))
        return self._descend(start, None)

    def _pruned(self, best: Trial) -> Trial:
        """With the least ranks that lose next to nothing."""
        if best.noise >= self.constant.noise or self.constant.noise <= self.goal:
            return self.constant
        tried = {(*map(len, best.cores), 1)}
        for cut in _CUTS:
            self.steps.noise, self.steps.strength = best.noise, best.strength
            ranks = train_ranks(self._standing(best, cut * best.noise), self.shape)
            if ranks not in tried:
                tried.add(ranks)
                cores = self.steps.sweeps(resized(best.cores, ranks, self.rng))
                if (noise := self.held.loss(cores)) <= max(best.noise * 1.02, self.goal):
                    return best._replace(noise=noise, cores=cores)
        return best

    def _explore(self, first: np.ndarray, most: np.ndarray, enough: Test | None = None) -> Trial:
        """With free ranks, from a start at one end of the train and if need be at the other."""
        best = self._descend(self._start(first, False), most, enough)
        if best.noise > max(_LOST * self.constant.noise, self.goal):
            other = self._descend(self._start(first, True), most, enough)
            return other if other.noise < best.noise else best
        return best

    def _descend(self, start: Trial, most: np.ndarray | None, enough: Test | None = None) -> Trial:
        """The best of the rounds from `start`. Ranks may move up to `most`, if that is given."""
        steps, cores, least = self.steps, start.cores, list[float]()
        steps.noise, steps.strength = start.noise, start.strength
        best, cut_at = start, self.constant.noise
        while True:
            cores, self.n_rounds = steps.sweeps(cores), self.n_rounds - 1
            trial = Trial(self.held.loss(cores), cores, steps.strength, list(steps.weights))
            best = trial if trial.noise < best.noise or not least else best
            least.append(best.noise)
            lost = best.noise > _LOST * self.constant.noise
            slow = lost or trial.noise > _SLOW * steps.noise
            overfitted = slow and self.fitted.loss(cores, last=False) < _OVERFITTED * trial.noise
            patience = _LONG_PATIENCE if lost or overfitted else _PATIENCE
            idle = len(least) > patience and least[-1] > (1 - _LEAST_GAIN) * least[-1 - patience]
            if idle or best.noise <= self.goal or self.n_rounds <= 0 or (enough and enough(best)):
                return best
            steps.noise = min(trial.noise, self.constant.noise)
            if slow and not lost:
                steps.strength = min(1.0, steps.strength * (1 / _EASING if overfitted else _EASING))
            if most is None:
                continue
            now = np.array([*map(len, cores), 1])
            if slow:
                standing = self._standing(trial, 0.0)
                wanted = np.minimum(most, standing + _SPARE + standing // 4)
                room = now if overfitted and not lost else np.maximum(now, self._affordable(wanted))
                cores = resized(cores, self._clipped(np.minimum(wanted, room)), self.rng)
            elif trial.noise * _GAP < cut_at:
                clear = self._standing(trial, _GAP * trial.noise)
                if (clear == self._standing(trial, trial.noise)).all():
                    cores, cut_at = resized(cores, self._clipped(clear), self.rng), trial.noise

    def _start(self, ranks: np.ndarray, flipped: bool) -> Trial:
        """The mean, and a spectral estimate of the rest at half the values' spread."""
        fitted, turn = self.fitted, slice(None, None, -1 if flipped else 1)
        wide = self._clipped(np.maximum(ranks, self._affordable(ranks * 0 + _START_RANK, 4)))
        ends, indices = fitted.heads if flipped else fitted.tails, fitted.indices[:, turn]
        cores = spectral_cores(ends, indices, self.shape[turn], wide[turn], self.rng, fitted.device)
        cores[-1] *= 0.5 * fitted.values.std() / (np.linalg.norm(cores[-1]) or 1.0)
        cores = [core.T for core in reversed(cores)] if flipped else cores
        both = TensorTrain(added(cores, self.constant.cores, False)).canonical(0).cores
        noise = max(self.constant.noise, self.goal, 1e-28)
        return Trial(noise, resized(list(both), self._clipped(ranks), self.rng))

    def _shows(self, ranks: Sequence[int], trial: Trial) -> bool:
        """Whether so many directions stand clear of the error, and the spare ones may go."""
        found = trial.noise <= _FOUND * self.constant.noise
        return found and bool((self._standing(trial, trial.noise) >= ranks).all())

    def _standing(self, trial: Trial, least: float) -> np.ndarray:
        """How many directions of each bond have more weight than chance, and than `least`."""
        counts = np.ones(len(self.shape) + 1, int)
        for bond in range(1, len(self.shape)):
            bar = max(least, _STANDS_OUT * self.steps.chance(trial.cores, bond))
            counts[bond] = max(1, (trial.weights[bond] > bar).sum())
        return counts

    def _affordable(self, ranks: np.ndarray, share: float = 1.5) -> np.ndarray:
        """The ranks, with the largest lowered until the unknowns are a share of the entries."""
        ranks = np.array(self._clipped(ranks))
        while ranks.max() > 2 and n_free(self.shape, ranks) > share * len(self.fitted.values):
            ranks = np.minimum(ranks, ranks.max() - 1)
        return ranks

    def _clipped(self, ranks: np.ndarray) -> tuple[int, ...]:
        return train_ranks(ranks[1:-1], self.shape)
