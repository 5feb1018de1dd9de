"""The public graphs, as every contender gets them. See datasets/README.md."""

import gzip

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.corpora import data_folder

LABELLED = [
    *(f"fb_ego_{ego}" for ego in (0, 107, 348, 414, 686, 698, 1684)),
    "fb100_reed98",
    "fb100_cornell5",
    "football",
    "polblogs",
    "email_eu_core",
    "cora",
    "cora_full",
    "pubmed",
    "facebook_pages",
    "blogcatalog",
    "com_dblp_top20",
]
# Defaults, ours and the peers', may be chosen on the first half only.
HALVES = {"tuning": LABELLED[::2], "held-out": LABELLED[1::2]}
OTHERS = ["fb_ego_3437", "amazon_small", "as_internet", "com_dblp"]


def load(name):
    """A symmetric 0/1 adjacency matrix without self-loops, and each true community's rows."""
    stem = data_folder() / "graphs" / name
    ends = np.loadtxt(f"{stem}.edges.gz", np.int64, usecols=(0, 1), unpack=True)
    rows, ids = pd.factorize(ends.ravel())
    with gzip.open(f"{stem}.communities.gz", "rt") as file:
        row_of = pd.Index(ids).get_loc
        truth = [np.array([row_of(int(node)) for node in line.split()]) for line in file]
    rows = rows.astype(np.int32).reshape(ends.shape)
    links = rows[:, rows[0] != rows[1]]
    both_ways = np.ones(links.size, np.float32), (links.ravel(), links[::-1].ravel())
    return sparse.csr_array(both_ways, shape=(len(ids), len(ids))).sign(), truth
