import itertools
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from benchmarks.pomdp_learning import table_error
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.pomdp.learning.likelihood import Likelihood
from latent_tensor.models.pomdp.learning.steps import read_steps
from latent_tensor.models.pomdp.learning.symbols import as_symbols

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TRUTH = lt.datasets.make_pomdp(3, 2, 4, n_steps=1).tables
WORLD = lt.POMDP.from_tables(TRUTH)
STEPS = WORLD.simulate(50, n_episodes=80)
BIASED = np.array([[0.85, 0.15], [0.2, 0.8], [0.5, 0.5], [0.1, 0.9]])
HALVES = np.full((2, 2), 0.5)
TIGER = lt.POMDP.from_tables(
    (
        [0.5, 0.5],
        [np.eye(2), HALVES, HALVES],
        [[[0.85, 0.15], [0.15, 0.85]], HALVES, HALVES],
        [[-1, -1], [-100, 10], [10, -100]],
    )
)


def fit(steps, n_states=3, refine=True, **reading):
    return lt.POMDP(n_states, refine=refine).fit(steps, **reading)


def noted(steps, n_states=3, refine=True, **reading):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = fit(steps, n_states, refine, **reading)
    assert all(np.allclose(x.sum(axis=-1), 1) and x.min() > -1e-15 for x in model.tables_.dynamics)
    assert np.isfinite(model.rewards_).all()
    return model, " ".join(model.notes_)


def assert_same(a, b):
    for name in "start_", "transitions_", "emissions_", "rewards_":
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


def test_expected_counts_equal_an_enumeration_of_paths():
    rng = np.random.default_rng(0)
    table = {
        "episode": [0, 0, 0, 1, 1],
        "action": [0, 1, 1, 0, 1],
        "observation": [1, None, 0, 0, 1],
        "reward": [0, 1, None, 1, 0],
    }
    symbols = as_symbols(read_steps(table), rng)
    start, moves, seen, paid = (rng.dirichlet([1, 1], (2,) * order) for order in (0, 2, 2, 3))
    score, tally = Likelihood(symbols, Cpu(), lambda: None).expect((start, moves, seen, paid))
    seen, paid = (np.insert(x, 2, 1, axis=-1) for x in (seen, paid))
    total, counts = 0, np.zeros((2, 2, 2, 3, 3))
    for rows in range(3), range(3, 5):
        weights, mass = np.zeros_like(counts), 0
        for path in itertools.product(range(2), repeat=len(rows) + 1):
            cells = [
                (symbols.actions[t], *path[i : i + 2], symbols.observations[t], symbols.rewards[t])
                for i, t in enumerate(rows)
            ]
            terms = [moves[a, s, t] * seen[a, t, o] * paid[a, s, t, r] for a, s, t, o, r in cells]
            mass += (p := start[path[0]] * np.prod(terms))
            np.add.at(weights, tuple(np.transpose(cells)), p)
        total, counts = total + np.log(mass), counts + weights / mass
    assert score == pytest.approx(total)
    np.testing.assert_allclose(tally.moves, counts.sum(axis=(3, 4)))
    np.testing.assert_allclose(tally.seen, counts.sum(axis=(1, 4))[..., :2])
    np.testing.assert_allclose(tally.paid, counts.sum(axis=3)[..., :2])


@pytest.mark.parametrize("refine", [False, True])
def test_error_falls_as_the_root_of_the_sample_under_a_policy_that_looks(refine):
    def error(n):
        runs = (WORLD.simulate(n, BIASED, random_state=seed) for seed in range(3 if refine else 6))
        return np.mean([table_error(TRUTH, noted(x, 3, refine)[0].tables_) for x in runs])

    small, large = map(error, (3000, 48_000) if refine else (10_000, 160_000))
    assert large < 0.01
    assert 2.5 < small / large < 6.5


