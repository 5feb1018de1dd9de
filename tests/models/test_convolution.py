import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

import latent_tensor as lt
from latent_tensor.datasets import make_convolutions
from latent_tensor.linalg.pairing import best_partners
from latent_tensor.models.convolution.circulant import overlaps

ROOT = Path(__file__).parents[2]


def cosines(truth, model):
    return best_partners(abs(overlaps(truth, model.components_)).max(axis=0))[1]


@pytest.fixture(scope="module")
def planted():
    return make_convolutions(12_000, 3, 16, 2)


@pytest.fixture(scope="module")
def model(planted):
    return lt.ConvolutionalCoding(3, 16).fit(planted.signals[0])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"overlap": 3, "n_filters": 5},
        {"smoothness": 1.5, "n_channels": 2},
        {"noise": 0},
        {"noise": 0.15},
        {"lengths": np.arange(500) % 40 + 1, "filter_length": 3, "n_channels": 20, "n_filters": 8},
    ],
)
def test_planted_filters_are_found_up_to_shift_and_sign(settings):
    planted = make_convolutions(**settings)
    model = lt.ConvolutionalCoding(*planted.filters.shape[:2]).fit(planted.signals)
    assert cosines(planted.filters, model).min() > 0.99 and model.notes_ == []


def test_symmetric_activations_are_named_and_their_filters_found():
    planted = make_convolutions(symmetric=True)
    with pytest.warns(UserWarning, match="no third cumulant"):
        model = lt.ConvolutionalCoding(3).fit(planted.signals)
    assert cosines(planted.filters, model).min() > 0.999


@pytest.mark.filterwarnings("ignore:The activations are symmetric")
@pytest.mark.parametrize("symmetric", [False, True])
def test_the_pure_estimate_improves_with_more_data(symmetric):
    errors = []
    for n_steps in 5000, 160_000:
        planted = make_convolutions(n_steps, 2, 8, overlap=1, symmetric=symmetric)
        model = lt.ConvolutionalCoding(2, 8, refine=False).fit(planted.signals)
        errors.append(1 - cosines(planted.filters, model).min())
    assert errors[1] < min(errors[0] / 4, 1e-3)


def test_a_filter_far_weaker_than_another_is_found(model, planted):
    scaled = planted.activations[0].toarray() * [5, 1, 0.2]
    signal = model.inverse_transform(scaled) + np.random.default_rng(0).normal(0, 0.02, (12_000, 2))
    assert cosines(model.components_, clone(model).fit(signal)).min() > 0.99


def test_events_are_the_planted_ones_at_their_times(model, planted):
    table = overlaps(planted.filters, model.components_)
    order = table.max(axis=0).argmax(axis=1)
    found, truth = model.transform(planted.signals[0]).toarray(), planted.activations[0].toarray()
    for which, partner in enumerate(order):
        aligned = np.roll(found[:, partner], 15 - table[:, which, partner].argmax())
        assert abs(aligned - truth[:, which])[16:-16].max() < 0.15
    assert np.count_nonzero(found) < 1.05 * np.count_nonzero(truth)
    assert model.noise_ == pytest.approx(0.02, rel=0.15)
    assert (np.diff((found**2).sum(axis=0)) < 0).all()


def test_table_matrices_and_inverse_agree_and_ignore_other_signals(model, planted):
    parts = np.split(planted.signals[0], [3000, 3001, 3001, 3010])
    matrices, table = model.transform(parts), model.events(parts)
    assert [m.shape for m in matrices] == [(len(part), 3) for part in parts]
    assert len(table) == sum(m.nnz for m in matrices)
    assert all(matrices[s][t, f] == a for s, t, f, a in table.itertuples(index=False))
    assert abs(matrices[-1] - model.transform(parts[-1])).max() < 1e-4
    rebuilt, dense = model.inverse_transform(matrices)[0], matrices[0].toarray()
    slow = sum(np.convolve(dense[:, k], model.components_[k, :, 1])[8:3008] for k in range(3))
    assert np.allclose(rebuilt[:, 1], slow + model.offset_[1], atol=1e-5)
    assert np.std(parts[0] - rebuilt - model.drift(parts)[0]) < 0.021


