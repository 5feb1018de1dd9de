import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.utils.estimator_checks import check_estimator

import latent_tensor as lt
from latent_tensor.datasets import make_sparse_codes
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.dictionary.batches import Batches
from latent_tensor.models.dictionary.coding import encode
from latent_tensor.models.dictionary.start import rough_atoms

ROOT = Path(__file__).parents[2]
SMALL = make_sparse_codes(3000, 16, 24, 2, noise=0.05)


def cosines(truth, found):
    return lt.metrics.match_directions(truth, found)[1]


@pytest.fixture(scope="module")
def model():
    return lt.SparseCoding(24, 2).fit(SMALL.data)


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize(("d", "k", "s"), [(32, 64, 3), (32, 128, 3), (64, 128, 5), (64, 256, 5)])
def test_every_planted_atom_is_found(d, k, s, skewed):
    truth = make_sparse_codes(50 * k, d, k, s, skewed=skewed, noise=0.1)
    fitted = lt.SparseCoding(k, s).fit(truth.data)
    assert cosines(truth.atoms, fitted.components_).min() > 0.99
    assert fitted.converged_ and not fitted.notes_
    assert not skewed or (fitted.transform(truth.data[:2000]).sum(axis=0) > 0).all()


def test_atoms_are_found_when_sparsity_varies_and_use_is_unequal():
    rng, truth = np.random.default_rng(0), make_sparse_codes(zipf=0.7, noise=0.1)
    varied = (rng.random((10_000, 64)) < 0.04) * rng.laplace(size=(10_000, 64)) @ truth.atoms
    for data, n_nonzero in (truth.data, 3), (varied, 4):
        fitted = lt.SparseCoding(64, n_nonzero).fit(data)
        assert cosines(truth.atoms, fitted.components_).min() > 0.99


@pytest.mark.parametrize(("d", "k", "s", "asked"), [(32, 64, 3, 5), (12, 24, 3, 3)])
def test_spare_non_zeros_and_few_dimensions_leave_no_blends(d, k, s, asked):
    truth = make_sparse_codes(6000, d, k, s, noise=0.1)
    assert cosines(truth.atoms, lt.SparseCoding(k, asked).fit(truth.data).components_).min() > 0.99


@pytest.mark.parametrize("size", [10, 1e4, 1e30])
def test_outliers_take_no_atoms(size):
    data = SMALL.data.astype(np.float32)
    data[::50] = size * data.std() * np.random.default_rng(0).normal(size=data[::50].shape)
    assert cosines(SMALL.atoms, lt.SparseCoding(24, 2).fit(data).components_).min() > 0.99


def test_rare_events_in_faint_noise_are_not_taken_for_outliers():
    data = np.random.default_rng(0).normal(0, 1e-3, (10_000, 16))
    data[::25] += SMALL.data[:400]
    assert cosines(SMALL.atoms, lt.SparseCoding(24, 2).fit(data).components_).min() > 0.99


@pytest.mark.parametrize("offset", [1, 1e4, np.random.default_rng(0).normal(size=(3000, 1))])
def test_an_offset_takes_one_atom_and_leaves_the_others(offset):
    fitted = lt.SparseCoding(25, 3).fit((SMALL.data + offset).astype(np.float32))
    across = np.eye(16) - 1 / 16
    assert fitted.components_[0].sum() > 3.99
    assert cosines(SMALL.atoms @ across, fitted.components_[1:] @ across).min() > 0.99


@pytest.mark.parametrize("skewed", [False, True])
def test_the_pure_estimate_improves_with_the_sample(skewed):
    errors = []
    for n in 2000, 32_000:
        truth = make_sparse_codes(n, 12, 18, 2, skewed=skewed)
        fitted = lt.SparseCoding(18, 2, refine=False).fit(truth.data)
        errors.append(1 - cosines(truth.atoms, fitted.components_).mean())
    assert errors[1] < min(errors[0] / 5, 0.001)


def test_the_moment_start_is_nearer_than_samples_are():
    truth = make_sparse_codes(5000)
    start = rough_atoms(Batches(truth.data, 3, np.random.default_rng(0), Cpu()), 72)
    assert np.median(cosines(truth.atoms, start)) > 0.95
    assert np.median(cosines(truth.atoms, truth.data[:72])) < 0.9


def test_real_data_are_coded_far_better_than_by_as_many_principal_axes():
    photo = load_sample_image("flower.jpg").mean(axis=2)
    patches = extract_patches_2d(photo, (6, 6), max_patches=6000, random_state=0).reshape(-1, 36)
    for data in patches, load_digits().data:
        seen, unseen = data[::2], data[1::2]
        axes = np.linalg.svd(seen, full_matrices=False)[2][:4]
        left = 1 - ((unseen @ axes.T) ** 2).sum() / (unseen**2).sum()
        fitted = lt.SparseCoding(48, 4).fit(seen)
        assert 1 - fitted.score(unseen) < 0.6 * left and not fitted.notes_


