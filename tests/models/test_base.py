import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import latent_tensor as lt
from latent_tensor.storage import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("error")
DATA = lt.datasets.make_sources(500, 3).data
FRAME = pd.DataFrame(DATA, columns=list("abc"))


class Labelled(lt.ICA):
    def __init__(self, label=print):
        super().__init__(2)
        self.label = label


def reopened(model, folder):
    model.save(folder / "model.lt")
    return lt.load(folder / "model.lt")


def test_a_subclass_with_its_own_parameters_opens_as_the_model_that_it_extends(tmp_path):
    loaded = reopened(model := Labelled().fit(DATA), tmp_path)
    assert type(loaded) is lt.ICA and loaded.n_components == 2
    np.testing.assert_array_equal(loaded.transform(DATA), model.transform(DATA))


def test_numpy_scalars_are_saved_as_numbers_and_the_machine_is_left_out(tmp_path):
    model = lt.ICA(np.int32(3), refine=np.True_, random_state=np.uint8(4), n_jobs=np.int64(1))
    expected = lt.ICA(3, random_state=4).get_params()
    assert reopened(model.fit(DATA), tmp_path).get_params() == expected
    model.set_params(random_state=np.random.default_rng(0))
    assert reopened(model, tmp_path).random_state is None


def test_a_pickle_and_a_file_keep_columns_notes_and_results(tmp_path):
    with pytest.warns(UserWarning, match="rank 3") as caught:
        model = lt.ICA(5).fit(FRAME)
    assert caught[0].filename == __file__
    for copy in pickle.loads(pickle.dumps(model)), reopened(model, tmp_path):
        assert copy.notes_ == model.notes_ and list(copy.feature_names_in_) == list("abc")
        np.testing.assert_array_equal(copy.transform(FRAME), model.transform(FRAME))


@pytest.mark.parametrize(
    "damage",
    [
        lambda values, _: values["fitted"].pop("mean_"),
        lambda values, _: values["fitted"].update(
            mean_={"labels": {"range": [0, 3, 1], "name": 0}}
        ),
        lambda values, _: values["fitted"].update(n_iter_=np.nan),
        lambda values, _: values["parameters"].update(colour="red"),
        lambda values, _: values.update(columns=["a"]),
        lambda values, _: values.update(n_features=10**12, columns=None),
        lambda _, arrays: arrays.pop("mixing_"),
        lambda _, arrays: arrays.update(mean_=np.zeros(4)),
        lambda _, arrays: arrays.update(mean_=np.full(3, np.inf)),
        lambda _, arrays: arrays.update(levels_=-arrays["levels_"]),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    lt.ICA().fit(FRAME).save(path := tmp_path / "model.lt")
    archive = read_archive(path)
    damage(archive.values, archive.arrays)
    with path.open("wb") as file:
        write_archive(archive, file)
    with pytest.raises(ValueError, match="is damaged"):
        lt.load(path)


def test_a_failed_fit_leaves_the_model_as_it_was(tmp_path):
    fresh, fitted = lt.ICA(), lt.ICA().fit(FRAME)
    for model in fresh, fitted:
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match="constant"):
            model.fit(np.ones((9, 2)))
        assert pickle.dumps(model) == before
    with pytest.raises(NotFittedError):
        fresh.save(tmp_path / "model.lt")
    assert not list(tmp_path.iterdir())


def test_plain_arrays_get_the_checks_that_frames_get():
    model = lt.ICA().fit(FRAME)
    with pytest.warns(UserWarning, match="feature names"):
        model.transform(DATA)
    assert not hasattr(model.fit(DATA), "feature_names_in_")
    for data, message in [
        (np.ones((5, 2)), "expecting 3 features"),
        (np.full((5, 3), np.nan), "NaN"),
        (np.ones((0, 3)), "0 sample"),
        (np.ma.masked_less(DATA, 0), "masked"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.transform(data)