def test_rounding_keeps_the_mean_of_skewed_rewards_in_any_group():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=50_000)
    rewards = rng.exponential(1 + 0.2 * groups)
    symbols = as_symbols(read_steps({"action": 0, "observation": groups, "reward": rewards}), rng)
    errors = symbols.levels[0, symbols.rewards] - rewards
    assert abs(np.bincount(groups, errors) / np.bincount(groups)).max() < 0.01
    assert errors.var() < 0.2 * rewards.var()


def test_a_few_huge_rewards_do_not_blur_the_others():
    rng = np.random.default_rng(0)
    rewards = rng.normal(size=10_000) + 1e5 * (np.arange(10_000) < 3)
    symbols = as_symbols(read_steps({"action": 0, "observation": 0, "reward": rewards}), rng)
    assert (symbols.levels[0, symbols.rewards] - rewards).var() < 0.2


def test_observations_depend_on_the_action_only_where_they_do():
    tiger = fit(TIGER.simulate(10_000), 2)
    assert table_error(TIGER.tables_, replace(tiger.tables_, rewards=TIGER.rewards_)) < 0.03
    assert TIGER.evaluate(tiger.plan(32), 500).value > 0.9 * 19.37
    plain = fit(STEPS).emissions_
    np.testing.assert_array_equal(plain[0], plain[1])


def test_states_that_look_alike_are_found():
    left, right = (np.eye(5)[np.clip(np.arange(5) + step, 0, 4)] for step in (-1, 1))
    seen, paid = np.eye(2)[[0, 1, 1, 1, 0]], [[0] * 5, [0, 0, 0, 1, 0]]
    corridor = lt.POMDP.from_tables(([0.2] * 5, [left, right], [seen, seen], paid))
    model = fit(corridor.simulate(4000), 5)
    assert model.transitions_.max(axis=2).min() > 0.98
    assert sorted(model.rewards_[1].round(1)) == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "name, optimum", [("paint", 3.2936), ("cheese", 3.4862), ("shuttle", 32.8897)]
)
def test_plans_on_learnt_classics_are_near_the_optimum(corpora, name, optimum):
    world = lt.read_pomdp(corpora.parent / "pomdp" / f"{name}.95.pomdp")
    model = fit(world.simulate(200, n_episodes=50), world.n_states)
    assert world.evaluate(model.plan(64), 500).value > 0.9 * optimum


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("observation_first", [False, True])
def test_the_start_comes_from_first_steps(refine, observation_first):
    world = lt.POMDP.from_tables(replace(TRUTH, start=[1, 0, 0]))
    steps = world.simulate(6, n_episodes=4000)
    if observation_first:
        firsts = np.random.default_rng(0).choice(4, len(steps), p=TRUTH.observations[0, 0])
        shifted = steps.groupby("episode").observation.shift()
        steps["observation"] = shifted.fillna(pd.Series(firsts))
    model = fit(steps, 3, refine, observation_first=observation_first)
    assert table_error(TRUTH, model.tables_) < 0.025
    first = abs(model.emissions_[0] - TRUTH.observations[0, 0]).sum(axis=1).argmin()
    assert model.start_[first] > 0.9


def test_one_episode_starts_from_the_stationary_distribution():
    model = fit(WORLD.simulate(5000))
    np.testing.assert_allclose(model.start_ @ model.transitions_.mean(0), model.start_, atol=0.01)
    assert (np.diff(model.start_) <= 0).all()


