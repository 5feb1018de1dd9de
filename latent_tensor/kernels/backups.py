"""Point-based backups of value vectors.

A model is (the CSR indptr, indices and data of the transitions as (A S, S), observations (A, O, S),
rewards (A, S)). A node of a controller has an action, and a node to go on to for each observation.
"""

import numpy as np

from latent_tensor.kernels.runtime import kernel, regrouping_kernel

Arrays = tuple[np.ndarray, ...]
_NEGLIGIBLE = 1e-9  # a chance that is left out of the choice, though not out of the values


@regrouping_kernel
def _least(
    losses: np.ndarray, states: np.ndarray, weights: np.ndarray, n: int, scores: np.ndarray
) -> int:
    """The column of `losses` with the least weighted sum of n rows, left in `scores`."""
    for i in range(n, n + 3):
        states[i], weights[i] = 0, 0
    for k in range(len(scores)):
        scores[k] = 0
    for i in range(0, n, 4):
        p, q, r, s = states[i], states[i + 1], states[i + 2], states[i + 3]
        w, x, y, z = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for k in range(len(scores)):
            scores[k] += w * losses[p, k] + x * losses[q, k] + y * losses[r, k] + z * losses[s, k]
    # Floats from 0 up order as their bits do, and only a minimum of integers is vectorised.
    bits, least = scores.view(np.int32), np.int64(2**63 - 1)
    for k in range(len(bits)):
        least = min(least, (np.int64(bits[k]) << 32) + k)
    return int(least & 0xFFFFFFFF)


@kernel
def choose(
    model: Arrays, discount: float, values: Arrays, beliefs: np.ndarray, nodes: Arrays
) -> None:
    """Fill the best node at each belief: its action (B,), where −1, and its successors (B, O).

    `values` holds the vectors as a ceiling (S,) and float32 losses (S, N) from it, and the vector
    (A, O) to follow an observation that the belief rules out.
    """
    indptr, indices, chances, emissions, rewards = model
    ceiling, losses, fallback = values
    actions, successors = nodes
    n_actions, n_observations, n_states = emissions.shape
    predicted, reached = np.zeros(n_states), np.zeros(n_states, np.int64)
    states, weights = np.zeros(n_states + 3, np.int64), np.zeros(n_states + 3, np.float32)
    scores, chosen = np.zeros(losses.shape[1], np.float32), np.zeros(n_observations, np.int64)
    for b in range(len(beliefs)):
        best, given = -np.inf, actions[b]
        for a in range(max(given, 0), n_actions if given < 0 else given + 1):
            value, n_reached = 0.0, 0
            for s in range(n_states):
                if beliefs[b, s] > 0:
                    value += beliefs[b, s] * rewards[a, s]
                    for j in range(indptr[a * n_states + s], indptr[a * n_states + s + 1]):
                        predicted[indices[j]] += beliefs[b, s] * chances[j]
            for s in range(n_states):
                value += discount * predicted[s] * ceiling[s]
                reached[n_reached] = s
                n_reached += predicted[s] > 0
            for o in range(n_observations):
                n, chosen[o] = 0, fallback[a, o]
                for i in range(n_reached):
                    weight = predicted[reached[i]] * emissions[a, o, reached[i]]
                    states[n], weights[n] = reached[i], weight
                    n += weight > _NEGLIGIBLE
                if n > 0:
                    chosen[o] = _least(losses, states, weights, n, scores)
                    value -= discount * scores[chosen[o]]
            for s in range(n_states):
                predicted[s] = 0
            if value > best:
                best, actions[b] = value, a
                for o in range(n_observations):
                    successors[b, o] = chosen[o]


@kernel
def follow(model: Arrays, discount: float, nodes: Arrays, vectors: np.ndarray) -> np.ndarray:
    """Each node's vector α(s) = r(a, s) + γ Σₜ,ₒ T(a, s, t) O(a, t, o) vectors[successor(o), t]."""
    indptr, indices, chances, emissions, rewards = model
    actions, successors = nodes
    _, n_observations, n_states = emissions.shape
    out, later = np.zeros((len(actions), n_states)), np.zeros(n_states)
    for node in range(len(actions)):
        a = actions[node]
        for t in range(n_states):
            later[t] = 0
        for o in range(n_observations):
            k = successors[node, o]
            for t in range(n_states):
                later[t] += emissions[a, o, t] * vectors[k, t]
        for s in range(n_states):
            total = 0.0
            for j in range(indptr[a * n_states + s], indptr[a * n_states + s + 1]):
                total += chances[j] * later[indices[j]]
            out[node, s] = rewards[a, s] + discount * total
    return out