def test_batches_estimate_the_second_moment_without_bias():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((500, 3)) * rng.exponential(size=(500, 1)) ** 2
    batches = Batches(data, 1, rng, Cpu(), wild_share=0)
    rows = np.vstack([batches.read(batches.draw(100))[:, :3] for _ in range(400)])
    np.testing.assert_allclose(rows.T @ rows / 400, data.T @ data / (data**2).sum(), atol=0.01)


def test_threads_and_scale_change_nothing_and_the_data_are_only_read(model):
    data = make_sparse_codes(noise=0.1).data
    data.flags.writeable = False
    one, three = (lt.SparseCoding(64, 3, n_jobs=n).fit(data) for n in (1, 3))
    np.testing.assert_array_equal(one.components_, three.components_)
    np.testing.assert_array_equal(one.transform(data), three.transform(data))
    for scale in 1e-200, 1e-6, 1e6, 1e200:
        scaled = lt.SparseCoding(24, 2).fit(SMALL.data * scale)
        np.testing.assert_allclose(scaled.components_, model.components_, atol=1e-3)


def test_codes_are_ordered_and_give_the_samples_back(model):
    codes = model.sparse_transform(SMALL.data)
    energies = (codes.toarray() ** 2).sum(axis=0)
    assert (np.diff(energies) < 0.01 * energies[1:]).all()
    residuals = model.inverse_transform(codes) - SMALL.data
    explained = 1 - (residuals**2).sum() / (SMALL.data**2).sum()
    assert model.score(SMALL.data) == pytest.approx(explained)
    best = encode(SMALL.data, SMALL.atoms, 2, Cpu()) @ SMALL.atoms - SMALL.data
    assert (residuals**2).sum() < 1.05 * (best**2).sum()
    with pytest.raises(ValueError, match="each of the 24 atoms"):
        model.inverse_transform(SMALL.data)


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize(
    ("data", "note"),
    [
        (SMALL.data[:1], "too few samples"),
        (SMALL.data[:20], "too few samples"),
        (np.ones((200, 4)), "rank 1"),
        (np.ones((200, 4)), "No sample uses"),
        (SMALL.data[:, :2] @ SMALL.atoms[:2], "rank 2"),
        (np.random.default_rng(0).normal(size=(3000, 10)), "do not look sparse"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_failed_condition_is_named_and_the_atoms_are_valid(data, note, refine):
    fitted = lt.SparseCoding(12, 2, refine=refine).fit(data)
    assert note in " ".join(fitted.notes_)
    np.testing.assert_allclose(np.linalg.norm(fitted.components_, axis=1), np.ones(12))


@pytest.mark.parametrize(
    ("sizes", "data", "message"),
    [
        ((3, 4), SMALL.data, "n_nonzero=4 is more than n_atoms=3"),
        ((10**6, 2), SMALL.data, "n_atoms must be"),
        ((4, 0), SMALL.data, "n_nonzero must be"),
        ((4, 2), np.zeros((9, 3)), "Every value is zero"),
        ((4, 2), np.full((9, 3), np.nan), "NaN"),
    ],
)
def test_a_refused_fit_leaves_the_model_as_it_was(model, sizes, data, message):
    copy = pickle.loads(pickle.dumps(model)).set_params(n_atoms=sizes[0], n_nonzero=sizes[1])
    with pytest.raises(ValueError, match=message):
        copy.fit(data)
    assert copy.set_params(n_nonzero=2).score(SMALL.data) == model.score(SMALL.data)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_accepts_it():
    check_estimator(lt.SparseCoding(4, 2))


def test_a_saved_model_keeps_its_columns_and_codes(tmp_path):
    frame = pd.DataFrame(SMALL.data).add_prefix("x")
    fitted = lt.SparseCoding(24, 2).fit(frame)
    fitted.save(tmp_path / "atoms.lt")
    codes = lt.load(tmp_path / "atoms.lt").set_output(transform="pandas").transform(frame)
    np.testing.assert_array_equal(codes, fitted.transform(frame))
    assert codes.columns[-1] == "sparsecoding23"
    fitted.components_ = 2 * fitted.components_
    fitted.save(tmp_path / "atoms.lt")
    with pytest.raises(ValueError, match="damaged"):
        lt.load(tmp_path / "atoms.lt")


def test_the_first_file_format_opens():
    loaded = lt.load(ROOT / "tests/storage/sparse_coding_v1.lt")
    codes = loaded.transform(3 * loaded.components_[[5]] - loaded.components_[[2]])
    np.testing.assert_allclose(codes[0], np.bincount([5, 2], [3, -1], 24), atol=1e-12)


def test_the_recipe_recovers_its_atoms():
    assert runpy.run_path(ROOT / "models/sparse-coding/recipe.py")["cosines"].min() > 0.99


def test_planted_data_are_their_codes_times_their_atoms():
    truth = make_sparse_codes(500, 5, 9, 4, skewed=True, zipf=1)
    codes = truth.codes.toarray()
    np.testing.assert_allclose(codes @ truth.atoms, truth.data)
    assert ((codes > 0).sum(axis=1) == 4).all()
    assert (codes[:, 0] > 0).sum() > 3 * (codes[:, -1] > 0).sum()
