"""`CommunityModel`: checks input, calls the method, and presents the result."""

import numbers
import os
import warnings
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from latent_tensor.data import GraphSummary, as_graph
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.communities import inference, saving, tables
from latent_tensor.models.communities.candidates import MAX_CELLS, Finder
from latent_tensor.models.communities.fitting import fit_communities
from latent_tensor.models.communities.learnt import Learnt
from latent_tensor.models.communities.links import Links
from latent_tensor.models.communities.memberships import DEFAULT_CUT, main_labels, to_sparse
from latent_tensor.models.communities.stability import community_stability
from latent_tensor.models.communities.weighting import Weighting
from latent_tensor.models.display import Displayed
from latent_tensor.models.progress import progress_bar
from latent_tensor.storage import replacing, write_archive

MAX_COMMUNITIES = 2000


class CommunityModel(Displayed, BaseEstimator):
    """Overlapping communities from 3-star moments, refined by likelihood.

    The degree-corrected mixed-membership block model: nodes i and j link at a rate proportional to
    dᵢ·dⱼ·θᵢᵀBθⱼ, for degrees d, memberships θ and a connectivity matrix B.

    Args:
        n_communities: At most this many, or "auto" to choose.
        exact: True gives just `n_communities`, whether or not the graph supports them.
        refine: False gives the pure moment estimator.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed of the eigensolver's and the power method's starts.
        progress: Whether to show a bar. None shows one on a terminal.

    Attributes:
        memberships_: θ, a DataFrame (nodes, communities) on the caller's ids, with sparse columns
            when large. A row sums to 1, or to 0 for an unassigned node. Larger communities lead.
        labels_: Each node's main community, or −1.
        modularity_: Of that partition.
        connectivity_: B, as multiples of the links that chance would give. Rows are the sources
            of a directed graph, or the first side of a bipartite one.
        n_communities_: How many were found.
        structured_: False where a random graph with the same degrees shows as much.
        assortative_: Whether communities link within themselves, or are roles that need not.
        spectrum_: The leading eigenvalues of the scaled adjacency; singular values for roles.
        summary_: What was read.
        notes_: What a reader should know about this fit. Each is also a warning.
    """

    memberships_: pd.DataFrame
    labels_: pd.Series
    modularity_: float
    connectivity_: pd.DataFrame
    n_communities_: int
    structured_: bool
    assortative_: bool
    spectrum_: np.ndarray
    summary_: GraphSummary
    notes_: list[str]

    def __init__(
        self,
        n_communities: int | Literal["auto"] = "auto",
        *,
        exact: bool = False,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: int | np.random.Generator | None = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_communities = n_communities
        self.exact = exact
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn from a `Graph`, a file, a matrix, an edge table, or a NetworkX or igraph graph."""
        most, rng = self._most(), as_generator(self.random_state)
        with open_cpu(self.n_jobs) as device, progress_bar("Communities", self.progress) as bar:
            graph = as_graph(X)
            weighting = Weighting.of(graph)
            links, linked = Links.of(graph, weighting)
            if most is not None:
                most = _fitting(most, links.n_nodes, self.exact)
            finder = Finder(device, links, most, bool(self.exact), self.refine, rng, bar.update)
            fit = fit_communities(finder)
            self._adopt(Learnt.of(graph, linked, links, weighting, fit), fit.notes)
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        return self

    def fit_transform(self, X: Any, y: None = None) -> pd.DataFrame:
        """`fit`, then `memberships_`."""
        return self.fit(X).memberships_.copy()

    def fit_predict(self, X: Any, y: None = None) -> pd.Series:
        """`fit`, then `labels_`."""
        return self.fit(X).labels_.copy()

    def transform(self, X: Any) -> pd.DataFrame:
        """Memberships of the nodes in some edges, without a refit.

        Known nodes keep theirs. A new node is placed by its links to known ones.
        """
        table, nodes = self._place(X)
        return tables.membership_table(to_sparse(table, self.n_communities_), nodes)

    def predict(self, X: Any) -> pd.Series:
        """The main community of each row of `transform`, or −1."""
        table, nodes = self._place(X)
        return pd.Series(main_labels(table), nodes, name="community")

    def communities(self, cut: float = DEFAULT_CUT) -> list[list[Any]]:
        """Each community's node ids, the most central first. They may overlap.

        A node is in each community where its share reaches `cut` times its largest.
        """
        if not isinstance(cut, numbers.Real) or not 0 <= float(cut) <= 1:
            raise ValueError(f"cut must be from 0 to 1; not {cut!r}.")
        learnt = self._fitted()
        return [learnt.nodes[group].tolist() for group in tables.members(learnt, cut)]

    def describe(self, n_members: int = 5) -> pd.DataFrame:
        """Each community's `size`, `main` members, `conductance` and `central` members."""
        return tables.summary_table(self._fitted(), _count("n_members", n_members))

    def bridges(self, n_nodes: int = 20) -> pd.DataFrame:
        """The nodes that most join communities, with their `first` and `second` and their shares.

        `bridging` is a node's links outside its main community, times 1 − Σθ².
        """
        return tables.bridge_table(self._fitted(), _count("n_nodes", n_nodes))

    def link_scores(self, pairs: Any) -> np.ndarray:
        """The links, or weight, that the model expects between each pair of ids."""
        return inference.score_links(self._fitted(), pairs)

    def stability(self, X: Any, n_resamples: int = 5) -> pd.DataFrame:
        """Each community's `stability` in refits to parts of `X`, and whether it is `stable`."""
        return community_stability(self, X, n_resamples)

    def report(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one HTML file that works offline."""
        from latent_tensor.report.communities import write_community_report

        write_community_report(self, path, title=title)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `transform`: community_0, community_1, …"""
        return np.array(tables.column_names(self._fitted().n_communities), object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `latent_tensor.load` opens."""
        archive = saving.to_archive(self)
        with replacing(path) as file:
            write_archive(archive, file)

    def _overview(self) -> tuple[str, pd.DataFrame]:
        table = self.describe()
        columns = {
            "size": table["size"].map("{:,}".format),
            "central": table["central"].map(lambda nodes: "; ".join(map(str, nodes))),
        }
        caption = (
            f"Communities: {len(table):,}. Modularity: {self.modularity_:.3f}. "
            f"Unassigned nodes: {(self.labels_ < 0).sum():,}."
        )
        return caption, pd.DataFrame(columns)

    def _most(self) -> int | None:
        for name in "exact", "refine":
            if getattr(self, name) not in (True, False):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        given = self.n_communities
        if isinstance(given, str) and given == "auto":
            if self.exact:
                raise ValueError("An exact fit needs a number of communities, not 'auto'.")
            return None
        if not isinstance(given, numbers.Integral) or not 1 <= int(given) <= MAX_COMMUNITIES:
            raise ValueError(
                f"n_communities must be 'auto' or a whole number from 1 to {MAX_COMMUNITIES:,}, "
                f"not {given!r}."
            )
        return int(given)

    def _adopt(self, learnt: Learnt, notes: list[str]) -> None:
        self._learnt, self.notes_ = learnt, notes
        self.memberships_ = tables.membership_table(learnt.shares, learnt.nodes)
        self.labels_ = pd.Series(main_labels(learnt.table), learnt.nodes, name="community")
        names = self.memberships_.columns
        self.connectivity_ = pd.DataFrame(learnt.rates, names, names, copy=True)
        self.n_communities_, self.modularity_ = learnt.n_communities, learnt.modularity
        self.structured_, self.assortative_ = learnt.structured, learnt.assortative
        self.spectrum_, self.summary_ = learnt.spectrum, learnt.summary

    def _fitted(self) -> Learnt:
        check_is_fitted(self)
        return self._learnt

    def _place(self, X: Any) -> tuple[np.ndarray, pd.Index]:
        with open_cpu(self.n_jobs) as device:
            return inference.place_nodes(device, self._fitted(), X)


def _fitting(most: int, n_nodes: int, exact: bool) -> int:
    if exact and most > n_nodes:
        raise ValueError(f"{most} communities are more than the {n_nodes} nodes with links.")
    if min(most, n_nodes) * n_nodes > MAX_CELLS:
        raise ValueError(
            f"{most:,} communities of {n_nodes:,} nodes are above the limit of {MAX_CELLS:,} "
            "memberships. Ask for fewer."
        )
    return min(most, n_nodes)


def _count(name: str, value: int) -> int:
    if not isinstance(value, numbers.Integral) or value < 0:
        raise ValueError(f"{name} must be a whole number from 0 up, not {value!r}.")
    return int(value)
