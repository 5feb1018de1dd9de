"""One greedy climb among structures (after Hashemizadeh, Liu, Miller and Rabusseau 2020)."""

import math
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from latent_tensor.decompose.networks import savings
from latent_tensor.decompose.networks.fitting import Fit
from latent_tensor.decompose.networks.growth import Grower, Growth, filled, grown
from latent_tensor.decompose.networks.ledger import FINE, Ledger
from latent_tensor.decompose.networks.web import Ends, Web, as_web

# Of all pairs of cores, a step rates again the most promising and those rated longest ago. It then
# fits the best few for a while, since the other cores' response can double a growth's gain.
_N_PROMISING, _N_STALE, _N_TRIALS = 4, 2, 3
_TRIAL_SWEEPS, _TRIAL_GRADIENTS = 3, 8
# Where no trial gains this share of the loss, all bonds grow at once, unless a core would grow more
# than so many times.
_BRISK, _MOST_GROWTH = 0.5, 8
# A wandering climb blurs the gains by this spread, and counts a new loop's less: it raises the cost
# of all later growth.
_WHIM, _LOOP_HANDICAP = 0.25, 0.7
_STRIDE = 8  # a bond grows by one index, and one more for each so many that it has
_CHEAP = 0.25  # a saving is worth trying below this share of the last growth's gain a parameter
# Growth ends after so many steps, and so many times the parameters, without this gain in the score.
_IDLE_STEPS, _IDLE_GROWTH, _LEAST_GAIN = 6, 1.25, 1e-4
_OVERSHOOT = 1.5  # times the parameters of a network that meets the goal, up to which it goes on
_MAX_BRANCH = 2**27  # numbers in a step of the contraction, or a few times the entries


