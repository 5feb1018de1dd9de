"""The method from end to end: subspace, moments, likeliest partition, mixed memberships."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from latent_tensor.models.communities.candidates import MAX_AUTOMATIC, Finder
from latent_tensor.models.communities.choice import choose
from latent_tensor.models.communities.components import (
    add_islands,
    find_islands,
    n_solid_components,
    within_components,
)
from latent_tensor.models.communities.links import Links, indicator
from latent_tensor.models.communities.memberships import largest_of_sparse, main_labels, to_sparse
from latent_tensor.models.communities.mixing import mix

_MANY_UNASSIGNED = 0.1
_NO_STRUCTURE = (
    "The graph has no community structure: a random graph with the same degrees shows as much. "
)
_CROWDED = "The graph may have more communities than are sought by default. Give their number."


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
    if finder.most == 1 and found.structured:
        return replace(_as_one(finder, found.values, True), structured=True, notes=[])
    if finder.most == 1 or not (found.structured or finder.exact):
        return _as_one(finder, found.values, found.assortative)
    if finder.refine:
        table, flows = _mix(finder, found.labels, found.assortative)
    else:
        table, flows = found.table, _moment_flows(links, found.table)

    labels = main_labels(table)
    n_found, n_unassigned = np.count_nonzero(np.bincount(labels + 1)[1:]), int((labels < 0).sum())
    if finder.exact and n_found != finder.most:
        raise ValueError(
            f"The moments alone give {n_found} communities, not {finder.most}. Ask for fewer, "
            "or let the fit be refined."
        )
    if n_found < 2:
        return _as_one(finder, found.values, found.assortative)
    notes = [_CROWDED] * found.crowded
    if not found.structured:
        notes.append(_NO_STRUCTURE + "These communities may be chance.")
    if n_unassigned > _MANY_UNASSIGNED * links.n_nodes:
        notes.append(
            f"{n_unassigned:,} linked nodes are unassigned, since their connected components got "
            "no community. Allow more communities."
        )
    return Fit(table, flows, found.values, found.assortative, found.structured, notes)


def _fit_with_islands(finder: Finder, islands: np.ndarray) -> Fit:
    """Each small component would take an eigenvector to show what is plain without."""
    links, mainland = finder.links, np.zeros((~islands).sum(), np.int32)
    found = choose(replace(finder, links=links.among(~islands))) if len(mainland) else None
    if found and found.structured:
        mainland = found.labels
    labels = add_islands(links, islands, mainland, MAX_AUTOMATIC)
    assortative, structured = not found or found.assortative, bool(found and found.structured)
    if not structured and not (labels.max() > 0 and n_solid_components(links) > 1):
        return _as_one(finder, found.values if found else np.zeros(0), assortative)
    table, flows = _mix(finder, labels, assortative)
    crowded = bool(found and found.crowded) or labels.max() + 1 == MAX_AUTOMATIC
    values = found.values if found else np.zeros(0)
    return Fit(table, flows, values, assortative, True, [_CROWDED] * int(crowded))


def _as_one(finder: Finder, values: np.ndarray, assortative: bool) -> Fit:
    """The fit of a graph without structure."""
    links = finder.links
    table = largest_of_sparse(indicator(np.zeros(links.n_nodes, np.int32)), finder.n_slots)
    notes = [_NO_STRUCTURE + "All nodes are in one."]
    return Fit(table, np.array([[links.total]]), values, assortative, False, notes)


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
