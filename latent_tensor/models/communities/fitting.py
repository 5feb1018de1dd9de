"""The method from end to end: subspace, moments, likeliest partition, mixed memberships."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from latent_tensor.models.communities.candidates import MAX_AUTOMATIC, Candidate, Finder
from latent_tensor.models.communities.choice import choose
from latent_tensor.models.communities.components import (
    add_islands,
    find_islands,
    within_components,
)
from latent_tensor.models.communities.links import Links, indicator
from latent_tensor.models.communities.memberships import largest_of_sparse, main_labels, to_sparse
from latent_tensor.models.communities.mixing import mix


@dataclass(frozen=True)
class Fit:
    """What was learnt about the nodes of a `Links`.

    Attributes:
        table: Their memberships, as in `kernels.memberships`.
        flows: The expected arcs from each community to each.
        spectrum: The leading eigenvalues of the scaled adjacency, or singular values.
        assortative: Whether the communities are of nodes that link to each other.
        structured: False where a random graph with the same degrees shows as much.
        notes: What a reader should be told.
    """

    table: np.ndarray
    flows: np.ndarray
    spectrum: np.ndarray
    assortative: bool
    structured: bool
    notes: list[str]


def fit_communities(finder: Finder) -> Fit:
    """Fit the finder's graph under its settings."""
    links = finder.links
    if finder.most is None and finder.refine and (islands := find_islands(links)).any():
        return _fit_with_islands(finder, islands)
    found = choose(finder)
    if finder.most == 1 or not (found.structured or finder.exact):
        table = largest_of_sparse(indicator(np.zeros(links.n_nodes, np.int32)), finder.n_slots)
        flows = np.array([[links.total]])
    elif finder.refine:
        table, flows = _mix(finder, found.labels, found.assortative)
    else:
        table, flows = found.table, _moment_flows(links, found.table)
        n_found = len(set(main_labels(table).tolist()) - {-1})
        if finder.exact and n_found != finder.most:
            raise ValueError(
                f"The moments alone give {n_found} communities, not {finder.most}. Ask for fewer, "
                "or let the fit be refined."
            )
    return Fit(
        table, flows, found.values, found.assortative, found.structured, _notes(finder, found)
    )


def _fit_with_islands(finder: Finder, islands: np.ndarray) -> Fit:
    """Each small component would take an eigenvector to show what is plain without."""
    links, mainland = finder.links, np.zeros((~islands).sum(), np.int32)
    found = choose(replace(finder, links=links.among(~islands))) if len(mainland) else None
    if found and found.structured:
        mainland = found.labels
    labels = add_islands(links, islands, mainland, MAX_AUTOMATIC)
    assortative, structured = not found or found.assortative, bool(labels.max() > 0)
    table, flows = _mix(finder, labels, assortative)
    notes = [] if structured else [_NO_STRUCTURE + "All assigned nodes are in one."]
    if (found and found.crowded) or labels.max() + 1 == MAX_AUTOMATIC:
        notes.append(_CROWDED)
    return Fit(table, flows, found.values if found else np.zeros(0), assortative, structured, notes)


def _mix(finder: Finder, labels: np.ndarray, assortative: bool) -> tuple[np.ndarray, np.ndarray]:
    if assortative:
        labels = within_components(finder.links, labels, finder.exact)
    table, flows = mix(finder.device, finder.links, labels, assortative, finder.n_slots)
    finder.on_step()
    # EM may take the last members of a community that few links support.
    while finder.exact:
        lost = np.isin(labels, np.setdiff1d(labels[labels >= 0], main_labels(table)))
        if not lost.any():
            break
        table[lost] = largest_of_sparse(indicator(labels[lost]), finder.n_slots)
    return table, flows


def _moment_flows(links: Links, table: np.ndarray) -> np.ndarray:
    """Solve E[ΘᵀAΘ] = (ΘᵀD₁Θ)·B·(ΘᵀD₂Θ)/total for B, with the degrees sent and received."""
    shares = to_sparse(table, table["community"].max() + 1).astype(float)
    left, right = (
        (shares.T @ sparse.diags_array(degrees) @ shares).toarray()
        for degrees in (links.sent, links.received)
    )
    observed = (shares.T @ (links.views[0] @ shares)).toarray()
    rates = np.linalg.pinv(left, 1e-6) @ observed @ np.linalg.pinv(right, 1e-6)
    flows = rates.clip(0) * np.outer(left.sum(axis=1), right.sum(axis=1)) + 1e-12
    return flows * (links.total / flows.sum())


def _notes(finder: Finder, found: Candidate) -> list[str]:
    if found.structured:
        return [_CROWDED] * found.crowded
    outcome = "These communities may be chance." if finder.exact else "All nodes are in one."
    return [_NO_STRUCTURE + outcome]


_NO_STRUCTURE = (
    "The graph has no community structure: a random graph with the same degrees shows as much. "
)
_CROWDED = "The graph may have more communities than are sought by default. Give their number."
