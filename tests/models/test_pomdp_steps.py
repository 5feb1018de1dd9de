import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.models.pomdp.learning.steps import read_steps

WORLD = lt.POMDP.from_tables(lt.datasets.make_pomdp(3, 2, 4, n_steps=1).tables)
STEPS = WORLD.simulate(10, n_episodes=12)
BARE, LAST = STEPS.drop(columns="episode"), STEPS.index % 10 == 9
BEFORE = STEPS.groupby("episode").observation.shift(fill_value=0)
PAIRS = BARE.assign(observation=BEFORE, next_observation=STEPS.observation)


def assert_same(a, b):
    for name in "actions", "observations", "rewards", "offsets", "observation_labels":
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


@pytest.mark.parametrize(
    "marks",
    [
        *({name: STEPS.episode} for name in ["trajectory", "Episode ID", "traj_idx", "run"]),
        {"run": STEPS.episode // 3, "episode": STEPS.episode % 3},
        {"run": STEPS.episode, "t": STEPS.index % 10, "state": STEPS.observation},
        {"done": LAST},
        {"Done": np.where(LAST, "TRUE", "false")},
        {"dones": np.where(LAST, 1, np.nan), "env": "maze"},
        {"terminated": LAST & (STEPS.episode < 4), "truncated": LAST & (STEPS.episode >= 4)},
        {"is_first": np.roll(LAST, 1)},
    ],
)
def test_episodes_are_found_however_they_are_marked(marks):
    assert_same(read_steps(BARE.assign(**marks)), read_steps(STEPS))


def test_interleaved_environments_are_parted_and_then_cut():
    table = BARE.assign(env_id=STEPS.episode // 6, done=LAST)
    assert_same(
        read_steps(table.iloc[np.argsort(STEPS.index % 60, kind="stable")]), read_steps(STEPS)
    )


def test_next_observations_equal_a_last_row_with_the_final_one():
    finals = STEPS[LAST][["episode", "observation"]]
    rows = pd.concat([STEPS.assign(observation=BEFORE, done=LAST), finals]).sort_index(
        kind="stable"
    )
    expected = read_steps(PAIRS.assign(done=LAST))
    assert_same(read_steps(rows, observation_first=True), expected)
    assert_same(read_steps(rows.drop(columns="episode"), observation_first=True), expected)
    np.testing.assert_array_equal(expected.observations[expected.actions >= 0], STEPS.observation)


@pytest.mark.parametrize(
    "table, message",
    [
        (BARE.assign(patient=STEPS.episode.astype(str)), "'patient' labels runs"),
        (BARE.assign(t=STEPS.index % 10), "'t' counts anew"),
        (BARE.assign(done="perhaps"), "holds perhaps"),
        (PAIRS, "not the next observation"),
        (PAIRS.assign(episode=STEPS.episode).sample(frac=1, random_state=0), "order of time"),
    ],
)
def test_a_table_whose_episodes_are_in_doubt_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        read_steps(table)


def test_one_episode_can_be_declared():
    assert_same(read_steps(BARE.assign(day=STEPS.episode), {"episode": None}), read_steps(BARE))


def corridor(exit_shows):
    """Random play along three cells. Each step costs, and moving right from the last ends it."""
    rows, place = [], 0
    for action in np.random.default_rng(0).integers(2, size=1500):
        place = max(0, place + 2 * action - 1)
        rows.append((action, exit_shows if place == 3 else place, -1, place == 3))
        place %= 3
    return pd.DataFrame(rows, columns=["action", "observation", "reward", "terminated"])


@pytest.mark.parametrize("flag", ["terminated", "done"])
def test_a_terminal_state_is_never_left_and_pays_nothing(flag):
    model = lt.POMDP(4).fit(corridor(3).rename(columns={"terminated": flag}))
    end = model.emissions_[0, :, 3].argmax()
    assert model.transitions_[:, end, end].min() > 0.99
    np.testing.assert_allclose(model.rewards_[:, end], 0, atol=0.01)


def test_ends_that_no_observation_shows_are_noted():
    with pytest.warns(UserWarning, match="no observation of their own"):
        lt.POMDP(3).fit(corridor(0))
