import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latent_tensor as lt
from latent_tensor.sketching import SymmetricSketch, TensorSketch
from latent_tensor.storage import read_archive, write_archive
from latent_tensor.tensors import CP, Dense, OuterSum, SparseTensor

sketch_of, sketch_samples = TensorSketch.from_tensor, TensorSketch.from_samples


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def cells(hashes, row):
    """Each index with its place and sign."""
    for index in itertools.product(*map(range, hashes.shape)):
        place = sum(b[row, i] for b, i in zip(hashes.buckets, index, strict=True))
        sign = np.prod([s[row, i] for s, i in zip(hashes.signs, index, strict=True)])
        yield index, place % hashes.length, sign


def slow_table(array, hashes):
    table = np.zeros((hashes.n_repetitions, hashes.length))
    for row in range(len(table)):
        for index, place, sign in cells(hashes, row):
            table[row, place] += sign * array[index]
    return table


def slow_decoding(sketch, row):
    array = np.zeros(sketch.shape)
    for index, place, sign in cells(sketch.hashes, row):
        array[index] = sign * sketch.table[row, place]
    return array


@pytest.mark.parametrize("length", [1, 5, 512])
@pytest.mark.parametrize("shape", [(7,), (3, 12), (4, 1, 6), (5, 5, 5), (2, 3, 2, 1, 2, 3)])
def test_every_form_of_a_tensor_has_the_table_of_the_definition(shape, length):
    model = CP(normal(3), [normal(size, 3, seed=m) for m, size in enumerate(shape)])
    array = model.to_dense()
    forms = [array, np.asfortranarray(array), model]
    forms += [SparseTensor(np.argwhere(array), array.ravel(), shape)]
    forms += [Dense(array)] * (len(shape) > 1)
    sketches = [sketch_of(form, length, n_repetitions=2) for form in forms]
    views = [factor.T for factor in model.factors]
    sketches += [sketch_samples(views, length, weights=model.weights, n_repetitions=2)]
    expected = slow_table(array, sketches[0].hashes)
    for sketch in sketches:
        assert np.allclose(sketch.table, expected)


@pytest.mark.parametrize("shape", [(3, 12), (4, 1, 6), (3, 2, 4, 3)])
def test_entries_are_medians_and_contractions_means_over_the_decoded_tensors(shape):
    sketch = sketch_of(normal(*shape), 9, n_repetitions=3)
    decoded = [slow_decoding(sketch, row) for row in range(3)]
    factors = [normal(size, 5, seed=size) for size in shape]
    assert np.allclose(sketch.to_dense(), np.median(decoded, axis=0))
    for mode in range(len(shape)):
        expected = np.mean([Dense(array).contract(factors, mode) for array in decoded], axis=0)
        assert np.allclose(sketch.contract(factors, mode), expected, atol=1e-3)


@pytest.mark.parametrize("order", [3, 4])
def test_a_symmetric_sketch_averages_over_the_open_mode(order):
    sketch = sketch_samples(normal(6, 4), 16, order=order, n_repetitions=1)
    decoded, factors = Dense(slow_decoding(sketch, 0)), [normal(4, 3)] * order
    expected = np.mean([decoded.contract(factors, mode) for mode in range(order)], axis=0)
    assert np.allclose(sketch.along(factors[0]), expected, atol=1e-3)
    assert np.allclose(sketch.contract(factors, 1), expected, atol=1e-3)


def test_symmetry_is_seen_in_any_form():
    terms = OuterSum(normal(9, 4), normal(9, 4, seed=1))
    array = terms.to_dense()
    for form in (array, array.astype(np.float32), terms, CP(None, [normal(4, 2)] * 3)):
        assert isinstance(sketch_of(form), SymmetricSketch)
    assert np.allclose(sketch_of(terms).table, sketch_of(array).table)
    array[0, 0, 1] += 0.1
    assert not isinstance(sketch_of(array), SymmetricSketch)