def test_an_offset_and_wander_go_into_the_baseline(model, planted):
    wander = 1e4 + 3 * np.sin(np.arange(12_000)[:, None] / [500, 800])
    signal = (planted.signals[0] + wander).astype(np.float32)
    fitted = clone(model).fit(signal)
    assert cosines(planted.filters, fitted).min() > 0.999
    assert np.std(fitted.drift(signal) + fitted.offset_ - wander) < 0.02


BACKGROUNDS = {
    "hum": lambda t, noise: 0.3 * np.sin(0.87 * t) + 0.1 * np.sin(2.61 * t),
    "coloured": lambda t, noise: lfilter([0.06], [1, -0.9], noise, axis=0),
    "one noisy channel": lambda t, noise: [0.2, 0] * noise,
}


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_a_background_that_is_not_white_takes_no_filter_and_no_events(name, planted, tmp_path):
    noise = np.random.default_rng(1).standard_normal((12_000, 2))
    background = BACKGROUNDS[name](np.arange(12_000)[:, None], noise)
    parts = np.split(planted.signals[0] + background + 5, [7000, 7003])
    model = lt.ConvolutionalCoding(3, 16).fit(parts)
    assert cosines(planted.filters, model).min() > 0.99
    model.save(tmp_path / "model.lt")
    events = lt.load(tmp_path / "model.lt").events(parts)
    assert len(events) == pytest.approx(planted.activations[0].nnz, rel=0.15)
    assert abs(events["amplitude"]).min() >= model.threshold_
    rebuilt = np.vstack(model.inverse_transform(model.transform(parts)))
    assert np.sqrt(np.mean((rebuilt - 5 - planted.signals[0]) ** 2)) < 0.04


def test_a_regular_train_of_events_is_not_taken_for_hum(model):
    activations = np.zeros((12_000, 3))
    activations[50::100, 0] = 1
    noise = np.random.default_rng(0).normal(0, 0.02, (12_000, 2))
    fitted = lt.ConvolutionalCoding(1, 16).fit(model.inverse_transform(activations) + noise)
    assert cosines(model.components_[:1], fitted)[0] > 0.999 and len(fitted.noise_taps_) == 1


@pytest.mark.parametrize("common", [0, 2000])
def test_patterns_too_rare_for_the_sample_are_found(model, common):
    rng, activations = np.random.default_rng(0), np.zeros((400_000, 3))
    for which, count in enumerate([15 + common, 15 + common, 15]):
        activations[rng.integers(400_000, size=count), which] = 1
    signal = model.inverse_transform(activations) + rng.normal(0, 0.02, (400_000, 2))
    assert cosines(model.components_, clone(model).fit(signal)).min() > 0.99


@pytest.mark.parametrize(
    ("name", "value"),
    [("noise_taps_", np.ones(2)), ("noise_mixing_", np.zeros((2, 2))), ("amplitude_", -1.0)],
)
def test_a_damaged_file_is_refused(model, name, value, tmp_path):
    setattr(damaged := pickle.loads(pickle.dumps(model)), name, value)
    damaged.save(tmp_path / "model.lt")
    with pytest.raises(ValueError, match="damaged"):
        lt.load(tmp_path / "model.lt")


def test_an_artefact_is_named_and_takes_no_filter(model, planted):
    signal = planted.signals[0].copy()
    signal[500, 0] = 1e6
    with pytest.warns(UserWarning, match="clipped"):
        assert cosines(planted.filters, clone(model).fit(signal)).min() > 0.99
    assert signal[500, 0] == 1e6


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_results_follow_the_scale(model, planted, scale):
    signal = planted.signals[0] * scale
    scaled = clone(model).fit(signal)
    assert np.allclose(scaled.components_, model.components_, atol=1e-4)
    assert abs(scaled.transform(signal) / scale - model.transform(planted.signals[0])).max() < 1e-3


def test_long_signals_lose_no_event_between_blocks_at_any_thread_count():
    planted = make_convolutions(150_000, 3, 16)
    one, two = (lt.ConvolutionalCoding(3, 16, n_jobs=n).fit(planted.signals) for n in (1, 2))
    signal, found = planted.signals[0], one.transform(planted.signals[0])
    assert (one.components_ == two.components_).all() and (found != two.transform(signal)).nnz == 0
    assert abs(signal - one.inverse_transform(found))[16:-16].max() < 0.15


