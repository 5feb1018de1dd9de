import os
import pickle
import runpy
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.models.pomdp.memoryless import average_reward, memoryless_policy

# A walker on a ring of three rooms is paid for entering the last, and more if its lamp is seen lit.
RING = """discount: 0.9 states: a b c actions: walk peek observations: dark lit start: a
T: walk 0.2 0.8 0  0 0.2 0.8  0.8 0 0.2   T: peek identity
O: walk 1 0  1 0  0.5 0.5   O: peek 1 0  0.3 0.7  0 1
R: walk : b : c 1 3   R: walk : c : a : * -2   R: peek : * : * : * -0.1"""


@pytest.fixture
def ring(tmp_path):
    (tmp_path / "ring.pomdp").write_text(RING)
    return lt.read_pomdp(tmp_path / "ring.pomdp")


def random_model(seed, n_states=3, n_actions=2, n_observations=2, discount=0.9):
    rng, steps = np.random.default_rng(seed), (n_actions, n_states)
    shapes = (n_states, None), (n_states, steps), (n_observations, steps)
    tables = [rng.dirichlet(np.full(n, 0.4), shape) for n, shape in shapes]
    return lt.POMDP.from_tables((*tables, rng.standard_normal(steps)), discount=discount)


def tree_value(model, beliefs, depth):
    """Expectimax on unnormalised beliefs (n, S)."""
    values = beliefs @ model.rewards_.T
    if depth > 1:
        after = np.einsum("ns,ast,ato->naot", beliefs, model.transitions_, model.emissions_)
        later = tree_value(model, after.reshape(-1, beliefs.shape[1]), depth - 1)
        values += model.discount * later.reshape(after.shape[:3]).sum(axis=2)
    return values.max(axis=1)


def chain_reward(model, policy):
    """From the stationary distribution of (state, observation)."""
    chain = np.einsum("oa,ast,atp->sotp", policy, model.transitions_, model.emissions_)
    chain = chain.reshape(-1, chain[0, 0].size)
    visits = np.linalg.matrix_power(chain, 2**14)[0]
    return visits @ (policy @ model.rewards_).T.ravel()


def test_beliefs_equal_a_sum_over_all_paths():
    model, steps, belief = random_model(0), [(0, 1), (1, 1), (1, 0)], None
    joint = np.zeros(3)
    for path in product(range(3), repeat=4):
        joint[path[-1]] += model.start_[path[0]] * np.prod(
            [
                model.transitions_[a, s, t] * model.emissions_[a, t, o]
                for (a, o), s, t in zip(steps, path, path[1:], strict=False)
            ]
        )
    for step in steps:
        belief = model.update_belief(belief, *step)
    assert belief == pytest.approx(joint / joint.sum())


def test_an_impossible_observation_is_an_error_but_a_plan_goes_on(ring):
    with pytest.raises(ValueError, match="'lit' cannot follow the action 'walk'"):
        ring.update_belief(None, "walk", "lit")
    with pytest.raises(ValueError, match="'red' is none of the observations"):
        ring.update_belief(None, "walk", "red")
    plan = ring.plan(20)
    assert plan.update(None, "walk", "lit").tolist() == [0, 0, 1]
    assert plan.update(None, "walk", "red") == pytest.approx([0.2, 0.8, 0])


def test_a_labelled_belief_is_matched_by_its_labels(ring):
    belief = pd.Series({"c": 0.0, "b": 1.0, "a": 0.0})[["b", "c", "a"]]
    assert ring.update_belief(belief, "walk", "dark") == pytest.approx([0, 1 / 3, 2 / 3])


@pytest.mark.parametrize("seed", range(6))
def test_the_plan_matches_an_exhaustive_search(seed):
    model = random_model(seed, discount=0.3)
    assert model.plan(100).value() == pytest.approx(
        tree_value(model, model.start_[None], 9)[0], abs=2e-4
    )


@pytest.mark.parametrize("n_beliefs", [1, 5, 100])
def test_a_plan_earns_its_bound_however_few_its_beliefs(n_beliefs):
    model = random_model(1, 6, 3, 3)
    plan = model.plan(n_beliefs)
    value, error = model.evaluate(plan, 1000)
    assert value > plan.value() - 3 * error
    assert n_beliefs < 100 or value < plan.value() + 3 * error


