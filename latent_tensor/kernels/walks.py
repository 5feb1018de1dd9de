"""Episodes of a POMDP, and the beliefs along them.

A model is (start (S,), transitions (A, S, S), observations (A, S, O)). A path is the codes
(states (episodes, steps + 1), actions (episodes, steps), observations (episodes, steps)).
"""

import numpy as np

from latent_tensor.kernels.runtime import kernel, regrouping_kernel

Arrays = tuple[np.ndarray, ...]
PLANNED, GUIDED = -1, -2  # in place of an action: the best vector's, or the guide's for the state


@kernel
def draw(chances: np.ndarray, uniform: float) -> int:
    """The inverse of the distribution function. Rounding never gives an entry without chance."""
    last = 0
    for i in range(len(chances)):
        if chances[i] > 0:
            last = i
            uniform -= chances[i]
            if uniform < 0:
                break
    return last


@kernel
def walk(model: Arrays, policy: np.ndarray, uniforms: np.ndarray, path: Arrays) -> None:
    """Follow a memoryless policy (O, A), with `uniforms` of shape (episodes, steps + 1, 3)."""
    start, transitions, emissions = model
    states, actions, observations = path
    for e in range(len(actions)):
        s = states[e, 0] = draw(start, uniforms[e, 0, 0])
        o = draw(emissions[int(uniforms[e, 0, 1] * len(emissions)), s], uniforms[e, 0, 2])
        for t in range(actions.shape[1]):
            a = actions[e, t] = draw(policy[o], uniforms[e, t + 1, 0])
            s = states[e, t + 1] = draw(transitions[a, s], uniforms[e, t + 1, 1])
            o = observations[e, t] = draw(emissions[a, s], uniforms[e, t + 1, 2])


@kernel
def update(model: Arrays, belief: np.ndarray, a: int, o: int, out: np.ndarray) -> bool:
    """Bayes' rule, and whether the observation was possible.

    If not, the belief is what the observation alone says; or the prediction, if no state gives the
    observation or its code is −1.
    """
    _, transitions, emissions = model
    for t in range(len(out)):
        out[t] = 0
    for s in range(len(belief)):
        weight = belief[s]
        if weight > 0:
            for t in range(len(out)):
                out[t] += weight * transitions[a, s, t]
    if o < 0:
        return False
    chance = alone = 0.0
    for t in range(len(out)):
        chance += out[t] * emissions[a, t, o]
        alone += emissions[a, t, o]
    if alone > 0:
        for t in range(len(out)):
            out[t] = emissions[a, t, o] * (out[t] if chance > 0 else 1)
            out[t] /= chance if chance > 0 else alone
    return chance > 0


@kernel
def track(
    model: Arrays, actions: np.ndarray, observations: np.ndarray, beliefs: np.ndarray
) -> None:
    """Fill beliefs (episodes, steps + 1, S) from the first of each."""
    for e in range(len(actions)):
        for t in range(actions.shape[1]):
            update(model, beliefs[e, t], actions[e, t], observations[e, t], beliefs[e, t + 1])


@regrouping_kernel
def _best(vectors: np.ndarray, belief: np.ndarray) -> int:
    best, most = 0, -np.inf
    for k in range(len(vectors)):
        value = 0.0
        for s in range(len(belief)):
            value += vectors[k, s] * belief[s]
        if value > most:
            best, most = k, value
    return best


@kernel
def walk_believing(
    world: Arrays, mind: Arrays, plan: Arrays, uniforms: np.ndarray, path: Arrays
) -> None:
    """Act in `world` on beliefs kept in `mind`. The path's actions come as PLANNED, GUIDED or set.

    `plan` is the vectors (N, S), their actions and each state's guided action in the mind's codes,
    the world's code for each of the mind's actions, and the mind's for each world's observation.
    """
    start, transitions, emissions = world
    vectors, choices, guide, to_world, to_mind = plan
    states, actions, observations = path
    belief, following = np.empty(len(mind[0])), np.empty(len(mind[0]))
    for e in range(len(actions)):
        s = states[e, 0] = draw(start, uniforms[e, 0, 0])
        for i in range(len(belief)):
            belief[i] = mind[0][i]
        for t in range(actions.shape[1]):
            meant = actions[e, t]
            if meant < 0:
                meant = guide[s] if meant == GUIDED else choices[_best(vectors, belief)]
            a = actions[e, t] = to_world[meant]
            s = states[e, t + 1] = draw(transitions[a, s], uniforms[e, t + 1, 1])
            o = observations[e, t] = draw(emissions[a, s], uniforms[e, t + 1, 2])
            update(mind, belief, meant, to_mind[o], following)
            belief, following = following, belief
