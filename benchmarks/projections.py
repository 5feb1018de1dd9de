"""Distortion, time and memory of the random maps, beside scikit-learn's."""

import tracemalloc
from functools import partial

import numpy as np
from scipy import sparse

import latent_tensor as lt
from benchmarks.timing import median_seconds, timed
from latent_tensor.tensors.networks.ranks import random_cores

SHAPES = (15,) * 3, (3,) * 12, (3,) * 25
MAPS = ("tt", 2), ("tt", 10), ("cp", 4), ("cp", 100), ("gaussian", None)
_N_TRIALS, _INPUT_RANK = 30, 10
_MOST_GAUSSIAN = 2**25  # numbers drawn for one row of the table, before its map is reused


def distortion(_):
    """The mean of |‖f(x)‖² / ‖x‖² − 1| over trains of rank 10, each with a new map.

    A large Gaussian map serves several, whose images under it are nearly independent.
    """
    for shape in SHAPES:
        rng = np.random.default_rng(0)
        trains = [lt.TensorTrain(random_cores(shape, _INPUT_RANK, rng)) for _ in range(_N_TRIALS)]
        for kind, rank in MAPS:
            for k in 10, 50, 200:
                name = kind if rank is None else f"{kind}, rank {rank}"
                model = lt.TensorProjection(k, kind=kind, rank=rank, shape=shape)
                yield {"order": len(shape), "map": name, "k": k, **_trials(model, trains)}


def _trials(model, trains):
    names = "distortion", "maps", "draw, s", "apply, s", "map, MB", "peak, MB"
    try:
        peak = _peak_bytes(lambda: model.fit().transform(trains[0]))
    except ValueError:
        needed = 8e-6 * model.n_components * trains[0].size
        return dict(zip(names, ("refused", 0, "", "", needed, ""), strict=True))
    drawing, applying, errors = [], [], []
    for seed, train in enumerate(trains, 1):
        if model.kind != "gaussian" or len(drawing) * model.n_parameters_ < _MOST_GAUSSIAN:
            drawing.append(timed(model.set_params(random_state=seed).fit)[0])
        seconds, image = timed(model.transform, train)
        applying.append(seconds)
        errors.append(abs((image**2).sum() / train.norm() ** 2 - 1))
    times = np.median(drawing), np.median(applying)
    values = np.mean(errors), len(drawing), *times, 8e-6 * model.n_parameters_, peak / 1e6
    return dict(zip(names, values, strict=True))


def _peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peers(_):
    """Rows of a matrix, to 200 outputs. scikit-learn's maps need the cells of a row in memory."""
    from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

    for name, shape, rows in _batches():
        models = {
            f"ours, {kind}": lt.TensorProjection(200, kind=kind, shape=shape)
            for kind in ("tt", "cp", "gaussian")
        }
        models["scikit-learn, Gaussian"] = GaussianRandomProjection(200, random_state=0)
        models["scikit-learn, sparse"] = SparseRandomProjection(
            200, dense_output=True, random_state=0
        )
        squares = (rows * rows).sum(axis=1)
        for method, model in models.items():
            drawing, _ = timed(model.fit, rows)
            images = model.transform(rows)
            yield {
                "input": name,
                "method": method,
                "draw, s": drawing,
                "apply, s": median_seconds(partial(model.transform, rows)),
                "distortion": float(abs((images**2).sum(axis=1) / squares - 1).mean()),
            }


def _batches():
    rng = np.random.default_rng(0)
    for count, shape in (2000, SHAPES[0]), (2, (3,) * 11), (100, (3,) * 11):
        yield f"{count} dense, order {len(shape)}", shape, rng.normal(size=(count, np.prod(shape)))
    for shape in (60,) * 3, (3,) * 11:
        cells = int(np.prod(shape))
        rows = sparse.random_array((1000, cells), density=50 / cells, rng=rng, format="csr")
        yield f"1000 of 50 entries, order {len(shape)}", shape, rows
