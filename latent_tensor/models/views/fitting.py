"""From views to a mixture: the moment start, its refinement, and what to say about them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.mixtures import Ascent
from latent_tensor.models.units import Units
from latent_tensor.models.views.categorical import Indicators
from latent_tensor.models.views.continuous import Columns, Correlated, guards_of
from latent_tensor.models.views.profiles import Profiles
from latent_tensor.models.views.reading import View
from latent_tensor.models.views.refine import MAX_ITER, ROUGH, Climber
from latent_tensor.models.views.sample import Sample, posterior
from latent_tensor.models.views.start import moment_start

# A view may have covariances up to this width, given so many rows for each column in each class.
WIDEST_CORRELATED, _ROWS_PER_COLUMN = 256, 3


@dataclass(frozen=True)
class Fit:
    profiles: Profiles
    converged: bool
    notes: list[str]


class Design:
    """Views in standard units. Continuous ones are known by their position among all."""

    def __init__(self, views: list[View], n_classes: int, device: Cpu) -> None:
        self.views, self.device, self.n_rows = views, device, len(views[0].values)
        self.n_classes = n_classes
        self.indicators = Indicators([view for view in views if view.is_categorical], self.n_rows)
        continuous = {v: view.values for v, view in enumerate(views) if not view.is_categorical}
        self.widths = [values.shape[1] for values in continuous.values()]
        ends = pairwise(accumulate([0, *self.widths]))
        self.columns = {v: np.arange(*span) for v, span in zip(continuous, ends, strict=True)}
        if continuous:
            self.units = Units.of(data := np.hstack(list(continuous.values())))
            self.standardised = self.units.standardise(data, device)
            self.guards = guards_of(self.standardised, n_classes)

    def part(self, *positions: int) -> tuple[np.ndarray, np.ndarray]:
        """The values and the guards of some continuous views."""
        columns = np.concatenate([self.columns[v] for v in positions])
        return self.standardised.take(columns, axis=1), self.guards[:, columns]

    def sample(self, correlated: list[int]) -> Sample:
        gaussians: list[Columns] = [Correlated(*self.part(v)) for v in correlated]
        if others := [v for v in self.columns if v not in correlated]:
            gaussians.append(Columns(*self.part(*others)))
        sample = Sample(self.indicators, gaussians, np.ones(self.n_rows), self.device)
        if gaussians:
            return sample
        rows, counts = self.indicators.distinct()
        return sample.take(rows, counts.astype(float))

    def profiles(self, sample: Sample, sums: np.ndarray, correlated: list[int]) -> Profiles:
        """With the heaviest class first."""
        sums = sums[:, np.argsort(-sums[0], kind="stable")]
        table = self.indicators.probabilities(sums[sample.discrete]).T
        spans = map(slice, self.indicators.starts, self.indicators.gaps)
        moments = [part.moments(sums[span]) for part, span in sample.spans]
        centres, first = [], 0
        spreads: list[np.ndarray | None] = [None] * len(self.views)
        for v, view in enumerate(self.views):
            if view.is_categorical:
                centres.append(table[:, next(spans)].copy())
                continue
            centre, scale = self.units.centre[self.columns[v]], self.units.scale[self.columns[v]]
            if v in correlated:
                means, covariances = moments[correlated.index(v)]
                spreads[v] = covariances * scale * scale[:, None]
            else:
                means, variances = (x[first : first + len(scale)] for x in moments[-1])
                spreads[v], first = np.ascontiguousarray(variances.T) * scale**2, first + len(scale)
            centres.append(np.ascontiguousarray(means.T) * scale + centre)
        return Profiles(table[:, 0].copy(), centres, spreads)


def fit_views(
    design: Design, refine: bool, rng: np.random.Generator, tick: Callable[[], Any]
) -> Fit:
    """Moments and then, if `refine`, EM. `tick` is called at each of its steps."""
    sample, n_classes = design.sample([]), design.n_classes
    start = moment_start(sample, design.widths, n_classes, rng)
    climber, found = Climber(sample, sample.prior(n_classes), rng, tick), start.memberships
    notes = list(_about_labels(design.views))
    if not refine:
        # Classes that the moments do not show are equal parts of the heaviest.
        copies = np.ones(len(found.weights), int)
        copies[found.weights.argmax()] += n_classes - len(copies)
        sums = ((start.sums + climber.prior) / copies).repeat(copies, axis=1)
        if (n_shown := min(found.n_clear, len(copies))) < n_classes:
            notes.append(
                f"The rank condition fails: the moments of three groups of views show {n_shown} of "
                f"{n_classes} classes above their noise, and the others are noise or copies. Use "
                "refine=True, fewer components, or more samples or views."
            )
        return Fit(design.profiles(sample, sums, []), True, notes)
    best = climber.refine(start.sums + climber.prior, n_classes, found.n_clear == n_classes)
    if correlated := list(_correlated_views(design, sample, best.parameters[0])):
        # Independent columns may have led EM to classes along a correlation; the moments have not.
        sample, likeliest = design.sample(correlated), np.sum(found.signed, axis=0).argmax(axis=1)
        climber = Climber(sample, sample.prior(n_classes), rng, tick)
        shares = likeliest[:, None] == np.arange(len(found.weights))
        best = climber.refine(sample.sums(shares) + climber.prior, n_classes)
    profiles = design.profiles(sample, best.parameters[0], correlated)
    if found.n_clear < n_classes:
        notes += _about_classes(climber, best, profiles)
    if not best.converged:
        notes.append(
            f"EM did not converge in {MAX_ITER} steps: the likelihood is nearly flat. Try fewer "
            "components."
        )
    return Fit(profiles, best.converged, notes)


def _correlated_views(design: Design, sample: Sample, sums: np.ndarray) -> Iterator[int]:
    """Those whose columns correlate within classes by enough to pay for covariances, as in AIC."""
    n_classes, shares = sums.shape[1], None
    for v, width in zip(design.columns, design.widths, strict=True):
        if not 1 < width <= WIDEST_CORRELATED:
            continue
        gaps = np.isnan(design.views[v].values)
        seen = ~gaps[:, 0]
        if (gaps == seen[:, None]).any() or seen.sum() < _ROWS_PER_COLUMN * width * n_classes:
            continue
        shares = posterior(sample.times(sample.natural(sums)))[1] if shares is None else shares
        values, (floors, _) = design.part(v)
        values = values[seen]
        totals, masses = values.T @ shares[seen], shares[seen].sum(axis=0) + 1e-9
        within = (values.T @ values - totals / masses @ totals.T) / len(values)
        within += np.diag(floors)
        gain = len(values) / 2 * (np.log(within.diagonal()).sum() - np.linalg.slogdet(within)[1])
        if gain > (n_classes + math.log(len(values)) / 2) * math.comb(width, 2):
            yield v


def _about_labels(views: list[View]) -> Iterator[str]:
    for view in views:
        n_labels, n_rows = len(view.labels), len(view.values)
        if view.is_categorical and n_labels > max(n_rows / 2, 50):
            yield (
                f"View {view.name!r} has {n_labels:,} labels in {n_rows:,} rows, too many to learn "
                "from. Drop it if it holds identifiers; if amounts, leave it out of a list given "
                "as `categorical`."
            )


def _about_classes(climber: Climber, best: Ascent, profiles: Profiles) -> Iterator[str]:
    """Where the moments show fewer classes than were fitted, ask the likelihood too."""
    n_classes, n_rows = len(profiles.weights), climber.sample.weight
    if (per_class := (profiles.n_parameters() + 1) / n_classes) > max(n_rows / n_classes, 1000):
        return  # most parameters rest on no row, so their number is no measure of chance
    fewer = climber.ascend(climber.merge(best.parameters[0], n_classes - 1), ROUGH)
    if (best.score - fewer.score) * n_rows < per_class:
        yield (
            f"The rank condition fails: the data do not tell {n_classes} classes apart, and "
            f"{n_classes - 1} fit about as well. Compare `bic` for fewer components, or add "
            "samples or views."
        )
