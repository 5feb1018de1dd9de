"""CPU kernels that improve a partition of a graph, given as symmetric CSR with no diagonal.

A node may stand for a group of the original nodes. Its row of `masses` holds the weight of the
links inside it, the weight that it sends, the weight that it receives, and its number of nodes.
"""

import numpy as np

from latent_tensor.kernels.runtime import kernel

INSIDE, SENT, RECEIVED, SIZE = range(4)
_LEAST_GAIN = 1e-6  # above rounding, so that no node moves back and forth
_MAX_VISITS = 10  # of the average node


@kernel
def move_nodes(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    masses: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    background: float,
    size_weight: float,
) -> float:
    """Move each node to the linked community that most raises the likelihood; return the rise.

    Each community has a rate of its own, and all links between them share the `background` rate.
    `totals` holds the masses of the communities and is kept up to date; none is emptied. A node
    is visited again only after a neighbour has moved.
    """
    n_nodes, n_labels = len(labels), len(totals)
    chance, gain = background / totals[:, SENT].sum(), 0.0
    links, linked = np.zeros(n_labels), np.empty(n_labels + 1, np.int32)
    values = np.empty(n_labels)
    for each in range(n_labels):
        values[each] = _value(totals, each, masses, 0, 0.0, 0.0, chance, size_weight)
    waiting = np.ones(n_nodes, np.bool_)
    for _ in range(_MAX_VISITS):
        for node in range(n_nodes):
            if not waiting[node]:
                continue
            waiting[node], own, n_linked = False, labels[node], 0
            if totals[own, SIZE] == masses[node, SIZE]:
                continue
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                label = np.uint32(labels[np.uint32(indices[entry])])
                linked[n_linked] = label
                n_linked += links[label] == 0
                links[label] += data[entry]
            kept = links[own]
            if n_linked == 1 and kept > 0:
                links[own] = 0
                continue
            without = _value(totals, own, masses, node, -1.0, kept, chance, size_weight)
            best, most, added = own, values[own] - without + _LEAST_GAIN, 0.0
            for label in linked[:n_linked]:
                weight, links[label] = links[label], 0
                if label != own:
                    value = _value(totals, label, masses, node, 1.0, weight, chance, size_weight)
                    if value - values[label] > most:
                        best, most, added = label, value - values[label], weight
            if best == own:
                continue
            gain += most + without - values[own]
            labels[node], values[own], values[best] = best, without, values[best] + most
            for column in range(4):
                totals[own, column] -= masses[node, column]
                totals[best, column] += masses[node, column]
            totals[own, INSIDE] -= kept
            totals[best, INSIDE] += added
            for other in indices[indptr[node] : indptr[node + 1]]:
                waiting[other] |= labels[other] != best
    return gain


@kernel
def _value(
    totals: np.ndarray,
    label: int,
    masses: np.ndarray,
    node: int,
    sign: float,
    links: float,
    chance: float,
    size_weight: float,
) -> float:
    """A community's part of the objective, once a node and its links to it are added or taken."""
    inside = totals[label, INSIDE] + sign * (masses[node, INSIDE] + links)
    expected = (totals[label, SENT] + sign * masses[node, SENT]) * chance
    expected *= totals[label, RECEIVED] + sign * masses[node, RECEIVED]
    size = totals[label, SIZE] + sign * masses[node, SIZE]
    value = size_weight * size * np.log(size)
    if inside > expected > 0:
        value += inside * np.log(inside / expected) - inside + expected
    return value


