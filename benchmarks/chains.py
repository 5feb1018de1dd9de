"""Hidden Markov models beside hmmlearn, and what the moment start adds.

hmmlearn uses one core, so its fits run two at a time. It gets the same symbols, states and prior,
its faster implementation, and the best result of its run, which ends at `--hmm-limit`. Where
its best comes at the end of the run, it may still be gaining, and "times sooner" is a lower bound.
"""

import gzip
import logging
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.timing import timed
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.models.hmm.ascent import Problem
from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.moves import split
from latent_tensor.models.hmm.start import Moments
from latent_tensor.models.hmm.tables import Tables

STATES = {14: 15, 33: 13, 38: 14, 45: 14, 20: 11, 1: 63, 39: 12, 42: 12}
_TAGS = 17
_STRIDE = 4  # iterations between two looks at hmmlearn's model
_AS_GOOD = 0.01  # of a percent: this near its best counts as reached


def _automaton(number):
    """Training and test strings with an end symbol, coded without gaps, and the true shares."""
    path = data_folder() / "sequences" / "pautomac"

    def strings(part):
        lines = gzip.decompress((path / f"{number}.{part}.txt.gz").read_bytes()).splitlines()
        return [[*map(int, line.split()[1:]), -1] for line in lines[1:]]

    train, test = strings("train"), strings("test")
    codes = {x: i for i, x in enumerate(sorted({x for each in train + test for x in each}))}
    train, test = ([np.array([codes[x] for x in each]) for each in part] for part in (train, test))
    truth = np.loadtxt(path / f"{number}.solution.txt.gz", skiprows=1)
    return train, test, truth / truth.sum()


def _excess(model, test, truth):
    """By how many percent the competition's score exceeds the optimum."""
    return 100 * np.expm1(truth @ np.log(truth / softmax(model.score_samples(test))))


def _peer(sequences, n_states, seed=0):
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    X = np.concatenate(sequences)[:, None]
    shares = np.bincount(X[:, 0]) / len(X)
    peer = CategoricalHMM(
        n_states,
        startprob_prior=1 + 0.5 / n_states,
        transmat_prior=1 + 0.5 / n_states,
        emissionprob_prior=1 + (shares + 1 / len(shares)) / 4,
        n_iter=_STRIDE,
        tol=-np.inf,
        random_state=seed,
        implementation="scaling",
    )
    return peer, X, [len(each) for each in sequences]


def _peer_run(sequences, n_states, limit, seed=0):
    """(seconds so far, the model as one of ours) every few iterations."""
    (peer, X, lengths), spent, history = _peer(sequences, n_states, seed), 0.0, []
    with threadpool_limits(1):
        while spent < limit:
            spent += timed(peer.fit, X, lengths)[0]
            peer.init_params = ""
            history.append((spent, (peer.startprob_, peer.transmat_, peer.emissionprob_)))
    return history


def _peer_runs(jobs, cores):
    with ProcessPoolExecutor(cores, multiprocessing.get_context("forkserver")) as pool:
        runs = list(pool.map(_peer_run, *zip(*jobs, strict=True)))
    return [[(s, lt.HiddenMarkovModel.from_probabilities(*p)) for s, p in run] for run in runs]


def _ours(sequences, n_states, options):
    """The median seconds, and a model for each seed."""
    lt.HiddenMarkovModel(3).fit(sequences[:50]).predict(sequences[:1])
    models = [
        lt.HiddenMarkovModel(n_states, n_jobs=options.cores, random_state=seed)
        for seed in range(options.seeds)
    ]
    return statistics.median(timed(model.fit, sequences)[0] for model in models), models


def automata(options):
    """The percent above the best possible score. Of ours, the worst seed counts."""
    problems = {number: _automaton(number) for number in options.automata}
    jobs = [(each[0], STATES[number], options.hmm_limit) for number, each in problems.items()]
    runs = _peer_runs(jobs, options.cores)
    for (number, (train, test, truth)), run in zip(problems.items(), runs, strict=True):
        seconds, models = _ours(train, STATES[number], options)
        curve = [(spent, _excess(model, test, truth)) for spent, model in run]
        best = min(excess for _, excess in curve)
        reached = next(spent for spent, excess in curve if excess <= best + _AS_GOOD)
        yield {
            "problem": number,
            "ours, s": seconds,
            "ours, %": max(_excess(model, test, truth) for model in models),
            "hmmlearn to its best, s": reached,
            "its best, %": best,
            "its run, s": curve[-1][0],
            "to 0.2%, s": next((spent for spent, excess in curve if excess <= 0.2), "never"),
            "times sooner": reached / seconds,
        }


def _with_new_words(model, once):
    """hmmlearn's model with a last symbol for the words that it has not seen, by our rule."""
    emissions = model.emissions_.to_numpy()
    emissions = np.column_stack([emissions, emissions[:, once].mean(axis=1)])
    emissions /= emissions.sum(axis=1, keepdims=True)
    return lt.HiddenMarkovModel.from_probabilities(model.start_, model.transitions_, emissions)