def test_the_plan_takes_a_long_detour_for_information_beside_a_huge_penalty():
    length, n = 12, 24  # state 2x + door; only the far end shows which door at x = 0 pays
    moves, seen, paid = np.zeros((5, n, n)), np.zeros((5, n, 3)), np.zeros((5, n))
    start, paid[4] = np.eye(n)[:2].mean(axis=0), -1e6
    for s, (x, door) in enumerate(product(range(length), (0, 1))):
        moves[0, s, max(s - 2, door)] = moves[1, s, min(s + 2, n - 2 + door)] = 1
        moves[2:, s] = start if x == 0 else np.eye(n)[s]
        paid[2 + door, s], paid[3 - door, s] = (1, -1) if x == 0 else (0, 0)
        seen[:, s, door if x == length - 1 else 2] = 1
    plan = lt.POMDP.from_tables((start, moves, seen, paid), discount=0.98).plan()
    assert plan.value() == pytest.approx(0.98**22 / (1 - 0.98**23), rel=1e-3)


def test_plans_ignore_the_threads_and_follow_the_rewards_units():
    model = random_model(2, 12, 3, 6)
    one, two = (model.set_params(n_jobs=n).plan(300) for n in (1, 2))
    np.testing.assert_array_equal(one.vectors, two.vectors)
    assert model.evaluate(one, 300) == model.set_params(n_jobs=1).evaluate(one, 300)
    tables = replace(model.tables_, rewards=1e-6 * model.rewards_ + 1)
    scaled = lt.POMDP.from_tables(tables, discount=0.9).plan(300)
    assert (scaled.value() - 10) * 1e6 == pytest.approx(one.value(), rel=1e-3)


def test_a_plan_from_another_model_is_matched_by_labels(ring):
    start, moves, seen = ring.tables_.dynamics
    mirrored = (
        start[::-1],
        moves[::-1, ::-1, ::-1],
        seen[::-1, ::-1, ::-1],
        ring.rewards_[::-1, ::-1],
    )
    names = {"actions": ["peek", "walk"], "observations": ["lit", "dark"]}
    plan = lt.POMDP.from_tables(mirrored, discount=0.9, **names).plan(50)
    value, error = ring.evaluate(plan, 500)
    assert value == pytest.approx(ring.plan(50).value(), abs=3 * error)
    steps = ring.simulate(60, plan, n_episodes=500)
    returns = steps.reward.to_numpy().reshape(500, 60) @ 0.9 ** np.arange(60)
    assert returns.mean() == pytest.approx(value, abs=4 * returns.std() / 500**0.5)
    belief = None
    for action, observation in zip(steps.action[:60], steps.observation[:60], strict=True):
        assert plan.action(belief) == action
        belief = plan.update(belief, action, observation)
    with pytest.raises(ValueError, match="action 'peek', which this model lacks"):
        random_model(0).evaluate(plan)


def test_the_classic_files_reach_their_known_values():
    if not (folder := os.environ.get("LATENT_TENSOR_DATA")):
        pytest.skip("LATENT_TENSOR_DATA is unset")
    known = {"tiger.95": 19.3714, "cheese.95": 3.4862, "parr95.95": 7.2010, "hallway": 0.9085}
    for name, value in known.items():
        assert (
            lt.read_pomdp(Path(folder, "pomdp", f"{name}.pomdp")).plan(400).value() > 0.999 * value
        )


@pytest.mark.parametrize("seed", range(5))
def test_the_memoryless_policy_beats_a_grid_and_keeps_its_floor(seed):
    model, floor = random_model(seed), 0.1 * (seed % 2)
    policy = model.memoryless_policy(floor)
    reward = model.average_reward(policy)
    assert reward == pytest.approx(chain_reward(model, policy.to_numpy()), abs=1e-6)
    assert policy.min(axis=None) >= floor
    grid = product(np.linspace(floor, 1 - floor, 11), repeat=2)
    assert reward > max(chain_reward(model, np.c_[p, 1 - np.array(p)]) for p in grid) - 1e-5


@pytest.mark.parametrize("penalty", [1e6, 1e9])
def test_a_forbidden_action_leaves_the_memoryless_policy_as_good(ring, penalty):
    start, moves, seen = ring.tables_.dynamics
    paid = np.r_[ring.rewards_, np.full((1, 3), -penalty)]
    wider = lt.POMDP.from_tables((start, moves[[0, 1, 0]], seen[[0, 1, 0]], paid))
    best = ring.average_reward(ring.memoryless_policy())
    assert wider.average_reward(wider.memoryless_policy()) == pytest.approx(best, abs=1e-4)


