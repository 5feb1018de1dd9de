from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import latent_tensor as lt
from benchmarks.pomdp_learning import table_error
from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.models.pomdp.agent import playing
from latent_tensor.models.pomdp.agent.estimation import Estimate
from latent_tensor.models.pomdp.agent.optimism import optimistic_policy, policy_values, with_floor
from latent_tensor.models.pomdp.learning.likelihood import PLAIN
from latent_tensor.models.pomdp.memoryless import average_reward

SAVED = Path(__file__).parents[1] / "storage" / "spectral_agent_v1.lt"


class Corridor:
    """Three cells and an exit to their right. Actions are -1, 0 and 1, and each step costs."""

    action_space = SimpleNamespace(n=3, start=-1)

    def __init__(self, show=int, cost=1.0):
        self.show, self.cost = show, cost

    def reset(self, seed=None):
        self.place = self.time = 0
        return self.show(0), {}

    def step(self, action):
        assert action in (-1, 0, 1)
        self.place, self.time = max(0, self.place + action), self.time + 1
        return self.show(self.place), -self.cost, self.place == 3, self.time == 30, {}


@pytest.fixture(scope="module")
def switch():
    """Two states that look alike. Each pays for its own action, which leads to the other."""
    moves = np.array([[[0.05, 0.95]] * 2, [[0.95, 0.05]] * 2, [[0.95, 0.05], [0.05, 0.95]]])
    rewards = [[1, 0], [0, 1], [0, 0]]
    return lt.POMDP.from_tables(Tables([0.5, 0.5], moves, np.ones((3, 2, 1)), rewards, 0.1))


@pytest.fixture(scope="module")
def trained(switch):
    return lt.SpectralAgent(2).fit(switch.environment(), 8000)


def test_the_policy_is_stochastic_where_every_fixed_choice_gets_stuck(switch, trained):
    assert_allclose(trained.policy_.loc[0], [0.5, 0.5, 0], atol=0.05)
    assert switch.average_reward(trained.policy_) > 0.495
    assert trained.rewards_[4000:].mean() > 0.47  # random play earns 1/3, and a fixed choice 0.05
    drawn = np.bincount([trained.predict(0) for _ in range(2000)], minlength=3) / 2000
    assert_allclose(drawn, trained.policy_.loc[0], atol=0.04)


def test_the_model_foretells_rewards_that_no_observation_does(switch, trained):
    def after_each_action(model):
        return model.transitions_[:2] @ model.rewards_.T

    assert_allclose(after_each_action(trained.model_), after_each_action(switch), atol=0.05)


def test_epochs_are_few_and_cover_every_step(trained):
    assert trained.epochs_[-1] == len(trained.rewards_) == 8000
    assert len(trained.epochs_) < 3 * np.log2(8000)


def test_regret_slows_on_a_planted_model():
    truth = lt.POMDP.from_tables(lt.datasets.make_pomdp(2, 2, 4, n_steps=1).tables)
    best = truth.average_reward(truth.memoryless_policy())
    rewards = lt.SpectralAgent(2).fit(truth.environment(), 10_000).rewards_
    assert best - rewards[5000:].mean() < 0.1 * (best - truth.average_reward())


def test_a_run_repeats_at_any_n_jobs_and_differs_by_seed(switch):
    agents = [lt.SpectralAgent(2, n_jobs=j, random_state=s) for j, s in [(1, 0), (2, 0), (1, 1)]]
    one, two, other = (agent.fit(switch.environment(), 250).rewards_ for agent in agents)
    assert_array_equal(one, two)
    assert (one != other).any()


@pytest.mark.parametrize(
    ("show", "cost"),
    [
        (np.int64, 1e-6),
        (lambda place: np.array([[place], [0]]), 1e6),
        (lambda place: {"b": [place, None], "a": "x"}, 1),
    ],
)
def test_episodes_are_ended_soonest_whatever_the_labels_and_the_scale(show, cost, tmp_path):
    lt.SpectralAgent(3).fit(Corridor(show, cost), 500).save(tmp_path / "agent.lt")
    agent = lt.load(tmp_path / "agent.lt")
    assert [agent.predict(show(place)) for place in range(3)] == [1, 1, 1]
    assert np.median(agent.returns_[-20:]) == pytest.approx(-3 * cost)
    assert agent.returns_.sum() == pytest.approx(-500 * cost)
    assert agent.model_.discount == pytest.approx(1 - 1 / 30)
    assert {agent.predict("never seen") for _ in range(50)} == {-1, 0, 1}


def test_a_loaded_agent_goes_on_as_the_saved_one_does(switch, tmp_path):
    agent = lt.SpectralAgent(2).partial_fit(switch.environment(), 260)
    before = agent.rewards_
    agent.save(tmp_path / "agent.lt")
    loaded = lt.load(tmp_path / "agent.lt").partial_fit(switch.environment(), 300)
    assert_array_equal(loaded.rewards_, agent.partial_fit(switch.environment(), 300).rewards_)
    assert_array_equal(loaded.rewards_[:260], before)
    assert len(loaded.rewards_) == 560


