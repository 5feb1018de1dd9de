from itertools import product

import numpy as np
import pytest

import latent_tensor as lt


@pytest.mark.parametrize("shape", [(30, 4), (9, 1), (5, 5), (12, 7)])
@pytest.mark.parametrize("tol", [0.05, 0])
def test_no_exchange_of_one_row_gains_volume(shape, tol):
    matrix = np.random.default_rng(0).standard_normal(shape)
    before = matrix.copy()
    rows, coefficients = lt.maxvol(matrix, tol=tol)
    volume = abs(np.linalg.det(matrix[rows]))
    for place, row in product(range(shape[1]), range(shape[0])):
        other = rows.copy()
        other[place] = row
        assert abs(np.linalg.det(matrix[other])) <= volume * (1 + tol + 1e-9)
    np.testing.assert_allclose(coefficients, matrix @ np.linalg.inv(matrix[rows]), atol=1e-12)
    np.testing.assert_array_equal(matrix, before)


def test_a_negative_determinant_counts_by_its_size():
    assert lt.maxvol([[1, 0], [0, 1], [0, -9]]).rows.tolist() == [0, 2]


def test_neither_scale_nor_condition_matters():
    matrix = np.vander(np.linspace(0, 1, 200), 14) * np.logspace(-200, 200, 14)
    rows, coefficients = lt.maxvol(matrix)
    assert len(rows) == 14 and abs(coefficients).max() <= 1.05
    assert abs((coefficients @ matrix[rows] - matrix) / matrix[-1]).max() < 1e-13


def test_dependent_columns_give_fewer_rows():
    matrix = np.arange(30).reshape(10, 3)
    rows, coefficients = lt.maxvol(matrix)
    assert rows.tolist() == [0, 9] and len(lt.maxvol(np.zeros((4, 2))).rows) == 1
    np.testing.assert_allclose(coefficients @ matrix[rows], matrix, atol=1e-13)


@pytest.mark.parametrize("bad", [[1, 2], [[np.nan]], [[1j]], np.ones((0, 2))])
def test_what_is_no_finite_matrix_is_refused(bad):
    with pytest.raises(ValueError, match="maxvol needs"):
        lt.maxvol(bad)
