"""The filters of a convolutional dictionary."""

from typing import Any

import numpy as np

from latent_tensor.report.plots.canvas import add_legend, colour, panels

_INCHES = 2.8, 2.0
_MOST_FILTERS, _MOST_LINES = 64, 8


def plot_filters(model: Any, *, ax: Any = None) -> np.ndarray:
    """A panel for each of the first 64 filters: a line for each channel, or past 8 an image."""
    filters = getattr(model, "components_", None)
    if not isinstance(filters, np.ndarray) or filters.ndim != 3:
        raise ValueError(f"A fitted ConvolutionalCoding is needed, not {model!r:.60}.")
    filters = filters[:_MOST_FILTERS]
    n_filters, length, n_channels = filters.shape
    axes, steps = panels(ax, n_filters, _INCHES), np.arange(length) - length // 2
    for number, (panel, values) in enumerate(zip(axes, filters, strict=True)):
        panel.set(title=f"Filter {number}", xlabel="Steps from the event")
        if n_channels > _MOST_LINES:
            top, extent = (
                abs(values).max(),
                (steps[0] - 0.5, steps[-1] + 0.5, n_channels - 0.5, -0.5),
            )
            panel.imshow(values.T, "RdBu_r", aspect="auto", vmin=-top, vmax=top, extent=extent)
            panel.set_ylabel("Channel")
        else:
            for channel, line in enumerate(values.T):
                panel.plot(steps, line, color=colour(channel))
    if 1 < n_channels <= _MOST_LINES:
        names = getattr(model, "feature_names_in_", [f"Channel {i}" for i in range(n_channels)])
        add_legend(axes[-1], axes[-1].lines[-n_channels:], names)
    return axes