def test_a_discount_near_1_is_planned_and_evaluated_closely():
    model = random_model(0, discount=1 - 1e-6)
    value, error = model.evaluate(plan := model.plan(16), 4)
    assert value == pytest.approx(plan.value(), rel=0.01) and error < 0.01 * abs(value)


def test_the_recipe_plans_as_well_on_the_learnt_model_as_on_the_true_one():
    names = runpy.run_path(Path(__file__).parents[2] / "models/pomdp/recipe.py")
    at_random = names["truth"].average_reward() / (1 - names["truth"].discount)
    assert names["learnt"].value - at_random > 0.9 * (names["best"].value - at_random) > 0


def test_the_best_memoryless_policy_may_be_random():
    swaps = np.eye(2)[[[1, 1], [0, 0]]]  # each state has its own way out, which pays
    tables = lt.POMDP.from_tables(([1, 0], swaps, np.ones((2, 2, 1)), [[1, -1], [-1, 3]])).tables_
    policy = memoryless_policy(tables)
    assert policy[0] == pytest.approx([0.5, 0.5], abs=1e-3)
    assert average_reward(tables, [[1, 0]]) == pytest.approx(-1)
    assert average_reward(tables, [[1, 0]], 0.5) == pytest.approx(0)


def test_simulation_pays_the_stated_rewards_at_the_exact_rate(ring):
    policy = pd.DataFrame({"peek": [0.5, 0.1], "walk": [0.5, 0.9]}, ["lit", "dark"])
    steps = ring.simulate(100_000, policy)
    assert list(steps) == ["episode", "action", "observation", "reward"]
    assert set(steps.reward) == {-2, -0.1, 0, 1, 3}
    assert set(steps.observation[steps.reward == 3]) == {"lit"}
    assert (steps.action[steps.observation.shift() == "dark"] == "peek").mean() < 0.11
    assert steps.reward.mean() == pytest.approx(ring.average_reward(policy), abs=0.005)


def test_the_environment_agrees_with_the_model_and_repeats_with_its_seed(ring):
    world, actions = ring.environment(), np.random.default_rng(0).integers(2, size=10_000)
    with pytest.raises(RuntimeError, match="reset"):
        world.step(0)
    first, second = ([world.reset(seed=3), *map(world.step, actions[:n])] for n in (50, None))
    assert first == second[:51]
    assert np.mean([x[1] for x in second[1:]]) == pytest.approx(ring.average_reward(), abs=0.015)
    with pytest.raises(ValueError, match="action must be"):
        world.step(-1)


def test_planted_models_have_full_rank_and_noisy_rewards():
    planted = lt.datasets.make_pomdp(4, 3, 4)
    _, moves, seen = planted.tables.dynamics
    assert np.linalg.svd(np.r_[moves, seen], compute_uv=False).min() > 0.1
    assert (seen == seen[0]).all()
    assert planted.steps.reward.is_unique
    np.testing.assert_array_equal(
        lt.datasets.make_pomdp(4, 3, 4, n_steps=5).tables.transitions, moves
    )


def test_saved_and_pickled_models_simulate_alike(ring, tmp_path):
    ring.save(tmp_path / "ring.lt")
    old = lt.load(Path(__file__).parents[1] / "storage/pomdp_v1.lt")
    for model in lt.load(tmp_path / "ring.lt"), old, pickle.loads(pickle.dumps(ring)):
        pd.testing.assert_frame_equal(model.simulate(200), ring.simulate(200))
        assert model.discount == 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.set_params(discount=1).plan(), "discount below 1"),
        (lambda m: m.set_params(discount="high").plan(), "discount must be"),
        (lambda m: m.plan(10**6), "limit"),
        (lambda m: m.simulate(10**12), "limit"),
        (lambda m: m.simulate(5, np.ones((2, 2))), r"policy\[0\] must hold probabilities"),
        (lambda m: m.simulate(5, np.ones(3)), "a table of"),
        (lambda m: m.memoryless_policy(0.6), "floor"),
        (lambda m: m.update_belief([1, 0], "walk", "dark"), "3 probabilities"),
        (lambda m: m.update_belief([np.nan, 0, 1], "walk", "dark"), "sum to 1"),
        (lambda m: m.from_tables(m.tables_, states=[1, 1, 2]), "3 different labels"),
        (lambda m: m.from_tables((*m.tables_.dynamics, m.rewards_.T)), "shapes"),
        (lambda m: lt.POMDP().plan(), "not fitted"),
    ],
)
def test_bad_requests_name_their_cause(ring, call, message):
    with pytest.raises(ValueError, match=message):
        call(ring)
