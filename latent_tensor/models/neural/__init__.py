"""Two-layer networks, from score functions."""
