import numpy as np
import pytest
from scipy import sparse

from latent_tensor.sketching import CountSketch


@pytest.mark.parametrize("n_repetitions", [1, 4])
def test_every_form_of_data_is_multiplied_by_the_same_sign_matrix(n_repetitions):
    sketch = CountSketch(50, 7, n_repetitions=n_repetitions)
    matrix = sketch.to_sparse().toarray()
    blocks = abs(matrix).reshape(n_repetitions, 7, 50)
    assert np.allclose(blocks.sum(axis=1), n_repetitions**-0.5)
    assert ((blocks > 0).sum(axis=1) == 1).all()
    data = np.random.default_rng(0).integers(0, 9, (50, 6)).astype(np.uint8)
    for form in (data, data[:, 0], data[:, ::2], np.asfortranarray(data), data.tolist()):
        assert np.allclose(sketch @ form, matrix @ form)
    assert np.allclose((sketch @ sparse.csr_array(data)).toarray(), matrix @ data)


def test_many_batches_give_one_result_at_any_n_jobs():
    data = np.random.default_rng(0).standard_normal((40_000, 5))
    one, two = (CountSketch(len(data), 64, n_jobs=n) for n in (1, 2))
    assert np.array_equal(one @ data, two @ data)
    assert np.allclose(one @ data, one.to_sparse() @ data)


def test_squared_norms_are_unbiased_with_the_textbook_variance():
    x = np.ones(100) / 10
    sketches = (CountSketch(100, 8, n_repetitions=2, random_state=seed) for seed in range(600))
    squares = np.array([((sketch.to_sparse() @ x) ** 2).sum() for sketch in sketches])
    assert squares.mean() == pytest.approx(1, abs=0.05)
    assert squares.var() == pytest.approx(2 / 16, rel=0.25)


def test_sketched_least_squares_is_near_the_best():
    rng = np.random.default_rng(0)
    design, response = rng.standard_normal((5000, 10)), rng.standard_normal(5000)
    design[:10] += 1e3 * np.eye(10)  # rows that a uniform sample would miss
    sketch = CountSketch(5000, 50, n_repetitions=8)
    best = np.linalg.lstsq(design, response)[1][0]
    found = np.linalg.lstsq(sketch @ design, sketch @ response)[0]
    assert ((design @ found - response) ** 2).sum() < 1.1 * best


def test_a_few_large_entries_are_recovered():
    x = np.zeros((2000, 2))
    x[[3, 700, 1999], 0], x[5, 1] = [5, -7, 2], 1
    sketch = CountSketch(2000, 256, n_repetitions=9)
    assert np.allclose(sketch.recover(sketch @ x), x)
    assert np.allclose(sketch.recover(sketch @ x[:, 0]), x[:, 0])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="5 rows"):
        CountSketch(5, 3) @ np.ones((4, 2))
    with pytest.raises(ValueError, match="real numbers"):
        CountSketch(5, 3) @ np.ones(5, complex)
    with pytest.raises(ValueError, match="length"):
        CountSketch(5, 0)
    with pytest.raises(ValueError, match="limit"):
        CountSketch(10**12, 3)