def test_contraction_error_is_as_stated_and_halves_at_four_times_the_length():
    array, factors = normal(40, 40, 40), [np.linalg.qr(normal(40, 20, seed=m))[0] for m in range(3)]
    exact = Dense(array).contract(factors, 0)
    for length in (256, 1024):
        sketch = sketch_of(array, length)
        error = np.std(sketch.contract(factors, 0) - exact)
        assert error == pytest.approx(np.linalg.norm(array) / (8 * length) ** 0.5, rel=0.15)
        assert sketch.norm() == pytest.approx(np.linalg.norm(array), rel=0.05)


@pytest.mark.parametrize("size", [8, 60])  # multiplied out, and by FFT
def test_merged_batches_equal_the_whole_at_any_n_jobs(size):
    samples, weights = normal(2500, size), normal(2500, seed=1)
    whole = sketch_samples(samples, 32, weights=weights, n_jobs=2)
    parts = [slice(0), slice(900), slice(900, None)]
    merged = sum(
        sketch_samples(sparse.csr_array(samples[p]), 32, weights=weights[p]) for p in parts
    )
    assert isinstance(merged, SymmetricSketch)
    assert np.allclose(merged.table, whole.table)
    assert np.array_equal(sketch_samples(samples, 32, weights=weights, n_jobs=1).table, whole.table)
    assert np.allclose((np.float64(3) * whole - merged / 2).table, 2.5 * whole.table)


def test_a_huge_sparse_tensor_gives_its_entries_back():
    indices = np.array([[1, 2, 3, 99_999], [5, 5, 0, 7], [0, 0, 0, 0]])
    tensor = SparseTensor(indices[:2], [2.0, -3.0], (100_000,) * 4)
    assert np.allclose(sketch_of(tensor, 64, n_repetitions=3).at(indices), [2, -3, 0])


@pytest.mark.parametrize("scale", [0, 1e-150, 1e150])
def test_scale_carries_through(scale):
    array = normal(3, 4, 5)
    assert sketch_of(scale * array).norm() == pytest.approx(
        scale * sketch_of(array).norm(), 1e-9, 0
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: sketch_of(a) + sketch_of(a, random_state=1), "different hashes"),
        (lambda a: sketch_of(a, 8) + sketch_of(a, 16), "differ in length, 8 and 16"),
        (lambda a: sketch_of(a) - sketch_of(a.T), "differ in shape"),
        (lambda a: sketch_of(np.ma.masked_less(a, 0)), "every entry"),
        (lambda a: sketch_of(a, 2**40), "limit"),
        (lambda a: sketch_of(a).as_symmetric(), "cannot be symmetric"),
        (lambda a: sketch_of(a).contract([a, a], 0), "Vectors of shape"),
        (lambda a: sketch_samples(a * np.inf), "infinity"),
        (lambda a: sketch_samples(np.ma.masked_less(a, 0)), "every entry"),
        (lambda a: sketch_samples(a * 1j), "real numbers"),
        (lambda a: sketch_samples(a[0]), "rows of a matrix"),
        (lambda a: sketch_samples([a, a.T]), "a row for each sample"),
        (lambda a: sketch_samples([a, a], order=3), "2 views"),
        (lambda a: sketch_samples(a, weights=[1]), "as many weights"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(normal(3, 4))


def test_a_saved_or_pickled_sketch_keeps_its_kind_labels_and_hashes(tmp_path):
    labels = (pd.Index(["a", "b", "c"], name="word"),) * 2
    for sketch in (sketch_samples(normal(5, 3)), replace(sketch_of(normal(3, 3)), labels=labels)):
        sketch.save(tmp_path / "sketch.lt")
        for loaded in (lt.load(tmp_path / "sketch.lt"), pickle.loads(pickle.dumps(sketch))):
            assert type(loaded) is type(sketch)
            assert (loaded - sketch).norm() == 0
    assert lt.load(tmp_path / "sketch.lt").labels[1].equals(labels[1])


def test_a_file_with_a_bucket_past_the_table_is_refused(tmp_path):
    sketch_of(normal(3, 4), 8).save(path := tmp_path / "sketch.lt")
    archive = read_archive(path)
    archive.arrays["buckets1"][0, 0] = 8
    with path.open("wb") as file:
        write_archive(archive, file)
    with pytest.raises(ValueError, match="damaged"):
        lt.load(path)
