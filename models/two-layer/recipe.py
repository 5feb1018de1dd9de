"""Recover the units of a planted network, with and without descent; then classify digits."""

from sklearn.datasets import load_digits

import latent_tensor as lt

planted = lt.datasets.make_two_layer(20_000, n_features=20, n_hidden=5, activation="tanh")
for refine in (False, True):
    model = lt.TwoLayerNetwork(5, "tanh", refine=refine).fit(planted.data, planted.target)
    cosines = lt.metrics.match_directions(planted.components, model.components_)[1]
    print(f"refine={refine}: cosines to the planted units", cosines.round(4))

images, digits = load_digits(return_X_y=True)
classifier = lt.TwoLayerNetwork(32, task="classification").fit(images[::2], digits[::2])
print(f"Accuracy on the other digits: {classifier.score(images[1::2], digits[1::2]):.3f}")
