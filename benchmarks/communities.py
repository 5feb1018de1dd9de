"""Quality of communities: on graphs with known ones, on held-out links, and on planted truth."""

import itertools
import warnings
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks import graph_peers, graphs
from benchmarks.processes import isolated
from benchmarks.timing import timed
from latent_tensor.data import as_graph
from latent_tensor.datasets import make_communities
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.metrics import (
    best_match_f1,
    link_auc,
    match_memberships,
    membership_recovery,
    overlapping_nmi,
    split_links,
)
from latent_tensor.models.communities.components import within_components
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.memberships import DEFAULT_CUT, to_cover
from latent_tensor.models.communities.mixing import mix
from latent_tensor.models.communities.search import search_alike
from latent_tensor.models.communities.weighting import Weighting

PLANTED = {
    "undirected": {},
    "directed": {"directed": True},
    "bipartite": {"bipartite": True},
    "weighted": {"weighted": True},
    # Communities 0 and 1 link to each other, 2 and 3, and so on.
    "disassortative": {"connectivity": np.where(np.eye(10)[np.arange(10) ^ 1], 1, 0.02)},
    "directed cycle": {
        "connectivity": np.where(np.roll(np.eye(10), 1, axis=1), 1, 0.02),
        "directed": True,
    },
}


def fit(graph, n_communities, seed, cores, refine=True):
    model = lt.CommunityModel(n_communities, refine=refine, n_jobs=cores, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return model.fit(graph)


def ours(graph, n_communities, seed, cores, refine=True):
    """As the peers are called. Cutting the member lists is on the clock."""
    return timed(lambda: fit(graph, n_communities, seed, cores, refine).communities())


def ours_auto(graph, n_communities, seed, cores):
    return ours(graph, "auto", seed, cores)


def from_random(adjacency, n_communities, seed, cores):
    """The refinement alone, from random labels in place of the moments' components."""

    def run():
        links = Links.of(graph := as_graph(adjacency), Weighting.of(graph))[0]
        count = max(28, n_communities + 12)
        labels = np.random.default_rng(seed).integers(count, size=links.n_nodes, dtype=np.int32)
        with open_cpu(cores) as device:
            labels = search_alike(links, labels, 2, n_communities, device.workers)
            table, flows = mix(device, links, within_components(links, labels, False), True, 8)
        cover = to_cover(table, len(flows), DEFAULT_CUT).tocsc()
        return np.split(cover.indices, cover.indptr[1:-1])

    return timed(run)


def load_kernels(cores):
    ours(make_communities(500, 3).graph, 3, 0, cores)


OURS = {"given-k": ours, "auto": ours_auto, "moments": partial(ours, refine=False)}
FINDERS = OURS | {"random-start": from_random} | graph_peers.FINDERS


def find(method, adjacency, n_communities, seed, options):
    """Seconds and communities. cdlib runs apart, and raises TimeoutError past the limit."""
    arguments = adjacency, n_communities, seed, options.cores
    if method in graph_peers.CDLIB:
        return isolated(FINDERS[method], *arguments, limit=options.limit)[0]
    return FINDERS[method](*arguments)


def communities(options):
    if OURS.keys() & set(options.methods):
        load_kernels(options.cores)
    scores = {method: {} for method in options.methods}

    def row(name, method, figures):
        columns = "Overlapping NMI", "F1", "Found", "Seconds"
        return {"Graph": name, "Method": method, **dict(zip(columns, figures, strict=True))}

    for name in options.graphs:
        adjacency, truth = graphs.load(name)
        nodes = np.arange(adjacency.shape[0])
        for method in options.methods:
            seeds = range(1 if method in graph_peers.DETERMINISTIC else options.seeds)
            try:
                runs = [find(method, adjacency, len(truth), seed, options) for seed in seeds]
            except TimeoutError:
                yield row(name, method, ["", "", "", f"over {options.limit:g}"])
                continue
            figures = [
                (overlapping_nmi(truth, found, nodes), best_match_f1(truth, found), len(found), s)
                for s, found in runs
            ]
            scores[method][name] = np.mean(figures, axis=0)
            yield row(name, method, scores[method][name])

    # Where a method ran out of time, all methods are also averaged over the graphs it finished.
    groups = {"all": options.graphs, **graphs.HALVES}
    for method, finished in scores.items():
        if len(finished) < len(options.graphs):
            groups[f"those {method} finished"] = list(finished)
    for (group, names), method in itertools.product(groups.items(), options.methods):
        names = [name for name in names if name in options.graphs]
        if names and all(name in scores[method] for name in names):
            means = np.mean([scores[method][name] for name in names], axis=0)
            yield row(f"mean, {group} ({len(names)})", method, means)


def links(options):
    """AUC on a tenth of the links, held out, against as many pairs without a link."""
    columns, table = ("Given k", "Auto", "Block model on Leiden"), []
    for name in options.graphs:
        adjacency, truth = graphs.load(name)
        runs = [_aucs(adjacency, len(truth), seed, options.cores) for seed in range(options.seeds)]
        table.append(np.mean(runs, axis=0))
        yield {"Graph": name} | {c: f"{x:.4f}" for c, x in zip(columns, table[-1], strict=True)}
    means, wins = np.mean(table, axis=0), np.sum([aucs[:2] > aucs[2] for aucs in table], axis=0)
    yield {"Graph": "mean"} | {c: f"{x:.4f}" for c, x in zip(columns, means, strict=True)}
    yield {"Graph": f"wins of {len(table)}"} | dict(zip(columns, [*wins, ""], strict=True))


def _aucs(adjacency, n_communities, seed, cores):
    train, *tests = split_links(as_graph(adjacency), random_state=seed)
    clusters = graph_peers.leiden(train.adjacency, n_communities, seed, cores)[1]
    scorers = [fit(train, k, seed, cores).link_scores for k in (n_communities, "auto")]
    scorers.append(partial(graph_peers.block_model_scores, train.adjacency, clusters))
    return [link_auc(*map(score, tests)) for score in scorers]


def planted(options):
    """10,000 nodes of equal expected degree 50, and 10 communities with every αᵢ = 0.1."""
    load_kernels(options.cores)
    setting = {"mean_degree": 50, "concentration": 1.0, "degree_exponent": None}
    columns = "Correlation", "Worst community", "Recovery ratio", "Error", "Found", "Seconds"
    for (name, kind), refine in itertools.product(PLANTED.items(), (True, False)):
        figures = []
        for seed in range(options.seeds):
            truth = make_communities(10_000, 10, **setting, **kind, random_state=seed)
            seconds, model = timed(fit, truth.graph, 10, seed, options.cores, refine)
            correlations = match_memberships(truth.memberships, model.memberships_)[1]
            recovery = membership_recovery(truth.memberships, model.memberships_)
            figures.append(
                (correlations.mean(), correlations.min(), *recovery, model.n_communities_, seconds)
            )
        means = dict(zip(columns, np.mean(figures, axis=0), strict=True))
        yield {"Graph": name, "Refined": "yes" if refine else "no", **means}
