import numpy as np

from latent_tensor.models.mixtures import accelerated_em

# The weights of three known, overlapping densities: plain EM needs thousands of steps.
POINTS = np.random.default_rng(0).normal(0, 1.03, 2000)
DENSITIES = np.exp(-((POINTS[:, None] - [-0.4, 0, 0.4]) ** 2) / 2)


def step(parameters):
    joint = DENSITIES * parameters[0]
    assert joint.min() > 0
    totals = joint.sum(axis=1)
    return np.log(totals).mean(), ((joint / totals[:, None]).mean(axis=0),)


def climb(max_iter):
    start = (np.array([0.1, 0.8, 0.1]),)
    return accelerated_em(
        step, start, lambda p: p if p[0].min() > 0 else None, tol=1e-12, max_iter=max_iter
    )


def test_jumps_beat_ten_times_as_many_plain_steps():
    found, plain = climb(1000), climb(1).parameters
    for _ in range(10 * found.n_iter):
        score, plain = step(plain)
    assert found.converged and found.score >= score - 1e-12


def test_the_score_never_falls_and_the_limit_holds():
    runs = [climb(n) for n in range(1, 12)]
    assert [run.n_iter for run in runs] == list(range(1, 12))
    assert not any(run.converged for run in runs)
    assert np.diff([run.score for run in runs]).min() >= 0
    assert all(step(run.parameters)[0] >= run.score for run in runs)
