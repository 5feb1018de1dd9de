"""What a community model's file holds."""

import numbers
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latent_tensor.data import GraphSummary
from latent_tensor.data.graphs.nodes import as_ids
from latent_tensor.models.communities.learnt import Learnt
from latent_tensor.models.communities.memberships import empty_table
from latent_tensor.models.communities.weighting import Weighting
from latent_tensor.storage import Archive

if TYPE_CHECKING:
    from latent_tensor.models.communities.estimator import CommunityModel

_ARRAYS = ("degrees", "flows", "spectrum", "conductance")
_ID_TYPES = ("int64", "uint64", "float64", "str", "object")
_PARAMETERS = ("n_communities", "exact", "refine")


def to_archive(model: "CommunityModel") -> Archive:
    """Everything that a fit learnt, and the settings that would repeat it."""
    learnt, seed = model._fitted(), model.random_state
    arrays = {name: getattr(learnt, name) for name in _ARRAYS}
    arrays |= {"communities": learnt.table["community"], "shares": learnt.table["share"]}
    if learnt.sides is not None:
        arrays["sides"] = learnt.sides
    by_side = isinstance(learnt.nodes, pd.MultiIndex)
    ids = learnt.nodes.get_level_values(-1) if by_side else learnt.nodes
    values = {
        "parameters": {name: getattr(model, name) for name in _PARAMETERS},
        "random_state": seed if isinstance(seed, numbers.Integral) else None,
        "ids": ids.tolist()
        if ids.inferred_type in ("string", "integer")
        else [*map(_to_json, ids)],
        "id_type": str(ids.dtype) if str(ids.dtype) in _ID_TYPES else "object",
        "ids_by_side": by_side,
        "summary": asdict(learnt.summary),
        "weighting": asdict(learnt.weighting),
        "modularity": learnt.modularity,
        "assortative": learnt.assortative,
        "structured": learnt.structured,
        "notes": model.notes_,
    }
    return Archive("CommunityModel", values, arrays)


def restore(model: "CommunityModel", archive: Archive) -> None:
    """Fill a new model from an archive, checking what the kernels rely on."""
    values, stored = archive.values, archive.arrays
    arrays = {name: stored[name].astype(float) for name in _ARRAYS}
    summary, flows = GraphSummary(**values["summary"]), arrays["flows"]
    nodes = as_ids(map(_from_json, values["ids"]))
    if values["id_type"] not in _ID_TYPES:
        raise ValueError("its ids are of an unknown type")
    nodes = nodes.astype(values["id_type"])
    sides = stored["sides"].astype(bool) if summary.kind == "bipartite" else None
    communities, shares, count = stored["communities"], stored["shares"], len(flows)
    shapes = [
        (flows.shape, (count, count)),
        (arrays["conductance"].shape, (count,)),
        (arrays["degrees"].shape, (len(nodes), 2)),
        (shares.shape, communities.shape),
        (shares.shape[:-1], nodes.shape),
        (nodes.shape if sides is None else sides.shape, nodes.shape),
    ]
    if any(shape != expected for shape, expected in shapes) or shares.shape[1] < 2:
        raise ValueError("its arrays disagree in shape")
    weights = flows, arrays["degrees"], shares
    if not all(np.isfinite(x).all() and x.min() >= 0 and x.any() for x in weights) or not (
        0 <= communities.min() <= communities.max() < count
    ):
        raise ValueError("its arrays are not memberships")
    if values["ids_by_side"]:
        nodes = pd.MultiIndex.from_arrays(
            [stored["sides"].astype(int), nodes], names=["side", "id"]
        )
    if not nodes.is_unique:
        raise ValueError("it repeats a node")

    table = empty_table(*shares.shape)
    table["community"], table["share"] = communities, shares
    model.set_params(
        **{name: values["parameters"][name] for name in _PARAMETERS},
        random_state=values["random_state"],
    )
    learnt = Learnt(
        nodes=nodes,
        sides=sides,
        summary=summary,
        weighting=Weighting(*(float(values["weighting"][name]) for name in ("unit", "power"))),
        table=table,
        modularity=float(values["modularity"]),
        assortative=bool(values["assortative"]),
        structured=bool(values["structured"]),
        **arrays,
    )
    model._adopt(learnt, list(values["notes"]))


def _to_json(node: Any) -> Any:
    if isinstance(node, tuple):
        return [*map(_to_json, node)]
    if isinstance(node, str | int | float | np.integer | np.floating):
        return node
    raise ValueError(
        f"A model file holds ids that are text, numbers or tuples of them, and {node!r:.40} is "
        f"a {type(node).__name__}. Turn the ids into text before the fit."
    )


def _from_json(node: Any) -> Any:
    return tuple(map(_from_json, node)) if isinstance(node, list) else node