@kernel
def group_nodes(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """For each node, the first node of its group within its community.

    In `order`, a node that is still alone joins the group with most links to it for its degree.
    """
    groups = np.arange(len(labels), dtype=np.int32)
    sizes, links = degrees.astype(np.float32), np.zeros(len(labels), np.float32)
    alone, linked = np.ones(len(labels), np.bool_), np.empty(len(labels) + 1, np.int32)
    for node in order:
        if not alone[node]:
            continue
        n_linked = 0
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            other = np.uint32(indices[entry])
            if labels[other] == labels[node]:
                group = np.uint32(groups[other])
                linked[n_linked] = group
                n_linked += links[group] == 0
                links[group] += data[entry]
        best, most = node, 0.0
        for group in linked[:n_linked]:
            density, links[group] = links[group] / sizes[group], 0
            if density > most:
                best, most = group, density
        if best != node:
            groups[node], alone[best] = best, False
            sizes[best] += sizes[node]
    return groups


@kernel
def sort_groups(
    indptr: np.ndarray, masses: np.ndarray, groups: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Where each group starts among the sorted members; those; its entries' start; its masses."""
    starts, work = np.zeros(n_groups + 1, np.int64), np.zeros(n_groups + 1, np.int64)
    totals, members = np.zeros((n_groups, 4)), np.empty(len(groups), np.int32)
    for node, group in enumerate(groups):
        starts[group] += 1
        work[group + 1] += indptr[node + 1] - indptr[node]
        for column in range(4):
            totals[group, column] += masses[node, column]
    for group in range(n_groups):
        starts[group + 1] += starts[group]
        work[group + 1] += work[group]
    for node in range(len(groups) - 1, -1, -1):
        starts[groups[node]] -= 1
        members[starts[groups[node]]] = node
    return starts, members, work, totals


@kernel
def collapse_groups(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    totals: np.ndarray,
    target: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Add up the rows of `members[starts[i]:starts[i + 1]]` by group, for a run of groups.

    Links within a group go to its row of `totals`. `target` gets each group's number of other
    entries, and their groups and weights. Returns how many entries there are.
    """
    lengths, linked, weights = target
    links, end = np.zeros(len(totals)), 0
    for row in range(len(starts) - 1):
        start, own = end, groups[members[starts[row]]]
        links[own] = 1  # so that it is never listed
        for node in members[starts[row] : starts[row + 1]]:
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                group = np.uint32(groups[np.uint32(indices[entry])])
                linked[np.uint64(end)] = group
                end += links[group] == 0
                links[group] += data[entry]
        for entry in range(start, end):
            weights[entry], links[linked[entry]] = links[linked[entry]], 0
        totals[own, INSIDE] += (links[own] - 1) / 2
        lengths[row], links[own] = end - start, 0
    return end


@kernel
def count_flows(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, labels: np.ndarray, n_labels: int
) -> np.ndarray:
    """The weight of any CSR matrix from each label to each, without the label −1."""
    flows = np.zeros((n_labels + 1, n_labels + 1))
    for node in range(len(labels)):
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            flows[labels[node], labels[np.uint32(indices[entry])]] += data[entry]
    return flows[:-1, :-1]


@kernel
def reassign_nodes(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    labels: np.ndarray,
    log_rates: np.ndarray,
    log_priors: np.ndarray,
) -> int:
    """Give each node in turn its likeliest block under any connectivity; return how many moved.

    Column v·nodes + j of the matrix is neighbour j in view v (out or in), and
    `log_rates[v·blocks + b, a]` is for such a link between block b and the node's block a.
    """
    n_nodes, n_labels, n_moved = len(labels), len(log_priors), 0
    sizes = np.bincount(labels, minlength=n_labels)
    links, linked = np.zeros(len(log_rates)), np.empty(len(log_rates) + 1, np.int32)
    scores = np.empty(n_labels)
    for node in range(n_nodes):
        if sizes[labels[node]] == 1:
            continue
        n_linked = 0
        for entry in range(indptr[node], indptr[node + 1]):
            view = indices[entry] >= n_nodes
            row = view * n_labels + labels[indices[entry] - view * n_nodes]
            linked[n_linked] = row
            n_linked += links[row] == 0
            links[row] += data[entry]
        for label in range(n_labels):
            scores[label] = log_priors[label]
        for row in linked[:n_linked]:
            weight, links[row] = links[row], 0
            for label in range(n_labels):
                scores[label] += weight * log_rates[row, label]
        best = scores.argmax()
        if scores[best] > scores[labels[node]] + _LEAST_GAIN:
            sizes[labels[node]] -= 1
            sizes[best] += 1
            labels[node], n_moved = best, n_moved + 1
    return n_moved
