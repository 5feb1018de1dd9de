"""The moment start for any number of views: join them into three, and read each one off."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.models.views.sample import Sample
from latent_tensor.models.views.three_views import Memberships, find_memberships, label_scales

_GROUPINGS = 3  # tried while a group fails to tell all classes apart
_FORMED = 384  # columns; as many as the products of an eigensolver have in all


@dataclass(frozen=True)
class Start:
    """Sums for at most the classes asked for, without the prior, and what they were read from."""

    sums: np.ndarray
    memberships: Memberships


def moment_start(
    sample: Sample, widths: list[int], n_classes: int, rng: np.random.Generator
) -> Start:
    """Estimate every view's parameters from moments of order three and less.

    Args:
        sample: With independent columns only.
        widths: How many columns each continuous view has.
    """
    capacities = np.append(sample.indicators.sizes - 2, widths).astype(int)
    owners = np.concatenate(
        [
            [0],
            np.arange(len(capacities) - len(widths)).repeat(sample.indicators.sizes),
            np.tile(np.arange(len(capacities) - len(widths), len(capacities)).repeat(widths), 3),
        ]
    )
    tries, gram_times = [], _gram(sample)
    for _ in range(_GROUPINGS if len(capacities) > 3 else 1):
        grouping, narrowest = _grouped(capacities, rng)
        groups = grouping[owners]
        tries.append((_decomposed(sample, gram_times, groups, n_classes, rng), groups))
        if len(tries[-1][0].weights) >= min(n_classes, narrowest):
            break
    found, groups = max(tries, key=lambda each: (each[0].n_clear, len(each[0].weights)))
    sums = sample.sums(np.hstack(found.signed)).reshape(sample.size, 3, -1)
    sums = (sums / sums[0])[np.arange(sample.size), groups] * found.weights * sample.weight
    squares = np.array([sample.weights @ signed**2 for signed in found.signed])
    noise = np.sqrt(squares[groups]) / (found.weights * sample.weight)
    return Start(_mended(sample, sums, noise.clip(max=1)), found)


def _grouped(capacities: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Each view's group, and the least group's capacity. Wide views go first, to the least."""
    groups, loads = np.empty(len(capacities), int), [0, 0, 0]
    for view in np.lexsort([rng.random(len(capacities)), -capacities]):
        groups[view] = loads.index(min(loads))
        loads[groups[view]] += max(0, capacities[view])
    return groups, min(loads)


def _gram(sample: Sample) -> Callable[[np.ndarray], np.ndarray]:
    """`sample.gram_times` for tables on labels and columns; formed if that takes less work."""
    used = np.flatnonzero(_scales(sample)[0])
    if len(used) > _FORMED:
        return sample.gram_times
    gram = sample.gram_times((np.arange(sample.size)[:, None] == used).astype(float))
    return lambda table: gram @ table[used]


def _scales(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's weight in the moments, 0 but for labels and columns; and labels' shares."""
    indicators, scales = sample.indicators, np.zeros((sample.size, 1))
    counts = sample.totals[sample.discrete] * indicators.is_label
    frequencies = counts / indicators.over_views(counts).clip(1)
    n_labels = indicators.over_views(indicators.is_label.astype(float)).clip(1)
    scales[sample.discrete] = label_scales(frequencies, 1 / n_labels) * indicators.is_label
    for part, span in sample.spans:
        scales[span][part.linear] = 1
    return scales, frequencies


def _decomposed(
    sample: Sample,
    gram_times: Callable[[np.ndarray], np.ndarray],
    groups: np.ndarray,
    n_classes: int,
    rng: np.random.Generator,
) -> Memberships:
    """Labels and columns are centred, and gaps are zero, so that gaps correlate no two views."""
    indicators, discrete = sample.indicators, sample.discrete
    (scales, frequencies), is_label = _scales(sample), indicators.is_label
    used = np.flatnonzero(scales)

    def centred(basis: np.ndarray, is_own: bool) -> np.ndarray:
        """A table with a block of columns for each group: on its own features, or the others."""
        table = np.zeros((sample.size, basis.shape[1]))
        table[used] = basis * scales[used]
        table[discrete] -= indicators.over_views(table[discrete] * frequencies) * is_label
        chosen = (groups[:, None] == np.arange(3)) == is_own
        return (table[:, None] * chosen[:, :, None]).reshape(sample.size, -1)

    def project(basis: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(sample.times(centred(basis, True)), 3)

    def across(basis: np.ndarray) -> np.ndarray:
        sums = gram_times(centred(basis, False)).reshape(sample.size, 3, -1)
        sums = sums[np.arange(sample.size), groups]
        sums[discrete] -= indicators.over_views(sums[discrete] * is_label) * frequencies
        return sums[used] * scales[used]

    widths, n_jobs = np.bincount(groups[used], minlength=3), sample.device.workers.n_threads
    return find_memberships(project, across, widths, sample.weights, n_classes, rng, n_jobs)


def _mended(sample: Sample, sums: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Raise counts that are within their noise of zero, and pool variances as far as theirs asks.

    Args:
        noise: The error of a class's mean of each feature, were that feature's variance 1.
    """
    expected = sample.totals / sample.weight * sums[0]
    sums[sample.discrete] = np.maximum(sums, expected * noise)[sample.discrete]
    for part, span in sample.spans:
        counts, first, second = sums[span].reshape(3, part.width, -1)
        counts = np.maximum(counts, expected[span][: part.width] / 2) + part.priors
        means, errors = first / counts, noise[span][: part.width]
        variances = abs(second / counts - means**2)  # a negative one is wrong by that much
        pooled = np.maximum(np.average(variances, 1, counts, keepdims=True), errors)
        doubts = errors**2 * (2 + 4 * means**2)  # the variance of (x − mean)² for a normal x
        scatter = np.maximum(
            ((variances - pooled) ** 2 - 2 * doubts).mean(axis=1, keepdims=True), 0
        )
        variances = pooled + (variances - pooled) * scatter / (scatter + doubts)
        variances = np.maximum(variances, np.minimum(pooled, np.sqrt(doubts)))
        sums[span] = np.concatenate([counts, first, counts * (variances + means**2)])
    return sums
