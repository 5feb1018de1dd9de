import runpy
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt


@pytest.fixture(scope="module")
def model():
    return lt.SentenceEmbedding(2, n_dimensions=4).fit(lt.datasets.make_sentences(40).sentences)


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    words = ["a", "be", "cat", "dog", "12", "not"]
    return [[rng.choice(words, rng.integers(9)).tolist() for _ in range(150)] for _ in range(2)]


@cache
def longest_common(a, b):
    if not (a and b):
        return 0
    if a[0] == b[0]:
        return 1 + longest_common(a[1:], b[1:])
    return max(longest_common(a[1:], b), longest_common(a, b[1:]))


def runs(words, length):
    return Counter(tuple(words[i : i + length]) for i in range(len(words) - length + 1))


def test_shared_amounts_match_plain_counting(model, pairs):
    for a, b, (_, row) in zip(*pairs, model.pair_features(*pairs).iterrows(), strict=True):
        for name, length in ("stems", 1), ("runs2", 2), ("runs3", 3), ("runs4", 4):
            x, y = runs(a, length), runs(b, length)
            assert round(row[f"overlap_{name}_shared"] ** 2) == (x & y).total()
            left = max((x - y).total(), (y - x).total())
            assert round(row[f"overlap_{name}_unshared_max"] ** 2) == left
        letters = Counter("".join(a)) & Counter("".join(b))
        assert round(row["overlap_letters_shared"] ** 2) == letters.total()
        assert round(row["overlap_aligned_shared"] ** 2) == longest_common(tuple(a), tuple(b))


def test_a_worked_example(model):
    first = "On Friday shares rose 2.5 points, he said"
    second = "Shares fell 3 points, he says, not smiling today"
    row = model.pair_features([first], [second]).iloc[0]
    expected = {
        "gaps_min": 2 / 2,
        "gaps_max": 3 / 2,
        "gaps_of_one_max": 1 / 2,
        "gaps_at_start_max": 2**0.5,
        "gaps_at_end_min": 1,
        "gaps_at_end_max": 4**0.5,
        "gaps_swapped_max": 6**0.5,
        "numbers_unshared_min": 1,
        "negations_unshared_max": 1,
        "aligned_runs": 2 / 2,
        "edits": 2 / 2,
        "edited": 3**0.5,
    }
    assert {name: row[f"overlap_{name}"] for name in expected} == pytest.approx(expected)


def test_features_depend_on_neither_the_order_of_a_pair_nor_the_batch(model, pairs):
    first, second = pairs
    table = model.pair_features(first, second, coordinates=True)
    assert table.equals(model.pair_features(second, first, coordinates=True))
    for i in range(5):
        alone = model.pair_features(first[i : i + 1], second[i : i + 1], coordinates=True)
        assert np.array_equal(alone, table[i : i + 1])


def test_without_overlap_features_come_from_the_vectors_alone(model, pairs):
    table = model.pair_features(*pairs, overlap=False, coordinates=True)
    u, v = map(model.transform, pairs)
    assert table.columns.str.startswith("embedding_").all()
    assert np.allclose(table.iloc[:, 12:], 0.3 * np.hstack([abs(u - v), u * v]))
    assert np.allclose(table["embedding_stems_shared"] ** 2, np.minimum(u, v)[:, 4:].sum(axis=1))


def test_rows_keep_the_first_index_and_are_finite_for_any_text(model):
    first = pd.Series([None, "", "word " * 2000, "a b"], list("wxyz"))
    table = model.pair_features(first, (x for x in [None, "a", "word " * 900, "a b"]))
    assert table.index.equals(first.index)
    assert np.isfinite(table).all(axis=None)
    for nothing in [], [""]:
        assert model.pair_features(nothing, nothing).shape == (len(nothing), table.shape[1])


def test_unequal_lists_and_bare_strings_are_refused(model):
    with pytest.raises(ValueError, match="as many"):
        model.pair_features(["a", "b"], ["a"])
    with pytest.raises(ValueError, match="one string"):
        model.pair_features("a b", "a c")


def test_the_recipe_tells_planted_paraphrases():
    assert runpy.run_path(Path(__file__).parents[2] / "models/sentences/recipe.py")["score"] > 0.85
