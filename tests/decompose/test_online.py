import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latent_tensor as lt
from tests.decompose.planted import incoherent, worst_cosine


def mixed(n_samples, size, rank=3):
    rng, vectors = np.random.default_rng(0), incoherent(size, rank).factors[0]
    sources = rng.exponential(size=(n_samples, rank)) - 1
    return sources @ vectors.T + 0.02 * rng.standard_normal((n_samples, size)), vectors


@pytest.mark.parametrize("order", [3, 4])
@pytest.mark.parametrize("cumulant", [False, True])
def test_the_stream_gives_the_answer_of_the_whole_moment(order, cumulant):
    samples = mixed(5000, 4)[0] + 1e4 * cumulant
    whole = (lt.moments.cumulant if cumulant else lt.moments.moment)(samples, order)
    found = lt.online_power_method(np.array_split(samples, 7), 3, order=order, cumulant=cumulant)
    expected = lt.power_method(whole.to_dense(), 3)
    np.testing.assert_allclose(found.to_dense(), expected.to_dense(), atol=1e-4)


def test_the_cut_into_batches_changes_nothing():
    samples = mixed(4200, 4)[0]
    streams = samples, iter(samples), map(sparse.csr_array, np.array_split(samples, 3))
    first, *others = (lt.online_power_method(stream, 3).factors[0] for stream in streams)
    for other in others:
        np.testing.assert_array_equal(first, other)


@pytest.mark.parametrize("order", [3, 4])
def test_a_wide_sorted_stream_gives_every_component(order):
    vectors = incoherent(150, 3).factors[0]
    rng = np.random.default_rng(0)
    stream = (v + 0.01 * rng.standard_normal((4500, 150)) for v in vectors.T)
    found = lt.online_power_method(stream, 3, order=order)
    assert worst_cosine(vectors, found.factors[0]) > 0.999
    np.testing.assert_allclose(found.weights, 1 / 3, rtol=0.01)


def test_memory_does_not_grow_with_the_stream():
    batch, peaks = mixed(5000, 6)[0], []
    for n_batches in 3, 60:
        tracemalloc.start()
        lt.online_power_method((batch.copy() for _ in range(n_batches)), 3, n_jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_wide_stream_without_leading_directions_is_flagged():
    with pytest.warns(UserWarning, match="stand out"):
        lt.online_power_method(np.random.default_rng(0).exponential(size=(2000, 130)) - 1, 1)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no samples"),
        ([np.ones((2, 3)), np.ones((2, 4))], "columns"),
        ([np.full((2, 3), np.nan)], "NaN"),
        ([np.ones((2, 3), complex)], "real"),
        ([np.ones((2, 3, 4))], "shape"),
    ],
)
def test_bad_streams_are_refused(batches, message):
    with pytest.raises(ValueError, match=message):
        lt.online_power_method(batches, 1)


def test_frames_give_their_labels_and_must_keep_their_order_of_columns():
    frame = pd.DataFrame(np.random.default_rng(0).exponential(size=(50, 3)), columns=list("abc"))
    assert lt.online_power_method([frame, frame], 1).factor(2).index.tolist() == list("abc")
    with pytest.raises(ValueError, match="same order"):
        lt.online_power_method([frame, frame[list("cba")]], 1)
