"""How far sweeps carry each block past its solution (Ang, Cohen, Gillis and Hien 2021).

The next blocks are solved against the carried one. That crosses the plateaus of plain alternating
least squares, at no cost in contractions.
"""

import math

_FIRST, _GROWTH, _CEILING_GROWTH, _CUT = 0.5, 1.05, 1.01, 1.5


class Momentum:
    """It grows while the loss falls. When the loss rises it is cut, and rests for a sweep."""

    def __init__(self) -> None:
        self.last_loss, self._share, self._ceiling, self._resting = math.inf, _FIRST, 1.0, True

    @property
    def share(self) -> float:
        """Of a block's last change, to be added to it."""
        return 0.0 if self._resting else self._share

    def overshot(self, loss: float) -> bool:
        """Take a sweep's loss. If True, the next sweep must begin from the solved blocks."""
        rose, rested, self.last_loss = loss > self.last_loss, self._resting, loss
        if not rose:
            self._share = min(self._ceiling, self._share * _GROWTH)
            self._ceiling = min(1.0, self._ceiling * _CEILING_GROWTH)
        elif not rested:
            self._ceiling, self._share = self._share, self._share / _CUT
        self._resting = rose
        return rose and not rested
