import numpy as np
import pytest

from latent_tensor.kernels.pursuit import subtract_drift
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution import circulant
from latent_tensor.models.convolution.coding import Events, Pursuit
from latent_tensor.models.convolution.cumulants import WindowCumulants
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.convolution.updates import update

SHAPES = [(1, 1, 1), (3, 5, 1), (2, 8, 3), (5, 19, 2)]


def problem(shape, lengths=(70, 3, 41)):
    rng = np.random.default_rng(shape)
    steps = rng.laplace(size=(sum(lengths), shape[2]))
    return Signals.pack(steps, lengths, shape[1]), circulant.unit(rng.standard_normal(shape))


def windows(values, length):
    return np.array([values[i : i + length] for i in range(len(values) - length + 1)], float)


def placed(events, filters, size):
    values = np.zeros((size, filters.shape[2]))
    for cell, amplitude in zip(events.cells, events.amplitudes, strict=True):
        position, which = divmod(cell, len(filters))
        values[position : position + filters.shape[1]] += amplitude * filters[which]
    return values


@pytest.mark.parametrize("shape", SHAPES)
def test_pursuit_leaves_no_response_over_the_threshold_and_no_event_under_it(shape):
    signals, filters = problem(shape)
    events, noise = Pursuit(signals, filters, Workers(1)).improve(signals, Events.none(), 1.5)
    left = signals.values - placed(events, filters, len(signals.values))
    responses = np.einsum("ptc,ltc->pl", windows(left, shape[1]), filters)
    inside = responses[np.arange(len(left))[signals.rows] - shape[1] // 2]
    assert abs(inside).max() < 1.5 * 1.1 and abs(events.amplitudes).min() > 1.5
    assert abs(responses.ravel()[events.cells]).max() < 0.3
    assert noise == pytest.approx(np.sqrt(np.mean(inside**2)), rel=1e-4)
    assert np.allclose(events.add_to(left.astype(np.float32), filters), signals.values, atol=1e-5)


def test_repeated_updates_reach_the_least_squares_filters_of_crowded_events():
    rng = np.random.default_rng(0)
    truth = rng.uniform(1, 2, (2, 6, 2))
    events = Events(np.sort(rng.choice(400, 90, False)), rng.laplace(size=90).astype(np.float32))
    values = placed(events, truth, 205) + 0.05 * rng.standard_normal((205, 2))
    design = [placed(events, one.reshape(truth.shape), 205).ravel() for one in np.eye(truth.size)]
    best = np.linalg.lstsq(np.transpose(design), values.ravel())[0].reshape(truth.shape)
    filters = circulant.unit(truth + 0.2)
    for _ in range(5):
        left = (values - placed(events, filters, 205)).astype(np.float32)
        filters, events = update(Signals(left, np.array([200]), 6), filters, events)
    assert np.allclose(filters, circulant.unit(best), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_cumulants_match_sums_over_the_windows_within_each_signal(shape):
    signals, filters = problem(shape, (70, 41))
    parts = np.split(signals.values[signals.rows], [70])
    each = np.concatenate([windows(part, shape[1]) for part in parts])
    y = np.einsum("ptc,ltc->pl", each, filters)
    expected = np.einsum("opl,ptc->oltc", [y**2, y**3 - 3 * y * (y**2).mean(axis=0)], each)
    found = WindowCumulants(signals.values, signals, shape[1], Workers(1)).along(filters)
    assert np.allclose(found, expected / len(each), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_overlaps_and_their_system_match_explicit_shifts(shape):
    _, filters = problem(shape)
    length = shape[1]
    wide = np.pad(filters, [(0, 0), (length, length), (0, 0)])
    shifts = np.array([np.roll(wide, s, 1)[:, length:-length] for s in range(1 - length, length)])
    table = circulant.overlaps(filters, filters)
    assert np.allclose(table, np.einsum("ltc,smtc->slm", filters, shifts))
    expected = np.einsum("slm,smtc->ltc", table**2, shifts)
    assert np.allclose(circulant.ShiftSystem(table**2) @ filters, expected)


def test_drift_removes_a_line_and_spares_short_signals():
    values = (np.arange(250.0)[:, None] * [0.01, -0.02] + 3).astype(np.float32)
    left, kept = values.copy(), values.copy()
    subtract_drift(left, kept, np.array([0, 200]), np.array([200, 50]), 64)
    assert abs(left[:200]).max() < 0.02 and (left[200:] == values[200:]).all()
    assert (left == kept).all()
