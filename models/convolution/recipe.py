"""Find three planted patterns, and when they occur, in two-channel signals of unequal length."""

import numpy as np

import latent_tensor as lt

planted = lt.datasets.make_convolutions([9000, 4000, 7000], n_filters=3, n_channels=2)
model = lt.ConvolutionalCoding(n_filters=3, filter_length=32).fit(planted.signals)
print(model.events(planted.signals).head())

signal = planted.signals[0]
denoised = model.inverse_transform(model.transform(signal)) + model.drift(signal)
left = np.std(signal - denoised)
print(f"What is left has a deviation of {left:.4f}; the noise added had 0.02.")