def test_the_first_format_opens_and_learns_on():
    agent = lt.load(SAVED)
    assert [agent.predict(place) for place in range(3)] == [1, 1, 1]
    assert agent.partial_fit(Corridor(), 30).rewards_.sum() == -530


def test_a_file_with_an_impossible_step_is_refused(tmp_path):
    agent = lt.load(SAVED)
    agent._seen = agent._seen + 1
    agent.save(tmp_path / "agent.lt")
    with pytest.raises(ValueError, match="damaged"):
        lt.load(tmp_path / "agent.lt")


def test_one_step_is_enough_for_a_valid_policy():
    assert_allclose(lt.SpectralAgent(3).fit(Corridor(), 1).policy_.sum(axis=1), 1)


def test_optimism_tries_a_worse_action_only_while_it_is_uncertain():
    tables = Tables([1], np.ones((2, 1, 1)), np.ones((2, 1, 1)), [[1], [0.8]])

    def chosen(n):
        found = Estimate(tables, PLAIN, np.array([[1e4], [n]]), np.ones((2, 1)))
        return optimistic_policy(found, 1, False, np.random.default_rng(0)).argmax()

    assert (chosen(10), chosen(1000)) == (1, 0)


def test_the_floor_halves_when_visits_grow_fourfold():
    floors = with_floor(np.array([[1.0, 0]] * 2), np.array([[10_000, 0], [40_000, 0]]))[:, 1]
    assert floors[0] == pytest.approx(2 * floors[1], rel=1e-3)
    assert floors[1] > 0


def test_values_agree_with_the_planners():
    tables = lt.datasets.make_pomdp(n_steps=1).tables
    policy = np.random.default_rng(0).dirichlet([1, 1], tables.n_observations)
    value = tables.start @ (tables.observations[0] * policy_values(tables, policy, 0.9)).sum(axis=1)
    assert 0.1 * value == pytest.approx(average_reward(tables, policy, 0.9))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action_space": SimpleNamespace(shape=(1,))}, "discrete action_space"),
        ({"action_space": SimpleNamespace(n=2)}, "has learnt with 3 actions"),
        ({"reset": lambda seed: 0}, "observation, info"),
        ({"step": lambda _: (0, 1.0, False, {})}, "terminated, truncated"),
        ({"cost": np.nan}, "finite number"),
        ({"show": lambda place: {place}}, "hashable"),
        ({"show": lambda _: object()}, "different observations"),
    ],
)
def test_a_bad_environment_is_named_and_nothing_is_lost(changes, message, monkeypatch):
    monkeypatch.setattr(playing, "MAX_OBSERVATIONS", 8)
    agent, environment = lt.load(SAVED), Corridor()
    vars(environment).update(changes)
    with pytest.raises(ValueError, match=message):
        agent.partial_fit(environment, 100)
    assert len(agent.rewards_) == 500
    assert len(agent.policy_) == 4


def test_an_agent_that_has_not_learnt_says_so(trained):
    with pytest.raises(NotFittedError):
        clone(trained).predict(0)


def test_the_plot_draws_the_mean_regret_of_each_learner():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = lt.plots.regret({"one": [1, 0, 0], "two": [[1, 1, 0], [1, 0, 0]]}, 1)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[0, 1, 2], [0, 0.5, 1.5]]
    pyplot.close(ax.figure)
    with pytest.raises(ValueError, match="one for each run"):
        lt.plots.regret([1, 0, 0], [1, 1])


@pytest.mark.filterwarnings("ignore:.*above sampling noise")
def test_moments_alone_find_the_model_and_a_good_policy():
    truth = lt.POMDP.from_tables(lt.datasets.make_pomdp(n_steps=1).tables)
    agent = lt.SpectralAgent(3, refine=False)

    def error(n_steps):
        found = agent.fit(truth.environment(), n_steps).model_.tables_
        seen = found.observations[..., agent.observations_.argsort()]
        return table_error(truth.tables_, replace(found, observations=seen))

    assert error(2000) > 2 * error(60_000)
    best = truth.average_reward(truth.memoryless_policy())
    assert best - truth.average_reward(agent.policy_) < 0.1 * (best - truth.average_reward())


@pytest.mark.parametrize("n_steps", [1, 600])
def test_moments_alone_name_the_condition_that_fails(n_steps):
    with pytest.warns(UserWarning, match="The moments need"):
        agent = lt.SpectralAgent(3, refine=False).fit(Corridor(), n_steps)
    assert_allclose(agent.policy_.sum(axis=1), 1)