def tagging(options):
    """Many-to-one accuracy of Viterbi paths, from a fit to the train split's words alone.

    Each state stands for its commonest tag on the train split, in the test split too. Of each of
    hmmlearn's runs, the model with the best accuracy on the train split counts.
    """
    words = pd.read_csv(data_folder() / "sequences" / "ewt_pos.csv.gz", keep_default_na=False)
    parts = [words[words["split"] == name] for name in ("train", "test")]
    known = pd.Index(parts[0]["word"].unique())
    codes = [known.get_indexer(part["word"]) % (len(known) + 1) for part in parts]
    train, test = (
        np.split(each, np.flatnonzero(np.diff(part["sentence"])) + 1)
        for each, part in zip(codes, parts, strict=True)
    )
    tags = [pd.Index(words["upos"].unique()).get_indexer(part["upos"]) for part in parts]

    def accuracies(model):
        paths = [np.concatenate(model.predict(each)) for each in (train, test)]
        table = np.zeros((_TAGS, _TAGS))
        np.add.at(table, (paths[0], tags[0]), 1)
        meant = table.argmax(axis=1)
        return [100 * np.mean(meant[path] == true) for path, true in zip(paths, tags, strict=True)]

    def row(method, seconds, models):
        fitted, held = np.transpose([accuracies(model) for model in models])
        return {
            "method": method,
            "seconds": seconds,
            "train, %": fitted.mean(),
            "test, %": held.mean(),
            "lowest test": held.min(),
            "highest test": held.max(),
            "test nats a word": -np.mean([m.score_samples(test).sum() for m in models])
            / len(codes[1]),
        }

    yield row("ours", *_ours(train, _TAGS, options))
    jobs = [(train, _TAGS, 2 * options.hmm_limit, seed) for seed in range(options.cores)]
    once = np.bincount(codes[0]) == 1
    runs = [
        [(spent, _with_new_words(model, once)) for spent, model in run]
        for run in _peer_runs(jobs, options.cores)
    ]
    bests = [max(run, key=lambda each: accuracies(each[1])[0]) for run in runs]
    for method, chosen in ("at its best", bests), ("at its end", [run[-1] for run in runs]):
        seconds, models = zip(*chosen, strict=True)
        yield row(f"hmmlearn {method}", statistics.mean(seconds), models)


def starts(options):
    """Nats a step below Baum–Welch from the truth, after the same 30 passes from each start."""
    for n_states, n_symbols in (4, 10), (6, 3), (10, 30), (16, 16):
        gaps = {"moments": [], "random": [], "the whole fit": []}
        for seed in range(10, 15):
            planted = lt.datasets.make_sequences(
                1000, n_states, n_symbols, length=30, stickiness=0.2, random_state=seed
            )
            seen, symbols = np.unique(np.concatenate(planted.sequences), return_inverse=True)
            chains, rng = Chains(symbols, np.arange(1001) * 30), np.random.default_rng(seed)
            truth = Tables(planted.start, planted.transitions, planted.emissions.T[seen])
            model = lt.HiddenMarkovModel(n_states, n_jobs=options.cores).fit(planted.sequences)
            with open_cpu(options.cores) as device:
                problem = Problem(chains, chains.frequencies, device, lambda: None)
                found = Moments(chains, len(seen), n_states - 1, rng).decomposed(n_states, rng, 1)
                begun = {
                    "moments": split(problem.with_prior(found), n_states, rng),
                    "random": Tables(*(100 * rng.exponential(size=x.shape) for x in truth)),
                }
                top = problem.climb(Tables(*(1000 * x for x in truth)), 0.01, 100).score
                scores = {name: problem.climb(x, 0, 30).score for name, x in begun.items()}
                fitted = Tables(model.start_, model.transitions_, model.emissions_.to_numpy().T)
                scores["the whole fit"] = problem.step(fitted)[0]
            for name, score in scores.items():
                gaps[name].append((top - score) / len(symbols))
        sizes = {"states": n_states, "symbols": n_symbols}
        yield sizes | {name: statistics.mean(each) for name, each in gaps.items()}


def costs(options):
    """Seconds for a whole fit beside one of hmmlearn's iterations, and for inference."""
    for n_sequences, length, n_states in (
        (20, 20, 3),
        (5000, 20, 8),
        (1, 2_000_000, 8),
        (50, 1000, 40),
    ):
        planted = lt.datasets.make_sequences(
            n_sequences, n_states, 25, length=length, random_state=7
        )
        sequences = [*np.unique(planted.sequences, return_inverse=True)[1].reshape(-1, length)]
        model = lt.HiddenMarkovModel(n_states, n_jobs=options.cores)
        peer, X, lengths = _peer(sequences, n_states)
        peer.set_params(n_iter=1).monitor_.n_iter = 1
        for name in "fit", "score", "predict_proba", "predict":
            if len(X) < 1000:
                getattr(model, name)(sequences)  # loads the kernels
            ours = timed(getattr(model, name), sequences)[0]
            theirs = timed(getattr(peer, name), X, lengths)[0]
            yield {
                "sequences × length, states": f"{n_sequences:,} × {length:,}, {n_states}",
                "method": "fit, or one iteration" if name == "fit" else name,
                "ours, s": ours,
                "hmmlearn, s": theirs,
            }
