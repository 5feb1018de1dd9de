"""Run the chosen cases, one after another, and print each as a Markdown table."""

import argparse
import os
import platform

from benchmarks import (
    agent,
    chains,
    communities,
    convolution,
    corpora,
    costs,
    cross,
    dense_cp,
    dictionaries,
    gaussians,
    graph_size,
    graphs,
    hardware,
    minimisers,
    moments,
    networks,
    neurons,
    peers,
    planning,
    pomdp_learning,
    power,
    projections,
    quality,
    search,
    sentences,
    sketching,
    sources,
    sparse_cp,
    tensor_files,
    train_fitting,
    trains,
    tucker,
    views,
)
from benchmarks.timing import print_table

CASES = {
    "topics": quality.topics,
    "text": costs.text,
    "transform": costs.transform,
    "size": costs.size,
    "sweep": costs.sweep,
    "auto": costs.auto,
    "command": costs.command,
    "threads": hardware.threads,
    "gpu": hardware.gpu,
    "gpu-kernels": hardware.gpu_kernels,
    "communities": communities.communities,
    "links": communities.links,
    "planted": communities.planted,
    "graph-size": graph_size.graph_size,
    "plans": planning.classics,
    "plans-others": planning.others,
    "power": power.power,
    "overcomplete": power.overcomplete,
    "cp-sweeps": dense_cp.sweeps,
    "cp-fits": dense_cp.fits,
    "cp-floor": dense_cp.floor,
    "moments": moments.moments,
    "tensor-files": tensor_files.tensor_files,
    "sparse-sweeps": sparse_cp.sweeps,
    "sparse-fits": sparse_cp.fits,
    "sparse-size": sparse_cp.size,
    "tucker": tucker.dense,
    "sparse-tucker": tucker.sparse,
    "tt-svd": trains.svd,
    "tt-rounding": trains.rounding,
    "tt-arithmetic": trains.arithmetic,
    "networks": networks.readings,
    "hierarchical": networks.hierarchical,
    "sampled-cp": sparse_cp.sampled,
    "tt-complete": train_fitting.completion,
    "tt-recovery": train_fitting.recovery,
    "tt-einstein": train_fitting.einstein,
    "tt-sampled": train_fitting.sampled,
    "ring": search.ring,
    "search": search.planted,
    "search-image": search.image,
    "sketch-error": sketching.error,
    "sketch-dense": sketching.dense,
    "sketch-samples": sketching.samples,
    "sketch-topics": sketching.topics,
    "cross": cross.cross,
    "cross-others": cross.other_functions,
    "maxvol": cross.maxvol,
    "atoms-spams": dictionaries.against_spams,
    "atoms-sklearn": dictionaries.against_sklearn,
    "patches-spams": dictionaries.patches_against_spams,
    "patches-sklearn": dictionaries.patches_against_sklearn,
    "atoms-transform": dictionaries.transform,
    "atoms-starts": dictionaries.starts,
    "convolution": convolution.planted,
    "convolution-real": convolution.recordings,
    "convolution-coder": convolution.coder,
    "convolution-starts": convolution.starts,
    "heartbeats": convolution.heartbeats,
    "distortion": projections.distortion,
    "projections": projections.peers,
    "gaussians": gaussians.planted,
    "gaussian-starts": gaussians.starts,
    "gaussian-others": gaussians.others,
    "paraphrases": sentences.paraphrases,
    "phrases": sentences.phrases,
    "sentences": sentences.costs,
    "views": views.peers,
    "views-mnist": views.mnist,
    "views-starts": views.starts,
    "views-size": views.size,
    "hmm": chains.automata,
    "hmm-tags": chains.tagging,
    "hmm-starts": chains.starts,
    "hmm-costs": chains.costs,
    "ica": sources.planted,
    "ica-real": sources.real,
    "ica-starts": sources.starts,
    "saddles": minimisers.saddles,
    "multimodal": minimisers.multimodal,
    "adding": minimisers.adding,
    "neurons": neurons.recovery,
    "neurons-race": neurons.race,
    "neurons-starts": neurons.starts,
    "neurons-shapes": neurons.shapes,
    "neurons-real": neurons.real,
    "agent": agent.ordinary,
    "agent-aliased": agent.aliased,
    "agent-starts": agent.starts,
    "agent-tuning": agent.tuning,
    "agent-gymnasium": agent.gymnasium_tasks,
    "pomdp-rate": pomdp_learning.rate,
    "pomdp-classics": pomdp_learning.classics,
    "pomdp-others": pomdp_learning.others,
    "pomdp-starts": pomdp_learning.starts,
}
DEFAULT_CASES = ["text", "transform", "size", "sweep", "auto", "command", "topics"]
DEFAULT_METHODS = [name for name in communities.FINDERS if name not in ("highway", "slpa")]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    add("--corpora", nargs="+", choices=corpora.TOPICS, default=corpora.HEADLINE)
    add("--peers", nargs="*", choices=peers.FITTERS, default=list(peers.FITTERS))
    add("--seeds", type=int, default=3, help="topics: the median counts; graphs: the mean")
    add("--tomotopy-seeds", type=int, default=3, help="runs of tomotopy; other peers run once")
    add("--graphs", nargs="+", choices=graphs.LABELLED + graphs.OTHERS, default=graphs.LABELLED)
    add("--methods", nargs="*", choices=communities.FINDERS, default=DEFAULT_METHODS)
    add("--limit", type=float, default=120, help="seconds for one run of a slow graph peer")
    add("--nodes", type=int, default=1_000_000, help="of the largest graph in graph-size")
    add("--covariances", nargs="+", choices=[*gaussians.KINDS, "tied"], default=gaussians.KINDS)
    add("--pictures", metavar="FOLDER", help="where the agent's cases save their plots")
    add("--automata", nargs="+", type=int, choices=chains.STATES, default=[14, 33, 38, 45])
    add("--hmm-limit", type=float, default=30, help="seconds for hmmlearn; twice that on text")
    add("--cores", type=int, default=2, help="for ours and the peers alike")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in options.cases or DEFAULT_CASES:
        print(f"\n## {name}\n", flush=True)
        print_table(CASES[name](options))


if __name__ == "__main__":
    main()