def test_a_given_threshold_bounds_the_amplitudes(planted):
    model = lt.ConvolutionalCoding(3, 16, threshold=0.3).fit(planted.signals)
    assert 0.3 < abs(model.events(planted.signals)["amplitude"]).min() < 0.6
    assert cosines(planted.filters, model).min() > 0.99


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("shape", [(2, 1), (9, 40), (3000, 1)])
def test_noise_gives_a_valid_model_and_a_note(shape, refine):
    noise = np.random.default_rng(0).standard_normal(shape)
    with pytest.warns(UserWarning) as notes:
        model = lt.ConvolutionalCoding(4, min(shape[0], 8), refine=refine).fit(noise)
    assert any("under 10 events" in str(note.message) for note in notes)
    assert np.allclose(np.linalg.norm(model.components_, axis=(1, 2)), 1)
    assert np.isfinite(model.inverse_transform(model.transform(noise))).all()


def test_constant_and_repeated_channels_do_no_harm():
    planted = make_convolutions()
    model = lt.ConvolutionalCoding(3).fit(planted.signals[0] * [1, 0, -1] + 7)
    assert cosines(planted.filters * [1, 0, -1] / 2**0.5, model).min() > 0.999


@pytest.mark.parametrize(
    ("options", "data", "cause"),
    [
        ({}, np.ones(100), "constant"),
        ({}, np.arange(20.0), "filter_length is 32"),
        ({}, np.r_[np.arange(99), np.nan], "NaN"),
        ({}, np.ma.masked_less(np.arange(99), 3), "masked"),
        ({}, [np.zeros((50, 2)), np.zeros((50, 3))], "Signal 1 has 3 channels"),
        ({}, np.zeros((2, 2, 2, 2)), "shape"),
        ({"n_filters": 10**6}, np.arange(99), "past the limit"),
        ({"threshold": 0}, np.arange(99), "threshold"),
        ({"filter_length": 2.5}, np.arange(99), "filter_length"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(model, options, data, cause):
    copy = pickle.loads(pickle.dumps(model)).set_params(**{"filter_length": 32, **options})
    with pytest.raises(ValueError, match=cause):
        copy.fit(data)
    assert copy.n_features_in_ == 2 and (copy.components_ == model.components_).all()


def test_named_channels_are_checked_saved_and_drawn(planted, tmp_path):
    frame = pd.DataFrame(planted.signals[0], columns=["I", "$V$"])
    model = lt.ConvolutionalCoding(3, 16).fit([frame[:6000], frame[6000:][["$V$", "I"]]])
    assert cosines(planted.filters, model).min() > 0.999
    model.save(tmp_path / "model.lt")
    loaded = lt.load(tmp_path / "model.lt")
    assert loaded.events(frame).equals(model.events(frame))
    with pytest.raises(ValueError, match="feature names"):
        loaded.transform(frame[["$V$", "I"]])
    pytest.importorskip("matplotlib").use("agg")
    axes = lt.plots.filters(loaded)
    assert np.allclose(axes[2].lines[1].get_ydata(), model.components_[2, :, 1])
    pytest.importorskip("matplotlib.pyplot").close(axes[0].figure)


def test_the_first_format_opens():
    model = lt.load(ROOT / "tests/storage/convolutional_coding_v1.lt")
    signal = np.tile(model.offset_, (40, 1))
    signal[10:18] += 2 * model.components_[1]
    assert model.events(signal).to_numpy() == pytest.approx(np.array([[0, 14, 1, 2]]), abs=1e-3)


def test_the_recipe_leaves_only_the_noise():
    assert 0.018 < runpy.run_path(ROOT / "models/convolution/recipe.py")["left"] < 0.021


def test_the_largest_events_of_a_raw_electrocardiogram_are_its_beats(corpora):
    record = np.load(corpora.parent / "sequences/ecg_mitdb_100.npz")
    signal, beats = record["signal"][:108_000], record["beat_sample"]
    events, beats = lt.ConvolutionalCoding().fit(signal).events(signal), beats[beats < 108_000]
    large = events["time"][events["amplitude"] > events["amplitude"].max() / 3].to_numpy()
    near = abs(large[:, None] - beats) <= 54
    assert near.any(axis=0).mean() >= 0.99 and near.any(axis=1).mean() >= 0.99