class Climb:
    """From one network, which may be past the budget, never growing the `banned` bond."""

    def __init__(
        self, ledger: Ledger, start: Fit, rng: np.random.Generator, banned: Ends | None = None
    ) -> None:
        self._ledger, self._current, self._rng, self._banned = ledger, start, rng, banned
        self._objective = ledger.objective
        self._rates: dict[Ends, float] = {}  # gains a parameter, from the one rated longest ago
        self._last_rate = 0.0

    def run(self, most_work: float = math.inf) -> None:
        """Grow until the goal, the budget or noise stops that, and save what can be saved."""
        ledger = self._ledger
        while self._current.n_parameters > ledger.budget:
            self._retreat()
        peak, n_idle, checkpoint = self._current, 0, 2 * self._current.n_parameters
        while self._current.loss > ledger.goal and ledger.work < most_work:
            if not self._grow():
                if not self._economise(prune=True):
                    break
            elif self._current.n_parameters >= checkpoint and self._current.loss > ledger.goal:
                checkpoint = 2 * self._current.n_parameters
                self._economise(prune=False)
            gained = ledger.score(self._current) < (1 - _LEAST_GAIN) * ledger.score(peak)
            peak, n_idle = (self._current, 0) if gained else (peak, n_idle + 1)
            count = self._current.n_parameters
            patience = _IDLE_STEPS * (1 if count > _IDLE_GROWTH * peak.n_parameters else 3)
            beaten = (
                ledger.best.loss <= ledger.goal and count > _OVERSHOOT * ledger.best.n_parameters
            )
            if n_idle >= patience or beaten:
                break
        while self._current.loss <= ledger.goal and self._shrink():
            pass

    def wander(self, n_parameters: float) -> Fit:
        """Grow to about so many parameters, by choices that vary from one climb to the next."""
        while self._current.loss > self._ledger.goal and self._current.n_parameters < n_parameters:
            if not self._grow(wandering=True):
                break
        return self._current

    def _grow(self, wandering: bool = False) -> bool:
        """Widen the best bond, if any can be."""
        ledger, web = self._ledger, self._current.web
        webs = (self._widened(growth) for growth in self._proposals() if growth.gain > 0)
        n_steps = _TRIAL_SWEEPS if self._objective.is_plain else _TRIAL_GRADIENTS
        trials = [ledger.fit(wider, n_steps, 0) for wider in islice(filter(None, webs), _N_TRIALS)]
        # Smooth data have an error that crosses many bonds, and that no one of them can take.
        everywhere = self._widened_everywhere() if self._is_slow(trials) and not wandering else None
        trials += [ledger.fit(everywhere, n_steps, 0)] if everywhere else []
        if not trials:
            return False
        base = ledger.measure(ledger.fit(web, n_steps, 0) if trials[1:] else self._current)

        def rate(trial: Fit) -> float:
            return (base - ledger.measure(trial)) / max(trial.n_parameters - web.n_parameters, 1)

        def whim(trial: Fit) -> float:
            closes_loop = len(trial.web.weights) > len(web.weights) >= len(web.nodes) - 1
            return rate(trial) * self._rng.lognormal(0, _WHIM) * _LOOP_HANDICAP**closes_loop

        chosen = max(trials, key=whim if wandering else rate)
        self._last_rate = max(rate(chosen), 0)
        self._accept(ledger.fit(chosen.web) if chosen.loss > ledger.goal else chosen)
        if everywhere and chosen is trials[-1] and self._current.loss > ledger.goal:
            self._economise(prune=True)
        return True

    def _is_slow(self, trials: list[Fit]) -> bool:
        return all(trial.loss > (1 - _BRISK) * self._current.loss for trial in trials)

    def _proposals(self) -> list[Growth]:
        """By falling gain for each parameter."""
        web, rates = self._current.web, self._rates
        pairs = combinations(range(len(web.nodes)), 2)
        possible = {ends for ends in pairs if ends != self._banned and self._has_room(web, ends)}
        rated = [ends for ends in rates if ends in possible]
        promising = sorted(rated, key=lambda ends: -rates[ends])[:_N_PROMISING]
        stale = [ends for ends in rated if ends not in promising][:_N_STALE]
        grower = Grower(self._objective, web, self._rng)
        growths = list(map(grower.propose, [*sorted(possible - set(rated)), *stale, *promising]))
        aside = self._ledger.aside
        base = aside.loss_of(web) if aside else 0.0
        for growth in growths:
            gain = base - aside.loss_of(grown(web, growth)) if aside else growth.gain
            rates.pop(growth.ends, None)
            rates[growth.ends] = gain / web.slice_size(*growth.ends)
        return sorted(growths, key=lambda growth: -rates[growth.ends])

    def _widened(self, growth: Growth) -> Web | None:
        """With this growth, and more like it on a wide bond; None if too dear to contract."""
        web, ends = self._current.web, growth.ends
        wider = grown(web, growth)
        for _ in range(web.rank(*ends) // _STRIDE):
            if self._has_room(wider, ends):
                wider = grown(wider, Grower(self._objective, wider, self._rng).propose(ends))
        return self._if_affordable(wider)

    def _widened_everywhere(self) -> Web | None:
        web = self._current.web
        ranks = {ends: web.rank(*ends) + 1 for ends in web.ends()}
        growths = (
            math.prod(1 + 1 / n for n in web.surroundings(x.legs).shape if n > 1) for x in web.nodes
        )
        if max(growths) > _MOST_GROWTH:
            return None
        return self._if_affordable(filled(web, ranks, self._rng))

    def _if_affordable(self, wider: Web) -> Web | None:
        entries = self._objective.entries
        larger = (
            self._current.n_parameters
            < wider.n_parameters
            <= min(self._ledger.budget, entries.count)
        )
        fits = larger and entries.widest(wider.nodes)[1] <= max(_MAX_BRANCH, 4 * entries.count)
        return wider if fits else None

    def _has_room(self, web: Web, ends: Ends) -> bool:
        """A bond cannot use more indices than either core has numbers in a slice."""
        rank, smaller = web.rank(*ends), min(web.nodes[end].array.size for end in ends)
        most = min(self._ledger.budget, self._objective.entries.count)
        return rank * rank < smaller and web.n_parameters + web.slice_size(*ends) <= most

    def _economise(self, prune: bool) -> bool:
        """Take the savings whose parameters would gain far more elsewhere, if there are any."""
        worth, before = _CHEAP * self._last_rate, self._current
        while True:
            current = self._current
            options = [*savings.splits(current.web, worth, 0)]
            options += savings.prunings(current.web, worth, 0) if prune else ()
            cheap = sorted((x for x in options if x.rate < worth), key=lambda x: x.rate)
            for saving in cheap[:_N_TRIALS]:
                trial = self._ledger.fit(savings.merged(as_web(saving.nodes)))
                if trial.loss - current.loss < worth * saving.size:
                    self._accept(trial)
                    break
            else:
                return current is not before

    def _retreat(self) -> None:
        """Take the saving that loses the least for each parameter."""
        current = self._current
        options = [*savings.prunings(current.web, 0, 0)]
        price = min((x.rate for x in options), default=math.inf)
        options += savings.splits(current.web, price, 0)
        cheapest = sorted(options, key=lambda x: x.rate)[:_N_TRIALS]
        webs = (savings.merged(as_web(x.nodes)) for x in cheapest)
        trials = [self._ledger.fit(web, _TRIAL_GRADIENTS) for web in webs]

        def rate(trial: Fit) -> float:
            return (trial.loss - current.loss) / (current.n_parameters - trial.n_parameters)

        self._accept(min(trials, key=rate, default=self._ledger.best))

    def _shrink(self) -> bool:
        """Take a saving after which the goal can be met again, if there is one."""
        ledger = self._ledger
        self._accept(replace(self._current, web=(web := savings.merged(self._current.web))))
        slack = (ledger.goal - self._current.loss) / 2
        options = [*savings.prunings(web, 0, slack / len(web.nodes))]
        for allowed in slack / len(web.nodes), 10 * ledger.goal:
            options += savings.splits(web, 0, allowed)
        safe = sorted((x for x in options if x.harm <= slack), key=lambda x: -x.size)
        risky = sorted((x for x in options if x.harm > slack), key=lambda x: x.rate)
        for saving in safe + risky:
            trial = ledger.fit(as_web(saving.nodes), tol=FINE, only_for_goal=True)
            if trial.loss <= ledger.goal:
                self._accept(trial)
                return True
        return False

    def _accept(self, found: Fit) -> None:
        if len(found.web.nodes) != len(self._current.web.nodes):  # the cores have new numbers
            self._rates, self._banned = {}, None
        self._current = self._ledger.note(found)
