import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import latent_tensor as lt
from latent_tensor.datasets import make_sequences
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.hmm import fitting
from latent_tensor.models.hmm.ascent import Problem
from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.moves import merge, split
from latent_tensor.models.hmm.residuals import split_mixed
from latent_tensor.models.hmm.start import Moments
from latent_tensor.models.hmm.tables import Tables
from latent_tensor.models.hmm.thinning import distinct, subsample
from latent_tensor.models.hmm.windows import windows

Model = lt.HiddenMarkovModel
# Three states and two symbols: no single symbol can tell the states apart.
CYCLE = Model.from_probabilities(
    [0.6, 0.3, 0.1],
    [[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]],
    [[0.95, 0.05], [0.55, 0.45], [0.05, 0.95]],
)


def planted_model(*sizes, **options):
    truth = make_sequences(1, *sizes, **options)
    return Model.from_probabilities(truth.start, truth.transitions, truth.emissions)


def error(model, truth):
    found = model.emissions_.reindex(columns=truth.symbols_, fill_value=0).to_numpy()
    costs = abs(truth.emissions_.to_numpy()[:, None] - found).max(axis=2)
    rows, order = linear_sum_assignment(costs)
    moves = model.transitions_[np.ix_(order, order)]
    return max(costs[rows, order].max(), abs(moves - truth.transitions_).max())


@pytest.mark.parametrize(("truth", "length"), [(planted_model(3, 4), 6), (CYCLE, 12)])
def test_exact_moments_give_the_truth(truth, length):
    n_symbols, rng = len(truth.symbols_), np.random.default_rng(0)
    every = np.indices([n_symbols] * length).reshape(length, -1).T
    weights = 1e16 * np.exp(truth.score_samples(every))
    chains = Chains(every.ravel(), np.arange(len(every) + 1) * length, None, weights)
    start, transitions, emissions = (
        Moments(chains, n_symbols, 2, rng).decomposed(3, rng, 1).normalised()
    )
    assert error(Model.from_probabilities(start, transitions, emissions.T), truth) < 1e-3
    assert np.allclose(np.sort(start), np.sort(truth.start_), atol=1e-3)


def test_the_error_of_the_moments_falls_with_the_sample():
    sequences = CYCLE.sample([200_000] * 4)[0]
    few, many = (
        np.mean([error(Model(3, refine=False).fit(each[:n]), CYCLE) for each in sequences])
        for n in (8000, None)
    )
    assert many < min(few / 2, 0.03)


def test_one_long_sequence_is_searched_in_part_and_alike_on_any_threads(monkeypatch):
    monkeypatch.setattr(fitting, "_SEARCHED", 5000)
    sequence = CYCLE.sample(70_000)[0]
    one, two = (Model(3, n_jobs=n_jobs).fit(sequence) for n_jobs in (1, 2))
    assert error(one, CYCLE) < 0.02 and one.converged_
    assert np.array_equal(one.transitions_, two.transitions_)


@pytest.mark.parametrize(("n_states", "n_symbols"), [(6, 8), (4, 200)])
def test_the_fit_is_as_likely_as_the_truth(n_states, n_symbols):
    truth = planted_model(n_states, n_symbols, concentration=0.1, random_state=3)
    sequences = truth.sample([25] * 300)[0]
    model = Model(n_states).fit(sequences)
    assert model.score(sequences) > truth.score(sequences) and not model.notes_


def test_the_moments_say_when_they_show_too_few_states():
    noise = np.random.default_rng(0).integers(5, size=5000)
    with pytest.warns(UserWarning, match="show 1 of 3 states"):
        Model(3, refine=False).fit(noise)


def test_no_window_crosses_two_sequences():
    past = windows(np.array([0, 1, 2, 3, 1, 2, 0, 1]), np.array([0, 1, 2, 0, 1, 2, 0, 1]), 2, -1)
    assert past.codes.tolist() == [0, 1, 2, 0, 3, 4, 0, 1]


def test_merging_undoes_a_split():
    rng = np.random.default_rng(0)
    counts = Tables(rng.random(5), rng.random((5, 5)), rng.random((7, 5)))
    counts.transitions[range(5), range(5)] = 1e-6
    for found, table in zip(merge(split(counts, 8, rng, 0), 5), counts, strict=True):
        assert np.allclose(np.sort(found, None), np.sort(table, None))


def test_thinning_keeps_the_frequencies():
    rng = np.random.default_rng(0)
    chains = Chains(rng.choice(3, 80_000, p=[0.8, 0.15, 0.05]), np.arange(10_001) * 8)
    once = distinct(chains)
    part = subsample(once, 3000, rng)
    assert len(part.symbols) < len(once.symbols) < len(chains.symbols)
    assert np.array_equal(once.frequencies, chains.frequencies)
    assert np.allclose(part.frequencies / part.n_steps, [0.8, 0.15, 0.05], atol=0.01)


def test_the_state_that_does_the_work_of_two_is_the_one_parted():
    truth, rng = planted_model(5, 12, concentration=0.5, random_state=1), np.random.default_rng(0)
    symbols, states = truth.sample(20_000)
    states = states.clip(max=3)
    counts = Tables(np.ones(4), np.ones((4, 4)), np.ones((12, 4)))
    np.add.at(counts.transitions, (states[:-1], states[1:]), 1)
    np.add.at(counts.emissions, (symbols, states), 1)
    chains = Chains(symbols, np.array([0, 20_000]))
    wider = split_mixed(counts, 5, chains, rng)
    assert np.array_equal(wider.emissions[:, :3], counts.emissions[:, :3])
    problem = Problem(chains, chains.frequencies, Cpu(), lambda: None)
    assert problem.likelihood(problem.climb(wider, 0, 20).counts) > truth.score(symbols)
