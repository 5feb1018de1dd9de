import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt

HEAD = "discount: 0.9\nvalues: reward\nstates: x y z\nactions: go R\nobservations: dark lit\n"
BODY = "T: * uniform\nO: * uniform\n"
ARRAYS = "start_", "transitions_", "emissions_", "rewards_"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "model.pomdp").write_bytes(text.encode())
        return lt.read_pomdp(tmp_path / "model.pomdp")

    return read


def paid(model):
    n_actions, n_states, n_observations = model.emissions_.shape
    return model.tables_.paid(*np.indices((n_actions, n_states, n_states, n_observations)))


def test_every_form_of_probability_is_read_and_later_lines_win(read):
    model = read(
        HEAD
        + """start: .2 .3 5e-1
        T: * identity  # a comment: with a colon
        T: go : x reset
        T:go:1
           0.333333 0.333333
           0.333333
        T: R  0 1 0  0 0 1  1 0 0
        T: R : z : * 0
        T: R : z : y 1
        O: * uniform
        O: go  1 0  0 1  1 0
        O: 1 : z 0.25 0.75
        O: go : z uniform"""
    )
    moves = [[[0.2, 0.3, 0.5], [1 / 3] * 3, [0, 0, 1]], [[0, 1, 0], [0, 0, 1], [0, 1, 0]]]
    np.testing.assert_allclose(model.transitions_, moves, rtol=1e-15)
    assert model.emissions_[:, :, 0].tolist() == [[1, 0, 0.5], [0.5, 0.5, 0.25]]
    assert (model.discount, list(model.actions_)) == (0.9, ["go", "R"])


@pytest.mark.parametrize(
    ("line", "weights"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: y", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: 1 0 0", [1, 0, 0]),
        ("start include: x 2", [1, 0, 1]),
        ("start exclude: x", [0, 1, 1]),
    ],
)
def test_every_form_of_start_is_read_anywhere_in_the_header(read, line, weights):
    for text in f"{HEAD}{line}\n{BODY}", f"{line}\n{HEAD}{BODY}":
        assert read(text).start_ == pytest.approx(np.divide(weights, sum(weights)))


@pytest.mark.parametrize("seed", range(20))
def test_random_reward_lines_equal_a_dense_array_and_survive_writing(read, tmp_path, seed):
    rng, dense, lines = np.random.default_rng(seed), np.zeros((2, 3, 3, 2)), []
    for _ in range(rng.integers(1, 9)):
        names = [rng.choice(["*", *map(str, range(n))]) for n in dense.shape[: rng.integers(2, 5)]]
        amounts = rng.standard_normal(dense.shape[len(names) :])
        dense[tuple(slice(None) if x == "*" else int(x) for x in names)] = amounts
        lines.append(f"R: {' : '.join(names)} {' '.join(map(str, amounts.ravel()))}")
    model = read(HEAD.replace("reward", "cost") + BODY + "\n".join(lines))
    np.testing.assert_array_equal(paid(model), -dense)
    np.testing.assert_allclose(model.rewards_, -dense.mean(axis=(2, 3)), atol=1e-15)
    model.write_pomdp(tmp_path / "again.pomdp")
    again = lt.read_pomdp(tmp_path / "again.pomdp")
    np.testing.assert_array_equal(paid(again), -dense)
    np.testing.assert_array_equal(again.rewards_, model.rewards_)


def test_rewards_on_all_four_axes_take_two_rows(read):
    head = "discount: 0.9 states: 200 actions: 2 observations: 500 T: * identity O: * uniform\n"
    model = read(head + "R: 1 : 7 : 7 : 3 1000")
    assert model.tables_.payoffs.values.shape == (2, 500)
    assert model.rewards_.sum() == model.rewards_[1, 7] == 2


