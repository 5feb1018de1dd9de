"""Teach a small recurrent network to add the two marked numbers of a sequence."""

import numpy as np

import latent_tensor as lt

HIDDEN = 4
N_WEIGHTS = (HIDDEN + 3) * HIDDEN + HIDDEN + 1


def make_sums(n_sequences, length, rng):
    """Inputs (steps, 3, sequences) of a number, a mark and a constant; and sums of variance 1."""
    inputs = np.zeros((length, 3, n_sequences))
    inputs[:, 0], inputs[:, 2] = rng.uniform(-1, 1, (length, n_sequences)), 1
    for half in np.array_split(np.arange(length), 2):
        inputs[rng.choice(half, n_sequences), 1, np.arange(n_sequences)] = 1
    return inputs, (inputs[:, 0] * inputs[:, 1]).sum(axis=0) * 1.5**0.5


def loss(weights, inputs, sums):
    """The mean squared error of h ← tanh(W·[h, input]), read out at the end; and its gradient."""
    layer, readout = weights[: -HIDDEN - 1].reshape(HIDDEN, -1), weights[-HIDDEN - 1 : -1]
    states = np.zeros((len(inputs) + 1, HIDDEN + 3, len(sums)))
    states[:-1, HIDDEN:] = inputs
    hidden = states[1:, :HIDDEN]
    for before, after in zip(states, hidden, strict=False):
        np.tanh(layer @ before, out=after)
    errors = readout @ hidden[-1] + weights[-1] - sums

    signals, signal = 1 - hidden**2, np.outer(readout, errors)
    for row in signals[::-1]:
        row *= signal
        signal = layer[:, :HIDDEN].T @ row
    by_layer = (signals @ states[:-1].transpose(0, 2, 1)).sum(axis=0)
    gradient = np.concatenate([by_layer.ravel(), hidden[-1] @ errors, [errors.sum()]])
    return np.mean(errors**2), 2 * gradient / len(sums)


def gradient_descent(start, train, n_evaluations, rates=(0.03, 0.1, 0.2)):
    """The lowest point that any of the rates meets. Each gets all of the evaluations."""
    lowest, best = np.inf, start
    for rate in rates:
        weights = start
        for _ in range(n_evaluations):
            value, gradient = loss(weights, *train)
            if value < lowest:
                lowest, best = value, weights
            if value > 1e6:
                break
            weights = weights - rate * gradient
    return best


def make_task(length, seed, n_sequences=200):
    """Starting weights, and sequences to train and to test on."""
    rng = np.random.default_rng(seed)
    start = 0.1 * rng.standard_normal(N_WEIGHTS)
    return start, make_sums(n_sequences, length, rng), make_sums(1000, length, rng)


start, train, test = make_task(length=10, seed=0)
smooth = lt.optimize.continuation(loss, start, train, jac=True, maxiter=300, width=0.2, n_stages=2)
local = lt.optimize.continuation(loss, start, train, jac=True, maxiter=smooth.nfev, n_stages=0)
ends = {
    "Continuation": smooth.x,
    "Its local search alone": local.x,
    "Gradient descent, at the best of three rates": gradient_descent(start, train, smooth.nfev),
}
errors = {name: loss(weights, *test)[0] for name, weights in ends.items()}
print(f"Test error within {smooth.nfev:,} steps, where a constant guess has 1:")
for name, error in errors.items():
    print(f"  {name}: {error:.5f}")
