"""Keep the distances between trains of 3²⁵ cells in 500 numbers each."""

from itertools import combinations

import numpy as np

import latent_tensor as lt

rng = np.random.default_rng(0)
ranks = [1, *[4] * 24, 1]
trains = [
    lt.TensorTrain([rng.standard_normal((ranks[m], 3, ranks[m + 1])) for m in range(25)])
    for _ in range(4)
]
images = lt.TensorProjection(500, rank=12).fit_transform(trains)
ratios = np.array(
    [
        np.linalg.norm(images[i] - images[j]) / (trains[i] - trains[j]).norm()
        for i, j in combinations(range(4), 2)
    ]
)
print("Projected over true distances:", ratios.round(2))