def test_letter_case_and_line_ends_do_not_matter(read):
    text = "\ufeff" + (HEAD + BODY + "R: go : x : * : * 2\n").upper().replace("\n", "\r\n\r\n")
    assert read(text.replace("T:", "t:", 2)).rewards_.tolist() == [[2, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected 'discount:' before the end"),
        ("My model\n" + HEAD, "line 1: expected 'discount:' before 'My'"),
        (HEAD + "states: 2", "line 6: 'states:' stands twice"),
        (HEAD.replace("0.9", "9"), "line 1: the discount"),
        (HEAD.replace("y z", "y x"), "line 3: the names"),
        (HEAD.replace("x y z", "100000"), "past the limit"),
        (HEAD.replace("x y z", "9" * 400), "line 3: .* limit"),
        (HEAD + "start: 0.5 0.5 0 0\n" + BODY, "line 6: .* 4 numbers for 3 states"),
        (HEAD + "start: 1 1 1\n" + BODY, "line 6: .* sums to 3"),
        (HEAD + "start exclude: *\n" + BODY, "no state is left"),
        (HEAD + BODY + "T: go : w uniform", "line 8: 'w' is none of the states: x, y, z"),
        (HEAD + BODY + "T: go : 3 uniform", "line 8: '3' is none"),
        (HEAD + BODY + "T: go\n1 0 0\n.5 .4 0\n1 0 0", "line 10: the row 'T: go : y' sums to 0.9"),
        (HEAD + BODY + "O: R : x 2 -1", "line 8: .* negative"),
        (HEAD + BODY + "O: R : x 0,5 0,5", "line 8: .* decimal points"),
        (HEAD + BODY + "O: R : x 1\nR: * : * : * : * 1", "line 9: expected number 2 of 2"),
        (HEAD + BODY + "O: R : x 1 0 0", "line 8: .* too many numbers"),
        (HEAD + BODY + "R: * : * : * : * nan", "line 8: expected a number"),
        (HEAD + BODY + "R: go :", "ends within an entry"),
        (HEAD + BODY + "start: x", "line 8: 'start:' must stand once, above"),
        (HEAD + "T: * uniform", "no probabilities for 'O: go : x'"),
        (HEAD + BODY + '# latent_tensor: {"states": 3}', "comment does not fit"),
    ],
    ids=lambda x: x[-20:],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    "labels",
    [
        None,
        ["a", "b-1", "nan"],
        ["two words", "x: #y\nT: *", "é\u2028"],
        ["uniform", "T", "*"],
        ["2", "1", "0"],
        [2, 0, 1],
        [0.0, 1.0, 2.0],
        [(0, 1), "a", 3],
        pd.to_datetime(["2020-01-05", "2020-01-01", "2021-03-01"]),
    ],
)
def test_a_written_file_reads_back_exactly_whatever_the_labels(tmp_path, labels):
    tables = lt.datasets.make_pomdp(3, 3, 3, n_steps=1).tables
    names = dict.fromkeys(["states", "actions", "observations"], labels)
    model = lt.POMDP.from_tables(tables, discount=1 / 3, **names)
    model.write_pomdp(tmp_path / "model.pomdp")
    again = lt.read_pomdp(tmp_path / "model.pomdp")
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(again, name), getattr(model, name))
    for name in names:
        pd.testing.assert_index_equal(getattr(again, f"{name}_"), getattr(model, f"{name}_"))
    assert (again.discount, again.tables_.noise) == (1 / 3, 0.1)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    tables = lt.datasets.make_pomdp(2, n_steps=1).tables
    (path := tmp_path / "model.pomdp").write_text("old")
    with pytest.raises(ValueError, match="labels into text"):
        lt.POMDP.from_tables(tables, states=[object(), object()]).write_pomdp(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_damaged_comment_or_count_is_named_before_anything_is_allocated(read):
    with pytest.raises(ValueError, match="comment does not fit"):
        read(HEAD + BODY + '# latent_tensor: {"arrays": {"x": [["a"], "U1000000"]}}')
    with pytest.raises(ValueError, match=r"model\.pomdp"):
        read(HEAD.replace("x y z", "+-3"))