def test_tables_as_people_have_them_give_the_same_model():
    clean, before = fit(STEPS), STEPS.copy()
    interleaved = STEPS.iloc[np.argsort(np.arange(len(STEPS)) % 50, kind="stable")]
    labelled = STEPS.assign(
        action=STEPS.action.map({0: "go", 1: "stay"}),
        observation=[(o, "x") for o in STEPS.observation],
        reward=STEPS.reward.astype(object),
    )
    for table in (
        STEPS.rename(columns=lambda name: f" {name.upper()}"),
        STEPS.set_index("episode"),
        STEPS.reindex([-1, *STEPS.index, -2]),
        STEPS.to_dict("records"),
        interleaved,
        labelled,
    ):
        assert_same(fit(table), clean)
    assert_same(fit(STEPS.rename(columns={"action": "move"}), columns={"action": "Move"}), clean)
    assert_same(lt.POMDP(3, n_jobs=1).fit(STEPS), clean)
    pd.testing.assert_frame_equal(STEPS, before)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_rewards_units_change_nothing_else(scale):
    clean, scaled = fit(STEPS), fit(STEPS.assign(reward=(STEPS.reward + 100) * scale))
    np.testing.assert_allclose(scaled.transitions_, clean.transitions_, atol=1e-6)
    np.testing.assert_allclose(scaled.rewards_ / scale - 100, clean.rewards_, atol=1e-6)


@pytest.mark.parametrize("refine", [False, True])
def test_missing_values_are_learnt_around(refine):
    steps = WORLD.simulate(30_000).drop(columns="episode")
    model = fit(steps.mask(np.random.default_rng(99).random(steps.shape) < 0.15), 3, refine)
    assert table_error(TRUTH, model.tables_) < 0.025
    assert model.actions_.tolist() == [0, 1]


def test_plans_avoid_an_action_never_taken():
    model, notes = noted(STEPS.assign(action=pd.Categorical(STEPS.action, [7, 0, 1])))
    assert "never taken: 7" in notes
    assert model.rewards_[0].max() == STEPS.reward.min()
    assert 0 not in model.plan(16).choices


@pytest.mark.parametrize(
    "steps, n_states, refine, note",
    [
        (STEPS[:30], 3, True, "steps are few"),
        (STEPS, 4, True, "Fewer states than 4"),
        (STEPS.assign(observation=STEPS.observation.shift()), 3, False, "observation_first=True"),
        (STEPS, 4, False, "show rank 3"),
        (STEPS.assign(episode=STEPS.index), 2, False, "No episode has three steps"),
        (STEPS.assign(reward=STEPS.reward.where(STEPS.action == 0)), 3, False, "No reward"),
        (WORLD.simulate(2000, np.eye(2)[[0, 1, 0, 1]]), 3, False, "policy that explores"),
        (TIGER.simulate(20_000), 2, False, "depend on the action"),
    ],
)
def test_a_note_names_the_failed_condition(steps, n_states, refine, note):
    assert note in noted(steps, n_states, refine)[1]


@pytest.mark.parametrize("seed", range(12))
def test_any_tiny_table_gives_a_valid_model(seed):
    rng = np.random.default_rng(seed)
    n, names = [1, 2, 7, 150][seed % 4], ["episode", "action", "observation", "reward"]
    steps = pd.DataFrame(rng.integers(rng.integers(1, 4, 4), size=(n, 4)), columns=names)
    for refine in False, True:
        model, _ = noted(steps, 1 + seed % 3, refine, observation_first=seed % 5 < 2)
        assert len(model.start_) == 1 + seed % 3


@pytest.mark.parametrize(
    "table, reading, message",
    [
        (STEPS.drop(columns="reward"), {}, "no column 'reward'"),
        (STEPS, {"columns": {"episode": "run"}}, "no column 'run'"),
        (STEPS, {"columns": {"move": "action"}}, "columns must map"),
        (STEPS.assign(observation=[[0]] * len(STEPS)), {}, "into tuples"),
        (STEPS[:0], {}, "no steps"),
        ("steps.csv", {}, "Read a file with pandas"),
        (STEPS.assign(reward="high"), {}, "must be real numbers"),
        (STEPS.assign(reward=np.inf), {}, "infinite"),
        (STEPS.assign(episode=STEPS.episode.where(STEPS.index != 5)), {}, "Row 5 has no"),
        ({"action": 0, "observation": np.arange(5000) / 7, "reward": 0}, {}, "into bins"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, reading, message):
    with pytest.raises(ValueError, match=message):
        fit(table, **reading)
