import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.storage import replacing


@pytest.fixture
def saved(tmp_path, themed_texts):
    preparation = lt.TextPreparation(stop_words=["tax"])
    model = lt.TopicModel(np.int64(3), preparation=preparation, random_state=4).fit(themed_texts[0])
    model.save(tmp_path / "model.lt")
    return model, tmp_path / "model.lt"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as folder:
        members = {member: folder.read(member) for member in folder.namelist()}
    with zipfile.ZipFile(path, "w") as folder:
        for member, content in members.items():
            folder.writestr(member, change(content) if member == name else content)


def test_a_model_comes_back_whole(saved, themed_texts):
    model, path = saved
    loaded = lt.load(path)
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_equal(
        vars(vars(loaded).pop("diagnostics_")), vars(vars(model).pop("diagnostics_"))
    )
    np.testing.assert_equal(vars(loaded), vars(model))
    np.testing.assert_array_equal(
        loaded.transform(themed_texts[0]), model.transform(themed_texts[0])
    )
    pd.testing.assert_frame_equal(loaded.topics(), model.topics())


def test_a_file_of_format_one_opens():
    model = lt.load(Path(__file__).with_name("topic_model_v1.lt"))
    topic = model.transform(["The puppy and the kitten"]).argmax()
    assert "puppy" in model.topics(12)["words"][topic]


def test_a_custom_tokenizer_must_be_given_again(tmp_path, themed_texts):
    texts = themed_texts[0]
    model = lt.TopicModel(3, tokenizer=str.split).fit(texts)
    model.save(tmp_path / "model.lt")
    with pytest.raises(ValueError, match="tokenizer="):
        lt.load(tmp_path / "model.lt").transform(texts)
    loaded = lt.load(tmp_path / "model.lt", tokenizer=str.split)
    np.testing.assert_array_equal(loaded.transform(texts), model.transform(texts))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_damaged_file_is_an_error_or_the_same_model(saved):
    (model, path), rng = saved, np.random.default_rng(0)
    content = path.read_bytes()
    for position in rng.integers(len(content), size=200):
        flipped = content[:position] + bytes([content[position] ^ 0x55]) + content[position + 1 :]
        for damaged in flipped, content[:position]:
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(lt.load(path).components_, model.components_)
            except ValueError as error:
                assert str(path) in str(error)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda x: json.dumps(json.loads(x) | {"version": 99}), "Upgrade"),
        ("model.json", lambda x: json.dumps(json.loads(x) | {"kind": "Other"}), "Other"),
        ("model.json", lambda x: "[" * 100_000, "damaged"),
        ("prior.npy", lambda x: npy(np.ones(2)), "shape"),
        ("prior.npy", lambda x: npy(np.full(3, np.nan)), "probabilities"),
        ("prior.npy", lambda x: npy(np.array([{}], object)), "not numeric"),
        (
            "prior.npy",
            lambda x: x.replace(b"(3,), }" + b" " * 12, b"(3000000000000,), }"),
            "damaged",
        ),
    ],
)
def test_a_false_file_is_refused(saved, name, change, message):
    rewrite(saved[1], name, change)
    with pytest.raises(ValueError, match=message):
        lt.load(saved[1])
