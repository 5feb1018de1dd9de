from functools import reduce

import numpy as np
import pytest
from scipy import sparse

import latent_tensor as lt

SIDES = [((3,), (4,)), ((2, 3, 2), (3, 1, 4)), ((8, 8, 8), (8, 8, 8))]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def close(found, wanted):
    np.testing.assert_allclose(np.asarray(found), wanted, atol=1e-11 * abs(wanted).max())


def two_terms(rows, columns):
    """A sum of two Kronecker products, and its array."""
    terms = [[normal(m, n, seed=s) for m, n in zip(rows, columns, strict=True)] for s in (0, 1)]
    first, second = map(lt.TrainMatrix.kronecker, terms)
    return first + second, sum(reduce(np.kron, term) for term in terms)


@pytest.mark.parametrize(("rows", "columns"), SIDES)
def test_products_match_those_of_the_array(rows, columns):
    matrix, dense = two_terms(rows, columns)
    close(matrix, dense)
    batch, left = normal(dense.shape[1], 70), normal(5, len(dense))
    close(matrix @ batch, dense @ batch)
    close(matrix @ batch[:, 0], dense @ batch[:, 0])
    close(left @ matrix, left @ dense)
    assert (matrix @ batch[:, :0]).shape == (len(dense), 0)
    train = lt.tensor_train(batch[:, 0].reshape(columns), 2)
    close(matrix @ train, (dense @ train.to_dense().ravel()).reshape(rows))
    close(matrix.T @ matrix, dense.T @ dense)
    close(2 * matrix - matrix / 2, 1.5 * dense)
    close(matrix.contract([left.T, None], 1), dense.T @ left.T)
    close(matrix.at([[2, 1], [0, 3]]), dense[[2, 0], [1, 3]])
    assert matrix.norm() == pytest.approx(np.linalg.norm(dense))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rows", "columns"), SIDES[:2])
def test_an_array_gives_back_its_ranks_as_does_rounding(rows, columns, form):
    matrix, dense = two_terms(rows, columns)
    for found in (
        lt.TrainMatrix.from_dense(form(dense), rows, columns),
        (matrix / 2 + matrix / 2).round(),
    ):
        close(found, dense)
        assert found.rank == matrix.rank
    cut = lt.TrainMatrix.from_dense(form(dense), rows, columns, rank=1)
    assert cut.error == pytest.approx(np.linalg.norm(cut.to_dense() - dense) / matrix.norm())


def test_terms_give_the_sum_of_their_kronecker_products():
    rng, shape = np.random.default_rng(0), (2, 3, 2, 2, 1)
    pool = [[normal(n, n, seed=s) for s in (0, 1)] for n in shape]
    terms = [
        (rng.normal(), {m: pool[m][rng.integers(2)] for m in rng.permutation(5)[: rng.integers(5)]})
        for _ in range(60)
    ]
    products = (
        c * reduce(np.kron, [f.get(m, np.eye(n)) for m, n in enumerate(shape)]) for c, f in terms
    )
    close(lt.TrainMatrix.from_terms(shape, terms), sum(products))
    assert lt.TrainMatrix.from_terms(shape, []).norm() == 0


def test_a_kronecker_sum_has_rank_two_and_the_identity_changes_nothing():
    a, b = normal(2, 2), normal(3, 3)
    matrix = lt.TrainMatrix.kronecker_sum([a, b])
    close(lt.TrainMatrix.identity((2, 3)) @ matrix, np.kron(a, np.eye(3)) + np.kron(np.eye(2), b))
    large = lt.TrainMatrix.kronecker_sum([a] * 100)
    assert max(large.rank) == 2 and large.shape == (2**100, 2**100) and len(repr(large)) < 300


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x @ np.ones(5), "as many rows"),
        (lambda x: x @ x.identity((3, 2)), "do not fit"),
        (lambda x: x + x.identity((3, 2)), "differ"),
        (lambda x: x.from_dense(np.eye(6), (2, 2)), "factors"),
        (lambda x: x.from_terms((2, 3), [(1, {2: np.eye(2)})]), "mode"),
        (lambda x: x.from_terms((2, 3), [(1, {1: np.eye(2)})]), "size 3"),
        (lambda x: x.from_terms((2, 3), [{1: np.eye(3)}]), "pair"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make(lt.TrainMatrix.identity((2, 3)))
